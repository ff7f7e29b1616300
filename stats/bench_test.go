package stats_test

import (
	"math"
	"testing"

	"github.com/holdout/holdout/stats"
)

// These benchmarks are for profiling. internal/cmd/bench compares with the peers.

func BenchmarkDieboldMariano(b *testing.B) {
	first, second := noise(1, 300, 0), noise(2, 300, 0)
	for b.Loop() {
		must(stats.DieboldMariano(first, second, stats.DMOptions{Horizon: 4}))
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
