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
	for _, in := range instances {
		e.person(in.Person)
	}
	spare := make([][]*Prediction, len(e.people)) // each person's that were learnt from, whose memory is used again
	predict := func(i int32) {
		person := instances[i].Person
		e.catchUp(e.people[person])
		if last := len(spare[person]) - 1; last >= 0 {
			open[i], spare[person] = spare[person][last], spare[person][:last]
		} else {
			open[i] = new(Prediction)
		}
		e.Predict(instances[i].Query, open[i])
		visit(int(i), open[i])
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
			e.absorb(open[i], instances[i].Outcome)
			spare[instances[i].Person] = append(spare[instances[i].Person], open[i])
		}
	}
	for _, in := range instances {
		e.catchUp(e.people[in.Person])
	}
	return e, nil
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
