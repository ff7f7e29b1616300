// Package parallel spreads numbered tasks over the cores and counts their progress.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Workers turns a Workers option into a count: 0 or less means all cores.
func Workers(requested int) int {
	if requested > 0 {
		return requested
	}
	return runtime.GOMAXPROCS(0)
}

// For calls do for each i in [0, n). The worker, in [0, Workers(workers)), lets
// do keep scratch memory. With one worker, the calls are made in order on the
// caller's goroutine.
//
// A failure stops new tasks from starting. Tasks start in order and started
// ones finish, so the error returned, that of the lowest i, does not depend on
// the number of workers.
func For(ctx context.Context, n, workers int, do func(worker, i int) error) error {
	var (
		next     atomic.Int64
		mu       sync.Mutex
		firstErr error
		firstAt  = n
	)
	work := func(worker int) {
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			err := ctx.Err()
			if err == nil {
				err = do(worker, i)
			}
			if err != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < firstAt {
					firstAt, firstErr = i, err
				}
				mu.Unlock()
			}
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < min(Workers(workers), n); worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
	return firstErr
}

// A Counter passes the work done by many goroutines to a progress callback,
// one call at a time.
type Counter struct {
	progress func(stage string, done, total int)
	stage    string
	total    int

	mu   sync.Mutex
	done int
}

// NewCounter returns a counter for one stage. The callback may be nil.
func NewCounter(progress func(stage string, done, total int), stage string, total int) *Counter {
	return &Counter{progress: progress, stage: stage, total: total}
}

// Add reports n more steps as done.
func (c *Counter) Add(n int) {
	if c.progress == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.done += n
	c.progress(c.stage, c.done, c.total)
}
