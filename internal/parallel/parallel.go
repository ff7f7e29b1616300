// Package parallel spreads numbered tasks over the cores and counts their progress.
package parallel

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"runtime/debug"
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
// the number of workers. A panic is such a failure, and is raised again on the
// caller's goroutine once the other tasks have finished.
func For(ctx context.Context, n, workers int, do func(worker, i int) error) error {
	l := &loop{ctx: ctx, n: n, do: do, failedAt: n}
	var others sync.WaitGroup
	for worker := 1; worker < min(Workers(workers), n); worker++ {
		others.Go(func() { l.work(worker) })
	}
	l.work(0)
	others.Wait()
	if l.panicked != nil {
		panic(l.panicked)
	}
	return l.err
}

// InOrder calls do for each item of next, which is called on one goroutine at a time. Each call of do must call await.
// That returns when the calls for all earlier items have, with their error, so that what follows it is done in order.
func InOrder[T any](ctx context.Context, workers int, next func() (item T, more bool), do func(item T, await func() error) error) error {
	var taking sync.Mutex
	// Each item's outcome goes to the next one.
	last := make(chan error, 1)
	last <- nil
	take := func(own chan error) (item T, more bool, before chan error) {
		taking.Lock()
		defer taking.Unlock()
		before, last = last, own
		item, more = next()
		return item, more, before
	}
	err := For(ctx, math.MaxInt, workers, func(_, _ int) (err error) {
		own := make(chan error, 1)
		defer func() { own <- err }()
		item, more, before := take(own)
		if !more {
			return cmp.Or(<-before, errNoMore)
		}
		return do(item, func() error { return <-before })
	})
	if err == errNoMore {
		return nil
	}
	return err
}

var errNoMore = errors.New("no more items")

// A loop is one call of For.
type loop struct {
	ctx  context.Context
	n    int
	do   func(worker, i int) error
	next atomic.Int64

	mu       sync.Mutex
	failedAt int
	err      error
	panicked any
}

func (l *loop) work(worker int) {
	i := int(l.next.Add(1) - 1)
	defer func() {
		// Without a panic, the task called runtime.Goexit, as t.Fatal does.
		if i < l.n {
			l.fail(i, errors.New("a callback ended its goroutine without returning"), withStack(recover()))
		}
	}()
	for ; i < l.n; i = int(l.next.Add(1) - 1) {
		err := l.ctx.Err()
		if err == nil {
			err = l.do(worker, i)
		}
		if err != nil {
			l.fail(i, err, nil)
		}
	}
}

func (l *loop) fail(i int, err error, panicked any) {
	l.next.Store(int64(l.n))
	l.mu.Lock()
	defer l.mu.Unlock()
	if i < l.failedAt {
		l.failedAt, l.err, l.panicked = i, err, panicked
	}
}

// A tracedError keeps the stack of a run-time error, which raising it again would lose.
type tracedError struct {
	cause runtime.Error
	stack string
}

func (e tracedError) Error() string { return e.cause.Error() + "\n\n" + e.stack }
func (e tracedError) Unwrap() error { return e.cause }
func (e tracedError) RuntimeError() {}

// withStack leaves a value given to panic as it is, for the caller to recognise.
func withStack(panicked any) any {
	_, traced := panicked.(tracedError)
	if cause, ok := panicked.(runtime.Error); ok && !traced {
		return tracedError{cause, string(debug.Stack())}
	}
	return panicked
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
