package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/stats"
)

const monitorSteps = 1000

// A monitorWorld makes differences in loss. They are an AR(1) process with a
// standard deviation of 0.2, plus gain times that.
type monitorWorld struct {
	name              string
	persistence, gain float64
	// horizon is the number of steps that each difference sums.
	horizon int
	// noise is the size of added independent noise, relative to the process.
	noise float64
	// skewed shocks are lognormal, and clustered ones follow a GARCH(1, 1).
	skewed, clustered bool
	// exponential makes the process itself lognormal.
	exponential bool
	// limit says that the monitor is known to exceed its level.
	limit bool
}

// monitor gives the rate of false wins, or with a gain the median step of the verdict.
func (s *study) monitor(ctx context.Context) (table, error) {
	result := table{{"Differences", "Default", "`End: 1000`", "`Bound: 1`"}}
	for _, w := range []monitorWorld{
		{name: "normal"},
		{name: "AR(0.5)", persistence: 0.5},
		{name: "AR(0.9)", persistence: 0.9},
		{name: "7-step overlap", horizon: 7},
		{name: "lognormal", skewed: true},
		{name: "skewed GARCH", skewed: true, clustered: true},
		{name: "AR(0.95) + twice the noise", persistence: 0.95, noise: 2, limit: true},
		{name: "lognormal AR(0.9)", persistence: 0.9, exponential: true, limit: true},
		{name: "gain 0.1 sd", gain: 0.1},
		{name: "gain 0.2 sd", gain: 0.2},
		{name: "gain 0.5 sd", gain: 0.5},
	} {
		row := []string{w.name}
		for _, opts := range []stats.MonitorOptions{{}, {End: monitorSteps}, {Bound: 1}} {
			if opts.Bound > 0 && (w.skewed || w.exponential) { // clipping would move the mean
				row = append(row, "")
				continue
			}
			steps, err := repeat(ctx, s, "monitor "+w.name, func(seed uint64) (int, error) { return w.decidedAt(seed, opts) })
			if err != nil {
				return nil, err
			}
			slices.Sort(steps)
			wins := rateOf(steps, func(step int) bool { return step <= monitorSteps })
			switch median := steps[len(steps)/2]; {
			case w.gain != 0 && median > monitorSteps:
				row = append(row, "never")
			case w.gain != 0:
				row = append(row, "step "+strconv.Itoa(median))
			case w.limit:
				row = append(row, wins.String())
			default:
				row = append(row, s.atMost(0.05, wins))
			}
		}
		result = append(result, row)
	}
	return result, nil
}

// decidedAt is past the last step if there was no verdict.
func (w monitorWorld) decidedAt(seed uint64, opts stats.MonitorOptions) (int, error) {
	opts.Horizon = w.horizon
	m, err := stats.NewMonitor(opts)
	if err != nil {
		return 0, err
	}
	for _, d := range w.differences(rng.New(seed)) {
		if opts.Bound > 0 {
			d = max(-opts.Bound, min(d, opts.Bound))
		}
		if err := m.Update(d); err != nil {
			return 0, err
		}
	}
	if r := m.Result(); r.Winner != "" {
		return r.DecidedAt, nil
	}
	return monitorSteps + 1, nil
}

func (w monitorWorld) differences(random *rand.Rand) []float64 {
	const warmUp = 200
	values, state, variance := make([]float64, warmUp+monitorSteps), 0.0, 1.0
	for i := range values {
		shock := random.NormFloat64()
		if w.skewed {
			shock = standardLognormal(shock)
		}
		if w.clustered {
			shock *= math.Sqrt(variance)
			variance = 0.05 + 0.1*shock*shock + 0.85*variance
		}
		state = w.persistence*state + math.Sqrt(1-w.persistence*w.persistence)*shock
		values[i] = (state + w.noise*random.NormFloat64()) / math.Hypot(1, w.noise)
		if w.exponential {
			values[i] = standardLognormal(values[i])
		}
	}
	differences, horizon := make([]float64, monitorSteps), max(1, w.horizon)
	for i := range differences {
		var total float64
		for _, value := range values[warmUp+i+1-horizon:][:horizon] {
			total += value
		}
		differences[i] = 0.2 * (w.gain + total/math.Sqrt(float64(horizon)))
	}
	return differences
}

// standardLognormal has mean 0 and variance 1 if z is standard normal.
func standardLognormal(z float64) float64 {
	return (math.Exp(z) - math.Exp(0.5)) / math.Sqrt(math.E*(math.E-1))
}
