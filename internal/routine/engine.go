// Package routine computes the baselines of a PWM study for one task: R1, the
// prior of the other people, R2, the person's own routine, and the habit
// baseline. A forecast or an outcome costs time that depends on its answers and the
// person's labels, but not on the number of people or the length of their history.
package routine

import (
	"math"
	"slices"
	"sync"
)

// Params are the constants of R2.
type Params struct {
	BucketHours  int
	HalfLifeDays [2]float64
	LearningRate float64
	// SkipHabit leaves out the habit baseline, which is most of the work.
	SkipHabit bool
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
	Population, Frequency, Routine, Habit []float64
	// Offered counts the person's known outcomes at which the least often offered of the answers was on offer.
	Offered int32

	query Query
	who   *person
	view  *view
	// keys are the query's contexts, and cells the person's numbers for them.
	keys          [countedContexts]contextKey
	cells         [countedContexts]int32
	pooledByLabel bool
	whole         streamInputs
	// told and heard are the reports of the sources in the person's past, and in their circle.
	told, heard []report
	// circleSources is how many the circle offered, and common is everyone's search, if the person's is due to be pruned.
	circleSources int32
	common        search
	// tilts[k*experts+a] is x_a[k] = ln(e_a[k]/f[k]).
	tilts []float64
	// lesson is nil unless the habit baseline's common weights are to learn from the outcome.
	lesson  *workings
	memory  vectors
	outcome int32
	given   answer
	// gradient is that of R2's log score.
	gradient [experts]float64
}

// vectors is memory that is dealt out in lengths of K.
type vectors []float64

func (v *vectors) take(length int) []float64 {
	start := len(*v)
	*v = (*v)[:start+length]
	return (*v)[start:]
}

func (p *Prediction) resize(k int) {
	if len(p.Habit) == k {
		return
	}
	p.memory = slices.Grow(p.memory[:0], (4+experts+countKinds)*k)
	p.Population, p.Frequency, p.Routine, p.Habit = p.memory.take(k), p.memory.take(k), p.memory.take(k), p.memory.take(k)
	p.tilts, p.whole.counts = p.memory.take(experts*k), p.memory.take(countKinds*k)
}

// adagrad is a set of expert weights with the sum of their squared gradients.
type adagrad struct{ weights, squares [experts]float64 }

func (a *adagrad) step(gradient *[experts]float64, rate float64) {
	for e, g := range gradient {
		a.squares[e] += g * g
		a.weights[e] += rate * g / math.Sqrt(1+a.squares[e])
	}
}

// An Engine holds what has been learnt about one task.
type Engine struct {
	params Params
	people []*person
	// newPools guards the two maps, which are all that predictions for different people can change.
	newPools   sync.Mutex
	byLabel    map[*Set]*pool
	byPosition map[int]*pool
	// newest is the circle that people join with their first outcome.
	newest   *circle
	weights  adagrad
	habit    habitMixture
	outcomes int
}

// New returns an engine that has seen nothing.
func New(params Params) *Engine {
	e := &Engine{params: params, byLabel: map[*Set]*pool{}, byPosition: map[int]*pool{}, newest: &circle{}, habit: newHabitMixture()}
	for a := range byPopulation {
		e.weights.weights[a] = 1.0 / experts
	}
	return e
}

// Absorb learns that the answer with the given index in the set came true,
// where p is the prediction made at that instance's forecast time, by this
// engine or by one that it replaced.
func (e *Engine) Absorb(p *Prediction, outcome int32) {
	if p.who != e.person(p.query.Person) {
		e.admit(p.query, p)
		p.findCells()
		p.askSources()
	}
	e.learnOwn(p, outcome)
	e.learnCommon(p)
}

func (e *Engine) admit(q Query, p *Prediction) {
	p.query, p.who = q, e.person(q.Person)
	p.view = e.view(p.who, q.Answers.Set)
}

// Predict fills p, whose memory it reuses, from the outcomes absorbed so far.
func (e *Engine) Predict(q Query, p *Prediction) {
	e.admit(q, p)
	tallies := p.view.tallies
	p.resize(len(tallies))
	p.view.population(p.query.Answers, p.Population)
	size, seen := float64(len(tallies)), 0.0
	p.Offered = math.MaxInt32
	for _, tally := range tallies {
		seen += tally.total
		p.Offered = min(p.Offered, tally.offered)
	}
	for k, tally := range tallies {
		p.Frequency[k] = (tally.total + size*p.Population[k]) / (seen + size)
	}
	p.setContexts(e.params.BucketHours)
	e.tilt(p)
	e.mixRoutine(p)
	if !e.params.SkipHabit {
		e.mixHabit(p)
	}
}

// tilt sets ln(e_a/f), where e_a = (c + 2K·f)/(Σc + 2K) for the expert's counts c.
func (e *Engine) tilt(p *Prediction) {
	fast, slow := e.fading(p.who, 0, p.query.At), e.fading(p.who, 1, p.query.At)
	var totals [byPopulation]float64
	for k, tally := range p.view.tallies {
		counts := p.tilts[k*experts:][:byPopulation]
		counts[byWeekday] = float64(tally.in(p.cells[sameWeekday]))
		counts[byBucket] = float64(tally.in(p.cells[sameBucket]))
		counts[byLastOutcome] = float64(tally.in(p.cells[sameLast]))
		counts[byFastRecency] = fast * tally.recent[0]
		counts[bySlowRecency] = slow * tally.recent[1]
		for a, count := range counts {
			totals[a] += count
		}
	}
	prior := 2 * float64(len(p.Frequency))
	for k, f := range p.Frequency {
		tilts := p.tilts[k*experts:][:experts]
		for a := range totals {
			tilts[a] = math.Log((tilts[a] + prior*f) / ((totals[a] + prior) * f))
		}
		tilts[byPopulation] = math.Log(p.Population[k] / f)
	}
}

// mixRoutine sets R2 ∝ f·exp(Σ (w_a + φ_a)·x_a).
func (e *Engine) mixRoutine(p *Prediction) {
	var weights [experts]float64
	for a := range weights {
		weights[a] = e.weights.weights[a] + p.who.weights.weights[a]
	}
	logLinear(p.Routine, p.Frequency, weights[:], p.tilts)
}

// logLinear sets q ∝ base·exp(w·x), where features holds one answer's x after another.
func logLinear(q, base, weights, features []float64) {
	largest := math.Inf(-1)
	for k := range q {
		var exponent float64
		for i, x := range features[k*len(weights):][:len(weights)] {
			exponent += weights[i] * x
		}
		q[k] = exponent
		largest = max(largest, exponent)
	}
	for k, exponent := range q {
		q[k] = base[k] * math.Exp(exponent-largest)
	}
	normalise(q)
}

// setGradient sets that of the log score of a forecast q by [logLinear].
func setGradient(gradient, q, features []float64, outcome int32) {
	copy(gradient, features[int(outcome)*len(gradient):])
	for k, probability := range q {
		for i, x := range features[k*len(gradient):][:len(gradient)] {
			gradient[i] -= probability * x
		}
	}
}

// learnCommon follows learnOwn, and counts the outcome in what people have in common.
func (e *Engine) learnCommon(p *Prediction) {
	e.outcomes++
	p.view.byLabel.add(int(p.outcome))
	p.view.byPosition.add(p.query.Answers.Position(p.outcome))
	e.weights.step(&p.gradient, e.params.LearningRate)
	if e.params.SkipHabit {
		return
	}
	p.poolContexts()
	e.announce(p)
	if p.lesson != nil {
		e.habit.learn(p, p.lesson)
	}
}

// learnOwn counts an outcome in what is the person's alone, which no one else's forecast reads.
func (e *Engine) learnOwn(p *Prediction, outcome int32) {
	who, t := p.who, p.view.tallies[outcome]
	if t.total == 0 {
		who.labels++
		t.class = uint8(who.labels % classes)
	}
	p.outcome, p.given = outcome, t.answer()
	setGradient(p.gradient[:], p.Routine, p.tilts, outcome)
	t.total++
	for _, offered := range p.view.tallies {
		offered.offered++
	}
	for c, cell := range p.cells {
		if p.keys[c] != noContext {
			*element(&t.contexts, cell)++
		}
	}
	for _, s := range p.ownStreams() {
		s.add(t.label)
	}
	e.addRecent(who, t, p.query.At)
	who.outcomes++
	who.remember(&p.query, p.given)
	who.weights.step(&p.gradient, e.params.LearningRate)
	if !e.params.SkipHabit {
		p.learnSources()
		who.streamWeights.update(&p.whole, p.Routine[p.outcome], p.outcome)
	}
}
