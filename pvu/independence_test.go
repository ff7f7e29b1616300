package pvu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

func nodeRange(from, to int) (nodes []string) {
	for i := from; i < to; i++ {
		nodes = append(nodes, strconv.Itoa(i))
	}
	return nodes
}

func mustPlan(t testing.TB, cases []forecast.Case) *plan {
	t.Helper()
	p, err := newPlan(t.Context(), cases, DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestEachKindOfDependenceIsFoundAndAClusterMendsIt(t *testing.T) {
	// The test part of a case of 20 points is its last 6.
	startLater := func(a, b *forecast.Case, days int) {
		for i, date := range a.Dates {
			b.Dates[i] = date.AddDate(0, 0, days)
		}
	}
	tests := map[string]struct {
		link func(a, b *forecast.Case)
		want DependenceKind
	}{
		"nothing":            {func(a, b *forecast.Case) {}, ""},
		"10% of the smaller": {func(a, b *forecast.Case) { a.Nodes, b.Nodes = nodeRange(0, 20), nodeRange(18, 500) }, SharedNetwork},
		"just under 10%":     {func(a, b *forecast.Case) { a.Nodes, b.Nodes = nodeRange(0, 21), nodeRange(19, 500) }, ""},
		"other populations": {func(a, b *forecast.Case) {
			a.Nodes, b.Nodes, a.Population, b.Population = nodeRange(0, 9), nodeRange(0, 9), "Chile", "Peru"
		}, ""},
		"one population named": {func(a, b *forecast.Case) { a.Nodes, b.Nodes, a.Population = nodeRange(0, 9), nodeRange(0, 9), "Chile" }, SharedNetwork},
		"shock":                {func(a, b *forecast.Case) { a.Shocks, b.Shocks = []string{"x", "COVID "}, []string{"covid"} }, SharedShock},
		"platform":             {func(a, b *forecast.Case) { a.Platform, b.Platform = "Forum", "forum" }, SharedPlatform},
		"copy":                 {func(a, b *forecast.Case) { b.Values = a.Values }, IdenticalSeries},
		"one shared test date": {func(a, b *forecast.Case) { startLater(a, b, 5) }, OverlappingWindows},
		"adjacent windows":     {func(a, b *forecast.Case) { startLater(a, b, 6) }, ""},
	}
	for name, test := range tests {
		cases := generated(t, SyntheticOptions{Cases: 3, Length: 20})
		test.link(&cases[0], &cases[2])
		r := mustEvaluate(t, cases, SyntheticModel())
		in, pair := r.Independence, []string{cases[0].ID, cases[2].ID}
		if in.Violated() != (test.want != "") || warned(r, warnDependent) != in.Violated() {
			t.Errorf("%s: got %+v", name, in.Findings)
		}
		if !in.Violated() {
			continue
		}
		if len(in.Findings) != 1 || in.Findings[0].Kind != test.want || !cmp.Equal(in.Findings[0].Cases, pair) {
			t.Errorf("%s: got %+v", name, in.Findings)
		}
		if test.want != OverlappingWindows && !cmp.Equal(in.SuggestedClusters, [][]string{pair}) {
			t.Errorf("%s: suggests %v", name, in.SuggestedClusters)
		}
		stated := mustEvaluate(t, cases, SyntheticModel(), func(c *Config) { c.IndependenceStatement = "Separate electorates." })
		if stated.Independence.Violated() == (test.want == OverlappingWindows) {
			t.Errorf("%s, with a statement: got %+v", name, stated.Independence.Findings)
		}
		cases[0].ClusterID, cases[2].ClusterID = "both", "both"
		if findings := mustPlan(t, cases).independence(t.Context()).Findings; len(findings) > 0 {
			t.Errorf("%s, in one cluster: got %+v", name, findings)
		}
	}
}

func TestALongWindowLinksShortOnesInsideIt(t *testing.T) {
	cases := []forecast.Case{dailyCase("long", 1, make([]float64, 100)...), dailyCase("early", 65, make([]float64, 10)...), dailyCase("late", 85, make([]float64, 11)...)}
	cases[0].ClusterID, cases[1].ClusterID = "c", "c"
	if findings := mustPlan(t, cases).independence(t.Context()).Findings; len(findings) != 1 || len(findings[0].Cases) != 3 {
		t.Errorf("got %+v", findings)
	}
}

func TestWhatCannotBeCheckedIsSaid(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 2})
	cases[0].Nodes, cases[0].Platform, cases[1].Platform = nodeRange(0, 3), "a", "b"
	want := []string{
		"Network overlap could not be checked for 1 of 2 cases, which have no network.csv.",
		"Shared shocks could not be checked for 2 of 2 cases, which list no shocks in meta.json.",
		"Correlation of forecast errors could not be checked, as fewer than 8 units have varying errors on shared test dates.",
	}
	if diff := cmp.Diff(want, mustEvaluate(t, cases, SyntheticModel()).Independence.Unchecked); diff != "" {
		t.Error(diff)
	}
}

func TestNetworkIndexAgreesWithComparingAllPairs(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		cases := generated(t, SyntheticOptions{Cases: 8, Length: 10})
		random := rng.New(rapid.Uint64().Draw(rt, "seed"))
		pool := 100 + random.IntN(900)
		for i := range cases {
			for range random.IntN(40) {
				cases[i].Nodes = append(cases[i].Nodes, strconv.Itoa(random.IntN(1+random.IntN(pool))))
			}
			cases[i].Population = []string{"", "", "a", "b"}[random.IntN(4)]
			cases[i].ClusterID = []string{"", "", "", "x", "y"}[random.IntN(5)]
		}
		p := mustPlan(t, cases)
		parts := p.newLinkage()
		for i, a := range p.cases {
			for j, b := range p.cases {
				if networksOverlap(a.Case, b.Case) {
					parts.link(i, j)
				}
			}
		}
		if diff := cmp.Diff(mapped(parts.groups(indices(len(cases))), p.ids), p.independence(t.Context()).SuggestedClusters); diff != "" {
			rt.Fatal(diff)
		}
	})
}

func networksOverlap(a, b forecast.Case) bool {
	first, second := slices.Compact(slices.Sorted(slices.Values(a.Nodes))), slices.Compact(slices.Sorted(slices.Values(b.Nodes)))
	shared := 0
	for _, node := range first {
		if slices.Contains(second, node) {
			shared++
		}
	}
	distinct := a.Population != "" && b.Population != "" && a.Population != b.Population
	return !distinct && shared > 0 && 10*shared >= min(len(first), len(second))
}

// walksWithFactor are random walks whose steps correlate by rho across cases.
// All grow more volatile together, which is no dependence of the errors' signs.
func walksWithFactor(seed uint64, units int, rho float64) []forecast.Case {
	random, cases := rng.New(seed), make([]forecast.Case, units)
	for i := range cases {
		cases[i] = dailyCase(fmt.Sprint(i), 1, slices.Repeat([]float64{0.5}, 100)...)
	}
	for t := 1; t < 100; t++ {
		common, size := random.NormFloat64(), 0.001*math.Exp(float64(t-70)/25)
		for _, c := range cases {
			c.Values[t] = c.Values[t-1] + size*(math.Sqrt(rho)*common+math.Sqrt(1-rho)*random.NormFloat64())
		}
	}
	return cases
}

func TestErrorCorrelationKeepsItsRateAndCatchesAFactor(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates 540 studies")
	}
	for _, h := range []int{0, 1, 4} {
		alarms := func(runs int, rho float64) (n int) {
			for run := range runs {
				seed := rng.Nth(uint64(h), run)
				r := mustEvaluate(t, walksWithFactor(seed, 12, rho), baselines.Drift(), walking(h), func(c *Config) {
					c.Seed, c.Workers, c.Statistics.BootstrapDraws = seed, 1, 0
				})
				if r.Independence.ErrorCorrelation.isBelow(correlationAlpha) {
					n++
				}
			}
			return n
		}
		// At a true rate of 1%, more than 6 in 150 has a chance of under 1 in 1,000.
		if n := alarms(150, 0); n > 6 {
			t.Errorf("h = %d: %d false alarms in 150 runs", h, n)
		}
		if n := alarms(30, 0.3); n < 27 {
			t.Errorf("h = %d: a correlation of 0.3 was caught in %d of 30 runs", h, n)
		}
	}
}

func TestIndependentUnitsAreNotBlamedForAModelsMisfit(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates 20 studies")
	}
	// The series return to their mean slowly and the forecast at once, so errors signed by its direction have one shape.
	toMean := movedBy(func(history []float64, _ float64) float64 { return mean(history) - history[len(history)-1] })
	reverting := func(_ int, last float64, r *rand.Rand) float64 { return 0.5 + 0.7*(last-0.5) + 0.01*r.NormFloat64() }
	cases, findings := unrelatedCases(reverting, 20*100, 61), 0
	for study := range slices.Chunk(cases, 100) {
		r := mustEvaluate(t, study, toMean, func(c *Config) { c.Statistics.BootstrapDraws, c.IndependenceStatement = 0, "Apart." })
		if r.Independence.Violated() {
			findings++
		}
	}
	// At a true rate of 2%, more than 2 in 20 has a chance of under 1%.
	if findings > 2 {
		t.Errorf("%d findings in 20 studies", findings)
	}
}

func TestErrorCorrelationIsBetweenUnitsOnly(t *testing.T) {
	// The members of a cluster share half of their noise.
	r := mustEvaluate(t, generated(t, SyntheticOptions{Cases: 30, Length: 600, ClusterSize: 3, SharedDates: true}), SyntheticModel())
	if c := r.Independence.ErrorCorrelation; c == nil || c.Units != 10 || math.Abs(c.Mean) > 0.05 {
		t.Errorf("got %+v", c)
	}
	r = mustEvaluate(t, walksWithFactor(1, 10, 1), baselines.Naive())
	testkit.Close(t, "the correlation of equal errors", r.Independence.ErrorCorrelation.Mean, 1, 1e-9)
}

func BenchmarkNetworkOverlap(b *testing.B) {
	layouts := map[string]func(i int, c *forecast.Case){
		"one network": func(_ int, c *forecast.Case) { c.Nodes = nodeRange(0, 100) },
		"populations": func(i int, c *forecast.Case) { c.Nodes, c.Population = nodeRange(0, 100), strconv.Itoa(i) },
		"hubs":        func(i int, c *forecast.Case) { c.Nodes = append(nodeRange(-9, 0), nodeRange(100*i, 100*i+91)...) },
	}
	for name, layout := range layouts {
		for _, n := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/cases=%d", name, n), func(b *testing.B) {
				cases := generated(b, SyntheticOptions{Cases: n, Length: 10})
				for i := range cases {
					layout(i, &cases[i])
				}
				for p := mustPlan(b, cases); b.Loop(); {
					p.independence(b.Context())
				}
			})
		}
	}
}

func TestDateNumbersAgreeWithALinearSearch(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		dates := numbering[time.Time]{}
		var seen []int64
		for _, second := range rapid.SliceOf(rapid.Int64Range(0, 5)).Draw(t, "seconds") {
			if !slices.Contains(seen, second) {
				seen = append(seen, second)
			}
			if got, want := dates.of(time.Unix(second, 0).UTC()), slices.Index(seen, second); got != want {
				t.Fatalf("second %d is date %d, want %d", second, got, want)
			}
		}
	})
}
