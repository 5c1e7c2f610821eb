// Package parallel spreads many small jobs over a few goroutines. A goroutine for each job
// would grow a new stack each time, which costs a tenth of a run that changes nothing.
package parallel

import "sync"

// Each calls do(0) to do(n-1) from at most so many goroutines, and waits for them.
func Each(workers, n int, do func(i int)) {
	queue := make(chan int, n)
	for i := range n {
		queue <- i
	}
	close(queue)
	Drain(min(workers, n), queue, do)
}

// Drain calls do with each item of a queue, from so many goroutines, until the queue is closed and empty.
func Drain[T any](workers int, queue <-chan T, do func(T)) {
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for item := range queue {
				do(item)
			}
		})
	}
	group.Wait()
}
