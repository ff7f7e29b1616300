package pvu

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/internal/rng"
)

const (
	// correlationAlpha is the finding's false-alarm rate. The signed test has a higher one, as it is made only where a gain is in doubt.
	correlationAlpha, signedAlpha = 0.01, 0.05
	// From strongCorrelation up, a lucky bet also evens out the units' gains, so no gain is wide enough.
	strongCorrelation = 0.15
	// minCorrelatedUnits is the least number whose 2ⁿ⁻¹ sign patterns can give a p below 0.01.
	minCorrelatedUnits = 8
	// Drawing stops early once enough draws are as extreme as the data (Besag and Clifford, 1991).
	maxCorrelationDraws, enoughExtremeDraws = 499, 10
)

// checkCommonCauses tests the shared bet, and looks for a cause that no metadata declares.
// If no test windows overlap, each unit is a bet of its own.
func (s *scoring) checkCommonCauses(ctx context.Context) {
	in := &s.result.Independence
	if len(s.overlaps) > 0 {
		byPeriod := s.byPeriod()
		s.result.SharedBet = s.testSharedBet(byPeriod)
		errs := s.sharedErrors(newTimeline(s.plan, time.Time.UTC), one, modelForecast)
		in.ErrorCorrelation = errs.test(ctx, s.cfg.Seed)
		if !s.betsOften() && !s.findCorrelation(ctx, errs, in.ErrorCorrelation, correlationAlpha, "forecast errors move together") {
			s.checkSignedErrors(ctx, byPeriod)
		}
	}
	if in.ErrorCorrelation == nil && len(s.units) > 1 {
		in.Unchecked = append(in.Unchecked, fmt.Sprintf(
			"Correlation of forecast errors could not be checked, as fewer than %d units have varying errors on shared test dates.", minCorrelatedUnits))
	}
}

// findCorrelation adds a finding, and says so, if the test of the model's errors fails and that of
// naive's does too. Otherwise it is only the model's forecasts that move together.
func (s *scoring) findCorrelation(ctx context.Context, errs sharedErrors, test *ErrorCorrelation, alpha float64, what string) bool {
	if !test.isBelow(alpha) || !s.sharedErrors(errs.when, errs.signOf, naiveForecast).test(ctx, s.cfg.Seed).isBelow(alpha) {
		return false
	}
	message := fmt.Sprintf("across %d units, %s (mean correlation %.2f, p = %.3f): "+
		"find the common cause, and give the cases that it affects one cluster_id", test.Units, what, test.Mean, test.P)
	in := &s.result.Independence
	in.Findings = append(in.Findings, Dependence{Kind: CorrelatedErrors, Cases: s.ids(errs.cases), Violation: true, Message: message})
	return true
}

// checkSignedErrors looks for a cause that moves some series up and others down where the model bets on both, or that nearby
// dates hide. A model's own misfit can look the same, so it counts only if it is large enough to explain the gain over naive.
func (s *scoring) checkSignedErrors(ctx context.Context, byPeriod timeline) {
	naive := s.result.Overall[Naive]
	if !naive.gains(s.cfg.Statistics.Alpha) {
		return
	}
	errs := s.sharedErrors(byPeriod, betDirection, modelForecast)
	// A correlation of ρ among n units multiplies the variance of their mean by 1 + (n − 1)ρ.
	rho := errs.meanCorrelation()
	inflation := 1 + float64(len(errs.units)-1)*rho
	margin := naive.MeanGain - naive.GainLow
	if rho < strongCorrelation && naive.MeanGain > margin*math.Sqrt(max(inflation, 1)) {
		return
	}
	const what = "forecast errors, signed by each forecast's direction, move together enough to explain the gain"
	s.findCorrelation(ctx, errs, errs.test(ctx, s.cfg.Seed), signedAlpha, what)
}

// betsOften reports whether the run walks forward one step, or through ten horizons in every
// case. A common cause then averages out, and gives no false levels.
func (p *plan) betsOften() bool {
	h := p.cfg.WalkForward
	isShort := func(c *splitCase) bool { return c.nTest() < 10*h }
	return h == 1 || h > 1 && !slices.ContainsFunc(p.cases, isShort)
}

func (c *ErrorCorrelation) isBelow(alpha float64) bool { return c != nil && c.P < alpha }

func modelForecast(c *CaseResult) []float64 { return c.Forecast }
func naiveForecast(c *CaseResult) []float64 { return c.BaselineForecasts[Naive] }
func one(*CaseResult) float64               { return 1 }

// betDirection is 1 if the forecasts lie above naive's on the whole, −1 if below, and else 0.
func betDirection(c *CaseResult) float64 { return sign(mean(c.Forecast) - mean(naiveForecast(c))) }

// sharedErrors are the innovations of the units that have any on a date of another unit.
type sharedErrors struct {
	when        timeline
	signOf      func(*CaseResult) float64
	units       [][]innovation
	unitsOnDate []int
	cases       []int
}

// test looks for a factor common to the units. The statistic is Σₜ(Σᵤ zᵤₜ)², with z a unit's standardised
// error innovation on date t. Its null distribution comes from flipping the signs of whole units, which
// keeps each unit's serial correlation and any volatility that they share. It is nil with too few units.
func (e sharedErrors) test(ctx context.Context, seed uint64) *ErrorCorrelation {
	if len(e.units) < minCorrelatedUnits {
		return nil
	}
	sums := make([]float64, len(e.unitsOnDate))
	observed := squaredSums(e.units, sums, func() float64 { return 1 })
	source := rng.NewSource(rng.Derive(seed, "error correlation"))
	randomSign := func() float64 { return float64(source.Uint64()>>63)*2 - 1 }
	draws, extreme := 0, 0
	for ; draws < maxCorrelationDraws && extreme < enoughExtremeDraws && ctx.Err() == nil; draws++ {
		if squaredSums(e.units, sums, randomSign) >= observed*(1-negligible) {
			extreme++
		}
	}
	result := &ErrorCorrelation{Units: len(e.units), Mean: e.meanCorrelation(), P: float64(extreme) / float64(draws)}
	if extreme < enoughExtremeDraws {
		result.P = float64(extreme+1) / float64(draws+1)
	}
	return result
}

// An innovation is the standardised change of a unit's error on a numbered date.
type innovation struct {
	date int
	z    float64
}

func squaredSums(units [][]innovation, sums []float64, sign func() float64) (total float64) {
	clear(sums)
	for _, innovations := range units {
		s := sign()
		for _, e := range innovations {
			sums[e.date] += s * e.z
		}
	}
	for _, sum := range sums {
		total += sum * sum
	}
	return total
}

// meanCorrelation is the mean of z·z over two different units on one date, relative to that of z².
func (e sharedErrors) meanCorrelation() float64 {
	products := squaredSums(e.units, make([]float64, len(e.unitsOnDate)), func() float64 { return 1 })
	var squares float64
	for _, innovations := range e.units {
		for _, in := range innovations {
			others := float64(e.unitsOnDate[in.date] - 1)
			products -= in.z * in.z
			squares += others * in.z * in.z
		}
	}
	return products / squares
}

// sharedErrors leaves out a case whose sign is 0. A cluster's innovations are its members' sum.
func (s *scoring) sharedErrors(when timeline, signOf func(*CaseResult) float64, predicted func(*CaseResult) []float64) sharedErrors {
	type place struct{ unit, at int }
	// latest has each date's index among the innovations of the last unit that has it.
	latest := slices.Repeat([]place{{unit: -1}}, when.length)
	unitsOnDate := make([]int, when.length)
	var units [][]innovation
	for u, unit := range s.units {
		innovations := make([]innovation, 0, unit.nTest)
		for _, i := range unit.members {
			c := &s.result.Cases[i]
			weight := signOf(c)
			if weight == 0 {
				continue
			}
			z := standardInnovations(s.cases[i].actual(), predicted(c), s.cfg.WalkForward == 1)
			for k, date := range when.slots[i][c.NTest-len(z):] {
				if latest[date].unit != u {
					latest[date] = place{u, len(innovations)}
					innovations = append(innovations, innovation{date: date})
					unitsOnDate[date]++
				}
				innovations[latest[date].at].z += weight * z[k]
			}
		}
		units = append(units, innovations)
	}
	shared := sharedErrors{when: when, signOf: signOf, unitsOnDate: unitsOnDate}
	for u, innovations := range units {
		innovations = slices.DeleteFunc(innovations, func(e innovation) bool { return unitsOnDate[e.date] < 2 })
		if len(innovations) > 0 {
			shared.units = append(shared.units, innovations)
			shared.cases = append(shared.cases, s.units[u].members...)
		}
	}
	return shared
}

// standardInnovations has mean 0 and variance 1, or is empty if the errors do
// not vary. Errors beyond one step accumulate, so their changes are used.
func standardInnovations(actual, predicted []float64, oneStep bool) []float64 {
	z := floats.SubTo(make([]float64, len(actual)), actual, predicted)
	if !oneStep {
		z = floats.SubTo(make([]float64, len(z)-1), z[1:], z[:len(z)-1])
	}
	mean, stdDev := stat.MeanStdDev(z, equalWeights(len(z)))
	if zeroIfTiny(stdDev) == 0 {
		return nil
	}
	return mapped(z, func(x float64) float64 { return (x - mean) / stdDev })
}
