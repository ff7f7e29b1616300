package routine

import (
	"math"
	"slices"
)

// A stream's forecast is a Bayesian mixture of R2 and 168 experts. With Σc over
// the K answers on offer, an expert gives answer k the probability
//
//	(1 − s)·(c_k + a/K)/(Σc + a) + s·[k is the stream's last known answer]
//
// for each of 8 kinds of count c, 3 priors a and 7 values of s.
const (
	memories   = 4
	countKinds = 2 * memories // all outcomes, then only changes of answer
	smoothings = 3
	smoothers  = countKinds * smoothings
	stickings  = 7
)

var (
	// growthRates are 2^(1/h) for half-lives h of never, 20, 7 and 3 outcomes.
	growthRates = [memories]float64{1, math.Exp2(1.0 / 20), math.Exp2(1.0 / 7), math.Exp2(1.0 / 3)}
	// pseudoCounts are a/K.
	pseudoCounts = [smoothings]float64{0.25, 0.5, 1}
	stickiness   = [stickings]float64{0, 0.1, 0.3, 0.5, 0.65, 0.8, 0.9}
)

// The kinds of stream.
const (
	wholeStream    = iota // all of a person's outcomes
	questionStream        // those of one question
	placeStream           // those at one place in the day
	streams
)

// A stream holds the counts of some of a person's outcomes.
type stream struct {
	labels []int32
	counts [][countKinds]float64 // by index in labels
	last   int32
	// worth is what the latest outcome added to the counts, for each half-life.
	worth [memories]float64
}

func newStream() stream { return stream{last: noLabel, worth: [memories]float64{1, 1, 1, 1}} }

// ownStreams returns the person's streams as a prediction uses them.
func (p *Prediction) ownStreams() [streams]*stream {
	in := func(context int) *stream {
		s := element(&p.who.streams, p.cells[context])
		if *s == nil {
			*s = new(newStream())
		}
		return *s
	}
	return [...]*stream{wholeStream: &p.who.whole, questionStream: in(sameQuestion), placeStream: in(samePlace)}
}

// add counts each outcome for more than the one before, so that none has to be decayed.
func (s *stream) add(label int32) {
	i := slices.Index(s.labels, label)
	if i < 0 {
		i = len(s.labels)
		s.labels, s.counts = append(s.labels, label), append(s.counts, [countKinds]float64{})
	}
	for m, rate := range growthRates {
		s.worth[m] *= rate
		if s.worth[m] > 0x1p256 {
			for other := range s.counts {
				s.counts[other][m] /= s.worth[m]
				s.counts[other][memories+m] /= s.worth[m]
			}
			s.worth[m] = 1
		}
		s.counts[i][m] += s.worth[m]
		if label != s.last {
			s.counts[i][memories+m] += s.worth[m]
		}
	}
	s.last = label
}

// streamInputs are what the experts know at a forecast time.
type streamInputs struct {
	// counts[k*countKinds+c] is the count of kind c for answer k.
	counts []float64
	// scales[c][a] is 1/(Σc + a).
	scales [countKinds][smoothings]float64
	// last is the index of the last known answer, or noLabel if it is not on offer.
	last int32
}

func (in *streamInputs) fill(s *stream, labels []int32) {
	var decay, totals [countKinds]float64
	for m, worth := range s.worth {
		decay[m] = 1 / worth
		decay[memories+m] = decay[m]
	}
	in.last = int32(slices.Index(labels, s.last))
	clear(in.counts)
	for k, label := range labels {
		i := slices.Index(s.labels, label)
		if i < 0 {
			continue
		}
		counts, stored := in.countsOf(k), &s.counts[i]
		for c := range counts {
			counts[c] = stored[c] * decay[c]
			totals[c] += counts[c]
		}
	}
	for c, total := range totals {
		for a := range pseudoCounts {
			in.scales[c][a] = 1 / (total + pseudoCounts[a]*float64(len(labels)))
		}
	}
}

func (in *streamInputs) countsOf(k int) *[countKinds]float64 {
	return (*[countKinds]float64)(in.counts[k*countKinds:])
}

// streamWeights are one posterior over R2 and the experts.
type streamWeights struct {
	routine float64
	experts [smoothers][stickings]float64
	// whole and unstuck are the sums over s of each smoother's w and (1 − s)·w. A forecast needs only these.
	whole, unstuck [smoothers]float64
}

func newStreamWeights() streamWeights {
	const each = 0.5 / (smoothers * stickings)
	w := streamWeights{routine: 0.5}
	for b := range w.experts {
		for i, s := range stickiness {
			w.experts[b][i] = each
			w.whole[b] += each
			w.unstuck[b] += (1 - s) * each
		}
	}
	return w
}

// smoothed is each smoother's weight for its counts. The rest goes to the last answer.
func (w *streamWeights) smoothed(in *streamInputs) *[smoothers]float64 {
	if in.last == noLabel {
		return &w.whole
	}
	return &w.unstuck
}

// forecast sets q to the weighted mean of R2 and the experts.
func (w *streamWeights) forecast(in *streamInputs, routine, q []float64) {
	smoothed := w.smoothed(in)
	var perCount [countKinds]float64
	var even, stuck float64
	for c := range perCount {
		var sum, pseudo, rest float64
		for a := range smoothings {
			b := c*smoothings + a
			share := smoothed[b] * in.scales[c][a]
			sum += share
			pseudo += share * pseudoCounts[a]
			rest += w.whole[b] - smoothed[b]
		}
		perCount[c] = sum
		even += pseudo
		stuck += rest
	}
	for k := range q {
		sum := w.routine*routine[k] + even
		for c, count := range in.countsOf(k) {
			sum += perCount[c] * count
		}
		if int32(k) == in.last {
			sum += stuck
		}
		q[k] = sum
	}
}

// update applies Bayes' rule as [reshare] does, given R2's probability of the outcome.
func (w *streamWeights) update(in *streamInputs, routine float64, outcome int32) {
	var counted [smoothers]float64 // each smoother's probability of the outcome
	smoothed, total := w.smoothed(in), w.routine*routine
	for c, count := range in.countsOf(int(outcome)) {
		for a := range smoothings {
			b := c*smoothings + a
			counted[b] = (count + pseudoCounts[a]) * in.scales[c][a]
			total += smoothed[b] * counted[b]
			if in.last == outcome {
				total += w.whole[b] - smoothed[b]
			}
		}
	}
	// An expert's weight is multiplied by kept[s]·counted[b] + added[s].
	const even = spread / (smoothers*stickings + 1)
	scale := (1 - spread) / total
	var kept, added [stickings]float64
	for i, s := range stickiness {
		kept[i] = scale
		if in.last != noLabel {
			kept[i] = scale * (1 - s)
		}
		if in.last == outcome {
			added[i] = scale * s
		}
	}
	w.routine = w.routine*scale*routine + even
	// Unrolled, since this runs for every outcome.
	for b := range w.experts {
		e, q, s := &w.experts[b], counted[b], &stickiness
		e0 := e[0]*(kept[0]*q+added[0]) + even
		e1 := e[1]*(kept[1]*q+added[1]) + even
		e2 := e[2]*(kept[2]*q+added[2]) + even
		e3 := e[3]*(kept[3]*q+added[3]) + even
		e4 := e[4]*(kept[4]*q+added[4]) + even
		e5 := e[5]*(kept[5]*q+added[5]) + even
		e6 := e[6]*(kept[6]*q+added[6]) + even
		e[0], e[1], e[2], e[3], e[4], e[5], e[6] = e0, e1, e2, e3, e4, e5, e6
		whole := (e0 + e1 + e2) + (e3 + e4) + (e5 + e6)
		w.whole[b] = whole
		w.unstuck[b] = whole - ((s[1]*e1 + s[2]*e2) + (s[3]*e3 + s[4]*e4) + (s[5]*e5 + s[6]*e6))
	}
}
