package stats

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/dist"
	"github.com/holdout/holdout/internal/invalid"
)

// CalibrationOptions configure [BinnedCalibration]. The zero value is the default.
type CalibrationOptions struct {
	// MinRun is the shortest run of days taken as independent of the next.
	// Runs are never shorter than ⌊√D⌋ for D days.
	MinRun int
	// Confidence is the level of each one-sided bound on the error, and the
	// coverage of the bins' bands; 0 means 0.95.
	Confidence float64
	// Joined[b] shows the b-th tenth in one bin with the tenth below it. It
	// changes the result's Bins, and no other figure.
	Joined [calibrationBins]bool
}

// CalibrationResult says how far stated probabilities are from observed frequencies.
type CalibrationResult struct {
	// Error is the share of probability that sits in the wrong bins, from 0 to 1.
	// Noise inflates it, even for a calibrated forecaster.
	Error float64 `json:"error"`
	// Debiased is Error less that noise, and Low and High bound the true error.
	// Debiased is NaN unless the days outnumber one run, and the bounds are
	// NaN unless they fill two.
	Debiased   float64 `json:"debiased"`
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	Confidence float64 `json:"confidence"`
	// Bins are those of the reliability diagram, from 0 upwards: ten, unless some are joined.
	Bins []CalibrationBin `json:"bins"`

	N    int `json:"n"`
	Days int `json:"days"`
	Run  int `json:"run"`
	DF   int `json:"df"`
}

// A CalibrationBin holds the (forecast, answer) pairs whose probability lies in
// [From, To); the last bin includes 1. An empty bin's figures are NaN.
type CalibrationBin struct {
	From            float64 `json:"from"`
	To              float64 `json:"to"`
	Count           int     `json:"count"`
	MeanProbability float64 `json:"mean_probability"`
	// Frequency is the share of the pairs that came true. Low and High are its
	// band: the day-blocked t interval, widened to Wilson's where that is wider.
	Frequency float64 `json:"frequency"`
	Low       float64 `json:"low"`
	High      float64 `json:"high"`
}

// BinnedCalibration measures calibration over every answer of every forecast,
// not only the likeliest, and allows for dependence within and between days.
//
// For bin b, m_b = ½ Σ(1[y=k] − q_k)/n over its pairs, with n forecasts in all.
// C is the covariance of m, estimated from circular runs of L days as in
// [DayBlockedInterval], se_b = √C_bb, and s² is the largest σᵀCσ over vectors
// σ of signs. With t the quantile of Student's law on ⌊D/L⌋ − 1 degrees of freedom,
//
//	Error    = Σ |m_b|
//	Debiased = Σ √max(0, m_b² − se_b²)
//	Low      = max(0, Error − 0.8·Σ se_b − t·s)
//	High     = Error + t·s
//
// The 0.8 is √(2/π), the mean absolute value of standard normal noise.
func BinnedCalibration(tally *CalibrationTally, opts CalibrationOptions) (CalibrationResult, error) {
	confidence, err := confidenceOrDefault(opts.Confidence)
	if err != nil {
		return CalibrationResult{}, err
	}
	if tally == nil || len(tally.days) == 0 {
		return CalibrationResult{}, invalid.Errorf("the calibration tally is empty: add at least one forecast")
	}
	var days []*calibrationDay
	var total calibrationDay
	for _, date := range slices.Sorted(maps.Keys(tally.days)) {
		day := tally.days[date]
		days = append(days, day)
		total.forecasts += day.forecasts
		for b, bin := range day.bins {
			total.bins[b].add(bin)
		}
	}
	run, err := runLength(len(days), opts.MinRun)
	if err != nil {
		return CalibrationResult{}, err
	}
	result := CalibrationResult{
		Debiased: math.NaN(), Low: math.NaN(), High: math.NaN(), Confidence: confidence,
		N: total.forecasts, Days: len(days), Run: run, DF: max(0, len(days)/run-1),
	}
	var gaps [calibrationBins]float64
	for b, bin := range total.bins {
		gaps[b] = bin.residual() / 2 / float64(result.N)
		result.Error += math.Abs(gaps[b])
	}
	for from, to := 0, 1; from < calibrationBins; to++ {
		if to == calibrationBins || !opts.Joined[to] {
			result.Bins = append(result.Bins, result.describeBin(days, &total, from, to))
			from = to
		}
	}
	if run < len(days) {
		result.setBounds(gaps, gapCovariance(days, gaps, run, result.N))
	}
	return result, nil
}

type binCovariance [calibrationBins][calibrationBins]float64

func gapCovariance(days []*calibrationDay, gaps [calibrationBins]float64, run, n int) *binCovariance {
	var runs [calibrationBins][]float64
	centred := make([]float64, len(days))
	for b := range runs {
		for d, day := range days {
			centred[d] = (day.bins[b].residual()/2 - gaps[b]*float64(day.forecasts)) / float64(n)
		}
		runs[b] = circularSums(centred, run)
	}
	covariance := new(binCovariance)
	for a := range runs {
		for b := range runs {
			covariance[a][b] = runCovariance(runs[a], runs[b], run)
		}
	}
	return covariance
}

// largestSignedVariance is the largest σᵀCσ. As σ and −σ give the same, the last sign stays +.
func (c *binCovariance) largestSignedVariance() float64 {
	var largest float64
	for pattern := range 1 << (calibrationBins - 1) {
		var signs [calibrationBins]float64
		for b := range signs {
			signs[b] = float64(1 - 2*(pattern>>b&1))
		}
		var variance float64
		for a, row := range c {
			variance += signs[a] * dot(signs[:], row[:])
		}
		largest = max(largest, variance)
	}
	return largest
}

func (r *CalibrationResult) setBounds(gaps [calibrationBins]float64, covariance *binCovariance) {
	var noise float64
	r.Debiased = 0
	for b, gap := range gaps {
		noise += math.Sqrt(covariance[b][b])
		r.Debiased += math.Sqrt(max(0, gap*gap-covariance[b][b]))
	}
	if r.DF > 0 {
		margin := dist.TQuantile(r.Confidence, float64(r.DF)) * math.Sqrt(covariance.largestSignedVariance())
		r.Low, r.High = max(0, r.Error-0.8*noise-margin), r.Error+margin
	}
}

// describeBin describes the tenths [from, to) together.
func (r *CalibrationResult) describeBin(days []*calibrationDay, all *calibrationDay, from, to int) CalibrationBin {
	total := all.sum(from, to)
	pairs := float64(total.pairs)
	bin := CalibrationBin{
		From: float64(from) / calibrationBins, To: float64(to) / calibrationBins, Count: total.pairs,
		MeanProbability: total.probability / pairs, Frequency: float64(total.hits) / pairs,
		Low: math.NaN(), High: math.NaN(),
	}
	if total.pairs == 0 || r.DF == 0 {
		return bin
	}
	centred := make([]float64, len(days))
	for d, day := range days {
		own := day.sum(from, to)
		centred[d] = (own.residual() - total.residual()/pairs*float64(own.pairs)) / pairs
	}
	margin := dist.TQuantile((1+r.Confidence)/2, float64(r.DF)) * math.Sqrt(runVariance(centred, r.Run))
	low, high := wilsonInterval(bin.Frequency, pairs, r.Confidence)
	bin.Low, bin.High = max(0, min(low, bin.Frequency-margin)), min(1, max(high, bin.Frequency+margin))
	return bin
}

func wilsonInterval(p, n, confidence float64) (low, high float64) {
	z := math.Sqrt2 * math.Erfinv(confidence)
	centre, margin := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	return (centre - margin) / (1 + z*z/n), (centre + margin) / (1 + z*z/n)
}

const calibrationBins = 10

// A CalibrationTally collects probability forecasts for [BinnedCalibration] in
// memory that grows with the days, not the forecasts. The zero value is empty.
// Calls of Add must not overlap.
type CalibrationTally struct {
	days map[int]*calibrationDay
}

type calibrationDay struct {
	forecasts int
	bins      [calibrationBins]binTally
}

type binTally struct {
	pairs, hits int
	probability float64
}

func (d *calibrationDay) sum(from, to int) (total binTally) {
	for _, bin := range d.bins[from:to] {
		total.add(bin)
	}
	return total
}

func (b *binTally) add(other binTally) {
	b.pairs += other.pairs
	b.hits += other.hits
	b.probability += other.probability
}

func (b binTally) residual() float64 { return float64(b.hits) - b.probability }

// Add records one forecast: the probabilities of all its answers, and the
// index of the answer that came true. Days are any integers in date order.
func (t *CalibrationTally) Add(day int, probabilities []float64, outcome int) error {
	if outcome < 0 || outcome >= len(probabilities) {
		return invalid.Errorf("the outcome is %d: it must be the index of one of the %d probabilities", outcome, len(probabilities))
	}
	var sum float64
	for k, q := range probabilities {
		if !(q >= 0 && q <= 1) {
			return invalid.Errorf("probabilities[%d] is %v: it must lie in [0, 1]", k, q)
		}
		sum += q
	}
	if math.Abs(sum-1) > 0.02+1e-12 {
		return invalid.Errorf("the probabilities sum to %.6g: give one for every answer, so that they sum to 1", sum)
	}
	if t.days == nil {
		t.days = map[int]*calibrationDay{}
	}
	tally := t.days[day]
	if tally == nil {
		tally = new(calibrationDay)
		t.days[day] = tally
	}
	tally.forecasts++
	for k, q := range probabilities {
		// The nudge keeps a q of 0.3 that rounded to just below it in the bin that starts at 0.3.
		bin := min(calibrationBins-1, int(calibrationBins*q+1e-9))
		tally.bins[bin].add(binTally{pairs: 1, hits: oneIf(k == outcome), probability: q})
	}
	return nil
}

// CORPResult is a reliability curve, with the split of the Brier score
//
//	Brier = Miscalibration − Discrimination + Uncertainty.
type CORPResult struct {
	// Brier is the mean of (p − y)² for the event alone: half of the score
	// that sums over both the event and its absence.
	Brier float64 `json:"brier"`
	// Miscalibration is what replacing each probability by its frequency on the
	// curve would save. Chance alone makes it positive in a finite sample.
	Miscalibration float64 `json:"miscalibration"`
	// Discrimination is what those frequencies save over the base rate.
	Discrimination float64 `json:"discrimination"`
	// Uncertainty is the score of always forecasting the base rate.
	Uncertainty float64 `json:"uncertainty"`
	// Curve holds steps of strictly rising frequency.
	Curve []CORPStep `json:"curve"`
	N     int        `json:"n"`
}

// A CORPStep is a flat part of a reliability curve: the Count forecasts with
// probabilities in [From, To], after which the event had this Frequency.
type CORPStep struct {
	From            float64 `json:"from"`
	To              float64 `json:"to"`
	MeanProbability float64 `json:"mean_probability"`
	Frequency       float64 `json:"frequency"`
	Count           int     `json:"count"`
}

// CORP returns the reliability curve of probabilities for an event, given
// whether it happened each time, or outcomes from 0 to 1 with 0.5 for a draw. The curve is the isotonic regression of the
// outcomes on the probabilities, so there are no bins to choose (Dimitriadis,
// Gneiting and Jordan, 2021). Equal probabilities always share a step.
func CORP[Y bool | float64](probabilities []float64, happened []Y) (CORPResult, error) {
	pools, err := singlePools(probabilities, happened)
	if err != nil {
		return CORPResult{}, err
	}
	result, n := CORPResult{N: len(pools)}, float64(len(pools))
	var events, drawn float64
	for _, p := range pools {
		result.Brier += (p.low - p.events) * (p.low - p.events) / n
		events += p.events
		drawn += p.events * (1 - p.events)
	}
	baseRate := events / n
	result.Uncertainty = max(0, baseRate*(1-baseRate)-drawn/n)

	pools = mergeAdjacent(pools, func(a, b eventPool) bool { return a.high == b.low })
	pools = mergeAdjacent(pools, func(a, b eventPool) bool { return a.events*b.count >= b.events*a.count })
	for _, p := range pools {
		frequency := p.events / p.count
		result.Discrimination += (frequency - baseRate) * (frequency - baseRate) * p.count / n
		result.Curve = append(result.Curve, CORPStep{p.low, p.high, p.probability / p.count, frequency, int(p.count)})
	}
	result.Miscalibration = max(0, result.Brier+result.Discrimination-result.Uncertainty)
	return result, nil
}

// An eventPool totals the forecasts with probabilities from low to high.
type eventPool struct{ low, high, probability, events, count float64 }

// singlePools returns a pool for each forecast, in ascending order.
func singlePools[Y bool | float64](probabilities []float64, happened []Y) ([]eventPool, error) {
	if len(probabilities) != len(happened) || len(happened) == 0 {
		return nil, invalid.Errorf("%d probabilities and %d outcomes: give one outcome for each probability, and at least one", len(probabilities), len(happened))
	}
	pools := make([]eventPool, len(probabilities))
	for i, p := range probabilities {
		if !(p >= 0 && p <= 1) {
			return nil, invalid.Errorf("probabilities[%d] is %v: a probability lies between 0 and 1", i, p)
		}
		pools[i] = eventPool{low: p, high: p, probability: p, count: 1}
		switch y := any(happened[i]).(type) {
		case bool:
			pools[i].events = float64(oneIf(y))
		case float64:
			if !(y >= 0 && y <= 1) {
				return nil, invalid.Errorf("happened[%d] is %v: an outcome lies between 0 and 1", i, y)
			}
			pools[i].events = y
		}
	}
	slices.SortFunc(pools, func(a, b eventPool) int { return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.events, b.events)) })
	return pools, nil
}

// mergeAdjacent joins neighbours, in place, until no two belong together.
func mergeAdjacent(pools []eventPool, together func(a, b eventPool) bool) []eventPool {
	merged := pools[:0]
	for _, p := range pools {
		for len(merged) > 0 && together(merged[len(merged)-1], p) {
			last := merged[len(merged)-1]
			p = eventPool{last.low, p.high, last.probability + p.probability, last.events + p.events, last.count + p.count}
			merged = merged[:len(merged)-1]
		}
		merged = append(merged, p)
	}
	return merged
}
