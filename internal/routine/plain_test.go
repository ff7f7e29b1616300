package routine_test

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// This file computes the baselines straight from their definitions, going over
// the whole history for every forecast. It shares no code with the engine.

type plainInstance struct {
	person                     int
	at, resolved               time.Time
	answers                    []string
	outcome                    string
	question, place, elsewhere int32

	r1, f, r2 []float64
	x         [6][]float64
	lastThen  string
}

func (in *plainInstance) position() int { return slices.Index(in.answers, in.outcome) }

func plainR1(q *plainInstance, known []*plainInstance) []float64 {
	size := float64(len(q.answers))
	pool := func(belongs func(*plainInstance) bool, index func(*plainInstance) int) []float64 {
		counts := map[int][]float64{}
		for _, in := range known {
			if in.person != q.person && belongs(in) {
				if counts[in.person] == nil {
					counts[in.person] = make([]float64, len(q.answers))
				}
				counts[in.person][index(in)]++
			}
		}
		o := make([]float64, len(q.answers))
		for _, n := range counts {
			for k := range o {
				o[k] += n[k] / (sum(n) + size)
			}
		}
		return o
	}
	sorted := func(in *plainInstance) []string { return slices.Sorted(slices.Values(in.answers)) }
	o := pool(func(in *plainInstance) bool { return slices.Equal(sorted(in), sorted(q)) },
		func(in *plainInstance) int { return slices.Index(q.answers, in.outcome) })
	if sum(o) == 0 {
		o = pool(func(in *plainInstance) bool { return len(in.answers) == len(q.answers) }, (*plainInstance).position)
	}
	r1 := make([]float64, len(o))
	for k := range o {
		r1[k] = (o[k] + 1/size) / (sum(o) + 1)
	}
	return r1
}

func sum(values []float64) float64 {
	var total float64
	for _, value := range values {
		total += value
	}
	return total
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// plainWeights replays the updates of some outcomes, from the given start.
func plainWeights(start float64, outcomes []*plainInstance) [6]float64 {
	w, h := [6]float64{start, start, start, start, start, 0}, [6]float64{1, 1, 1, 1, 1, 1}
	for _, in := range outcomes {
		for a, x := range in.x {
			g := x[in.position()]
			for k := range x {
				g -= in.r2[k] * x[k]
			}
			h[a] += g * g
			w[a] += 0.1 * g / math.Sqrt(h[a])
		}
	}
	return w
}

func plainForecast(q *plainInstance, known []*plainInstance) {
	own := slices.DeleteFunc(slices.Clone(known), func(in *plainInstance) bool { return in.person != q.person })
	if len(own) > 0 {
		q.lastThen = own[len(own)-1].outcome
	}
	shrunk := func(weight func(*plainInstance) float64, strength float64, prior []float64) []float64 {
		counts, result := make([]float64, len(prior)), make([]float64, len(prior))
		for _, in := range own {
			if k := slices.Index(q.answers, in.outcome); k >= 0 {
				counts[k] += weight(in)
			}
		}
		for k := range counts {
			result[k] = (counts[k] + strength*prior[k]) / (sum(counts) + strength)
		}
		return result
	}
	size := float64(len(q.answers))
	q.r1 = plainR1(q, known)
	q.f = shrunk(func(*plainInstance) float64 { return 1 }, size, q.r1)
	var experts [][]float64
	for _, weight := range []func(*plainInstance) float64{
		func(in *plainInstance) float64 { return indicator(in.at.Weekday() == q.at.Weekday()) },
		func(in *plainInstance) float64 { return indicator(in.at.Hour()/6 == q.at.Hour()/6) },
		func(in *plainInstance) float64 { return indicator(in.lastThen == q.lastThen) },
		func(in *plainInstance) float64 { return math.Pow(2, -q.at.Sub(in.at).Hours()/24/2) },
		func(in *plainInstance) float64 { return math.Pow(2, -q.at.Sub(in.at).Hours()/24/14) },
	} {
		experts = append(experts, shrunk(weight, 2*size, q.f))
	}
	w, phi := plainWeights(1.0/6, known), plainWeights(0, own)
	q.r2 = slices.Clone(q.f)
	for a, expert := range append(experts, q.r1) {
		for k := range expert {
			q.x[a] = append(q.x[a], math.Log(expert[k]/q.f[k]))
			q.r2[k] *= math.Pow(expert[k]/q.f[k], w[a]+phi[a])
		}
	}
	total := sum(q.r2)
	for k := range q.r2 {
		q.r2[k] /= total
	}
}

// plainReplay fills in the forecasts of instances that are in time order.
func plainReplay(instances []*plainInstance) {
	for _, q := range instances {
		known := slices.DeleteFunc(slices.Clone(instances), func(in *plainInstance) bool { return in.resolved.After(q.at) })
		slices.SortFunc(known, func(a, b *plainInstance) int {
			return cmp.Or(a.resolved.Compare(b.resolved), a.at.Compare(b.at), cmp.Compare(a.person, b.person))
		})
		plainForecast(q, known)
	}
}
