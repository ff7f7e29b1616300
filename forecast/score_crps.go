package forecast

import (
	"math"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

// CRPS is the continuous ranked probability score of m samples x:
//
//	Σ|x_i − y| / m − ΣΣ|x_i − x_j| / 2m²
//
// It takes O(m log m) time.
type CRPS struct {
	// Fair puts m(m−1) in place of m². The score is then unbiased for the
	// distribution that independent samples came from, so that a forecaster gains
	// nothing from drawing more of them or drawing them too close together.
	Fair bool
}

// Name returns "crps", or "fair_crps".
func (s CRPS) Name() string {
	if s.Fair {
		return "fair_crps"
	}
	return "crps"
}

// Score returns the loss. The samples may be in any order.
func (s CRPS) Score(samples []float64, observed float64) (float64, error) {
	m := float64(len(samples))
	partners := m
	if s.Fair {
		partners--
	}
	if partners < 1 {
		return 0, invalid.Errorf("%d samples: the CRPS needs at least one, and the fair CRPS two", len(samples))
	}
	if err := checkFinite("sample", samples); err != nil {
		return 0, err
	}
	if err := checkPoint(samples[0], observed); err != nil {
		return 0, err
	}
	sorted := slices.Clone(samples)
	slices.Sort(sorted)
	// Collecting both sums by sample leaves |x − y| times a weight that grows
	// with the number of samples beyond x. No term is negative, so none cancels.
	var sum float64
	for i, x := range sorted {
		beyond := float64(i)
		if x > observed {
			beyond = m - 1 - beyond
		}
		sum += math.Abs(x-observed) * (2*beyond + 1 + partners - m)
	}
	return sum / (m * partners), nil
}
