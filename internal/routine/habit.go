package routine

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
)

// The habit baseline mixes these candidates by Bayes' rule, and then mixes the result with a blend of them.
const (
	fromStream     = 0 // one for each stream
	fromOwnWeights = fromStream + streams
	fromPopulation = fromOwnWeights + 1
	fromCopying    = fromPopulation + 1     // one for each search
	fromContext    = fromCopying + searches // one for each kind of context
	candidates     = fromContext + contexts
)

// searches are of the person's past by everyone's weights, of the same by their own, and of their circle.
const searches = 3

// The blend's features are ln(e/f), where e is each candidate, their mixture, and 1.
const features = candidates + 2

// workings are the steps of one forecast by the habit baseline.
type workings struct {
	streams  [streams]streamInputs
	contexts [contexts]contextInputs
	copied   [searches][]float64
	// candidates holds one forecast after another, and features one answer's after another.
	candidates, features []float64
	mixed, blended       []float64
	ratios               [ownSources]perExpert
	memory               vectors
}

var spareWorkings = sync.Pool{New: func() any { return new(workings) }}

func (w *workings) resize(k int) {
	if len(w.mixed) == k {
		return
	}
	w.memory = slices.Grow(w.memory[:0], (2+searches+candidates+features+streams*countKinds+2*contexts)*k)
	w.mixed, w.blended = w.memory.take(k), w.memory.take(k)
	w.candidates, w.features = w.memory.take(candidates*k), w.memory.take(features*k)
	for s := range w.streams {
		w.streams[s].counts = w.memory.take(countKinds * k)
	}
	for s := range w.copied {
		w.copied[s] = w.memory.take(k)
	}
	for c := range w.contexts {
		w.contexts[c].counts, w.contexts[c].crowd = w.memory.take(k), w.memory.take(k)
	}
}

func (w *workings) candidate(c int) []float64 { return w.candidates[c*len(w.mixed):][:len(w.mixed)] }

// A habitMixture holds the weights of the habit baseline that everyone has in common.
type habitMixture struct {
	streams    [streams]streamWeights
	contexts   [contexts]contextWeights
	search     search
	copying    [searches]copyWeights
	candidates [candidates]float64
	blend      blend
	// final is over the candidates' mixture and the blend.
	final [2]float64
}

func newHabitMixture() habitMixture {
	m := habitMixture{search: slices.Clone(firstSearch), blend: newBlend()}
	for s := range m.streams {
		m.streams[s] = newStreamWeights()
	}
	for c := range m.contexts {
		setEven(m.contexts[c][:])
	}
	for s := range m.copying {
		setEven(m.copying[s][:])
	}
	setEven(m.candidates[:])
	setEven(m.final[:])
	return m
}

func setEven(weights []float64) { floats.AddConst(1/float64(len(weights)), weights) }

// sum is not floats.Sum, whose rounding depends on where in memory the values lie.
func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func normalise(weights []float64) { floats.Scale(1/sum(weights), weights) }

// spread is the share of the weight that is spread evenly after each outcome, so
// that an expert that needed many outcomes to learn can take over once it has.
const spread = 1e-4

// reshare ends a step of Bayes' rule.
func reshare(weights []float64) {
	floats.Scale((1-spread)/sum(weights), weights)
	floats.AddConst(spread/float64(len(weights)), weights)
}

// settledAfter is the number of outcomes after which the common weights learn from every
// second forecast of a person, then every third, and so on, since they hardly move any more.
const settledAfter = 10_000

func (e *Engine) mixHabit(p *Prediction) {
	m, who, w := &e.habit, p.who, p.lesson
	if w == nil {
		w = spareWorkings.Get().(*workings)
	}
	w.resize(len(p.Habit))
	p.common = nil
	if who.search.surplus(ownBudget, who.outcomes) > 0 {
		p.common = slices.Clone(m.search)
	}
	p.askSources()
	counted := w.contexts[pooledContexts:]
	who.search.fill(p, m.search, p.told, &counted[0], w.copied[0])
	who.search.fill(p, nil, p.told, &counted[1], w.copied[1])
	who.partners.fill(p, nil, p.heard, &counted[2], w.copied[2])
	for s := range m.copying {
		m.copying[s].forecast(w.copied[s], p.Frequency, w.candidate(fromCopying+s))
	}
	p.fillContexts(w)
	for s, stream := range p.ownStreams() {
		in := p.inputsOf(s, w)
		in.fill(stream, p.query.Answers.IDs)
		m.streams[s].forecast(in, p.Routine, w.candidate(fromStream+s))
	}
	who.streamWeights.forecast(&p.whole, p.Routine, w.candidate(fromOwnWeights))
	copy(w.candidate(fromPopulation), p.Population)
	for c := range m.contexts {
		if p.has(c) {
			m.contexts[c].forecast(&w.contexts[c], p.Frequency, w.candidate(fromContext+c))
		} else {
			copy(w.candidate(fromContext+c), p.Frequency)
		}
	}
	m.mixCandidates(w, p.Frequency)
	for k := range p.Habit {
		p.Habit[k] = m.final[0]*w.mixed[k] + m.final[1]*w.blended[k]
	}
	p.lesson = w
	if teaches := (who.outcomes+int(who.seat))%(1+e.outcomes/settledAfter) == 0; !teaches {
		p.lesson = nil
		spareWorkings.Put(w)
	}
}

// inputsOf a stream are in the workings, but for the whole stream's, from which the person's own weights always learn.
func (p *Prediction) inputsOf(stream int, w *workings) *streamInputs {
	if stream == wholeStream {
		return &p.whole
	}
	return &w.streams[stream]
}

// mixCandidates sets their mixture and their blend.
func (m *habitMixture) mixCandidates(w *workings, frequency []float64) {
	for k, f := range frequency {
		x, mixed := w.features[k*features:][:features], 0.0
		for c, weight := range m.candidates {
			e := w.candidates[c*len(frequency)+k]
			mixed += weight * e
			x[c] = 0
			if e != f {
				x[c] = math.Log(e / f)
			}
		}
		w.mixed[k] = mixed
		x[candidates], x[candidates+1] = math.Log(mixed/f), -math.Log(f)
	}
	logLinear(w.blended, w.mixed, m.blend.weights[:], w.features)
}

func (m *habitMixture) learn(p *Prediction, w *workings) {
	for s := range m.streams {
		m.streams[s].update(p.inputsOf(s, w), p.Routine[p.outcome], p.outcome)
	}
	for c := range m.contexts {
		if p.has(c) {
			m.contexts[c].update(&w.contexts[c], p.Frequency, p.outcome)
		}
	}
	for id, ratio := range w.ratios {
		m.search[id].times(ratio)
	}
	m.search.reshare()
	for s := range m.copying {
		m.copying[s].update(w.copied[s], p.Frequency, p.outcome)
	}
	for c := range m.candidates {
		m.candidates[c] *= w.candidate(c)[p.outcome]
	}
	reshare(m.candidates[:])
	m.final[0] *= w.mixed[p.outcome]
	m.final[1] *= w.blended[p.outcome]
	reshare(m.final[:])
	m.blend.learn(w, p.outcome)
}

// A blend is the forecast ∝ mixture·exp(w·x). Bayes' rule settles on one candidate,
// while this adds up what several know, such as the weekday and the hour.
type blend struct {
	weights    [features]float64
	covariance [features][features]float64
	scratch    []float64
}

func newBlend() (b blend) {
	for i := range features {
		b.covariance[i][i] = 0.25
	}
	return b
}

// learn takes an online Newton step. With the gradient g of the log score at the
// present weights and v = C·g/(1 + g·C·g), w gains v and C loses v·(C·g)ᵀ.
func (b *blend) learn(w *workings, outcome int32) {
	var gradient, direction [features]float64
	b.scratch = append(b.scratch[:0], w.blended...)
	logLinear(b.scratch, w.mixed, b.weights[:], w.features)
	setGradient(gradient[:], b.scratch, w.features, outcome)
	for i := range direction {
		direction[i] = floats.Dot(b.covariance[i][:], gradient[:])
	}
	scale := 1 / (1 + floats.Dot(gradient[:], direction[:]))
	for i, d := range direction {
		b.weights[i] += scale * d
		floats.AddScaled(b.covariance[i][:], -scale*d, direction[:])
	}
}
