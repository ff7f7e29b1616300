package stats_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/holdout/holdout/stats"
)

// These benchmarks are for profiling. internal/cmd/bench compares with the peers.

func BenchmarkDieboldMariano(b *testing.B) {
	for _, n := range []int{10, 30, 100, 300} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			losses := make([][]float64, 1000)
			for i := range losses {
				losses[i] = noise(uint64(i), n, 0)
			}
			for i := 0; b.Loop(); i = (i + 2) % len(losses) {
				must(stats.DieboldMariano(losses[i], losses[i+1], stats.DMOptions{Horizon: 4}))
			}
		})
	}
}

func BenchmarkHolm(b *testing.B) {
	p := noise(1, 10_000, 0)
	for i, z := range p {
		p[i] = math.Erfc(math.Abs(z+2) / math.Sqrt2)
	}
	for b.Loop() {
		must(stats.Holm(p))
	}
}

func BenchmarkBootstrapMean(b *testing.B) {
	x := noise(1, 10_000, 0)
	for name, opts := range map[string]stats.BootstrapOptions{"independent": {}, "stationary": {BlockLength: 20}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(stats.BootstrapMean(b.Context(), x, opts))
			}
		})
	}
}

func BenchmarkSignFlip(b *testing.B) {
	x := noise(1, 10_000, 0)
	for b.Loop() {
		must(stats.SignFlip(b.Context(), x, stats.PermutationOptions{}))
	}
}

func BenchmarkModelConfidenceSet(b *testing.B) {
	losses := make([][]float64, 50)
	for m := range losses {
		losses[m] = affine(noise(uint64(m), 1000, 0), 1, 0.01*float64(m))
	}
	for b.Loop() {
		must(stats.ModelConfidenceSet(b.Context(), losses, stats.MCSOptions{BlockLength: 10, Draws: 1000}))
	}
}

func BenchmarkDayBlockedInterval(b *testing.B) {
	sums, counts := make([]float64, 250), make([]int, 250)
	for d := range sums {
		sums[d], counts[d] = scatter(d), 1+d%5
	}
	for b.Loop() {
		must(stats.DayBlockedInterval(b.Context(), sums, counts, stats.DayBlockedOptions{Workers: 1}))
	}
}
