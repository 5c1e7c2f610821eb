package tree

// Merge returns a new object in which later parts win. Objects merge, and lists do not.
func Merge(parts ...Map) Map {
	merged := Map{}
	for _, part := range parts {
		for key, value := range part {
			if inner, ok := value.(Map); ok {
				earlier, _ := merged[key].(Map)
				value = Merge(earlier, inner)
			}
			merged[key] = value
		}
	}
	return merged
}
