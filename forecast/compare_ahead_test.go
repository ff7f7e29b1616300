package forecast_test

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

// epidemic has 24 weeks of six places, with one sharp peak. Each model's losses are its factor times noise.
func epidemic(factors ...float64) (targets []forecast.Target, losses []forecast.Column) {
	random := rng.New(1)
	for m := range factors {
		losses = append(losses, forecast.Column{Name: string(rune('a' + m))})
	}
	for i := range 6 * 24 {
		week := i % 24
		targets = append(targets, forecast.Target{Series: strconv.Itoa(i / 24), Origin: day(7 * week), Time: day(7*week + 7)})
		for m, factor := range factors {
			level := 1 + 100*math.Exp(-math.Pow(float64(week-12)/2, 2))
			losses[m].Values = append(losses[m].Values, factor*level*(1+0.2*random.Float64()))
		}
	}
	return targets, losses
}

func TestAheadIsNoGate(t *testing.T) {
	targets, losses := epidemic(1, 0.5)
	c := compare(t, targets, losses, options{})
	if standing(c, "b").AgainstBaseline != forecast.VerdictAhead || c.Best != "" || len(c.BeatsBaseline) > 0 {
		t.Errorf("%+v", c.Models)
	}
	if want := "b is ahead of the baseline a: 50% less loss, lower in 24 of 24 weeks and 6 of 6 series. That may be a spell"; !strings.HasPrefix(c.Summary, want) {
		t.Error(c.Summary)
	}
	wantWarning(t, c, "uneven_loss", "4 of 24 weeks hold")
	if got := standing(compare(t, targets, losses, options{Baseline: "b"}), "a"); got.AgainstBaseline != forecast.VerdictBehind || got.Behind != 1 {
		t.Errorf("from the other side: %+v", got)
	}
}

func TestNoModelIsAheadWithoutPeriodsToTest(t *testing.T) {
	targets, losses := epidemic(1, 0.5)
	unknown := slices.Clone(targets)
	for i := range unknown {
		unknown[i].Origin = time.Time{}
	}
	for name, run := range map[string]struct {
		targets []forecast.Target
		opts    options
	}{
		"an unknown horizon": {unknown, options{}},
		"one origin":         {unknown, options{SingleOrigin: true}},
		"too few periods":    {unknown, options{Horizon: 7}},
		"across series":      {targets, independent},
		"relative":           {targets, options{Relative: true}},
		"sequential":         {targets, options{Sequential: true}},
	} {
		run.opts.Baseline = "a"
		c := must(forecast.Compare(t.Context(), run.targets, losses, run.opts))
		if b := standing(c, "b"); b.AgainstBaseline == forecast.VerdictAhead || b.BeatsBaseline != (b.AgainstBaseline == forecast.VerdictBetter) {
			t.Errorf("%s: %+v", name, b)
		}
		for _, pair := range c.Pairs {
			if !math.IsNaN(pair.AheadP) || pair.Periods > 0 || pair.SeriesWon != 6 {
				t.Errorf("%s: %+v", name, pair)
			}
		}
	}
}

func TestWinsAgreeWithCountingByHand(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		random, gaps := rng.New(rapid.Uint64().Draw(rt, "seed")), rapid.SampledFrom([]float64{0, 0.1}).Draw(rt, "gaps")
		targets, losses := epidemic(1, 1, 1)
		byName := map[string][]float64{}
		for _, model := range losses {
			byName[model.Name] = model.Values
			for i := range model.Values {
				model.Values[i] = float64(random.IntN(3))
				if random.Float64() < gaps {
					model.Values[i] = math.NaN()
				}
			}
		}
		count := func(totals map[int]float64) (counts [3]int) {
			for _, total := range totals {
				if total < 0 {
					counts[0]++
				} else if total > 0 {
					counts[1]++
				}
			}
			counts[2] = len(totals)
			return counts
		}
		for _, pair := range compare(t, targets, losses, options{Pairwise: true}).Pairs {
			weeks, places := map[int]float64{}, map[int]float64{}
			for i := range targets {
				if d := byName[pair.First][i] - byName[pair.Second][i]; !math.IsNaN(d) {
					weeks[i%24] += d
					places[i/24] += d
				}
			}
			if count(weeks) != [3]int{pair.PeriodsWon, pair.PeriodsLost, pair.Periods} || count(places) != [3]int{pair.SeriesWon, pair.SeriesLost, pair.Series} {
				rt.Errorf("got %+v, want %v and %v", pair, count(weeks), count(places))
			}
		}
	})
}

func TestAheadOfTheBaselineAllowsForTheModelsTried(t *testing.T) {
	// Over 40 days r is −0.04 ± 0.1, so t = −0.4·√39, and SciPy's 2*t.sf(2.498, 39) is 0.0168.
	losses := twoModels(make([]float64, 40), make([]float64, 40))
	for i := range 40 {
		r, size := -0.04+0.1*float64(1-i%2*2), 1.0
		if i == 1 {
			size = 100
		}
		losses[0].Values[i], losses[1].Values[i] = size*(1-r), size*(1+r)
	}
	alone := compare(t, nil, losses, options{})
	testkit.Close(t, "ahead p", alone.Pairs[0].AheadP, 0.0168, 1e-4)
	for _, name := range []string{"c", "d"} {
		losses = append(losses, forecast.Column{Name: name, Values: losses[0].Values})
	}
	got := standing(compare(t, nil, losses, options{}), "b")
	if standing(alone, "b").AgainstBaseline != forecast.VerdictAhead || got.AgainstBaseline != forecast.VerdictNotShown || got.AheadOf != 3 {
		t.Errorf("alone %+v, and as one of three %+v", standing(alone, "b"), got)
	}
}

func TestPeriodsAreNamedByTheirSpacing(t *testing.T) {
	for want, date := range map[string]func(int) time.Time{
		"hour":    func(n int) time.Time { return day(0).Add(time.Duration(n) * time.Hour) },
		"day":     func(n int) time.Time { return day(n + n/5*2) },
		"week":    func(n int) time.Time { return day(7 * n) },
		"period":  func(n int) time.Time { return day(14 * n) },
		"month":   func(n int) time.Time { return day(0).AddDate(0, n, 0) },
		"quarter": func(n int) time.Time { return day(0).AddDate(0, 3*n, 0) },
		"year":    func(n int) time.Time { return day(0).AddDate(n, 0, 0) },
	} {
		var targets []forecast.Target
		for n := range 20 {
			targets = append(targets, forecast.Target{Time: date(n)})
		}
		if c := compare(t, targets, twoModels(alternating(20, 5, 1), alternating(20, 9, 2)), options{}); !strings.Contains(c.Summary, "20 of 20 "+want+"s") {
			t.Errorf("want %ss: %s", want, c.Summary)
		}
	}
}

func TestAHubWithFewSharedTargetsIsComparedPairwise(t *testing.T) {
	targets, losses := epidemic(1, 0.5, 0.7)
	for i := range targets {
		if i%24 < 22 {
			losses[2].Values[i] = math.NaN()
		}
	}
	got, want := compare(t, targets, losses, options{}), compare(t, targets, losses, options{Pairwise: true})
	wantWarning(t, got, "few_shared", "12 of 144 targets")
	if got.Mode != forecast.ModePairwise || got.Summary != want.Summary || got.Pairs[0].Targets != want.Pairs[0].Targets {
		t.Errorf("got %s\nwant %s", got.Summary, want.Summary)
	}
	losses[0].Values[0] = -1
	if c := compare(t, targets, losses, options{}); c.Mode != forecast.ModeShared {
		t.Errorf("a negative loss has no ratio, yet: %s", c.Summary)
	}
}

func TestAcrossSeriesTheRecordIsOfWhoIsBetter(t *testing.T) {
	targets, losses := epidemic(1, 0.5, 0.5)
	want := "It is better than 1 of its 2 rivals, but not shown to be the best; 2 models beat the baseline."
	if c := compare(t, targets, losses, independent); !strings.HasSuffix(c.Summary, want) {
		t.Error(c.Summary)
	}
}

func TestLogIsSuggestedOnlyWhereItHelps(t *testing.T) {
	targets, errors := epidemic(1, 0.5)
	for name, run := range map[string]struct {
		actual float64
		opts   options
		want   bool
	}{"counts": {1, options{}, true}, "on a log scale": {1, options{Log: true}, false}, "negative values": {-1, options{}, false}} {
		table := new(forecast.Table)
		for _, model := range errors {
			for i, target := range targets {
				if err := table.Add(model.Name, target, run.actual, run.actual+model.Values[i]); err != nil {
					t.Fatal(err)
				}
			}
		}
		c := must(compareTable(t, table, "absolute", run.opts))
		suggests := func(w forecast.Warning) bool { return strings.Contains(w.Message, "with CompareOptions.Log") }
		if slices.ContainsFunc(c.Warnings, suggests) != run.want {
			t.Errorf("%s: %q", name, c.Warnings)
		}
	}
}
