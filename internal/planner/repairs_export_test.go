package planner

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
