package stats

import (
	"math"

	"github.com/holdout/holdout/internal/invalid"
)

// BlockLengths are the best block lengths for one series. They are not rounded.
// A length under 1 means that the series shows no dependence; a bootstrap uses 1.
type BlockLengths struct {
	Stationary float64 `json:"stationary"`
	Circular   float64 `json:"circular"`
}

// BlockLength estimates the block lengths with which a bootstrap best
// estimates the variance of the mean of x (Politis and White, 2004, as
// corrected by Patton, Politis and White, 2009):
//
//	b = (2G²n / (c·S²))^⅓,   G = Σ λ(k/M)·|k|·γₖ,   S = Σ λ(k/M)·γₖ,   |k| ≤ M.
//
// λ is the flat-top window, M is twice the lag at which the autocorrelations
// die out, and c is 2 for the stationary scheme and 4/3 for the circular one.
// No length exceeds ⌈min(3√n, n/3)⌉. The tuning constants are those of
// optimal_block_length in Python's arch.
func BlockLength(x []float64) (BlockLengths, error) {
	if len(x) < 2 {
		return BlockLengths{}, invalid.Errorf("a block length needs at least two values, and x has %d", len(x))
	}
	largest, err := largestFinite("x", x)
	if err != nil {
		return BlockLengths{}, err
	}
	return blockLengths(centre(x, largest)), nil
}

func blockLengths(sample centred) BlockLengths {
	if sample.isConstant() {
		return BlockLengths{}
	}
	x, n := sample.deviations, float64(len(sample.deviations))
	window := flatTopWindow(x)
	var moment, spectrum float64 = 0, dot(x, x)
	for lag := 1; lag < min(window, len(x)); lag++ {
		term := 2 * min(1, 2*(1-float64(lag)/float64(window))) * dot(x, x[lag:])
		moment += float64(lag) * term
		spectrum += term
	}
	if moment == 0 {
		return BlockLengths{}
	}
	cube, limit := n*(moment/spectrum)*(moment/spectrum), math.Ceil(min(3*math.Sqrt(n), n/3))
	return BlockLengths{Stationary: min(math.Cbrt(cube), limit), Circular: min(math.Cbrt(1.5*cube), limit)}
}

// flatTopWindow is M: twice the first lag that starts a run of insignificant autocorrelations.
func flatTopWindow(x []float64) int {
	n := float64(len(x))
	run := max(5, int(math.Log10(n)))
	widest, band := int(math.Ceil(math.Sqrt(n)))+run, 2*math.Sqrt(math.Log10(n)/n)
	quiet := 0
	for lag := 1; lag < min(widest, len(x)-1); lag++ {
		late, early := x[lag+1:], x[:len(x)-lag-1]
		quiet++
		if !(math.Abs(dot(x, x[lag:])) < band*math.Sqrt(dot(late, late)*dot(early, early))) {
			quiet = 0
		}
		if quiet == run {
			return min(2*(lag-run+1), widest)
		}
	}
	return widest
}
