package routine

import (
	"testing"

	"github.com/holdout/holdout/internal/testkit"
)

// Each side falls 6,000 bits behind, far past the range of a float64, and makes all of it up.
func TestHabitWeightsRecoverFromAnyDeficit(t *testing.T) {
	w := newHabitWeights()
	for _, phase := range [][2]float64{{0.8, 0.1}, {0.1, 0.8}, {0.1, 0.8}, {0.8, 0.1}} {
		l := likelihoods{routine: phase[0]}
		for i := range l.kept {
			l.kept[i] = 1
		}
		for b := range l.smoothed {
			l.smoothed[b] = phase[1]
		}
		for range 2000 {
			w.update(&l)
		}
	}
	testkit.Close(t, "R2's weight", w.routine/w.total, 0.5, 1e-9)
}
