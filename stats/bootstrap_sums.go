package stats

import (
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/rng"
)

// BootstrapMean returns a bootstrap interval for the mean of x. It never
// builds a resample, and a block or a group costs the same at any length.
func BootstrapMean(ctx context.Context, x []float64, opts BootstrapOptions) (BootstrapResult, error) {
	largest, err := largestFinite("x", x)
	if err != nil {
		return BootstrapResult{}, err
	}
	b, err := newBootstrap(len(x), opts)
	if err != nil {
		return BootstrapResult{}, err
	}
	sample := centre(x, largest)
	return b.runOnSums(ctx, sample, nil, sample.mean)
}

// BootstrapRatio returns a bootstrap interval for Σnumerators / Σdenominators,
// resampling the two in pairs. Weighted means and relative errors have this form.
func BootstrapRatio(ctx context.Context, numerators, denominators []float64, opts BootstrapOptions) (BootstrapResult, error) {
	if _, err := largestOfPairs("numerators", numerators, "denominators", denominators); err != nil {
		return BootstrapResult{}, err
	}
	b, err := newBootstrap(len(numerators), opts)
	if err != nil {
		return BootstrapResult{}, err
	}
	total := sumOf(denominators)
	ratio := sumOf(numerators) / total
	if !isFinite(ratio) || !isFinite(total) {
		return BootstrapResult{}, invalid.Errorf("the sums are %v and %v: their ratio must be finite, so the denominators must not total 0", sumOf(numerators), total)
	}
	// Dividing both by the mean denominator leaves the ratio as it is.
	excess, weights := make([]float64, b.n), make([]float64, b.n)
	var largest float64
	for i, unit := 0, total/float64(b.n); i < b.n; i++ {
		weights[i] = denominators[i] / unit
		excess[i] = numerators[i]/unit - ratio*weights[i]
		largest = max(largest, math.Abs(numerators[i]/unit), math.Abs(excess[i]))
	}
	if !isFinite(largest) {
		return BootstrapResult{}, invalid.Errorf("the denominators total %v, too near 0 for numerators of this size: rescale them", total)
	}
	return b.runOnSums(ctx, centre(excess, largest), weights, ratio)
}

// runOnSums resamples Σexcess / Σweights, which is the shift of a ratio whose
// excess is numerator − ratio·denominator. Weights average 1; nil means all 1.
func (b *bootstrap) runOnSums(ctx context.Context, excess centred, weights []float64, estimate float64) (BootstrapResult, error) {
	if b.lacksBlockLength() {
		b.setBlock(blockLengths(excess))
	}
	if excess.isConstant() {
		clear(excess.deviations)
	}
	s := &sumStatistic{layout: &b.layout, excess: arranged(&b.layout, excess.deviations)}
	if weights == nil {
		weights = slices.Repeat([]float64{1}, b.n)
		s.hasFixedWeight = b.scheme != SchemeByGroup
		s.isPlainMean = b.scheme == SchemeIndependent && b.interval != IntervalStudentised
	}
	s.excessBefore, s.weightBefore = runningTotals(s.excess), runningTotals(arranged(&b.layout, weights))
	if s.isPlainMean && b.n >= fewestPaged {
		s.paged = newPagedSample(s.excess)
	}
	// A thousandth of the noise is a few units in the last place of the data.
	return b.run(ctx, s, replicates{estimate: estimate, scale: excess.scale, tie: excess.noise / 1000})
}

// runningTotals returns the sum of the first i values of x followed by x again,
// so that any span's sum is one subtraction.
func runningTotals(x []float64) []float64 {
	totals := make([]float64, 1, 2*len(x)+1)
	for range 2 {
		for _, value := range x {
			totals = append(totals, totals[len(totals)-1]+value)
		}
	}
	return totals
}

type sumStatistic struct {
	layout                             *layout
	excess, excessBefore, weightBefore []float64
	// hasFixedWeight is set if every resample has n values of weight 1.
	hasFixedWeight bool
	// isPlainMean is set if a resample is only a sum of independent picks, and paged too if they are many.
	isPlainMean bool
	paged       *pagedSample
}

func (s *sumStatistic) resample(_ context.Context, random *stream, shifts, stdErrs []float64) {
	if s.paged != nil {
		s.paged.resampleMeans(random, shifts)
		return
	}
	spans := make([]span, 0, s.layout.unitCount()*5/4)
	for draw := range shifts {
		if s.isPlainMean {
			shifts[draw] = random.sumOfPicks(s.excess, s.layout.n) / float64(s.layout.n)
			continue
		}
		spans = s.layout.draw(random, spans)
		excess, weight := totalOver(spans, s.excessBefore), float64(s.layout.n)
		if !s.hasFixedWeight {
			weight = totalOver(spans, s.weightBefore)
		}
		shifts[draw] = excess / weight
		if stdErrs != nil {
			stdErrs[draw] = s.spansStdErr(spans, excess, weight)
		}
	}
}

func totalOver(spans []span, before []float64) (total float64) {
	for _, over := range spans {
		total += before[over.to] - before[over.from]
	}
	return total
}

func (s *sumStatistic) sums(over span) (excess, weight float64) {
	return s.excessBefore[over.to] - s.excessBefore[over.from], s.weightBefore[over.to] - s.weightBefore[over.from]
}

// spansStdErr is √(k/(k−1) · Σ(S − θN)²) / ΣN for k spans with sums S and N.
func (s *sumStatistic) spansStdErr(spans []span, excess, weight float64) float64 {
	if len(spans) == 1 {
		return 0
	}
	var squares float64
	shift, k := excess/weight, float64(len(spans))
	for _, over := range spans {
		e, w := s.sums(over)
		squares += (e - shift*w) * (e - shift*w)
	}
	return math.Sqrt(squares*k/(k-1)) / math.Abs(weight)
}

func (s *sumStatistic) jackknife(context.Context) []float64 {
	excess, weight := s.sums(span{0, s.layout.n})
	units := s.layout.units()
	shifts := make([]float64, len(units))
	for i, unit := range units {
		e, w := s.sums(unit)
		shifts[i] = (excess - e) / (weight - w)
	}
	return shifts
}

// stdErr uses the blocks from every start, as [DayBlockedInterval] does.
func (s *sumStatistic) stdErr(context.Context) float64 {
	n := s.layout.n
	if !s.layout.hasBlocks() {
		return s.spansStdErr(s.layout.units(), 0, float64(n))
	}
	return math.Sqrt(runVariance(s.excess, int(math.Round(s.layout.block)))) / float64(n)
}

const (
	// pageSize values are picked from by one random byte, with no arithmetic.
	pageSize = 256
	// fewestPaged is the length from which paging is faster than plain picks.
	fewestPaged = 8 * pageSize
)

// A pagedSample sums independent resamples of many values. A sum does not depend
// on the order of the picks, so it first draws how many fall in each page, and
// then makes them page by page.
//
// The counts are independent Poisson draws whose means are in proportion to the
// pages' lengths. Given their total T, they are exactly the counts of T uniform
// picks. The means total 2√n less than n; counts that still exceed n are drawn
// again, and the n − T picks that are left are made in the plain way.
type pagedSample struct {
	values             []float64
	fullPage, lastPage *poisson
}

func newPagedSample(values []float64) *pagedSample {
	share := 1 - 2/math.Sqrt(float64(len(values)))
	return &pagedSample{values, newPoisson(share * pageSize), newPoisson(share * float64(len(values)%pageSize))}
}

// resampleMeans sets each of means to that of a new resample.
func (p *pagedSample) resampleMeans(random *stream, means []float64) {
	n, full := len(p.values), len(p.values)/pageSize
	counts := make([]int, full+1)
	for draw := range means {
		left := p.drawCounts(&random.source, counts)
		var sum float64
		for page, count := range counts[:full] {
			sum += sumOfPagePicks(&random.source, (*[pageSize]float64)(p.values[page*pageSize:]), count)
		}
		sum += random.sumOfPicks(p.values[full*pageSize:], counts[full])
		means[draw] = (sum + random.sumOfPicks(p.values, left)) / float64(n)
	}
}

// drawCounts fills in the count of each page, and returns the number of picks left.
func (p *pagedSample) drawCounts(source *rng.Source, counts []int) int {
	for {
		left, last := len(p.values), len(counts)-1
		for page := range last {
			counts[page] = p.fullPage.at(source.Uint64())
			left -= counts[page]
		}
		counts[last] = p.lastPage.at(source.Uint64())
		left -= counts[last]
		if left >= 0 {
			return left
		}
	}
}

func sumOfPagePicks(from *rng.Source, page *[pageSize]float64, count int) float64 {
	var a, b, c, d float64
	source := *from
	for ; count >= 8; count -= 8 {
		word := source.Uint64()
		a += page[byte(word)] + page[byte(word>>8)]
		b += page[byte(word>>16)] + page[uint32(word)>>24]
		c += page[byte(word>>32)] + page[byte(word>>40)]
		d += page[byte(word>>48)] + page[word>>56]
	}
	for word := source.Uint64(); count > 0; count, word = count-1, word>>8 {
		a += page[byte(word)]
	}
	*from = source
	return (a + b) + (c + d)
}

// A poisson inverts the Poisson law, for a mean of at most pageSize. The
// probability beyond its table is under 1e-40.
type poisson struct {
	// upTo[k] is 2⁵³·P(K ≤ k).
	upTo [2 * pageSize]uint64
	// least[g] is the least count of the words whose top ten bits are g.
	least [1 << 10]uint16
}

func newPoisson(mean float64) *poisson {
	p := new(poisson)
	mass, total := math.Exp(-mean), 0.0
	for k := range p.upTo {
		total += mass
		p.upTo[k] = uint64(total * (1 << 53))
		mass *= mean / float64(k+1)
	}
	// Rounding can leave the total just under 1. That rest goes to the last count that adds to it.
	for k, top := len(p.upTo)-1, p.upTo[len(p.upTo)-1]; k >= 0 && p.upTo[k] == top; k-- {
		p.upTo[k] = math.MaxUint64
	}
	var k uint16
	for g := range p.least {
		for p.upTo[k] <= uint64(g)<<43 {
			k++
		}
		p.least[g] = k
	}
	return p
}

// at returns the count that a random word stands for.
func (p *poisson) at(word uint64) int {
	k := int(p.least[word>>54])
	for p.upTo[k] <= word>>11 {
		k++
	}
	return k
}
