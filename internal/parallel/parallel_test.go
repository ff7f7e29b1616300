package parallel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestForRunsEachTaskOnceAndCountsIt(t *testing.T) {
	for _, workers := range []int{1, 8} {
		runs, last := make([]int, 1000), 0
		counter := NewCounter(func(_ string, done, _ int) { last = done }, "tasks", len(runs))
		err := For(t.Context(), len(runs), workers, func(_, i int) error {
			runs[i]++
			counter.Add(1)
			return nil
		})
		if err != nil || last != len(runs) {
			t.Fatalf("%d workers: error %v, progress ended at %d", workers, err, last)
		}
		for i, n := range runs {
			if n != 1 {
				t.Fatalf("%d workers: task %d ran %d times", workers, i, n)
			}
		}
	}
}

func TestForReturnsTheLowestFailure(t *testing.T) {
	for range 200 {
		err := For(t.Context(), 100, 8, func(_, i int) error {
			if i >= 37 {
				return fmt.Errorf("task %d", i)
			}
			return nil
		})
		if err == nil || err.Error() != "task 37" {
			t.Fatalf("got %v, want task 37", err)
		}
	}
}

func TestForStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ran := 0
	err := For(ctx, 100, 1, func(_, _ int) error { ran++; cancel(); return nil })
	if !errors.Is(err, context.Canceled) || ran != 1 {
		t.Errorf("error %v after %d tasks, want a cancellation after 1", err, ran)
	}
}

// onWorker runs fail on a goroutine other than the caller's, and returns what reaches the caller.
func onWorker(t *testing.T, fail func()) (panicked any, err error) {
	defer func() { panicked = recover() }()
	started := make(chan struct{})
	return nil, For(t.Context(), 2, 2, func(worker, _ int) error {
		if worker == 0 {
			<-started
			return nil
		}
		close(started)
		fail()
		return nil
	})
}

func TestAPanicOnAWorkerReachesTheCaller(t *testing.T) {
	if got, _ := onWorker(t, func() { panic(io.EOF) }); got != io.EOF {
		t.Errorf("recovered %v, want the value given to panic", got)
	}
	got, _ := onWorker(t, func() { _ = []int{}[len(t.Name())] })
	if err, ok := got.(runtime.Error); !ok || !strings.Contains(err.Error(), "out of range") || !strings.Contains(err.Error(), t.Name()) {
		t.Errorf("recovered %v, want a run-time error that shows where it arose", got)
	}
	if got, err := onWorker(t, runtime.Goexit); got != nil || err == nil {
		t.Errorf("a task that never returned gave %v and the error %v", got, err)
	}
}

func TestInOrderFinishesInTurnAndStopsAtAFailure(t *testing.T) {
	const items = 500
	for failing, want := range map[int]error{0: io.EOF, 321: io.EOF, items: nil} {
		var finished []int
		taken := 0
		next := func() (int, bool) {
			taken++
			return taken - 1, taken <= items
		}
		err := InOrder(t.Context(), 8, next, func(item int, await func() error) error {
			for range item % 5 {
				runtime.Gosched()
			}
			if err := await(); err != nil {
				return err
			}
			if item == failing {
				return io.EOF
			}
			finished = append(finished, item)
			return nil
		})
		if err != want || !slices.IsSorted(finished) || len(finished) != failing {
			t.Errorf("failing at %d: error %v after the items %v", failing, err, finished)
		}
	}
}
