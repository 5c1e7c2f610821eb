package yamlfile

import "sync"

// The bounds of what sharedMappings remembers.
const (
	mostShared    = 4096
	longestShared = 512
)

// sharedMappings gives one value to all mappings of a file that are written alike. Rendered charts
// repeat their labels, probes and resources, and even the smallest map takes over 300 bytes.
type sharedMappings struct {
	mu    sync.Mutex
	known map[mappingText]map[string]any
}

// A mappingText starts at a mapping's first key, which stands at the column indent.
type mappingText struct {
	text   string
	indent int
}

// share returns the mapping that was first read from a text. A nil receiver shares nothing.
func (s *sharedMappings) share(text mappingText, mapping map[string]any) map[string]any {
	if s == nil || len(text.text) > longestShared {
		return mapping
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if first, known := s.known[text]; known {
		return first
	}
	if s.known == nil || len(s.known) == mostShared {
		s.known = map[mappingText]map[string]any{}
	}
	s.known[text] = mapping
	return mapping
}

// ParseShared is [Parse] for a caller that changes no value: equal parts may share memory.
func ParseShared(file string, data []byte) ([]Document, error) {
	r := &reader{file: file, shared: &sharedMappings{}}
	documents, problems := r.read(data)
	return documents, problems.Err()
}
