package routine

import (
	"math"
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

// The counts with a half-life of 3 are rescaled at a stream's 769th outcome.
func TestAStreamKeepsItsCountsOverYears(t *testing.T) {
	s, in := newStream(), habitInputs{counts: make([]float64, countKinds)}
	var all, changes float64
	for n := range 1600 {
		label := int32(n / 2 % 3)
		all, changes = all*math.Exp2(-1.0/3), changes*math.Exp2(-1.0/3)
		if label == 0 {
			all++
			changes += float64(1 - n%2)
		}
		s.add(label)
		in.fill(&s, []int32{0})
		testkit.Close(t, "count", in.counts[memories-1], all, 1e-9)
		testkit.Close(t, "count of changes", in.counts[countKinds-1], changes, 1e-9)
	}
}
