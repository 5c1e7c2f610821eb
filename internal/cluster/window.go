package cluster

import (
	"context"
	"sync"
)

// A window limits the requests in flight. As in TCP, it halves when the server
// pushes back, and grows by one for each full window that went through.
type window struct {
	ceiling int
	// slots holds one token for each request in flight, and one for each slot
	// that is held back.
	slots chan struct{}

	mu     sync.Mutex
	size   int // the current limit
	held   int // tokens held back, up to ceiling-size
	passed int // requests that went through since size last changed
	round  int // counts the halvings, so that one burst of 429s halves once
}

func newWindow(ceiling int) *window {
	return &window{ceiling: ceiling, size: ceiling, slots: make(chan struct{}, ceiling)}
}

// enter waits for a slot. The caller must call leave once.
func (w *window) enter(ctx context.Context) (leave func(throttled bool), err error) {
	select {
	case w.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	round := w.round
	return func(throttled bool) { w.leave(round, throttled) }, nil
}

func (w *window) leave(round int, throttled bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case throttled && round == w.round:
		w.size, w.passed = max(1, w.size/2), 0
		w.round++
	case !throttled && w.size < w.ceiling:
		if w.passed++; w.passed >= w.size {
			w.size, w.passed = w.size+1, 0
		}
	}
	for w.held++; w.held > w.ceiling-w.size; w.held-- {
		<-w.slots
	}
}
