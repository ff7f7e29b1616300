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
// visit is valid during the call; the calls come in order and never overlap. The
// engine returned has absorbed everything.
//
// Counting and weighing are each serial, but the counts never wait for the
// weights. So while one batch is counted, the one before has its logarithms
// taken, and the one before that is weighed.
func Replay(ctx context.Context, params Params, instances []Instance, workers int, visit func(i int, p *Prediction)) (*Engine, error) {
	due := inResolutionOrder(instances)
	r := replay{
		Engine: New(params), instances: instances, toCount: due, toLearn: due,
		open: make([]*Prediction, len(instances)), lastLabels: make([]int32, len(instances)),
	}
	const logParts = 8
	var counting, logging, weighing batch
	for weighing.to < len(instances) {
		counting, logging, weighing = r.batchFrom(counting.to), counting, logging
		err := parallel.For(ctx, 2+logParts, workers, func(_, job int) error {
			switch job {
			case 0:
				r.count(counting)
			case 1:
				r.weigh(weighing, visit)
			default:
				predictions, part := r.open[logging.from:logging.to], job-2
				for _, p := range predictions[len(predictions)*part/logParts : len(predictions)*(part+1)/logParts] {
					p.takeLogs()
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, i := range r.toLearn {
		r.Absorb(r.open[i], instances[i].Outcome)
	}
	return r.Engine, nil
}

func inResolutionOrder(instances []Instance) []int32 {
	order := make([]int32, len(instances))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		if first, second := instances[a].ResolvedAt, instances[b].ResolvedAt; first != second {
			return cmp.Compare(first, second)
		}
		return cmp.Compare(a, b)
	})
	return order
}

type replay struct {
	*Engine
	instances []Instance
	// toCount and toLearn are the outcomes that the census and the mixture have yet to absorb.
	toCount, toLearn []int32
	// open[i] is the prediction of instance i until the mixture has learnt from it.
	open, spare []*Prediction
	lastLabels  []int32
}

// A batch is the instances from one index up to, and without, another.
type batch struct{ from, to int }

// batchAnswers bounds a batch, so that three stay in the caches.
const batchAnswers = 16384

// batchFrom gives each instance of the next batch the memory for its prediction.
func (r *replay) batchFrom(from int) batch {
	to := from
	for answers := 0; to < len(r.instances) && answers < batchAnswers; to++ {
		answers += len(r.instances[to].Answers.Index)
		if last := len(r.spare) - 1; last >= 0 {
			r.open[to], r.spare = r.spare[last], r.spare[:last]
		} else {
			r.open[to] = new(Prediction)
		}
	}
	return batch{from, to}
}

func (r *replay) count(b batch) {
	due := r.toCount
	for i := b.from; i < b.to; i++ {
		for ; len(due) > 0 && r.instances[due[0]].ResolvedAt <= r.instances[i].At; due = due[1:] {
			resolved := &r.instances[due[0]]
			r.census.absorb(&resolved.Query, r.lastLabels[due[0]], resolved.Outcome)
		}
		r.census.consult(r.instances[i].Query, r.open[i])
		r.lastLabels[i] = r.open[i].lastLabel
	}
	r.toCount = due
}

func (r *replay) weigh(b batch, visit func(i int, p *Prediction)) {
	due, spare := r.toLearn, r.spare
	for i := b.from; i < b.to; i++ {
		for ; len(due) > 0 && r.instances[due[0]].ResolvedAt <= r.instances[i].At; due = due[1:] {
			r.mixture.learn(r.open[due[0]], r.instances[due[0]].Outcome)
			spare = append(spare, r.open[due[0]])
		}
		r.mixture.blend(r.open[i])
		visit(i, r.open[i])
	}
	r.toLearn, r.spare = due, spare
}
