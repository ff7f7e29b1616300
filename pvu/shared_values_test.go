package pvu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
)

func roundedTo(decimals int) func(float64) float64 {
	return func(x float64) float64 { return math.Round(x*math.Pow10(decimals)) / math.Pow10(decimals) }
}

func TestACopyIsFoundHoweverItWasSaved(t *testing.T) {
	for name, change := range map[string]func(float64) float64{
		"as it is":             func(x float64) float64 { return x },
		"as float32":           func(x float64) float64 { return float64(float32(x)) },
		"three decimals":       roundedTo(3),
		"two decimals":         roundedTo(2),
		"rescaled":             func(x float64) float64 { return 0.1 + x/3 },
		"rescaled and rounded": func(x float64) float64 { return roundedTo(3)(0.05 + 0.7*x) },
		"upside down":          func(x float64) float64 { return 1 - x },
	} {
		for seed := range uint64(10) {
			cases := generated(t, SyntheticOptions{Cases: 20, Seed: seed})
			whole := generated(t, SyntheticOptions{Cases: 1, Length: 140, Seed: 100 + seed})[0].Values
			cases[3].Values, cases[11].Values = whole[:120], mapped(whole[20:], change)
			got := mustPlan(t, cases).copies()
			if len(got.groups) != 1 || !slices.Equal(slices.Compact(slices.Sorted(slices.Values(got.groups[0]))), []int{3, 11}) || !slices.Equal(got.exposed, []int{3}) {
				t.Errorf("%s, seed %d: %+v", name, seed, got)
			}
		}
	}
}

func TestOnlyATestValueThatAModelIsGivenLeaks(t *testing.T) {
	whole := generated(t, SyntheticOptions{Cases: 1, Length: 200, Seed: 9})[0].Values
	column := func(values []float64) []forecast.Column {
		return []forecast.Column{{Name: "extra", Values: mapped(values, func(x float64) float64 { return 100 * x })}}
	}
	// The first case is whole[20:140], and its test part starts at whole[104].
	for name, tc := range map[string]struct {
		change  func(first, second *forecast.Case)
		groups  int
		exposed []int
	}{
		"a later window":          {func(_, b *forecast.Case) { b.Values = whole[21:141] }, 1, []int{0}},
		"an earlier window":       {func(_, b *forecast.Case) { b.Values = whole[:120] }, 1, []int{1}},
		"in one cluster":          {func(a, b *forecast.Case) { b.Values, a.ClusterID, b.ClusterID = whole[60:180], "c", "c" }, 0, []int{0}},
		"the same split":          {func(a, b *forecast.Case) { b.Values = a.Values }, 1, nil},
		"training parts alone":    {func(_, b *forecast.Case) { copy(b.Values[5:], whole[30:60]) }, 1, nil},
		"a column that leads":     {func(a, _ *forecast.Case) { a.Columns = column(whole[21:141]) }, 0, []int{0}},
		"a column that lags":      {func(a, _ *forecast.Case) { a.Columns = column(whole[19:139]) }, 0, nil},
		"a neighbour as a column": {func(a, b *forecast.Case) { b.Columns = column(a.Values) }, 0, nil},
		"a neighbour that leads":  {func(_, b *forecast.Case) { b.Columns = column(whole[56:176]) }, 0, []int{0}},
	} {
		for _, h := range []int{0, 1} {
			cases := generated(t, SyntheticOptions{Cases: 2})
			cases[0].Values = whole[20:140]
			tc.change(&cases[0], &cases[1])
			p, err := newPlan(t.Context(), cases, configWith(walking(h)))
			if err != nil {
				t.Fatal(err)
			}
			if got := p.copies(); len(got.groups) != tc.groups || !slices.Equal(got.exposed, tc.exposed) {
				t.Errorf("%s, h = %d: %+v", name, h, got)
			}
		}
	}
}

// unrelatedSeries give the next value from the step's number, the last value and the case's own noise.
var unrelatedSeries = map[string]func(t int, last float64, random *rand.Rand) float64{
	"walks":          func(_ int, last float64, r *rand.Rand) float64 { return last + 0.005*r.NormFloat64() },
	"polls":          func(_ int, last float64, r *rand.Rand) float64 { return roundedTo(2)(last + 0.006*r.NormFloat64()) },
	"straight lines": func(_ int, last float64, _ *rand.Rand) float64 { return last + last/1000 },
	"one calm season": func(t int, _ float64, r *rand.Rand) float64 {
		return roundedTo(2)(0.5 + 0.2*math.Sin(float64(t%12*(t%12))) + 0.003*r.NormFloat64())
	},
	"jumps on the same dates": func(t int, last float64, r *rand.Rand) float64 {
		if t%40 == 20 {
			return last + 0.1*r.Float64()
		}
		return last
	},
	"a gap filled by a line": func(t int, last float64, r *rand.Rand) float64 {
		if 30 < t && t < 90 {
			return last + 0.002
		}
		return last + 0.005*r.NormFloat64()
	},
}

func unrelatedCases(next func(int, float64, *rand.Rand) float64, n, length int) (cases []forecast.Case) {
	random := rng.New(1)
	for i := range n {
		values := []float64{0.4 + 0.1*random.Float64()}
		for t := 1; t < length; t++ {
			values = append(values, min(max(next(t, values[t-1], random), 0), 1))
		}
		cases = append(cases, dailyCase(fmt.Sprint(i), 1, values[1:]...))
	}
	return cases
}

func TestUnrelatedSeriesShareNoValues(t *testing.T) {
	for name, next := range unrelatedSeries {
		for _, n := range []int{10, 200} {
			if got := mustPlan(t, unrelatedCases(next, n, 120)).copies(); len(got.groups)+len(got.exposed) > 0 {
				t.Errorf("%d %s: %+v", n, name, got)
			}
		}
	}
}

func TestRealSeriesShareNoValues(t *testing.T) {
	cases := polarizationCases(t)
	for i := range cases {
		cases[i].ClusterID = ""
	}
	for _, decimals := range []int{6, 3, 2} {
		for i := range cases {
			cases[i].Values = mapped(cases[i].Values, roundedTo(decimals))
		}
		if got := mustPlan(t, cases).copies(); len(got.groups)+len(got.exposed) > 0 {
			t.Errorf("at %d decimals: %+v", decimals, got)
		}
	}
}

func BenchmarkFindCopies(b *testing.B) {
	for name, next := range unrelatedSeries {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/cases=%d", name, n), func(b *testing.B) {
				for p := mustPlan(b, unrelatedCases(next, n, 365)); b.Loop(); {
					p.findCopies(b.Context())
				}
			})
		}
	}
}
