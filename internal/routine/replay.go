package routine

import (
	"cmp"
	"context"
	"slices"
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
// visit is valid during the call. The engine returned has absorbed everything.
func Replay(ctx context.Context, params Params, instances []Instance, visit func(i int, p *Prediction)) (*Engine, error) {
	due := make([]int32, len(instances))
	for i := range due {
		due[i] = int32(i)
	}
	slices.SortFunc(due, func(a, b int32) int {
		return cmp.Or(cmp.Compare(instances[a].ResolvedAt, instances[b].ResolvedAt), cmp.Compare(a, b))
	})
	engine, open := New(params), make([]*Prediction, len(instances))
	var spare []*Prediction
	absorbUntil := func(at int64) {
		for ; len(due) > 0 && instances[due[0]].ResolvedAt <= at; due = due[1:] {
			engine.Absorb(open[due[0]], instances[due[0]].Outcome)
			spare = append(spare, open[due[0]])
		}
	}
	for i := range instances {
		if i%4096 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		absorbUntil(instances[i].At)
		if last := len(spare) - 1; last >= 0 {
			open[i], spare = spare[last], spare[:last]
		} else {
			open[i] = new(Prediction)
		}
		engine.Predict(instances[i].Query, open[i])
		visit(i, open[i])
	}
	absorbUntil(latest.UnixNano())
	return engine, nil
}
