package pvu

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/internal/rng"
)

const (
	// correlationAlpha is each test's false-alarm rate.
	correlationAlpha = 0.01
	// minCorrelatedUnits is the least number whose 2ⁿ⁻¹ sign patterns can give a p below that.
	minCorrelatedUnits = 8
	// Drawing stops early once enough draws are as extreme as the data (Besag and Clifford, 1991).
	maxCorrelationDraws, enoughExtremeDraws = 499, 10
)

type (
	// A directionOf gives the sign with which a case's errors count, or 0 to leave them out.
	directionOf func(*CaseResult) float64
	forecastOf  func(*CaseResult) []float64
)

// checkErrorCorrelation looks for a common cause that no metadata declares. The second test finds
// one that moves some series up and others down, where the model bets on both.
func (s *scoring) checkErrorCorrelation() {
	in := &s.result.Independence
	if len(s.units) >= minCorrelatedUnits && len(s.overlappingWindows()) > 0 {
		var plain, signed *Dependence
		in.ErrorCorrelation, plain = s.findCommonCause(s.byDate(), func(*CaseResult) float64 { return 1 })
		in.BetCorrelation, signed = s.findCommonCause(s.byPeriod(), (*CaseResult).direction)
		if finding := cmp.Or(plain, signed); finding != nil && !s.betsOften() {
			in.Findings = append(in.Findings, *finding)
		}
	}
	if in.ErrorCorrelation == nil && in.BetCorrelation == nil && len(s.units) > 1 {
		in.Unchecked = append(in.Unchecked, fmt.Sprintf(
			"Correlation of forecast errors could not be checked, as fewer than %d units have varying errors on shared test dates.", minCorrelatedUnits))
	}
}

// betsOften reports whether the run walks forward one step, or through ten horizons in every
// case. A common cause then averages out, and gives no false levels.
func (p *plan) betsOften() bool {
	h := p.cfg.WalkForward
	isShort := func(i int) bool { return p.cases[i].nTest() < 10*h }
	return h == 1 || h > 1 && !slices.ContainsFunc(p.scored(), isShort)
}

// findCommonCause returns the correlation of the model's errors, and a finding if naive's are
// correlated too. Otherwise it is only the forecasts that move together, and not the series.
func (s *scoring) findCommonCause(when timeline, direction directionOf) (*ErrorCorrelation, *Dependence) {
	c, cases := s.errorCorrelation(when, direction, func(c *CaseResult) []float64 { return c.Forecast })
	if !c.isFound() {
		return c, nil
	}
	ofNaive, _ := s.errorCorrelation(when, direction, func(c *CaseResult) []float64 { return c.BaselineForecasts[Naive] })
	if !ofNaive.isFound() {
		return c, nil
	}
	message := fmt.Sprintf("forecast errors move together across %d units (mean correlation %.2f, p = %.3f): "+
		"find the common cause, and give the cases that it affects one cluster_id", c.Units, c.Mean, c.P)
	return c, &Dependence{Kind: CorrelatedErrors, Cases: s.ids(cases), Violation: true, Message: message}
}

func (c *ErrorCorrelation) isFound() bool { return c != nil && c.P < correlationAlpha }

// direction is 1 if the forecasts lie above naive's on the whole, −1 if below, and else 0.
func (c *CaseResult) direction() float64 {
	return sign(mean(c.Forecast) - mean(c.BaselineForecasts[Naive]))
}

// errorCorrelation tests for a factor common to the units' forecast errors. The
// statistic is Σₜ(Σᵤ zᵤₜ)², with z a unit's standardised error innovation on date
// t. Its null distribution comes from flipping the signs of whole units, which
// keeps each unit's serial correlation and any volatility that they share.
// It also returns the cases that it tested.
func (s *scoring) errorCorrelation(when timeline, direction directionOf, predicted forecastOf) (*ErrorCorrelation, []int) {
	var units [][]innovation
	var cases []int
	all, unitsOnDate := s.sharedInnovations(when, direction, predicted)
	for u, innovations := range all {
		if len(innovations) > 0 {
			units = append(units, innovations)
			cases = append(cases, s.units[u].members...)
		}
	}
	if len(units) < minCorrelatedUnits {
		return nil, nil
	}
	sums := make([]float64, len(unitsOnDate))
	observed := squaredSums(units, sums, func() float64 { return 1 })
	source := rng.NewSource(rng.Derive(s.cfg.Seed, "error correlation"))
	randomSign := func() float64 { return float64(source.Uint64()>>63)*2 - 1 }
	draws, extreme := 0, 0
	for ; draws < maxCorrelationDraws && extreme < enoughExtremeDraws; draws++ {
		if squaredSums(units, sums, randomSign) >= observed*(1-negligible) {
			extreme++
		}
	}
	result := &ErrorCorrelation{Units: len(units), Mean: meanProduct(units, unitsOnDate, observed), P: float64(extreme) / float64(draws)}
	if extreme < enoughExtremeDraws {
		result.P = float64(extreme+1) / float64(draws+1)
	}
	return result, cases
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

// meanProduct is the mean of z·z over two different units on one date, relative to that of z².
func meanProduct(units [][]innovation, unitsOnDate []int, squaredSums float64) float64 {
	var squares float64
	for _, innovations := range units {
		for _, e := range innovations {
			others := float64(unitsOnDate[e.date] - 1)
			squaredSums -= e.z * e.z
			squares += others * e.z * e.z
		}
	}
	return squaredSums / squares
}

// sharedInnovations returns each unit's innovations on the dates that another
// unit has too. A cluster's are its members' sum.
func (s *scoring) sharedInnovations(when timeline, direction directionOf, predicted forecastOf) (units [][]innovation, unitsOnDate []int) {
	type place struct{ unit, at int }
	// latest has each date's index among the innovations of the last unit that has it.
	latest := slices.Repeat([]place{{unit: -1}}, when.length)
	unitsOnDate = make([]int, when.length)
	for u, unit := range s.units {
		innovations := make([]innovation, 0, s.cases[unit.members[0]].nTest())
		for _, i := range unit.members {
			c := &s.result.Cases[i]
			weight := direction(c)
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
	for u := range units {
		units[u] = slices.DeleteFunc(units[u], func(e innovation) bool { return unitsOnDate[e.date] < 2 })
	}
	return units, unitsOnDate
}

// standardInnovations has mean 0 and variance 1, or is empty if the errors do
// not vary. Errors beyond one step accumulate, so their changes are used.
func standardInnovations(actual, predicted []float64, oneStep bool) []float64 {
	z := make([]float64, len(actual))
	for i := range z {
		z[i] = actual[i] - predicted[i]
	}
	if !oneStep {
		for i := range len(z) - 1 {
			z[i] = z[i+1] - z[i]
		}
		z = z[:len(z)-1]
	}
	mean, stdDev := stat.MeanStdDev(z, equalWeights(len(z)))
	if zeroIfTiny(stdDev) == 0 {
		return nil
	}
	for i := range z {
		z[i] = (z[i] - mean) / stdDev
	}
	return z
}
