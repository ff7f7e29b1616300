package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/holdout/holdout/forecast"
)

// A season has seasonWeeks periods, and an overlapping forecast covers span of them.
const seasonWeeks, span = 28, 4

// twoSeries draws each of two models' losses on its own.
func twoSeries(draw func(*rand.Rand) []float64) lossWorld {
	return func(random *rand.Rand) [][]float64 { return [][]float64{draw(random), draw(random)} }
}

// overlapping errors are sums of the shocks of the next four periods.
func overlapping(random *rand.Rand, n int) []float64 {
	shocks, sums := autoregression(random, n+span, 0), make([]float64, n)
	for t := range sums {
		for _, shock := range shocks[t : t+span] {
			sums[t] += shock
		}
	}
	return sums
}

func persistent(random *rand.Rand, n int) []float64 { return autoregression(random, n, 0.5) }

// correlatedErrors draws both the common part and each model's own from one process, and squares their sum.
func correlatedErrors(process func(*rand.Rand, int) []float64) lossWorld {
	return func(random *rand.Rand) [][]float64 {
		common := process(random, 100)
		return twoSeries(func(random *rand.Rand) []float64 {
			losses := process(random, 100)
			for t, own := range losses {
				losses[t] = math.Pow(common[t]+own, 2)
			}
			return losses
		})(random)
	}
}

// heavyTails squares errors from Student's t with 3 degrees of freedom.
func heavyTails(random *rand.Rand) (a, b float64) {
	student := func() float64 {
		x := autoregression(random, 4, 0)
		return x[0] / math.Sqrt((x[1]*x[1]+x[2]*x[2]+x[3]*x[3])/3)
	}
	common := student()
	return math.Pow(common+student(), 2), math.Pow(common+student(), 2)
}

// season is an epidemic in 20 places, whose peak is 30 times its trough. A week's loss is the total absolute error
// of forecasts that span four weeks. An error has three parts of equal variance: the place's surprise, the
// model's own error there, and the model's own error in all places. The last model's loss is lower by the gain.
func season(gain float64) lossWorld {
	errors := func(random *rand.Rand) []float64 { return overlapping(random, seasonWeeks) }
	return func(random *rand.Rand) [][]float64 {
		losses := [][]float64{make([]float64, seasonWeeks), make([]float64, seasonWeeks)}
		everywhere := twoSeries(errors)(random)
		for range 20 {
			surprise := errors(random)
			for m, factor := range []float64{1, 1 - gain} {
				for t, own := range errors(random) {
					level := 1 + 29*math.Exp(-math.Pow(float64(t-12)/4, 2))
					losses[m][t] += factor * level * math.Abs(surprise[t]+own+everywhere[m][t])
				}
			}
		}
		return losses
	}
}

// rareLargeLosses has one model lose 20% less, but for 2% of periods in which it loses 10.8 times as much.
func rareLargeLosses(random *rand.Rand) (a, b float64) {
	factor := 0.8
	if random.Float64() < 0.02 {
		factor = 10.8
	}
	return math.Exp(0.5 * random.NormFloat64()), factor * math.Exp(0.5*random.NormFloat64())
}

// spells gives each model a log loss of noise + AR(phi), in equal parts.
func spells(phi float64) lossWorld {
	return twoSeries(func(random *rand.Rand) []float64 {
		losses := autoregression(random, 100, phi)
		for t, form := range losses {
			losses[t] = math.Exp(0.3 * (form + random.NormFloat64()))
		}
		return losses
	})
}

func (s *study) compareAhead(ctx context.Context) (table, error) {
	bounded := func(r rate) string { return s.atMost(0.07, r) }
	powerful := func(r rate) string { return s.atLeast(0.6, r) }
	// Each has the events of the two columns.
	ofLast := []event{lastBeats, lastAhead}
	ofAny := []event{func(c *forecast.Comparison) bool { return anyBest(c) || anyBeats(c) }, anyDiffers}
	ofLeader := []event{anyBest, func(c *forecast.Comparison) bool { return c.Models[0].AheadOf > 0 }}
	result := table{{"Equal means, unless stated", "Better", "Ahead"}}
	for _, cell := range []struct {
		name    string
		world   lossWorld
		horizon int
		events  []event
		show    func(rate) string
	}{
		{"a season, with a true gain of 30%", season(0.3), span, ofLast, powerful},
		{"a season, with a true gain of 15%", season(0.15), span, ofLast, rate.String},
		{"a season", season(0), span, ofAny, bounded},
		{"independent errors", squaredErrors(2, 100), 1, ofAny, bounded},
		{"correlated errors: forecasts that overlap across 4 periods", correlatedErrors(overlapping), span, ofAny, bounded},
		{"heavy tails: errors from t(3)", twoModels(heavyTails), 1, ofAny, bounded},
		{"any of 9 models against the baseline", squaredErrors(10, 100), 1, ofAny, bounded},
		{"rare large losses: 20% better, but far worse in 2% of periods", twoModels(rareLargeLosses), 1, ofAny, rate.String},
		{"AR(0.5) errors", correlatedErrors(persistent), 1, ofAny, rate.String},
		{"spells: half of the log loss is AR(0.5)", spells(0.5), 1, ofAny, rate.String},
		{"spells: half of the log loss is AR(0.95)", spells(0.95), 1, ofAny, rate.String},
		{"the leader's record", squaredErrors(10, 100), 1, ofLeader, rate.String},
	} {
		rates, err := s.lossRates(ctx, "ahead: "+cell.name, cell.world, options{Horizon: cell.horizon}, cell.events...)
		if err != nil {
			return nil, err
		}
		result = append(result, []string{cell.name, rates[0].String(), cell.show(rates[1])})
	}
	result[len(result)-1][0] = "the leader of 10: the best, or ahead of some rival in its record"
	return result, nil
}

// anyDiffers reports whether a model is ahead of the baseline or behind it, or more than that.
func anyDiffers(c *forecast.Comparison) bool {
	return slices.ContainsFunc(c.Models, func(s forecast.Standing) bool {
		return s.AgainstBaseline != "" && s.AgainstBaseline != forecast.VerdictNotShown
	})
}
