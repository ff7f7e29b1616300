package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A routineKind is how a person's answers depend on their past. The zero value is a steady habit.
type routineKind struct {
	// stickiness is the probability of repeating the last answer without a draw from the habit.
	stickiness float64
	// drift is the correlation of the habit's log odds from one answer to the next, if they move.
	drift float64
	// change is the probability that they are drawn anew before an answer.
	change float64
}

// next moves the person's habit on, and returns the probabilities of their next answer.
func (p *person) next(random *rand.Rand, shock []float64) []float64 {
	if p.drift > 0 || p.change > 0 {
		if p.logOdds == nil || random.Float64() < p.change {
			p.logOdds = correlatedNoise(random, make([]float64, len(p.answers)), 0)
		} else if p.drift > 0 {
			p.logOdds = correlatedNoise(random, p.logOdds, p.drift*p.drift)
		}
		p.habit = tilted(slices.Repeat([]float64{1}, len(p.answers)), p.logOdds)
	}
	return sticking(tilted(p.habit, shock), p.counters.last, p.stickiness)
}

// sticking moves a share of the probability to the last answer, if there is one.
func sticking(q []float64, last int, share float64) []float64 {
	if last >= 0 {
		floats.Scale(1-share, q)
		q[last] += share
	}
	return q
}

// The counters' constants are not the habit baseline's, except for no decay and a stickiness of 0, 0.5 or 0.8.
var (
	counterHalfLives  = [...]float64{math.Inf(1), 10, 4}
	counterStickiness = [...]float64{0, 0.25, 0.5, 0.8}
)

// counters hold one person's past answers, counted from 1.
type counters struct {
	last int
	// counts has one list for each half-life, then one of the changes of answer.
	counts [len(counterHalfLives) + 1][]float64
	// fit is the log likelihood so far of each list with each stickiness.
	fit [len(counterHalfLives) + 1][len(counterStickiness)]float64
}

func newCounters(answers int) *counters {
	c := &counters{last: -1}
	for i := range c.counts {
		c.counts[i] = make([]float64, answers)
	}
	return c
}

func (c *counters) predict(list int, stickiness float64) []float64 {
	q := slices.Clone(c.counts[list])
	floats.AddConst(1, q)
	return sticking(normalised(q), c.last, stickiness)
}

func (c *counters) observe(outcome int) {
	for list, counts := range c.counts {
		q := (counts[outcome] + 1) / (floats.Sum(counts) + float64(len(counts)))
		for i, s := range counterStickiness {
			if outcome == c.last {
				c.fit[list][i] += math.Log((1-s)*q + s)
			} else if c.last >= 0 {
				c.fit[list][i] += math.Log((1 - s) * q)
			}
		}
		if list < len(counterHalfLives) {
			floats.Scale(math.Exp2(-1/counterHalfLives[list]), counts)
			counts[outcome]++
		} else if outcome != c.last {
			counts[outcome]++
		}
	}
	c.last = outcome
}

// counted holds the forecast of each of the counterNames.
type counted [len(counterNames)][]float64

var counterNames = [...]string{"Plain", "Decayed", "Fitted", "Told"}

func (c *counters) forecast(trueStickiness float64) counted {
	const plain, decayed, changes = 0, 1, len(counterHalfLives)
	var bestList, best int
	for list := range c.fit {
		if i := floats.MaxIdx(c.fit[list][:]); c.fit[list][i] > c.fit[bestList][best] {
			bestList, best = list, i
		}
	}
	told := plain
	if trueStickiness >= 0.5 {
		told = changes
	}
	return counted{
		c.predict(plain, 0), c.predict(decayed, 0),
		c.predict(bestList, counterStickiness[best]), c.predict(told, trueStickiness),
	}
}

func (s *study) pwmRoutine(ctx context.Context) (table, error) {
	steady, half, sticky := routineKind{}, routineKind{stickiness: 0.5}, routineKind{stickiness: 0.8}
	drifting, changing := routineKind{drift: 0.97}, routineKind{change: 1.0 / 20}
	var systems []system
	for i := range counterNames {
		systems = append(systems, func(_ *rand.Rand, in instance) []float64 { return in.counted[i] })
	}
	rows := table{slices.Concat([]string{"People"}, counterNames[:], []string{"Its gain, bits"})}
	for _, people := range []struct {
		name     string
		routines []routineKind
	}{
		{"steady", []routineKind{steady}},
		{"sticky, 0.8", []routineKind{sticky}},
		{"drifting", []routineKind{drifting}},
		{"mixed stickiness", []routineKind{steady, {stickiness: 0.25}, half, sticky}},
		{"all kinds", []routineKind{steady, half, sticky, drifting, changing}},
	} {
		trials, err := s.pwmTrials(ctx, "routine, "+people.name, panelWorld{people: 20, days: 74, perDay: 1, routines: people.routines}, systems...)
		if err != nil {
			return nil, err
		}
		row, told := []string{people.name}, len(trials)-1
		for _, results := range trials[:told] {
			row = append(row, s.atMost(0.05, rateOf(results, passed)))
		}
		// The last knows more than past answers, so its bound is higher.
		rows = append(rows, append(row, s.atMost(0.10, rateOf(trials[told], passed)), meanSkill(trials[told])))
	}
	return rows, nil
}
