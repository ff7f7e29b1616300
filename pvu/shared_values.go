package pvu

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/holdout/holdout/internal/rng"
)

const (
	// seedLength is the number of values by which a run is looked up, and so the shortest run.
	seedLength = 10
	// longestRun bounds the work on one match. A longer run is found piece by piece.
	longestRun = 256
	// maxPointOdds keeps a few jumps, which a fitted scale can match, from making a run.
	maxPointOdds = 64
	// studyOdds are those against a match by chance between any two places of a study.
	studyOdds    = 10_000
	longestCycle = 60
)

// copiedValues are the runs of values that cases share, whatever their dates, rounding and scale.
type copiedValues struct {
	// groups are the cases, in different units, that such runs link.
	groups [][]int
	// exposed are the cases with a test value in the training part of another, or of a column.
	exposed []int
}

// startCopies searches for copies meanwhile, since that takes one core for long. It returns a function that waits.
func (p *plan) startCopies() (wait func()) {
	var search sync.WaitGroup
	if p.cfg.Workers != 1 {
		search.Go(func() { p.copies() })
	}
	return search.Wait
}

// findCopies compares each place in a series with the last earlier one that has the
// same key, of each kind, and with no other. That keeps its time linear in the data.
func (p *plan) findCopies(ctx context.Context) copiedValues {
	f, points := copyFinder{linkage: p.newLinkage()}, 0
	for _, c := range p.cases {
		points += len(c.Values)
	}
	f.keyBits, f.neededOdds = bits.Len(uint(points)), studyOdds*float64(points)*float64(points)
	for kind := range f.latest {
		f.latest[kind] = make([]keyedPlace, 1<<f.keyBits)
	}
	for i, c := range p.cases {
		f.tracks = append(f.tracks, &track{caseIndex: i, values: c.Values, nTrain: c.nTrain})
		f.search(ctx, f.tracks[i])
	}
	for i, c := range p.cases {
		known := c.nTrain
		if p.cfg.WalkForward > 0 {
			known = len(c.Values) - p.cfg.WalkForward
		}
		for _, column := range c.Columns {
			f.search(ctx, &track{caseIndex: i, values: column.Values[:known], nTrain: c.nTrain, isColumn: true})
		}
	}
	return copiedValues{groups: f.groups(f.linked), exposed: distinct(f.exposed)}
}

// A track is a case's series, or the part of one of its columns that the model is given.
type track struct {
	caseIndex, nTrain int
	values            []float64
	isColumn          bool
	// grid and cycle are 0 until they are needed.
	grid  float64
	cycle int
}

// A keyedPlace is where a key was last seen. Its track counts from 1, so that the zero value is empty.
type keyedPlace struct {
	key, track, at uint32
}

type copyFinder struct {
	*linkage
	keyBits    int
	neededOdds float64
	tracks     []*track
	// latest has a table for exact keys and one for rough keys.
	latest  [2][]keyedPlace
	exposed []int
}

// search looks up every place of b and, unless b is a column, enters it.
func (f *copyFinder) search(ctx context.Context, b *track) {
	type alignment struct{ track, shift int }
	// An alignment is not tried again within the run that it gave.
	triedUntil := map[alignment]int{}
	stride := 1
	if b.isColumn {
		stride = 4 // a run has many places, and one is enough to find it
	}
	// With the keys made first, the processor can wait for many places of the tables at once.
	exact, rough := make([]uint32, len(b.values)), newRoughKeys(b.values, f.keyBits)
	for at := 0; at+seedLength <= len(b.values); at += stride {
		exact[at] = exactKey(b.values[at : at+seedLength])
	}
	for at := 0; at+seedLength <= len(b.values) && ctx.Err() == nil; at += stride {
		for kind, key := range [...]uint32{exact[at], rough[at]} {
			if key == 0 {
				continue
			}
			entry := &f.latest[kind][rng.Nth(0, int(key>>1))>>(64-f.keyBits)]
			if entry.key == key && f.tracks[entry.track-1] != b {
				a, along := f.tracks[entry.track-1], alignment{int(entry.track), int(entry.at) - at}
				if at >= triedUntil[along] {
					if end := f.compare(a, b, along.shift, at); end > 0 {
						triedUntil[along] = end
					}
				}
			}
			if !b.isColumn {
				*entry = keyedPlace{key, uint32(len(f.tracks)), uint32(at)}
			}
		}
	}
}

// exactKey is the same for a copy on another scale: it hashes each step as a share of all the steps' sizes,
// in 32nds. It is 0 if the values are flat or missing.
func exactKey(values []float64) uint32 {
	var total, first float64
	for t := 1; t < len(values); t++ {
		step := values[t] - values[t-1]
		total += math.Abs(step)
		if first == 0 {
			first = step
		}
	}
	if !(total > negligible) {
		return 0
	}
	// The sign makes 1 − P a copy of P. The odd offset keeps round shares away from the edges.
	const offset = 64.4871
	scale := math.Copysign(32/total, first)
	var hash uint64
	for t := 1; t < len(values); t++ {
		hash = hash*131 + uint64((values[t]-values[t-1])*scale+offset)
	}
	return uint32(rng.Nth(hash, 0)>>32) | 1
}

// newRoughKeys returns, for each place, whether each of the next n points bends up or down.
// That mostly survives coarse rounding. The key is 0 where the series ends too soon.
func newRoughKeys(values []float64, n int) []uint32 {
	const order = 2
	n = min(n, 30)
	keys, mask := make([]uint32, len(values)), uint32(1)<<n-1
	var signs uint32
	for k := order; k+order < len(values); k++ {
		signs = signs << 1 & mask
		if bend(values, k, order) > negligible {
			signs |= 1
		}
		if first := k - n + 1; first >= order {
			keys[first] = min(signs, mask^signs)<<1 | 1
		}
	}
	return keys
}

// compare records what follows if b, around at, is a copy of a, around at + shift.
// It returns the end of the run in b, or 0 if there is none.
func (f *copyFinder) compare(a, b *track, shift, at int) int {
	r, found := matchRun(a, b, shift, at)
	if !found {
		return 0
	}
	if !r.isBeyond(f.neededOdds) {
		return r.to
	}
	if f.cases[a.caseIndex].unit != f.cases[b.caseIndex].unit && !b.isColumn {
		f.link(a.caseIndex, b.caseIndex)
	}
	// These are places in b.
	testOfA, testOfB := a.nTrain-shift, b.nTrain
	isOwnFuture := b.isColumn && a.caseIndex == b.caseIndex && shift > 0 && testOfA < r.to
	if max(r.from, testOfA) < min(r.to, testOfB) || isOwnFuture {
		f.exposed = append(f.exposed, a.caseIndex)
	}
	if max(r.from, testOfB) < min(r.to, testOfA) && !b.isColumn {
		f.exposed = append(f.exposed, b.caseIndex)
	}
	return r.to
}

// A sharedRun is where b[t] is a linear function of a[t+shift], to within their rounding, for from ≤ t < to.
type sharedRun struct {
	a, b            *track
	shift, from, to int
	fit             lineFit
}

// matchRun fits the seed that starts at b[at], and extends it both ways.
func matchRun(a, b *track, shift, at int) (r sharedRun, found bool) {
	r = sharedRun{a: a, b: b, shift: shift, from: at, to: at + seedLength}
	for t := r.from; t < r.to; t++ {
		r.fit.add(a.values[t+shift], b.values[t])
	}
	if !r.fit.isClose() {
		return r, false
	}
	for t := r.from; t < r.to; t++ {
		if !r.holds(t) {
			return r, false
		}
	}
	for r.to-r.from < longestRun/2 && r.take(r.from-1) {
		r.from--
	}
	for r.to-r.from < longestRun && r.take(r.to) {
		r.to++
	}
	return r, true
}

// holds allows twice the largest error of rounding, since the line is itself fitted to rounded values.
func (r *sharedRun) holds(t int) bool {
	miss := r.b.values[t] - r.fit.at(r.a.values[t+r.shift])
	return math.Abs(miss) <= r.b.rounding()+math.Abs(r.fit.slope())*r.a.rounding()
}

// take adds b[t] to the run if it fits.
func (r *sharedRun) take(t int) bool {
	if min(t, t+r.shift) < 0 || t >= len(r.b.values) || t+r.shift >= len(r.a.values) {
		return false
	}
	longer := *r
	longer.fit.add(r.a.values[t+r.shift], r.b.values[t])
	if !longer.holds(t) {
		return false
	}
	*r = longer
	return true
}

// isBeyond reports whether the odds against unrelated series agreeing so closely for so long reach the needed odds.
func (r *sharedRun) isBeyond(needed float64) bool {
	slope := math.Abs(r.fit.slope())
	closeness := max(2*r.fit.rmsMiss(), r.b.rounding()/3, slope*r.a.rounding()/3)
	return r.b.isHardToGuess(r.from, r.to, closeness, needed) && r.a.isHardToGuess(r.from+r.shift, r.to+r.shift, closeness/slope, needed)
}

// isHardToGuess reports whether the odds against guessing values[from:to] to within closeness reach the needed odds, whether
// each step is guessed as 0, the step before, or the step a cycle away. So flat, straight and periodic stretches say nothing.
func (x *track) isHardToGuess(from, to int, closeness, needed float64) bool {
	defeats := func(guess func(t int) float64) bool {
		odds := 1.0
		for t := max(from+1, 2); t < to && odds < needed; t++ {
			odds *= min(max(math.Abs(x.step(t)-guess(t))/closeness, 1), maxPointOdds)
		}
		return odds >= needed
	}
	flat := func(int) float64 { return 0 }
	straight := func(t int) float64 { return x.step(t - 1) }
	periodic := func(t int) float64 {
		if t > x.period() {
			return x.step(t - x.period())
		}
		return x.step(t + x.period())
	}
	return defeats(flat) && defeats(straight) && defeats(periodic)
}

func (x *track) step(t int) float64 { return x.values[t] - x.values[t-1] }

// period returns the lag at which the steps repeat best.
func (x *track) period() int {
	if x.cycle > 0 {
		return x.cycle
	}
	x.cycle = 1
	best := math.Inf(1)
	for lag := 2; lag <= min(longestCycle, (len(x.values)-1)/2); lag++ {
		var misses float64
		for t := lag + 1; t < len(x.values); t++ {
			if miss := math.Abs(x.step(t) - x.step(t-lag)); !math.IsNaN(miss) {
				misses += miss
			}
		}
		if misses /= float64(len(x.values) - lag - 1); misses < best {
			x.cycle, best = lag, misses
		}
	}
	return x.cycle
}

// rounding returns the least gap between two values, which is the grid that they were rounded to, or above it.
func (x *track) rounding() float64 {
	if x.grid > 0 {
		return x.grid
	}
	const finest = 1e-7 // a float32's
	sorted := slices.Sorted(slices.Values(x.values))
	x.grid = math.Inf(1)
	for k := 1; k < len(sorted); k++ {
		if gap := sorted[k] - sorted[k-1]; gap > negligible {
			x.grid = min(x.grid, max(gap, finest))
		}
	}
	return x.grid
}

// A lineFit is a least-squares line that takes a point at a time.
type lineFit struct{ n, meanX, meanY, xx, xy, yy float64 }

func (l *lineFit) add(x, y float64) {
	l.n++
	dx, dy := x-l.meanX, y-l.meanY
	l.meanX += dx / l.n
	l.meanY += dy / l.n
	l.xx += dx * (x - l.meanX)
	l.xy += dx * (y - l.meanY)
	l.yy += dy * (y - l.meanY)
}

// isClose reports whether both variables vary, and the line explains over 80% of the variance.
func (l *lineFit) isClose() bool { return l.xy*l.xy > 0.8*l.xx*l.yy }

func (l *lineFit) slope() float64       { return l.xy / l.xx }
func (l *lineFit) at(x float64) float64 { return l.meanY + l.slope()*(x-l.meanX) }
func (l *lineFit) rmsMiss() float64     { return math.Sqrt(max(l.yy-l.slope()*l.xy, 0) / (l.n - 2)) }
