package routine

import (
	"cmp"
	"context"
	"slices"

	"github.com/holdout/holdout/internal/parallel"
)

// An Instance is a resolved query.
type Instance struct {
	Query
	// ResolvedAt is in Unix nanoseconds, and later than At.
	ResolvedAt int64
	// Outcome is an index in the set of answers.
	Outcome int32
}

// Replay walks a new engine through instances that are in order of forecast
// time, then participant. Before each forecast it absorbs the outcomes resolved
// by then, in order of resolution time, then as given. The prediction handed to
// visit is valid during the call. Calls come in no fixed order, and overlap if there
// are several workers. The engine returned has absorbed everything.
func Replay(ctx context.Context, params Params, instances []Instance, workers int, visit func(i int, p *Prediction)) (*Engine, error) {
	order := make([]int32, len(instances))
	for i := range order {
		order[i] = int32(i)
	}
	due := slices.Clone(order)
	slices.SortFunc(due, func(a, b int32) int {
		return cmp.Or(cmp.Compare(instances[a].ResolvedAt, instances[b].ResolvedAt), cmp.Compare(a, b))
	})
	e, open := New(params), make([]*Prediction, len(instances))
	agendas := agendasOf(instances, due)
	for _, in := range instances {
		e.person(in.Person)
	}
	predict := func(i int32) {
		own := &agendas[instances[i].Person]
		if last := len(own.spare) - 1; last >= 0 {
			open[i], own.spare = own.spare[last], own.spare[:last]
		} else {
			open[i] = new(Prediction)
		}
		e.Predict(instances[i].Query, open[i])
		visit(int(i), open[i])
		// What is known by the person's next forecast is counted now, while their counts are in the processor's cache.
		own.made++
		for ; len(own.due) > 0 && own.due[0].after == own.made; own.due = own.due[1:] {
			e.learnOwn(open[own.due[0].instance], instances[own.due[0].instance].Outcome)
		}
	}
	for round := 0; len(due) > 0; round++ {
		asked := takeWhile(&order, func(i int32) bool { return instances[i].At < instances[due[0]].ResolvedAt })
		if round%2 == 1 {
			slices.Reverse(asked) // so as to start with the people who are still in the processor's cache
		}
		if err := byPerson(ctx, instances, asked, workers, predict); err != nil {
			return nil, err
		}
		for _, i := range takeWhile(&due, func(i int32) bool { return len(order) == 0 || instances[i].ResolvedAt <= instances[order[0]].At }) {
			e.learnCommon(open[i])
			own := &agendas[instances[i].Person]
			own.spare = append(own.spare, open[i])
		}
	}
	return e, nil
}

// An agenda is one person's part of a replay.
type agenda struct {
	made  int32 // forecasts
	due   []dueOutcome
	spare []*Prediction // those that were learnt from, whose memory is used again
}

// A dueOutcome becomes known after so many of its person's forecasts.
type dueOutcome struct{ instance, after int32 }

func agendasOf(instances []Instance, due []int32) (agendas []agenda) {
	var made []int32
	next := 0
	for _, i := range due {
		for ; next < len(instances) && instances[next].At < instances[i].ResolvedAt; next++ {
			*element(&made, instances[next].Person)++
		}
		own := element(&agendas, instances[i].Person)
		own.due = append(own.due, dueOutcome{i, made[instances[i].Person]})
	}
	return agendas
}

func takeWhile(list *[]int32, holds func(int32) bool) (taken []int32) {
	n := 0
	for n < len(*list) && holds((*list)[n]) {
		n++
	}
	taken, *list = (*list)[:n], (*list)[n:]
	return taken
}

// byPerson spreads a batch of instances over the workers, and keeps each person's on one of them.
func byPerson(ctx context.Context, instances []Instance, batch []int32, workers int, do func(i int32)) error {
	const run = 16 // people in a row go to one worker, which needs two runs to be worth starting
	workers = max(1, min(parallel.Workers(workers), len(batch)/(2*run)))
	return parallel.For(ctx, workers, workers, func(_, share int) error {
		for _, i := range batch {
			if err := ctx.Err(); err != nil {
				return err
			}
			if int(instances[i].Person)/run%workers == share {
				do(i)
			}
		}
		return nil
	})
}
