package routine

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// The habit baseline mixes these candidates by Bayes' rule, and then mixes the result with a blend of them.
const (
	fromStream     = 0 // one for each stream
	fromOwnWeights = fromStream + streams
	fromPopulation = fromOwnWeights + 1
	fromContext    = fromPopulation + 1 // one for each kind of context
	candidates     = fromContext + contexts
)

// A habitMixture holds all the weights of the habit baseline.
type habitMixture struct {
	streams [streams]*habitWeights
	// own has each person's own weights for the stream of all their outcomes.
	own        []*habitWeights
	contexts   [contexts]contextWeights
	candidates [candidates]float64
	blend      blend
	// final is over the candidates' mixture and the blend.
	final    [2]float64
	outcomes int
}

func newHabitMixture() habitMixture {
	m := habitMixture{blend: newBlend()}
	for s := range m.streams {
		m.streams[s] = newHabitWeights()
	}
	for c := range m.contexts {
		setEven(m.contexts[c][:])
	}
	setEven(m.candidates[:])
	setEven(m.final[:])
	return m
}

func setEven(weights []float64) {
	for i := range weights {
		weights[i] = 1 / float64(len(weights))
	}
}

func normalise(weights []float64) {
	var sum float64
	for _, weight := range weights {
		sum += weight
	}
	scale := 1 / sum
	for i := range weights {
		weights[i] *= scale
	}
}

// reshare ends a step of Bayes' rule. It spreads a little of the weight evenly,
// so that an expert that needed many outcomes to learn can take over once it has.
func reshare(weights []float64) {
	const share = 1e-4
	normalise(weights)
	even := share / float64(len(weights))
	for i, weight := range weights {
		weights[i] = (1-share)*weight + even
	}
}

func (m *habitMixture) weightsOf(person int32) *habitWeights {
	own := element(&m.own, person)
	if *own == nil {
		*own = newHabitWeights()
	}
	return *own
}

func (p *Prediction) candidate(c int) []float64 {
	return p.candidates[c*len(p.Habit):][:len(p.Habit)]
}

func (m *habitMixture) mix(p *Prediction) {
	for s, weights := range m.streams {
		weights.forecast(&p.streams[s], p.Routine, p.candidate(fromStream+s))
	}
	m.weightsOf(p.query.Person).forecast(&p.streams[wholeStream], p.Routine, p.candidate(fromOwnWeights))
	copy(p.candidate(fromPopulation), p.Population)
	for c := range m.contexts {
		if p.has(c) {
			m.contexts[c].forecast(&p.contexts[c], p.Frequency, p.candidate(fromContext+c))
		} else {
			copy(p.candidate(fromContext+c), p.Frequency)
		}
	}
	clear(p.mixed)
	for c, weight := range m.candidates {
		for k, q := range p.candidate(c) {
			p.mixed[k] += weight * q
		}
	}
	p.setFeatures()
	m.blend.forecast(p, p.blended)
	for k := range p.Habit {
		p.Habit[k] = m.final[0]*p.mixed[k] + m.final[1]*p.blended[k]
	}
}

// settledAfter is the number of outcomes after which the common weights learn from
// every second one, then every third, and so on, since they hardly move any more.
const settledAfter = 10_000

func (m *habitMixture) learn(p *Prediction, outcome int32) {
	var l likelihoods
	l.fill(&p.streams[wholeStream], p.Routine[outcome], outcome)
	m.weightsOf(p.query.Person).update(&l)
	m.outcomes++
	if m.outcomes%(1+m.outcomes/settledAfter) != 0 {
		return
	}
	for s, weights := range m.streams {
		l.fill(&p.streams[s], p.Routine[outcome], outcome)
		weights.update(&l)
	}
	for c := range m.contexts {
		if p.has(c) {
			m.contexts[c].update(&p.contexts[c], p.Frequency, outcome)
		}
	}
	for c := range m.candidates {
		m.candidates[c] *= p.candidate(c)[outcome]
	}
	reshare(m.candidates[:])
	m.final[0] *= p.mixed[outcome]
	m.final[1] *= p.blended[outcome]
	reshare(m.final[:])
	m.blend.learn(p, outcome)
}

// The blend's features are ln(e/f), where e is each candidate, their mixture, and 1.
const features = candidates + 2

func (p *Prediction) setFeatures() {
	for k, f := range p.Frequency {
		x := p.features[k*features:][:features]
		for c := range candidates {
			x[c] = 0
			if e := p.candidate(c)[k]; e != f {
				x[c] = math.Log(e / f)
			}
		}
		x[candidates], x[candidates+1] = math.Log(p.mixed[k]/f), -math.Log(f)
	}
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

func (b *blend) forecast(p *Prediction, q []float64) {
	for k := range q {
		q[k] = floats.Dot(b.weights[:], p.features[k*features:][:features])
	}
	largest := floats.Max(q)
	for k, exponent := range q {
		q[k] = p.mixed[k] * math.Exp(exponent-largest)
	}
	normalise(q)
}

// learn takes an online Newton step. With the gradient g of the log score at the
// present weights and v = C·g/(1 + g·C·g), w gains v and C loses v·(C·g)ᵀ.
func (b *blend) learn(p *Prediction, outcome int32) {
	b.scratch = append(b.scratch[:0], p.blended...)
	b.forecast(p, b.scratch)
	gradient := [features]float64(p.features[int(outcome)*features:])
	for k, q := range b.scratch {
		floats.AddScaled(gradient[:], -q, p.features[k*features:][:features])
	}
	var direction [features]float64
	for i := range direction {
		direction[i] = floats.Dot(b.covariance[i][:], gradient[:])
	}
	scale := 1 / (1 + floats.Dot(gradient[:], direction[:]))
	for i, d := range direction {
		b.weights[i] += scale * d
		floats.AddScaled(b.covariance[i][:], -scale*d, direction[:])
	}
}
