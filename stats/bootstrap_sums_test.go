package stats

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

func TestPagePicksMatchOneByteAtATime(t *testing.T) {
	var page [pageSize]float64
	for i := range page {
		page[i] = float64(i * i)
	}
	testkit.Check(t, func(t *rapid.T) {
		count, fast := rapid.IntRange(0, 300).Draw(t, "count"), rng.NewSource(rapid.Uint64().Draw(t, "seed"))
		plain := fast
		var want float64
		var word uint64
		for pick := range count {
			if pick%8 == 0 {
				word = plain.Uint64()
			}
			want += page[word>>(pick%8*8)%pageSize]
		}
		testkit.Close(t, "sum", sumOfPagePicks(&fast, &page, count), want, 0)
	})
}

func TestPoissonInvertsItsLaw(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		law := distuv.Poisson{Lambda: rapid.Float64Range(0.5, pageSize).Draw(t, "mean")}
		table, source := newPoisson(law.Lambda), rng.NewSource(rapid.Uint64().Draw(t, "seed"))
		for _, word := range []uint64{0, source.Uint64(), source.Uint64(), math.MaxUint64} {
			k, u := float64(table.at(word)), float64(word)/(1<<64)
			if u < law.CDF(k-1)-1e-12 || u > law.CDF(k)+1e-12 {
				t.Fatalf("%v gave the count %v, which covers %v to %v", u, k, law.CDF(k-1), law.CDF(k))
			}
		}
	})
}

// The picks that land on any m of n values are binomial, however the m lie in the pages.
func TestPagedResamplesAreUniformPicks(t *testing.T) {
	const draws = 10_000
	for _, test := range []struct{ n, from, to int }{
		{2048, 0, 2048}, {2100, 0, 2100}, {2100, 0, 256}, {2100, 100, 1500}, {2100, 2048, 2100}, {2049, 2048, 2049},
	} {
		values := make([]float64, test.n)
		copy(values[test.from:], slices.Repeat([]float64{1}, test.to-test.from))
		means := make([]float64, draws)
		newPagedSample(values).resampleMeans(newStream(1), means)

		share := float64(test.to-test.from) / float64(test.n)
		variance := share * (1 - share) / float64(test.n)
		gotMean, gotVariance := stat.MeanVariance(means, nil)
		testkit.Close(t, "mean", gotMean, share, 4*math.Sqrt(variance/draws))
		// The kurtosis is at most 4, that of a single value's count.
		testkit.Close(t, "variance", gotVariance, variance, 4*variance*math.Sqrt(3.0/draws))
	}
}
