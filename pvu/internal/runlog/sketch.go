package runlog

import (
	"math"

	"github.com/holdout/holdout/internal/rng"
)

// A Sketch stands for a run's forecasts as four sums under fixed random
// weights. A hash would tell apart the same model on two processors, whose
// last bits differ, and a hash of rounded values would do so now and then.
type Sketch struct {
	Count int        `json:"n"`
	Sums  [4]float64 `json:"sums"`
}

// Add takes in further forecasts, clipped to [0, 1] as they are for scoring.
func (s *Sketch) Add(forecasts []float64) {
	for _, v := range forecasts {
		v = min(max(v, 0), 1)
		bits := rng.Nth(0, s.Count)
		for k := range s.Sums {
			// Weights lie in ±[½, 1), so no forecast goes unnoticed.
			weight := float64(int16(bits>>(16*k))) / (1 << 16)
			s.Sums[k] += (weight + math.Copysign(0.5, weight)) * v
		}
		s.Count++
	}
}

// Same reports whether two sketches are of forecasts that differ by no more
// than about 1e-9 each.
func (s *Sketch) Same(other *Sketch) bool {
	if other == nil || s.Count != other.Count {
		return false
	}
	tolerance := 1e-9 * (4 + math.Sqrt(float64(s.Count)))
	for k, sum := range s.Sums {
		if !(math.Abs(sum-other.Sums[k]) <= tolerance) {
			return false
		}
	}
	return true
}
