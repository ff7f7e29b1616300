// Package routine computes the baselines of a PWM study for one task: R1, the
// prior of the other people, R2, the person's own routine, and the habit
// baseline. A forecast or an outcome costs time in proportion to its answers,
// whatever the number of people and the length of their history.
package routine

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/parallel"
)

// Params are the constants of R2.
type Params struct {
	BucketHours  int
	HalfLifeDays [2]float64
	LearningRate float64
}

// Standard returns the constants of the R2 that Personal Skill is measured against.
func Standard() Params {
	return Params{BucketHours: 6, HalfLifeDays: [2]float64{2, 14}, LearningRate: 0.1}
}

// The experts that R2 mixes.
const (
	byWeekday = iota
	byBucket
	byLastOutcome
	byFastRecency
	bySlowRecency
	byPopulation
	experts
)

// A Query is a question to the baselines. People are numbered from 0.
type Query struct {
	Clock
	Person  int32
	Answers *Answers
}

// A Prediction holds the baselines' distributions, in the order of the set's
// labels, and what they need in order to learn from the outcome later.
type Prediction struct {
	// Population is R1, Frequency the personal frequency f, and Routine is R2.
	Population, Frequency, Routine []float64
	// Habit mixes fromCommon and fromOwn, which are the forecasts of its two sets of weights.
	Habit, fromCommon, fromOwn []float64
	habit                      habitInputs

	query             Query
	lastLabel, lastID int32
	// tilts[k*experts+a] is x_a[k] = ln(e_a[k]/f[k]).
	tilts  []float64
	memory []float64
}

func (p *Prediction) reset(q Query, who *person) {
	k := len(q.Answers.Index)
	p.query, p.lastLabel, p.lastID = q, who.lastLabel, who.lastID
	const vectors = 6 + experts + countKinds
	p.memory = slices.Grow(p.memory[:0], vectors*k)[:vectors*k]
	p.Population, p.Frequency, p.Routine = p.memory[:k], p.memory[k:2*k], p.memory[2*k:3*k]
	p.Habit, p.fromCommon, p.fromOwn = p.memory[3*k:4*k], p.memory[4*k:5*k], p.memory[5*k:6*k]
	p.tilts, p.habit.counts = p.memory[6*k:(6+experts)*k], p.memory[(6+experts)*k:]
}

// adagrad is a set of expert weights with the sum of their squared gradients.
type adagrad struct{ weights, squares [experts]float64 }

func (a *adagrad) step(gradient *[experts]float64, rate float64) {
	for e, g := range gradient {
		a.squares[e] += g * g
		a.weights[e] += rate * g / math.Sqrt(1+a.squares[e])
	}
}

// A mixture holds the weights of R2's experts: those of everyone, and each person's own.
type mixture struct {
	learningRate float64
	shared       adagrad
	own          []adagrad
	habit        habitMixture
}

// An Engine holds what has been learnt about one task.
type Engine struct {
	// Apart in memory, since two cores may write them at once.
	counter *counter
	mixture *mixture
}

// New returns an engine that has seen nothing.
func New(params Params) *Engine {
	e := &Engine{&counter{params: params, byLabel: map[*Set]*pool{}, byPosition: map[int]*pool{}}, &mixture{learningRate: params.LearningRate}}
	e.mixture.habit.common = newHabitWeights()
	for a := range byPopulation {
		e.mixture.shared.weights[a] = 1.0 / experts
	}
	return e
}

// Predict fills p, whose memory it reuses, from the outcomes absorbed so far.
func (e *Engine) Predict(q Query, p *Prediction) {
	e.counter.fill(q, p)
	p.takeLogs()
	e.mixture.mix(p)
}

// Absorb learns that the answer with the given index in the set came true,
// where p is the prediction made at that instance's forecast time, by this
// engine or by one that it replaced.
func (e *Engine) Absorb(p *Prediction, outcome int32) {
	lastThen := p.lastLabel
	if lastThen != noLabel {
		// Another engine may have numbered the person's labels in another order.
		lastThen = e.counter.person(p.query.Person).tallies[p.lastID].number
	}
	e.counter.absorb(&p.query, lastThen, outcome)
	e.mixture.learn(p, outcome)
}

// fill sets R1 and f, and the tilts before their logarithms are taken.
func (c *counter) fill(q Query, p *Prediction) {
	who := c.person(q.Person)
	view := c.view(who, q.Answers.Set)
	p.reset(q, who)
	view.population(q.Answers, p.Population)

	size, seen := float64(len(view.tallies)), 0.0
	for _, tally := range view.tallies {
		seen += tally.total
	}
	for k, tally := range view.tallies {
		p.Frequency[k] = (tally.total + size*p.Population[k]) / (seen + size)
	}
	c.tilt(who, view, p)
	p.habit.fill(who, view)
}

// tilt sets e_a/f, where e_a = (c + 2K·f)/(Σc + 2K) for the expert's counts c.
func (c *counter) tilt(who *person, view *view, p *Prediction) {
	weekday, bucket := p.query.Day()%7, p.query.Bucket(c.params.BucketHours)
	fast, slow := c.fading(who, 0, p.query.At), c.fading(who, 1, p.query.At)
	var totals [byPopulation]float64
	for k, tally := range view.tallies {
		counts := p.tilts[k*experts:][:byPopulation]
		counts[byWeekday], counts[byBucket] = float64(tally.weekdays[weekday]), float64(tally.buckets[bucket])
		counts[byLastOutcome] = float64(tally.followed(who.lastLabel))
		counts[byFastRecency], counts[bySlowRecency] = fast*tally.recent[0], slow*tally.recent[1]
		for a, count := range counts {
			totals[a] += count
		}
	}
	prior := 2 * float64(len(view.tallies))
	for k, f := range p.Frequency {
		tilts := p.tilts[k*experts:][:experts]
		for a := range totals {
			tilts[a] = (tilts[a] + prior*f) / ((totals[a] + prior) * f)
		}
		tilts[byPopulation] = p.Population[k] / f
	}
}

func (p *Prediction) takeLogs() {
	for i, ratio := range p.tilts {
		p.tilts[i] = math.Log(ratio)
	}
}

// mix sets R2 ∝ f·exp(Σ (w_a + φ_a)·x_a), and then the habit baseline.
func (m *mixture) mix(p *Prediction) {
	own, largest := element(&m.own, p.query.Person), math.Inf(-1)
	var weights [experts]float64
	for a := range weights {
		weights[a] = m.shared.weights[a] + own.weights[a]
	}
	for k := range p.Routine {
		var exponent float64
		for a, x := range p.tilts[k*experts:][:experts] {
			exponent += weights[a] * x
		}
		p.Routine[k] = exponent
		largest = max(largest, exponent)
	}
	var sum float64
	for k, exponent := range p.Routine {
		p.Routine[k] = p.Frequency[k] * math.Exp(exponent-largest)
		sum += p.Routine[k]
	}
	for k := range p.Routine {
		p.Routine[k] /= sum
	}
	m.habit.mix(p)
}

func (m *mixture) learn(p *Prediction, outcome int32) {
	gradient := [experts]float64(p.tilts[int(outcome)*experts:])
	for k, r := range p.Routine {
		for a, x := range p.tilts[k*experts:][:experts] {
			gradient[a] -= r * x
		}
	}
	m.shared.step(&gradient, m.learningRate)
	element(&m.own, p.query.Person).step(&gradient, m.learningRate)
	m.habit.learn(p, outcome)
}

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
// Counting and weighting are each serial, but the counts do not depend on the
// weights. So while one batch is counted, the one before has its logarithms
// taken, and the one before that is weighted.
func Replay(ctx context.Context, params Params, instances []Instance, workers int, visit func(i int, p *Prediction)) (*Engine, error) {
	due := inResolutionOrder(instances)
	r := replay{
		Engine: New(params), instances: instances, toCount: due, toLearn: due,
		open: make([]*Prediction, len(instances)), lastLabels: make([]int32, len(instances)),
	}
	const logParts = 8
	var counting, logging, weighting batch
	for weighting.to < len(instances) {
		counting, logging, weighting = r.batchFrom(counting.to), counting, logging
		err := parallel.For(ctx, 2+logParts, workers, func(_, job int) error {
			switch job {
			case 0:
				r.count(counting)
			case 1:
				r.applyWeights(weighting, visit)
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
	// toCount and toLearn are the outcomes that the counter and the mixture have yet to absorb.
	toCount, toLearn []int32
	// open[i] is the prediction of instance i until the mixture has learnt from it.
	open, spare []*Prediction
	lastLabels  []int32
}

// A batch is the instances [from, to).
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
			r.counter.absorb(&resolved.Query, r.lastLabels[due[0]], resolved.Outcome)
		}
		r.counter.fill(r.instances[i].Query, r.open[i])
		r.lastLabels[i] = r.open[i].lastLabel
	}
	r.toCount = due
}

func (r *replay) applyWeights(b batch, visit func(i int, p *Prediction)) {
	due, spare := r.toLearn, r.spare
	for i := b.from; i < b.to; i++ {
		for ; len(due) > 0 && r.instances[due[0]].ResolvedAt <= r.instances[i].At; due = due[1:] {
			r.mixture.learn(r.open[due[0]], r.instances[due[0]].Outcome)
			spare = append(spare, r.open[due[0]])
		}
		r.mixture.mix(r.open[i])
		visit(i, r.open[i])
	}
	r.toLearn, r.spare = due, spare
}
