package baselines

import (
	"math"
	"math/rand/v2"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
)

// RandomRegime returns B4, "random_regime": a random walk from the last value.
// Its steps are normal, with the population standard deviation of the changes
// so far, and are drawn from the query's seed.
func RandomRegime() forecast.SeriesForecaster {
	return &seriesMethod{name: "random_regime", newFit: func() seriesFit {
		w := new(randomWalk)
		w.random = rand.New(&w.source)
		return w
	}}
}

type randomWalk struct {
	started bool
	last    float64
	changes runningMoments
	source  rng.Source
	random  *rand.Rand
}

func (w *randomWalk) add(value float64) {
	if w.started {
		w.changes.add(value - w.last)
	}
	w.started, w.last = true, value
}

func (w *randomWalk) extend(path []float64, seed uint64) {
	w.source = rng.NewSource(seed)
	sd := math.Sqrt(w.changes.squares / max(1, w.changes.n))
	value := w.last
	for i := range path {
		value += sd * w.random.NormFloat64()
		path[i] = value
	}
}
