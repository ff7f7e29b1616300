package stats_test

import (
	"errors"
	"math"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func dayBlocked(t *testing.T, sums []float64, counts []int, opts stats.DayBlockedOptions) stats.DayBlockedResult {
	t.Helper()
	result, err := stats.DayBlockedInterval(t.Context(), sums, counts, opts)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestDayBlockedWorkedExample(t *testing.T) {
	// θ = 3. The runs of two days exceed it by −2, −1, 2 and 1, and D/(L(D−L)) = 1.
	got := dayBlocked(t, []float64{1, 3, 2, 6}, []int{1, 1, 1, 1}, stats.DayBlockedOptions{})
	testkit.Close(t, "estimate", got.Estimate, 3, 1e-15)
	testkit.Close(t, "standard error", got.StdErr, math.Sqrt(10)/4, 1e-15)
	// A quarter of the draws repeat one run, so se* = 0 and both tails are infinite.
	testkit.Close(t, "low", got.Low, math.Inf(-1), 0)
	testkit.Close(t, "high", got.High, math.Inf(1), 0)
}

func TestDayBlockedEndsMatchEveryPossibleDraw(t *testing.T) {
	sums := []float64{3.1, -1.2, 0.4, 7.9, 2.2, 0.3, -4.5, 1.7, 5.8, 0.9, 2.6}
	counts := []int{4, 2, 1, 6, 3, 3, 5, 2, 4, 1, 3}
	got := dayBlocked(t, sums, counts, stats.DayBlockedOptions{Draws: 200_000})

	// Eleven days make runs of 3, 3, 3 and 2, and so 11⁴ equally likely draws.
	const all = 11 * 11 * 11 * 11
	var above, below float64
	for draw := range all {
		var s, n [4]float64
		for run, code := 0, draw; run < 4; run, code = run+1, code/11 {
			for d := range []int{3, 3, 3, 2}[run] {
				s[run] += sums[(code+d)%11]
				n[run] += float64(counts[(code+d)%11])
			}
		}
		total := n[0] + n[1] + n[2] + n[3]
		mean, squares := (s[0]+s[1]+s[2]+s[3])/total, 0.0
		for run := range s {
			squares += math.Pow(s[run]-mean*n[run], 2)
		}
		end := got.Estimate - (mean-got.Estimate)/math.Sqrt(squares*4/3/total/total)*got.StdErr
		if end < got.Low {
			below++
		}
		if end > got.High {
			above++
		}
	}
	monteCarloError := math.Sqrt(0.025 * 0.975 / 200_000)
	testkit.Close(t, "share below", below/all, 0.025, 4*monteCarloError)
	testkit.Close(t, "share above", above/all, 0.025, 4*monteCarloError)
}

func TestDayBlockedFollowsShiftScaleAndNotWorkers(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		counts := rapid.SliceOfN(rapid.IntRange(1, 9), 16, 40).Draw(rt, "counts")
		sums, moved := make([]float64, len(counts)), make([]float64, len(counts))
		for d, count := range counts {
			sums[d] = math.Sin(float64(d*d+count)) * float64(count)
			moved[d] = 8*sums[d] + 1000*float64(count)
		}
		opts := stats.DayBlockedOptions{Draws: 1100, Workers: 1, Seed: rapid.Uint64().Draw(rt, "seed")}
		plain := dayBlocked(t, sums, counts, opts)
		opts.Workers = 8
		if again := dayBlocked(t, sums, counts, opts); !reflect.DeepEqual(again, plain) {
			rt.Fatalf("8 workers gave %v, 1 gave %v", again, plain)
		}
		got := dayBlocked(t, moved, counts, opts)
		testkit.Close(rt, "low", got.Low, 8*plain.Low+1000, 1e-8)
		testkit.Close(rt, "high", got.High, 8*plain.High+1000, 1e-8)
	})
}

func TestDayBlockedEdges(t *testing.T) {
	if got := dayBlocked(t, []float64{0.1, 0.2, 0.3, 0.7}, []int{1, 2, 3, 7}, stats.DayBlockedOptions{}); !got.Degenerate || got.Low != got.High {
		t.Errorf("equal daily means gave %+v", got)
	}
	if got := dayBlocked(t, []float64{1, 2, 4}, []int{1, 1, 1}, stats.DayBlockedOptions{MinRun: 3}); !math.IsNaN(got.StdErr) || !math.IsNaN(got.Low) || got.Warnings[0].Code != "few_units" {
		t.Errorf("a single run gave %+v", got)
	}
	for name, bad := range map[string]struct {
		sums   []float64
		counts []int
	}{
		"no days":      {},
		"lengths":      {[]float64{1, 2}, []int{1}},
		"NaN":          {[]float64{1, math.NaN()}, []int{1, 1}},
		"an empty day": {[]float64{1, 0}, []int{1, 0}},
	} {
		if _, err := stats.DayBlockedInterval(t.Context(), bad.sums, bad.counts, stats.DayBlockedOptions{}); !errors.Is(err, stats.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
