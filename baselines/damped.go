package baselines

import "github.com/holdout/holdout/forecast"

// DampedTrend returns "damped_trend": exponential smoothing with an additive
// damped trend. From the first value and no trend, each one-step error e moves
//
//	level ← level + φ·trend + α·e
//	trend ← φ·trend + α·β·e
//
// and step h is forecast as level + (φ + … + φʰ)·trend. At each origin it takes
// the parameters with the least squared one-step error so far, from a grid:
// α in {1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05}, each with no trend or with β
// in {0.03, 0.1, 0.3} and φ in {0.8, 0.95}.
func DampedTrend() forecast.SeriesForecaster {
	return &seriesMethod{name: "damped_trend", newFit: func() seriesFit { return new(smootherGrid) }}
}

// A smootherGrid runs every candidate side by side, so a refit is only a choice among them.
type smootherGrid struct{ candidates []smoother }

type smoother struct {
	levelGain, trendGain, damping float64
	level, trend, squaredError    float64
}

// newSmoothers lists the simplest candidates first, as the first wins a tie.
func newSmoothers(level float64) []smoother {
	alphas := [...]float64{1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05}
	trends := [...]struct{ beta, phi float64 }{{0, 0}, {0.03, 0.8}, {0.1, 0.8}, {0.3, 0.8}, {0.03, 0.95}, {0.1, 0.95}, {0.3, 0.95}}
	candidates := make([]smoother, 0, len(alphas)*len(trends))
	for _, trend := range trends {
		for _, alpha := range alphas {
			candidates = append(candidates, smoother{levelGain: alpha, trendGain: alpha * trend.beta, damping: trend.phi, level: level})
		}
	}
	return candidates
}

func (g *smootherGrid) add(value float64) {
	if g.candidates == nil {
		g.candidates = newSmoothers(value)
		return
	}
	candidates := g.candidates
	for i := range candidates {
		s := &candidates[i]
		trend := s.damping * s.trend
		expected := s.level + trend
		e := value - expected
		s.level = expected + s.levelGain*e
		s.trend = trend + s.trendGain*e
		s.squaredError += e * e
	}
}

func (g *smootherGrid) extend(path []float64, _ uint64) {
	best := &g.candidates[0]
	for i := range g.candidates {
		if s := &g.candidates[i]; s.squaredError < best.squaredError {
			best = s
		}
	}
	level, trend := best.level, best.trend
	for i := range path {
		trend *= best.damping
		level += trend
		path[i] = level
	}
}
