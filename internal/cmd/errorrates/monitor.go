package main

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/stats"
)

const monitorSteps = 1000

// A monitorWorld makes differences in loss from an AR(1) process of unit variance
// and from independent normal noise.
type monitorWorld struct {
	name        string
	persistence float64
	horizon     int
	difference  func(state, noise float64) float64
	// gain says that the mean is not 0, and limit that the monitor is known to fail.
	gain, limit bool
}

// monitor gives the rate of false wins, or with a gain the median step of the verdict.
func (s *study) monitor(ctx context.Context) (table, error) {
	shifted := func(mean float64) func(_, _ float64) float64 { return func(x, _ float64) float64 { return x + mean } }
	lognormal := func(x, _ float64) float64 { return math.Exp(x) - math.Exp(0.5) }
	result := table{{"Differences", "No end", "End at 1,000"}}
	for _, w := range []monitorWorld{
		{name: "normal", difference: shifted(0)},
		{name: "AR(0.5)", persistence: 0.5, difference: shifted(0)},
		{name: "AR(0.9)", persistence: 0.9, difference: shifted(0)},
		{name: "7-step overlap", horizon: 7, difference: shifted(0)},
		{name: "lognormal", difference: lognormal},
		{name: "AR(0.95) under twice as much noise", persistence: 0.95, limit: true, difference: func(x, noise float64) float64 { return x + 2*noise }},
		{name: "lognormal AR(0.9)", persistence: 0.9, limit: true, difference: lognormal},
		{name: "gain of 0.1 sd", gain: true, difference: shifted(0.1)},
		{name: "gain of 0.2 sd", gain: true, difference: shifted(0.2)},
		{name: "gain of 0.5 sd", gain: true, difference: shifted(0.5)},
	} {
		row := []string{w.name}
		for _, end := range []int{0, monitorSteps} {
			steps, err := repeat(ctx, s, "monitor "+w.name, func(seed uint64) (int, error) { return w.decidedAt(seed, end) })
			if err != nil {
				return nil, err
			}
			slices.Sort(steps)
			switch wins := rateOf(steps, func(step int) bool { return step <= monitorSteps }); {
			case w.gain:
				row = append(row, "step "+strconv.Itoa(steps[len(steps)/2]))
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
func (w monitorWorld) decidedAt(seed uint64, end int) (int, error) {
	m, err := stats.NewMonitor(stats.MonitorOptions{Horizon: w.horizon, End: end})
	if err != nil {
		return 0, err
	}
	random, recent := rng.New(seed), make([]float64, max(1, w.horizon))
	state := random.NormFloat64()
	for step := -len(recent); step < monitorSteps; step++ {
		state = w.persistence*state + math.Sqrt(1-w.persistence*w.persistence)*random.NormFloat64()
		recent[(step+len(recent))%len(recent)] = w.difference(state, random.NormFloat64())
		var total float64
		for _, d := range recent {
			total += d
		}
		if step >= 0 {
			err = errors.Join(err, m.Update(total))
		}
	}
	if r := m.Result(); r.Winner != "" {
		return r.DecidedAt, err
	}
	return monitorSteps + 1, err
}
