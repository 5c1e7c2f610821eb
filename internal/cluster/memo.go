package cluster

import (
	"cmp"
	"context"
	"sync"
)

// A memo remembers the results of fetches. Callers that want one key at the
// same time wait for a single fetch, and errors are not remembered.
type memo[K comparable, V any] struct {
	mu    sync.Mutex
	cells map[K]*cell[V]
}

type cell[V any] struct {
	done  chan struct{}
	value V
	err   error
	// abandoned says that err came from the fetcher's own context.
	abandoned bool
}

// get returns the value, and whether this call waited for a fetch of it.
func (m *memo[K, V]) get(ctx context.Context, key K, fetch func() (V, error)) (value V, fresh bool, err error) {
	for {
		m.mu.Lock()
		c, found := m.cells[key]
		if !found {
			c = &cell[V]{done: make(chan struct{})}
			if m.cells == nil {
				m.cells = map[K]*cell[V]{}
			}
			m.cells[key] = c
		}
		m.mu.Unlock()

		if !found {
			if c.value, c.err = fetch(); c.err != nil {
				c.abandoned = ctx.Err() != nil
				m.forget(key)
			}
			close(c.done)
			return c.value, true, c.err
		}
		select {
		case <-c.done:
		default:
			fresh = true
		}
		select {
		case <-c.done:
			if !c.abandoned {
				return c.value, fresh, c.err
			}
		case <-ctx.Done():
			return value, false, context.Cause(ctx)
		}
	}
}

func (m *memo[K, V]) forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.cells, key)
}

func (m *memo[K, V]) forgetAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.cells)
}

// An outcome lets a memo remember an error too.
type outcome[V any] struct {
	value V
	err   error
}

// remember is get for a memo that keeps errors, but for those of a context that has ended.
func remember[K comparable, V any](ctx context.Context, m *memo[K, outcome[V]], key K, fetch func() (V, error)) (V, error) {
	known, _, err := m.get(ctx, key, func() (outcome[V], error) {
		value, err := fetch()
		if ctx.Err() != nil {
			return outcome[V]{value, err}, err
		}
		return outcome[V]{value, err}, nil
	})
	return known.value, cmp.Or(err, known.err)
}

func (m *memo[K, V]) has(key K) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cells[key] != nil
}
