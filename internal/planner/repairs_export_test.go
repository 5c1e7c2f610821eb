package planner

// EditsWithWanted lists the edits that can be needed although the fingerprint matches.
func EditsWithWanted() (names []string) {
	for _, row := range edits {
		if row.wanted != nil {
			names = append(names, row.name)
		}
	}
	return names
}

// RepairNames lists the rows of both tables of repairs.
func RepairNames() (names []string) {
	for _, repair := range recordRepairs {
		names = append(names, repair.name)
	}
	for _, repair := range outcomeRepairs {
		names = append(names, repair.name)
	}
	return names
}
