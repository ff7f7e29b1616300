package routine

import (
	"math"
	"testing"

	"github.com/holdout/holdout/internal/testkit"
)

// The counts with a half-life of 3 are rescaled at a stream's 769th outcome.
func TestAStreamKeepsItsCountsOverYears(t *testing.T) {
	s, in := newStream(), streamInputs{counts: make([]float64, countKinds)}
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

func TestARowIsHalvedBeforeItOverflows(t *testing.T) {
	var r row
	var want [classes]float64
	for n := range 2000 {
		class := uint8(n * n % 7)
		r.add(class)
		if want[class]++; sum(want[:]) == 255 {
			for c := range want {
				want[c] = math.Floor(want[c] / 2)
			}
		}
		if r.count(class) != want[class] || float64(r.total()) != sum(want[:]) {
			t.Fatalf("after %d outcomes the row is %x, want %v", n+1, r, want)
		}
	}
}
