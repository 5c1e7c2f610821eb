package batch

import "sync"

// The phases of a run, as fieldwarden.Phase spells them.
const (
	Reading  = "reading"
	Checking = "checking"
	Writing  = "writing"
	Waiting  = "waiting"
	Deleting = "deleting"
)

// Progress says that Done of a phase's Total objects are through.
type Progress struct {
	Phase       string
	Done, Total int
	// Pending says, while Waiting, what each remaining object is waiting for.
	Pending []string
}

// A meter counts the objects of a phase. Its reports do not overlap.
type meter struct {
	tell    func(Progress)
	mu      sync.Mutex
	current Progress
	// ahead counts the objects that are through the next phase before that has begun.
	ahead int
}

func (m *meter) begin(phase string, total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current, m.ahead = Progress{Phase: phase, Done: m.ahead, Total: total}, 0
	if m.tell != nil && total > 0 {
		m.tell(m.current)
	}
}

func (m *meter) advance() { m.advanceIn("") }

// advanceIn counts an object as through a phase that may be the next one.
func (m *meter) advanceIn(phase string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if phase != "" && phase != m.current.Phase {
		m.ahead++
		return
	}
	m.current.Done++
	if m.tell != nil {
		m.tell(m.current)
	}
}
