package forecast_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
)

var nullRuns = flag.Int("null-runs", 100, "simulated backtests for each layout of the null study")

// A layout simulates backtests of equally good forecasters of random walks.
// Each forecast is the last known value plus the forecaster's own noise, which
// adds up over the steps ahead.
type layout struct {
	name           string
	series, models int
	// origins are stride steps apart, and each forecasts the steps from firstStep to lastStep.
	origins, stride, firstStep, lastStep int
	// shared is the part of the variance of shocks and noise that all series have in common.
	shared float64
	// persistence is the autocorrelation of a forecaster's noise from one origin to the next.
	persistence float64
	// calendar gives the first day, the days in a step and the number of origins of a series.
	calendar func(series int) (start, days, origins int)
	// spread is the standard deviation of the logarithm of a series' scale.
	spread float64
	// biased gives the first model a constant error in place of noise of the
	// same mean square, which skews the loss differences.
	biased bool
	// noiseIsLoss makes the loss a constant plus the noise, so that the
	// differences have just the noise's autocorrelation.
	noiseIsLoss bool
	hideOrigins bool
	opts        forecast.CompareOptions
}

var independent = forecast.CompareOptions{IndependentSeries: true}

var calibratedLayouts = []layout{
	{name: "one series, 100 origins", origins: 100},
	{name: "one series, 12 origins", origins: 12},
	{name: "five models, 30 origins", origins: 30, models: 5},
	{name: "4 steps ahead, no cutoffs", origins: 100, firstStep: 4, lastStep: 4, persistence: 0.7, hideOrigins: true, opts: forecast.CompareOptions{Horizon: 4}},
	{name: "steps 1 to 6 from every origin", origins: 60, lastStep: 6, persistence: 0.5},
	{name: "8 windows of 12 steps", origins: 8, stride: 12, lastStep: 12},
	{name: "biased against noisy, 40 origins", origins: 40, biased: true},
	{name: "differences with autocorrelation 0.5", origins: 100, persistence: 0.5, noiseIsLoss: true},
	{name: "differences with autocorrelation 0.5, 20 origins", origins: 20, persistence: 0.5, noiseIsLoss: true},
	{name: "differences with autocorrelation 0.9", origins: 100, persistence: 0.9, noiseIsLoss: true},
	{name: "noise with autocorrelation 0.95", origins: 100, persistence: 0.95},
	{name: "five models, autocorrelation 0.9", origins: 60, persistence: 0.9, models: 5},
	{name: "10 correlated series, same dates", series: 10, origins: 60, shared: 0.8},
	{name: "7 correlated weekly series, different weekdays", series: 7, shared: 0.8, persistence: 0.9, hideOrigins: true,
		calendar: func(s int) (int, int, int) { return s, 7, 50 }},
	{name: "correlated daily and weekly series", series: 6, shared: 0.8, persistence: 0.7,
		calendar: func(s int) (int, int, int) { return s, 1 + 6*(s%2), 140 - 120*(s%2) }},
	{name: "one long and 20 short correlated series", series: 21, shared: 0.8,
		calendar: func(s int) (int, int, int) { return 0, 1, 200 - 188*min(s, 1) }},
	{name: "30 independent series, one origin", series: 30, origins: 1, lastStep: 12, opts: independent},
	{name: "30 independent series, biased against noisy", series: 30, origins: 1, lastStep: 12, biased: true, opts: independent},
	{name: "8 independent series of unequal scale, 3 origins", series: 8, origins: 3, lastStep: 12, spread: 1, opts: independent},
}

var uncalibratedLayouts = []layout{
	{name: "one series, one origin", origins: 1, lastStep: 30},
	{name: "30 correlated series, one origin", series: 30, origins: 1, lastStep: 12, shared: 0.5},
}

// walk returns the running sums of n standard normal values.
func walk(random *rand.Rand, n int) []float64 {
	sums := make([]float64, n+1)
	for i := range n {
		sums[i+1] = sums[i] + random.NormFloat64()
	}
	return sums
}

// sources holds the path of the shocks, and each model's noise for each day.
type sources struct {
	path  []float64
	noise [][]float64
}

func (l layout) newSources(random *rand.Rand, days int) sources {
	s := sources{walk(random, days), make([][]float64, max(2, l.models))}
	for m := range s.noise {
		value := random.NormFloat64()
		for range days {
			value = l.persistence*value + math.Sqrt(1-l.persistence*l.persistence)*random.NormFloat64()
			s.noise[m] = append(s.noise[m], value)
		}
	}
	return s
}

func (l layout) simulate(random *rand.Rand) ([]forecast.Target, []forecast.Column) {
	stride, lastStep := max(1, l.stride), max(1, l.lastStep)
	calendar, length := l.calendar, 400
	if calendar == nil {
		calendar, length = func(int) (int, int, int) { return 0, 1, l.origins }, l.origins*stride+lastStep
	}
	common := l.newSources(random, length)
	mix := func(common, own float64) float64 { return math.Sqrt(l.shared)*common + math.Sqrt(1-l.shared)*own }
	var targets []forecast.Target
	losses := make([]forecast.Column, len(common.noise))
	for s := range max(1, l.series) {
		own, id, scale := l.newSources(random, length), fmt.Sprint(s), math.Exp(l.spread*random.NormFloat64())
		start, days, origins := calendar(s)
		for o := range origins {
			from := start + o*stride*days
			for step := max(1, l.firstStep); step <= lastStep; step++ {
				to := from + step*days
				targets = append(targets, forecast.Target{Series: id, Time: day(to)})
				if !l.hideOrigins {
					targets[len(targets)-1].Origin = day(from)
				}
				change := mix(common.path[to]-common.path[from], own.path[to]-own.path[from])
				for m := range losses {
					loss := l.loss(m, change, mix(common.noise[m][from], own.noise[m][from]), to-from)
					losses[m] = forecast.Column{Name: string(rune('a' + m)), Values: append(losses[m].Values, scale*scale*loss)}
				}
			}
		}
	}
	return targets, losses
}

func (l layout) loss(model int, change, noise float64, days int) float64 {
	if l.noiseIsLoss {
		return 10 + noise
	}
	if l.biased && model == 0 {
		noise = 1
	}
	e := change - 0.5*float64(days)*noise
	return e * e
}

// errorRates are shares of the runs. The last is for contrast.
type errorRates struct {
	falseWin, skillMissed, ahead, rowByRow float64
}

func (l layout) study(t *testing.T, wantCalibrated bool) errorRates {
	var rates errorRates
	tally := func(rate *float64, happened bool) {
		if happened {
			*rate += 1 / float64(*nullRuns)
		}
	}
	random := rng.New(rng.Derive(1, "null study", l.name))
	for range *nullRuns {
		targets, losses := l.simulate(random)
		c := compare(t, targets, losses, l.opts)
		if c.Calibrated != wantCalibrated {
			t.Fatalf("Calibrated = %v: %v", c.Calibrated, c.Warnings)
		}
		b := standing(c, "b")
		tally(&rates.falseWin, slices.ContainsFunc(c.Pairs, func(p forecast.PairTest) bool { return p.Significant }))
		tally(&rates.skillMissed, b.SkillLow > 0 || b.SkillHigh < 0)
		tally(&rates.ahead, b.AgainstBaseline != forecast.VerdictNotShown)
		tally(&rates.rowByRow, plainTest(losses[0].Values, losses[1].Values, 1).P < c.Alpha)
	}
	t.Logf("false win %.1f%%, skill interval missed %.1f%%, ahead or behind %.1f%%, test on the joined rows %.1f%%",
		100*rates.falseWin, 100*rates.skillMissed, 100*rates.ahead, 100*rates.rowByRow)
	return rates
}

func TestCompareKeepsItsErrorRate(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	bound := func(runs int) float64 { return 0.05 + 3*math.Sqrt(0.05*0.95/float64(runs)) }
	var overall float64
	for _, l := range calibratedLayouts {
		t.Run(l.name, func(t *testing.T) {
			rates := l.study(t, true)
			if max(rates.falseWin, rates.skillMissed) > bound(*nullRuns) {
				t.Errorf("an error rate is over %.3f", bound(*nullRuns))
			}
			overall += rates.falseWin / float64(len(calibratedLayouts))
		})
	}
	if overall > bound(*nullRuns*len(calibratedLayouts)) {
		t.Errorf("over all layouts, %.1f%% of runs have a false win", 100*overall)
	}
	for _, l := range uncalibratedLayouts {
		t.Run(l.name, func(t *testing.T) {
			if rates := l.study(t, false); rates.falseWin > 0 || rates.ahead > 0 || rates.rowByRow < 0.5 {
				t.Error("want no verdict, in a layout where a plain test is mostly wrong")
			}
		})
	}
}

// A test that never rejects would keep every error rate.
func TestCompareFindsARealDifference(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, l := range []layout{
		{name: "one series", origins: 100},
		{name: "correlated series", series: 10, origins: 60, shared: 0.8},
		{name: "independent series", series: 100, origins: 1, lastStep: 4, opts: independent},
	} {
		random := rng.New(rng.Derive(1, "power study", l.name))
		wins := 0
		for range *nullRuns {
			targets, losses := l.simulate(random)
			for i := range losses[1].Values {
				losses[1].Values[i] *= 2
			}
			if compare(t, targets, losses, l.opts).Winner == "a" {
				wins++
			}
		}
		t.Logf("%s: half the loss wins %d of %d runs", l.name, wins, *nullRuns)
		if wins < *nullRuns*8/10 {
			t.Errorf("%s: want at least 80%%", l.name)
		}
	}
}
