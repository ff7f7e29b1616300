package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
)

// A lossWorld draws losses[model][target]. Model 0 is the baseline.
type lossWorld func(*rand.Rand) [][]float64

// squaredErrors are of a common normal part plus the model's own, of equal variance.
// The last models' own parts are shrunk to give the gains in mean squared error.
func squaredErrors(models, n int, gains ...float64) lossWorld {
	return func(random *rand.Rand) [][]float64 {
		common, losses := autoregression(random, n, 0), make([][]float64, models)
		for m := range losses {
			scale := 1.0
			if k := m - (models - len(gains)); k >= 0 {
				scale = math.Sqrt(1 - 2*gains[k])
			}
			for _, shared := range common {
				losses[m] = append(losses[m], math.Pow(shared+scale*random.NormFloat64(), 2))
			}
		}
		return losses
	}
}

// autoregression is stationary, with variance 1.
func autoregression(random *rand.Rand, n int, phi float64) []float64 {
	x, value := make([]float64, n), random.NormFloat64()
	for t := range x {
		value = phi*value + math.Sqrt(1-phi*phi)*random.NormFloat64()
		x[t] = value
	}
	return x
}

// tiedLeaders gives two of ten models the same expected loss, well under the others'.
func tiedLeaders(phi float64) lossWorld {
	return func(random *rand.Rand) [][]float64 {
		losses := make([][]float64, 10)
		for m := range losses {
			level := 12.0
			if m >= 8 {
				level = 10
			}
			for _, noise := range autoregression(random, 100, phi) {
				losses[m] = append(losses[m], level+noise)
			}
		}
		return losses
	}
}

// twoModels draws the two losses of each of 100 targets.
func twoModels(draw func(*rand.Rand) (a, b float64)) lossWorld {
	return func(random *rand.Rand) [][]float64 {
		losses := [][]float64{make([]float64, 100), make([]float64, 100)}
		for t := range 100 {
			losses[0][t], losses[1][t] = draw(random)
		}
		return losses
	}
}

// intermittentSales are forecast by 0 and by twice their mean, which have the same squared error.
func intermittentSales(random *rand.Rand) (a, b float64) {
	var sale float64
	if random.Float64() < 0.1 {
		sale = math.Exp(random.NormFloat64())
	}
	return sale * sale, math.Pow(sale-0.2*math.Exp(0.5), 2)
}

// rareErrors puts all of one model's own error on 5% of the targets.
func rareErrors(random *rand.Rand) (a, b float64) {
	common, own := random.NormFloat64(), 0.0
	if random.Float64() < 0.05 {
		own = random.NormFloat64() / math.Sqrt(0.05)
	}
	return math.Pow(common+random.NormFloat64(), 2), math.Pow(common+own, 2)
}

func slowDrift(random *rand.Rand) [][]float64 {
	losses := make([][]float64, 2)
	for m := range losses {
		for _, slow := range autoregression(random, 100, 0.95) {
			losses[m] = append(losses[m], 10+random.NormFloat64()+0.3*slow)
		}
	}
	return losses
}

// missingAtRandom blanks a share of the losses of each model from the given one on.
func missingAtRandom(world lossWorld, share float64, from int) lossWorld {
	return func(random *rand.Rand) [][]float64 {
		losses := world(random)
		for _, own := range losses[from:] {
			for t := range own {
				if random.Float64() < share {
					own[t] = math.NaN()
				}
			}
		}
		return losses
	}
}

// skipsHardDays has the last of some equal models skip a share of the worst of its 300 days.
func skipsHardDays(models, worst int, share float64) lossWorld {
	return func(random *rand.Rand) [][]float64 {
		losses := squaredErrors(models, 300)(random)
		own := losses[models-1]
		hard := slices.Sorted(slices.Values(own))[300-worst]
		for t, loss := range own {
			if loss >= hard && random.Float64() < share {
				own[t] = math.NaN()
			}
		}
		return losses
	}
}

// tasks are 30 series, whose scales differ by orders of magnitude, each with a mean of 12 losses.
func tasks(models int, gains ...float64) lossWorld {
	return func(random *rand.Rand) [][]float64 {
		losses := make([][]float64, models)
		for range 30 {
			scale := math.Exp(3 * random.NormFloat64())
			for m, own := range squaredErrors(models, 12, gains...)(random) {
				losses[m] = append(losses[m], scale*stat.Mean(own, nil))
			}
		}
		return losses
	}
}

// An event is something that a comparison may say.
type event = func(*forecast.Comparison) bool

// last is the truly better model, if any is.
func last(c *forecast.Comparison) string { return strconv.Itoa(len(c.Models) - 1) }

func anyBest(c *forecast.Comparison) bool    { return c.Best != "" }
func anyBeats(c *forecast.Comparison) bool   { return len(c.BeatsBaseline) > 0 }
func lastIsBest(c *forecast.Comparison) bool { return c.Best == last(c) }
func lastBeats(c *forecast.Comparison) bool  { return slices.Contains(c.BeatsBaseline, last(c)) }

func lastBeatsUncharged(c *forecast.Comparison) bool {
	charged := func(w forecast.Warning) bool {
		return strings.Contains(w.Message, "alone costs a win: "+last(c)+" skipped")
	}
	return lastBeats(c) || slices.ContainsFunc(c.Warnings, charged)
}

func lastAhead(c *forecast.Comparison) bool {
	return slices.ContainsFunc(c.Models, func(s forecast.Standing) bool {
		return s.Name == last(c) && (s.AgainstBaseline == forecast.VerdictAhead || s.AgainstBaseline == forecast.VerdictBetter)
	})
}

type options = forecast.CompareOptions

// columns names the models by their numbers.
func columns(values ...[]float64) (models []forecast.Column) {
	for m, own := range values {
		models = append(models, forecast.Column{Name: strconv.Itoa(m), Values: own})
	}
	return models
}

// lossRates is tableRates for one series, or for 30 under Relative.
func (s *study) lossRates(ctx context.Context, cell string, world lossWorld, opts options, events ...event) ([]rate, error) {
	opts.Horizon = max(1, opts.Horizon)
	return s.tableRates(ctx, cell, func(_ context.Context, random *rand.Rand) (*forecast.Table, error) {
		t := &forecast.Table{Kind: forecast.ComputedLosses, Models: columns(world(random)...)}
		for i := 0; opts.Relative && i < t.Len(); i++ {
			t.Series.Values, t.Series.Codes = append(t.Series.Values, strconv.Itoa(i)), append(t.Series.Codes, int32(i*30/t.Len()))
		}
		return t, nil
	}, opts, events...)
}

// tableRates returns the rate of each event.
func (s *study) tableRates(ctx context.Context, cell string, world tableWorld, opts options, events ...event) (rates []rate, err error) {
	opts.Baseline, opts.Workers = "0", 1
	trials, err := repeat(ctx, s, cell, func(seed uint64) (happened []bool, err error) {
		t, err := world(ctx, rng.New(seed))
		if err != nil {
			return nil, err
		}
		scorer, err := t.Scorer("")
		if err != nil {
			return nil, err
		}
		c, err := forecast.CompareTable(ctx, t, scorer, opts)
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			happened = append(happened, event(c))
		}
		return happened, nil
	})
	if err != nil {
		return nil, err
	}
	for k := range events {
		rates = append(rates, rateOf(trials, func(happened []bool) bool { return happened[k] }))
	}
	return rates, nil
}

func (s *study) compareRates(ctx context.Context) (table, error) {
	bounded := func(r rate) string { return s.atMost(0.05, r) }
	shared, pairwise, relative := options{}, options{Pairwise: true}, options{Relative: true, IndependentSeries: true}
	result := table{{"Event", "World", "Rate"}}
	for _, cell := range []struct {
		event, name string
		world       lossWorld
		opts        options
		happened    event
		show        func(rate) string
	}{
		{"The best is named", "5 models, n = 100, gain 40%", squaredErrors(5, 100, 0.4), shared, lastIsBest, rate.String},
		{"The best is named", "10 models, n = 300, gain 28%", squaredErrors(10, 300, 0.28), shared, lastIsBest, rate.String},
		{"It beats the baseline", "10 models, n = 100, gain 40%", squaredErrors(10, 100, 0.4), shared, lastBeats, rate.String},
		{"A false best", "two of 10 tie for the lead", tiedLeaders(0), shared, anyBest, bounded},
		{"A false best", "the same, with AR(0.5) losses", tiedLeaders(0.5), shared, anyBest, rate.String},
		{"A false best", "a lognormal sale on 10% of days", twoModels(intermittentSales), shared, anyBest, bounded},
		{"A false best", "`--pairwise`: two of 5 tie, 30% missing", missingAtRandom(squaredErrors(5, 400, 0.45, 0.45), 0.3, 0), pairwise, anyBest, bounded},
		{"A false win over the baseline", "`--pairwise`: 5 equal, 30% missing", missingAtRandom(squaredErrors(5, 200), 0.3, 0), pairwise, anyBeats, bounded},
		{"A false best", "`--relative`: two of 5 tie, 30 series", tasks(5, 0.4, 0.4), relative, anyBest, bounded},
		{"A false win over the baseline", "`--relative`: 5 equal, 10% missing", missingAtRandom(tasks(5), 0.1, 1), relative, anyBeats, bounded},
		{"A false best", "one model's own error falls on 5% of targets", twoModels(rareErrors), shared, anyBest, rate.String},
		{"A false best", "losses of noise + 0.3·AR(0.95)", slowDrift, shared, anyBest, rate.String},
	} {
		rates, err := s.lossRates(ctx, cell.event+cell.name, cell.world, cell.opts, cell.happened)
		if err != nil {
			return nil, err
		}
		result = append(result, []string{cell.event, cell.name, cell.show(rates[0])})
	}
	return result, nil
}

func (s *study) compareGaps(ctx context.Context) (table, error) {
	bounded := func(r rate) string { return s.atMost(0.05, r) }
	result := table{{"It skips", "Gain", "Wins without the charge", "Wins", "Ahead"}}
	for _, cell := range []struct {
		name, gain string
		world      lossWorld
		opts       options
		show       func(rate) string
	}{
		{"half of its worst fifth", "none", skipsHardDays(2, 60, 0.5), options{}, bounded},
		{"the same, `--pairwise` among three", "none", skipsHardDays(3, 60, 0.5), options{Pairwise: true}, bounded},
		{"the same, `--relative` on 30 series", "none", skipsHardDays(2, 60, 0.5), options{Relative: true, IndependentSeries: true}, bounded},
		{"the same, `--sequential`", "none", skipsHardDays(2, 60, 0.5), options{Sequential: true}, bounded},
		{"its worst 5%", "none", skipsHardDays(2, 15, 1), options{}, bounded},
		{"its worst 10%", "none", skipsHardDays(2, 30, 1), options{}, rate.String},
		{"2% at random", "28%", missingAtRandom(squaredErrors(2, 300, 0.28), 0.02, 1), options{}, rate.String},
		{"10% at random", "28%", missingAtRandom(squaredErrors(2, 300, 0.28), 0.1, 1), options{}, rate.String},
		{"5% at random", "50%", missingAtRandom(squaredErrors(2, 300, 0.5), 0.05, 1), options{}, rate.String},
	} {
		rates, err := s.lossRates(ctx, cell.name, cell.world, cell.opts, lastBeatsUncharged, lastBeats, lastAhead)
		if err != nil {
			return nil, err
		}
		result = append(result, []string{cell.name, cell.gain, rates[0].String(), cell.show(rates[1]), rates[2].String()})
	}
	return result, nil
}
