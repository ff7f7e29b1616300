// Package routine computes the baselines of a PWM study for one task: R1, the
// prior of the other people, R2, the person's own routine, and the habit
// baseline. A forecast or an outcome costs time that depends on its answers and the
// person's labels, but not on the number of people or the length of their history.
package routine

import (
	"cmp"
	"context"
	"math"
	"slices"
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
	Answers *Answers
	Person  int32
	// Question numbers the question's text, and Place counts the person's earlier questions of the task that day.
	Question, Place int32
	// Elsewhere numbers the person's answers to other tasks from 1. A [Diary] sets it.
	Elsewhere [otherTasks]int32
}

// A Prediction holds the baselines' distributions, in the order of the set's
// labels, and what they need in order to learn from the outcome later.
type Prediction struct {
	// Population is R1, Frequency the personal frequency f, and Routine is R2.
	Population, Frequency, Routine []float64
	// Habit mixes two forecasts: the candidates' mixture, and their blend.
	Habit, mixed, blended []float64
	// Offered counts the person's known outcomes at which the least often offered of the answers was on offer.
	Offered int32

	query           Query
	who             *person
	lastLabel, echo int32
	pooledByLabel   bool
	streams         [streams]habitInputs
	contexts        [contexts]contextInputs
	// candidates holds one forecast after another, and features one answer's after another.
	candidates, features []float64
	// tilts[k*experts+a] is x_a[k] = ln(e_a[k]/f[k]).
	tilts  []float64
	memory []float64
}

func (p *Prediction) reset(q Query, who *person) {
	k := len(q.Answers.Index)
	p.query, p.lastLabel = q, who.lastLabel
	if len(p.Habit) == k {
		return
	}
	const vectors = 6 + experts + candidates + features + streams*countKinds + 2*contexts
	p.memory = slices.Grow(p.memory[:0], vectors*k)[:vectors*k]
	rest := p.memory
	take := func(vectors int) (taken []float64) {
		taken, rest = rest[:vectors*k], rest[vectors*k:]
		return taken
	}
	p.Population, p.Frequency, p.Routine = take(1), take(1), take(1)
	p.Habit, p.mixed, p.blended = take(1), take(1), take(1)
	p.tilts, p.candidates, p.features = take(experts), take(candidates), take(features)
	for s := range p.streams {
		p.streams[s].counts = take(countKinds)
	}
	for c := range p.contexts {
		p.contexts[c].counts, p.contexts[c].crowd = take(1), take(1)
	}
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
	counter counter
	mixture mixture
}

// New returns an engine that has seen nothing.
func New(params Params) *Engine {
	e := &Engine{
		counter{params: params, byLabel: map[*Set]*pool{}, byPosition: map[int]*pool{}},
		mixture{learningRate: params.LearningRate, habit: newHabitMixture()},
	}
	for a := range byPopulation {
		e.mixture.shared.weights[a] = 1.0 / experts
	}
	return e
}

// Predict fills p, whose memory it reuses, from the outcomes absorbed so far.
func (e *Engine) Predict(q Query, p *Prediction) {
	e.counter.fill(q, p)
	e.mixture.mix(p)
}

// Absorb learns that the answer with the given index in the set came true,
// where p is the prediction made at that instance's forecast time, by this
// engine or by one that it replaced.
func (e *Engine) Absorb(p *Prediction, outcome int32) {
	e.counter.absorb(p, outcome)
	e.mixture.learn(p, outcome)
}

// fill sets R1 and f, and what the experts of R2 and of the habit baseline know.
func (c *counter) fill(q Query, p *Prediction) {
	who := c.person(q.Person)
	view := c.view(who, q.Answers.Set)
	p.reset(q, who)
	view.population(q.Answers, p.Population)

	size, seen := float64(len(view.tallies)), 0.0
	p.Offered = math.MaxInt32
	for _, tally := range view.tallies {
		seen += tally.total
		p.Offered = min(p.Offered, tally.offered)
	}
	for k, tally := range view.tallies {
		p.Frequency[k] = (tally.total + size*p.Population[k]) / (seen + size)
	}
	c.tilt(who, view, p)

	who.lags.fill(p, view, &c.lags)
	p.pooledByLabel = view.byLabel.hasOthers()
	for c, key := range contextsOf(&q, who) {
		p.contexts[c].key = key
	}
	p.locate(who, view)
	p.fillContexts(view)
	for s, stream := range p.ownStreams() {
		p.streams[s].fill(stream, q.Answers.IDs)
	}
}

// tilt sets ln(e_a/f), where e_a = (c + 2K·f)/(Σc + 2K) for the expert's counts c.
func (c *counter) tilt(who *person, view *view, p *Prediction) {
	weekday, bucket := p.query.Day()%7, p.query.Bucket(c.params.BucketHours)
	fast, slow := c.fading(who, 0, p.query.At), c.fading(who, 1, p.query.At)
	var totals [byPopulation]float64
	for k, tally := range view.tallies {
		counts := p.tilts[k*experts:][:byPopulation]
		counts[byWeekday], counts[byBucket] = float64(tally.weekdays[weekday]), float64(tally.buckets[bucket])
		counts[byLastOutcome] = float64(tally.after[who.lastLabel])
		counts[byFastRecency], counts[bySlowRecency] = fast*tally.recent[0], slow*tally.recent[1]
		for a, count := range counts {
			totals[a] += count
		}
	}
	prior := 2 * float64(len(view.tallies))
	for k, f := range p.Frequency {
		tilts := p.tilts[k*experts:][:experts]
		for a := range totals {
			tilts[a] = math.Log((tilts[a] + prior*f) / ((totals[a] + prior) * f))
		}
		tilts[byPopulation] = math.Log(p.Population[k] / f)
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
// visit is valid during the call. The engine returned has absorbed everything.
func Replay(ctx context.Context, params Params, instances []Instance, visit func(i int, p *Prediction)) (*Engine, error) {
	due := make([]int, len(instances))
	for i := range due {
		due[i] = i
	}
	slices.SortFunc(due, func(a, b int) int {
		return cmp.Or(cmp.Compare(instances[a].ResolvedAt, instances[b].ResolvedAt), cmp.Compare(a, b))
	})
	e, open := New(params), make([]*Prediction, len(instances))
	var spare []*Prediction // those that were learnt from, whose memory is used again
	for i, in := range instances {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for ; len(due) > 0 && instances[due[0]].ResolvedAt <= in.At; due = due[1:] {
			e.Absorb(open[due[0]], instances[due[0]].Outcome)
			spare = append(spare, open[due[0]])
		}
		if last := len(spare) - 1; last >= 0 {
			open[i], spare = spare[last], spare[:last]
		} else {
			open[i] = new(Prediction)
		}
		e.Predict(in.Query, open[i])
		visit(i, open[i])
	}
	for _, i := range due {
		e.Absorb(open[i], instances[i].Outcome)
	}
	return e, nil
}
