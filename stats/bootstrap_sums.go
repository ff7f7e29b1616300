package stats

import (
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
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
	return b.runOnSums(ctx, sample, nil, location{estimate: sample.mean, scale: sample.scale})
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
	sample := centre(excess, largest)
	return b.runOnSums(ctx, sample, weights, location{estimate: ratio, scale: sample.scale})
}

// runOnSums resamples Σexcess / Σweights, which is the shift of a ratio whose
// excess is numerator − ratio·denominator. Weights average 1; nil means all 1.
func (b *bootstrap) runOnSums(ctx context.Context, excess centred, weights []float64, at location) (BootstrapResult, error) {
	if b.lacksBlockLength() {
		b.setBlock(blockLengths(excess))
	}
	if excess.isConstant() {
		clear(excess.deviations)
	}
	// A thousandth of the noise is a few units in the last place of the data.
	at.tie = excess.noise / 1000
	s := &sumStatistic{layout: &b.layout, excess: arranged(&b.layout, excess.deviations), unweighted: weights == nil}
	if s.unweighted {
		weights = slices.Repeat([]float64{1}, b.n)
	}
	s.weights = arranged(&b.layout, weights)
	s.excessBefore, s.weightBefore = runningTotals(s.excess), runningTotals(s.weights)
	if s.unweighted && b.scheme == SchemeIndependent && b.n >= fewestPaged {
		s.paged = newPagedSample(s.excess)
	}
	return b.run(ctx, s, at)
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

// sumOver adds up the spans of a series, given its running totals.
func sumOver(totals []float64, spans []span) float64 {
	var sum float64
	for _, s := range spans {
		sum += totals[s.to] - totals[s.from]
	}
	return sum
}

type sumStatistic struct {
	layout                     *layout
	excess, weights            []float64
	excessBefore, weightBefore []float64
	unweighted                 bool
	// paged is nil unless this is the mean of many independent values.
	paged *pagedSample
}

func (s *sumStatistic) resample(_ context.Context, random *stream, shifts, stdErrs []float64) error {
	if s.paged != nil && stdErrs == nil {
		s.paged.resampleMeans(random, shifts)
		return nil
	}
	if s.layout.scheme == SchemeIndependent && stdErrs == nil {
		for draw := range shifts {
			shifts[draw] = s.independentShift(random)
		}
		return nil
	}
	spans := make([]span, 0, s.layout.unitCount()*5/4)
	for draw := range shifts {
		spans = s.layout.draw(random, spans)
		excess, weight := s.totals(spans)
		shifts[draw] = excess / weight
		if stdErrs != nil {
			stdErrs[draw] = s.spansStdErr(spans, excess, weight)
		}
	}
	return nil
}

// independentShift makes the draw that layout.draw would, without the spans.
func (s *sumStatistic) independentShift(random *stream) float64 {
	if s.unweighted {
		return random.sumOfPicks(s.excess, len(s.excess)) / float64(len(s.excess))
	}
	var excess, weight float64
	for left := len(s.excess); left > 0; {
		indices := random.uniform(len(s.excess), left)
		left -= len(indices)
		excess += sumAt(s.excess, indices)
		weight += sumAt(s.weights, indices)
	}
	return excess / weight
}

func sumAt(x []float64, indices []int) float64 {
	var a, b, c, d float64
	i := 0
	for ; i < len(indices)-3; i += 4 {
		a, b, c, d = a+x[indices[i]], b+x[indices[i+1]], c+x[indices[i+2]], d+x[indices[i+3]]
	}
	for _, index := range indices[i:] {
		a += x[index]
	}
	return (a + b) + (c + d)
}

func (s *sumStatistic) sums(over span) (excess, weight float64) {
	return s.excessBefore[over.to] - s.excessBefore[over.from], s.weightBefore[over.to] - s.weightBefore[over.from]
}

func (s *sumStatistic) totals(spans []span) (excess, weight float64) {
	if s.unweighted && s.layout.hasBlocks() {
		return sumOver(s.excessBefore, spans), float64(s.layout.n)
	}
	return sumOver(s.excessBefore, spans), sumOver(s.weightBefore, spans)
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

func (s *sumStatistic) jackknife(context.Context) ([]float64, error) {
	excess, weight := s.sums(span{0, s.layout.n})
	units := s.layout.units()
	shifts := make([]float64, len(units))
	for i, unit := range units {
		e, w := s.sums(unit)
		shifts[i] = (excess - e) / (weight - w)
	}
	return shifts, nil
}

// stdErr uses the blocks from every start, as [DayBlockedInterval] does.
func (s *sumStatistic) stdErr(context.Context) (float64, error) {
	n := s.layout.n
	if !s.layout.hasBlocks() {
		return s.spansStdErr(s.layout.units(), 0, float64(n)), nil
	}
	length := int(math.Round(s.layout.block))
	var squares float64
	for from := range n {
		e, _ := s.sums(span{from, from + length})
		squares += e * e
	}
	return math.Sqrt(squares*runVarianceFactor(n, length)) / float64(n), nil
}
