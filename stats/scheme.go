package stats

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
)

// A Scheme says what a bootstrap treats as independent, and so what it resamples.
type Scheme string

const (
	// SchemeIndependent resamples single observations (Efron, 1979).
	SchemeIndependent Scheme = "independent"
	// SchemeByGroup resamples whole groups, such as all the rows of one person.
	SchemeByGroup Scheme = "by_group"
	// SchemeCircular resamples runs of a fixed length from a series that wraps
	// around at its end (Politis and Romano, 1992).
	SchemeCircular Scheme = "circular"
	// SchemeStationary resamples runs of geometrically distributed length
	// (Politis and Romano, 1994).
	SchemeStationary Scheme = "stationary"
)

// A layout is a scheme applied to n observations. A resample is a list of
// spans: observations, groups or blocks.
type layout struct {
	scheme Scheme
	n      int
	// block is the (mean) length of a block, and 0 for schemes without blocks.
	block float64
	// order lists the observations group by group, and groups are spans of it.
	order  []int
	groups []span
}

// A span may run past n, where the observations start again.
type span struct{ from, to int }

// newLayout checks the options that describe a scheme. Where none is named,
// groups or a block length imply one, and standard is used otherwise.
func newLayout(n int, scheme, standard Scheme, groups []int, block float64) (l layout, err error) {
	switch {
	case groups != nil:
		standard = SchemeByGroup
	case block != 0:
		standard = SchemeStationary
	}
	l = layout{n: n, block: block}
	l.scheme, err = choiceOrDefault("Scheme", cmp.Or(scheme, standard),
		SchemeIndependent, SchemeByGroup, SchemeCircular, SchemeStationary)
	if err != nil {
		return l, err
	}
	switch {
	case n < 2:
		return l, invalid.Errorf("a bootstrap needs at least two observations, and was given %d", n)
	case groups != nil && l.scheme != SchemeByGroup:
		return l, invalid.Errorf("the %s scheme would ignore Groups: leave them out, or use SchemeByGroup", l.scheme)
	case block != 0 && !l.hasBlocks():
		return l, invalid.Errorf("the %s scheme would ignore BlockLength: leave it out, or use a scheme with blocks", l.scheme)
	case !(block >= 0 && block <= float64(n/2)):
		return l, invalid.Errorf("BlockLength is %v: %d observations allow a length from 1 to %d", block, n, n/2)
	case block != 0:
		l.setBlock(BlockLengths{block, block})
	case l.scheme == SchemeByGroup:
		err = l.setGroups(groups)
	}
	return l, err
}

func (l *layout) hasBlocks() bool { return l.scheme == SchemeCircular || l.scheme == SchemeStationary }

func (l *layout) lacksBlockLength() bool { return l.hasBlocks() && l.block == 0 }

// setBlock only ever lengthens the block, so several series can each have a say.
func (l *layout) setBlock(lengths BlockLengths) {
	length := lengths.Stationary
	if l.scheme == SchemeCircular {
		length = math.Ceil(lengths.Circular)
	}
	l.block = max(l.block, length, 1)
}

func (l *layout) setGroups(labels []int) error {
	if len(labels) != l.n {
		return invalid.Errorf("Groups has %d labels for %d observations: give each observation the label of its group", len(labels), l.n)
	}
	l.order = make([]int, l.n)
	for i := range l.order {
		l.order[i] = i
	}
	slices.SortFunc(l.order, func(a, b int) int { return cmp.Or(cmp.Compare(labels[a], labels[b]), a-b) })
	for from, to := 0, 1; from < l.n; to++ {
		if to == l.n || labels[l.order[to]] != labels[l.order[from]] {
			l.groups, from = append(l.groups, span{from, to}), to
		}
	}
	if len(l.groups) < 2 {
		return invalid.Errorf("all the observations are in one group: a bootstrap by group needs at least two")
	}
	return nil
}

// arranged returns the data in the order that spans refer to. It may be data itself.
func arranged[T any](l *layout, data []T) []T {
	if l.order == nil {
		return data
	}
	ordered := make([]T, l.n)
	for i, index := range l.order {
		ordered[i] = data[index]
	}
	return ordered
}

// units cuts the data, once, into the pieces that the scheme takes to be independent.
func (l *layout) units() []span {
	if l.groups != nil {
		return l.groups
	}
	length := max(1, int(math.Round(l.block)))
	units := make([]span, 0, l.n/length+1)
	for from := 0; from < l.n; from += length {
		units = append(units, span{from, min(from+length, l.n)})
	}
	return units
}

func (l *layout) unitCount() int {
	if l.groups != nil {
		return len(l.groups)
	}
	return int(math.Ceil(float64(l.n) / max(1, math.Round(l.block))))
}

// With fewer independent pieces than these, a bootstrap that is not studentised
// is plainly too sure of itself. A confidence set needs more because it takes
// the largest of many statistics, and so finds the variances that came out too small.
const (
	unitsForInterval      = 20
	unitsForConfidenceSet = 50
)

func (l *layout) warnOfFewUnits(needed int, consequence string) []Warning {
	if l.unitCount() >= needed {
		return nil
	}
	noun := map[Scheme]string{SchemeIndependent: "observations", SchemeByGroup: "groups"}[l.scheme]
	return []Warning{{"few_units", fmt.Sprintf("the bootstrap has only %d %s to resample, so %s: it needs about %d",
		l.unitCount(), cmp.Or(noun, "blocks"), consequence, needed)}}
}

// draw returns one resample, reusing the memory of spans.
func (l *layout) draw(random *stream, spans []span) []span {
	spans = spans[:0]
	switch l.scheme {
	case SchemeByGroup:
		for len(spans) < len(l.groups) {
			for _, g := range random.uniform(len(l.groups), len(l.groups)-len(spans)) {
				spans = append(spans, l.groups[g])
			}
		}
	case SchemeStationary:
		return l.drawStationary(random, spans)
	default:
		length := max(1, int(l.block))
		for left := l.n; left > 0; {
			for _, from := range random.uniform(l.n, (left-1)/length+1) {
				spans = append(spans, span{from, from + min(length, left)})
				left -= length
			}
		}
	}
	return spans
}

func (l *layout) drawStationary(random *stream, spans []span) []span {
	// The whole part of an exponential variable with this mean is geometric.
	mean := -1 / math.Log1p(-1/l.block)
	for left := l.n; ; {
		for _, from := range random.uniform(l.n, int(float64(left)/l.block)+4) {
			length := int(random.ExpFloat64()*mean + 1)
			if length >= left {
				return append(spans, span{from, from + left})
			}
			spans = append(spans, span{from, from + length})
			left -= length
		}
	}
}

// BlockLengths are the best block lengths for one series. They are not rounded.
// A length under 1 means that the series shows no dependence; a bootstrap uses 1.
type BlockLengths struct {
	Stationary float64 `json:"stationary"`
	Circular   float64 `json:"circular"`
}

// BlockLength estimates the block lengths with which a bootstrap best
// estimates the variance of the mean of x (Politis and White, 2004, as
// corrected by Patton, Politis and White, 2009):
//
//	b = (2G²n / (c·S²))^⅓,   G = Σ λ(k/M)·|k|·γₖ,   S = Σ λ(k/M)·γₖ,   |k| ≤ M.
//
// λ is the flat-top window, M is twice the lag at which the autocorrelations
// die out, and c is 2 for the stationary scheme and 4/3 for the circular one.
// No length exceeds ⌈min(3√n, n/3)⌉. The tuning constants are those of
// optimal_block_length in Python's arch.
func BlockLength(x []float64) (BlockLengths, error) {
	if len(x) < 2 {
		return BlockLengths{}, invalid.Errorf("a block length needs at least two values, and x has %d", len(x))
	}
	largest, err := largestFinite("x", x)
	if err != nil {
		return BlockLengths{}, err
	}
	return blockLengths(centre(x, largest)), nil
}

func blockLengths(sample centred) BlockLengths {
	if sample.isConstant() {
		return BlockLengths{}
	}
	x, n := sample.deviations, float64(len(sample.deviations))
	window := flatTopWindow(x)
	var moment, spectrum float64 = 0, dot(x, x)
	for lag := 1; lag < min(window, len(x)); lag++ {
		term := 2 * min(1, 2*(1-float64(lag)/float64(window))) * dot(x, x[lag:])
		moment += float64(lag) * term
		spectrum += term
	}
	if moment == 0 {
		return BlockLengths{}
	}
	cube, limit := n*(moment/spectrum)*(moment/spectrum), math.Ceil(min(3*math.Sqrt(n), n/3))
	return BlockLengths{Stationary: min(math.Cbrt(cube), limit), Circular: min(math.Cbrt(1.5*cube), limit)}
}

// flatTopWindow is M: twice the first lag that starts a run of insignificant autocorrelations.
func flatTopWindow(x []float64) int {
	n := float64(len(x))
	run := max(5, int(math.Log10(n)))
	widest, band := int(math.Ceil(math.Sqrt(n)))+run, 2*math.Sqrt(math.Log10(n)/n)
	quiet := 0
	for lag := 1; lag < min(widest, len(x)-1); lag++ {
		late, early := x[lag+1:], x[:len(x)-lag-1]
		quiet++
		if !(math.Abs(dot(x, x[lag:])) < band*math.Sqrt(dot(late, late)*dot(early, early))) {
			quiet = 0
		}
		if quiet == run {
			return min(2*(lag-run+1), widest)
		}
	}
	return widest
}

// A simulation makes random draws in chunks. Each chunk has a fixed size and a
// stream of its own, so no result depends on the number of workers.
type simulation struct {
	purpose      string
	draws, chunk int
	seed         uint64
	workers      int
	progress     Progress
}

// run calls do for the draws [from, to) of each chunk.
func (s simulation) run(ctx context.Context, do func(random *stream, from, to int) error) error {
	seed, counter := rng.Derive(s.seed, s.purpose), parallel.NewCounter(s.progress, s.purpose, s.draws)
	return parallel.For(ctx, (s.draws-1)/s.chunk+1, s.workers, func(_, c int) error {
		from := c * s.chunk
		to := from + min(s.chunk, s.draws-from)
		if err := do(newStream(rng.Nth(seed, c)), from, to); err != nil {
			return err
		}
		counter.Add(to - from)
		return nil
	})
}

// collect returns a value for each draw. do sets those of one chunk.
func (s simulation) collect(ctx context.Context, do func(random *stream, values []float64)) ([]float64, error) {
	values := make([]float64, s.draws)
	return values, s.run(ctx, func(random *stream, from, to int) error {
		do(random, values[from:to])
		return nil
	})
}

// shareOf is the p-value of so many extreme draws. Unless they are exactly all that are possible, it counts
// the data as one more draw, so that it is never 0, and holds its level at any number of draws.
func shareOf(extreme, draws int, exact bool) float64 {
	if exact {
		return float64(extreme) / float64(draws)
	}
	return float64(1+extreme) / float64(1+draws)
}

// A stream offers one sequence of random bits in two ways: the source inlines
// into hot loops, and Rand has the distributions.
type stream struct {
	*rand.Rand
	source  rng.Source
	indices [256]int
}

func newStream(seed uint64) *stream {
	s := &stream{source: rng.NewSource(seed)}
	s.Rand = rand.New(&s.source)
	return s
}

// maxFourfoldBound keeps n⁴ well inside a word, so that few words are rejected.
const maxFourfoldBound = 1 << 15

// uniform returns independent, exactly uniform indices below n: as many as
// wanted, or a bufferful. They are valid until the next call.
func (s *stream) uniform(n, wanted int) []int {
	out := s.indices[:min(wanted, len(s.indices))]
	if n > maxFourfoldBound {
		for i := range out {
			out[i] = s.IntN(n)
		}
		return out
	}
	// The high half of word·n is an index, and the low half is still random. So one word gives four
	// indices, with no bias if those whose last fraction is under 2⁶⁴ mod n⁴ are rejected.
	source, bound := s.source, uint64(n)
	combinations := bound * bound * bound * bound
	threshold := -combinations % combinations
	for rest := s.indices[:(len(out)+3)/4*4]; len(rest) >= 4; {
		a, fraction := bits.Mul64(source.Uint64(), bound)
		b, fraction := bits.Mul64(fraction, bound)
		c, fraction := bits.Mul64(fraction, bound)
		d, fraction := bits.Mul64(fraction, bound)
		if fraction >= threshold {
			rest[0], rest[1], rest[2], rest[3] = int(a), int(b), int(c), int(d)
			rest = rest[4:]
		}
	}
	s.source = source
	return out
}

// sumOfPicks returns the sum of x at the next count uniform indices.
func (s *stream) sumOfPicks(x []float64, count int) (sum float64) {
	for count > 0 {
		for _, index := range s.uniform(len(x), count) {
			sum += x[index]
			count--
		}
	}
	return sum
}
