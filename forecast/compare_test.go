package forecast_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

type options = forecast.CompareOptions

func twoModels(a, b []float64) []forecast.Column {
	return []forecast.Column{{Name: "a", Values: a}, {Name: "b", Values: b}}
}

// handicapped simulates the layout and multiplies each model's losses by its factor.
func handicapped(l layout, factors ...float64) ([]forecast.Target, []forecast.Column) {
	l.models = len(factors)
	targets, losses := l.simulate(rng.New(1))
	for m, factor := range factors {
		for i := range targets {
			losses[m].Values[i] *= factor
		}
	}
	return targets, losses
}

func wantWarning(t *testing.T, c *forecast.Comparison, code, part string) {
	t.Helper()
	if !slices.ContainsFunc(c.Warnings, func(w forecast.Warning) bool { return w.Code == code && strings.Contains(w.Message, part) }) {
		t.Errorf("no warning %s with %q among %q", code, part, c.Warnings)
	}
}

func TestOneSeriesGetsTheDieboldMarianoTest(t *testing.T) {
	c := compare(t, nil, twoModels([]float64{1, 4, 1, 9, 4, 1, 4, 4}, []float64{4, 4, 9, 25, 25, 4, 4, 9}), options{Baseline: "b"})
	testkit.Close(t, "mean loss", c.Models[0].MeanLoss, 3.5, 0)
	testkit.Close(t, "skill", c.Models[0].Skill, 2.0/3, 1e-15)
	testkit.Close(t, "R's p-value", c.Pairs[0].PlainP, 0.0364332617, 1e-10)
	if want := "a is ahead of the baseline b: 67% less loss, lower in 6 of 8 periods. " +
		"That may be a spell: its mean loss is not shown to be lower in general."; c.Summary != want || c.Pairs[0].P < 0.05 {
		t.Errorf("summary %q at p = %v: eight points must not pass the cosine test", c.Summary, c.Pairs[0].P)
	}
	targets, losses := handicapped(layout{origins: 10}, 1, 1)
	wantWarning(t, compare(t, targets, losses, options{}), "low_power", "more origins")
}

func TestSummaryFollowsTheAdjustedTests(t *testing.T) {
	for _, want := range []struct {
		factors         []float64
		summary, winner string
		lastBehind      int
	}{
		{[]float64{1, 3, 9}, "The baseline a is the best of 3 models: ", "a", 2},
		{[]float64{1, 1, 9}, "It is ahead of 1 of its 2 rivals, but not shown to be the best.", "", 2},
		{[]float64{1, 1, 1}, "It is not shown to be ahead of any rival.", "", 0},
	} {
		targets, losses := handicapped(layout{origins: 200}, want.factors...)
		c := compare(t, targets, losses, options{})
		if !strings.Contains(c.Summary, want.summary) || c.Winner != want.winner || c.Models[2].Behind != want.lastBehind {
			t.Errorf("factors %v: %q, winner %q, %+v", want.factors, c.Summary, c.Winner, c.Models[2])
		}
		smallest := slices.MinFunc(c.Pairs, func(a, b forecast.PairTest) int { return int(math.Copysign(1, a.P-b.P)) })
		testkit.Close(t, "Holm's first step", smallest.AdjustedP, min(1, 3*smallest.P), 1e-15)
	}
}

func TestSkillBoundsAreWhereTheTestRejects(t *testing.T) {
	targets, losses := handicapped(layout{series: 40, origins: 1, lastStep: 3}, 2, 1)
	b := standing(compare(t, targets, losses, independent), "b")
	gapsAt := func(skill float64) []float64 {
		gaps := make([]float64, 40)
		for i := range targets {
			gaps[i/3] += losses[1].Values[i] - (1-skill)*losses[0].Values[i]
		}
		return gaps
	}
	k := stat.Moment(3, gapsAt(b.Skill), nil) / math.Pow(stat.Moment(2, gapsAt(b.Skill), nil), 1.5)
	for _, bound := range []float64{b.SkillLow, b.SkillHigh} {
		plain := must(stats.TTest(gapsAt(bound), stats.TTestOptions{}))
		x := plain.Statistic / math.Sqrt(40)
		hall := math.Sqrt(40) * (x + k*x*x/3 + k*k*x*x*x/27 + k/(6*40))
		hallP := 2 * distuv.StudentsT{Sigma: 1, Nu: 39}.Survival(math.Abs(hall))
		testkit.Close(t, "the larger p at a bound", max(plain.P, hallP), 0.05, 1e-9)
	}
}

func TestCopiesOfASeriesAddNoEvidence(t *testing.T) {
	targets, losses := handicapped(layout{origins: 50}, 1, 1.2)
	alone := compare(t, targets, losses, options{})
	for i, target := range slices.Repeat(targets, 9) {
		target.Series = string(rune('a' + i/50))
		targets = append(targets, target)
	}
	copied := compare(t, targets, twoModels(slices.Repeat(losses[0].Values, 10), slices.Repeat(losses[1].Values, 10)), options{})
	testkit.Close(t, "p", copied.Pairs[0].P, alone.Pairs[0].P, 1e-12)
}

func TestDesignFollowsTheLayout(t *testing.T) {
	weekdays := func(s int) (int, int, int) { return s, 7, 10 }
	for _, want := range []struct {
		layout
		design         forecast.Design
		units, horizon int
		warning        string
	}{
		{layout{origins: 40, lastStep: 6}, forecast.DesignOverTime, 40, 6, ""},
		{layout{origins: 40, lastStep: 6, stride: 4}, forecast.DesignOverTime, 40, 2, ""},
		{layout{origins: 40, lastStep: 6, stride: 6, series: 3, opts: independent}, forecast.DesignOverTime, 40, 1, "few_series"},
		{layout{origins: 40, hideOrigins: true, opts: options{Horizon: 3}}, forecast.DesignOverTime, 40, 3, ""},
		{layout{series: 7, calendar: weekdays, hideOrigins: true}, forecast.DesignOverTime, 70, 7, ""},
		{layout{origins: 10_002}, forecast.DesignOverTime, 5001, 1, ""},
		{layout{origins: 1, lastStep: 30}, forecast.DesignSinglePath, 30, 1, "single_origin"},
		{layout{origins: 30, hideOrigins: true, opts: options{SingleOrigin: true}}, forecast.DesignSinglePath, 30, 1, "single_origin"},
		{layout{origins: 30, hideOrigins: true, opts: options{Horizon: 1_000_000}}, forecast.DesignSinglePath, 30, 1, "few_origins"},
		{layout{origins: 10, lastStep: 6}, forecast.DesignSinglePath, 15, 1, "few_origins"},
		{layout{origins: 4}, forecast.DesignSinglePath, 4, 1, "few_origins"},
		{layout{origins: 2, series: 20}, forecast.DesignAcrossSeries, 20, 1, "undeclared_series"},
	} {
		targets, losses := handicapped(want.layout, 1, 100)
		c := compare(t, targets, losses, want.opts)
		if c.Design != want.design || c.Units != want.units || c.Horizon != want.horizon {
			t.Errorf("%+v: got %s with %d units at horizon %d", want, c.Design, c.Units, c.Horizon)
		}
		if want.warning != "" {
			wantWarning(t, c, want.warning, "")
		}
		if want.design != forecast.DesignOverTime && (c.Pairs[0].Significant || !strings.Contains(c.Summary, "No winner") || !math.IsNaN(c.Models[1].SkillLow)) {
			t.Errorf("%+v: an uncalibrated design says %q", want, c.Summary)
		}
	}
}

func TestCorrelatedDifferencesAreFlagged(t *testing.T) {
	targets, losses := handicapped(layout{origins: 200, persistence: 0.5, noiseIsLoss: true}, 1, 1)
	wantWarning(t, compare(t, targets, losses, options{}), "serial_correlation", "cosine")

	growing := make([]float64, 50)
	for i := range growing {
		growing[i] = float64(i)
	}
	c := compare(t, nil, twoModels(make([]float64, 50), growing), options{})
	if wantWarning(t, c, "persistent", "a against b"); c.Winner != "" {
		t.Errorf("one slow swing made %q the winner", c.Winner)
	}
}

func TestOnlySharedTargetsAreCompared(t *testing.T) {
	nan := math.NaN()
	targets := []forecast.Target{{Time: day(0)}, {Time: day(1)}, {Time: day(2)}, {Time: day(3)}, {Time: day(4)}, {Time: day(0)}}
	c := compare(t, targets, twoModels([]float64{1, 2, 3, 90, nan, 1}, []float64{2, 4, 3, nan, nan, 2}), options{})
	if got := []int{c.Targets, c.Shared, c.Incomplete, c.Unscored, c.Repeated}; !slices.Equal(got, []int{6, 3, 1, 1, 1}) {
		t.Errorf("counts = %v", got)
	}
	testkit.Close(t, "mean loss", standing(c, "a").MeanLoss, 2, 0)
	testkit.Close(t, "coverage of a", standing(c, "a").Coverage, 1, 0)
	testkit.Close(t, "coverage of b", standing(c, "b").Coverage, 0.75, 0)
	wantWarning(t, c, "left_out", `2 of 6 targets ("b" lacks 1; 1 that no model forecast`)
	wantWarning(t, c, "repeated_targets", "1 target")
}

func TestUndefinedFiguresAreNull(t *testing.T) {
	same := []float64{1, -2, 3, 5, 4, 2}
	c := compare(t, nil, twoModels(same, same), options{})
	wantWarning(t, c, "degenerate", "a against b")
	wantWarning(t, c, "no_skill", "negative")
	text := string(must(json.Marshal(c)))
	for _, part := range []string{`"skill":null`, `"adjusted_p":null`, `"summary":"The baseline a ties with b for the lowest`, `"name":"b","rank":1`} {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %s", text, part)
		}
	}
}

func TestOddSeriesArePointedOut(t *testing.T) {
	targets, losses := handicapped(layout{series: 3, origins: 20}, 1, 1)
	losses[0].Values[25], losses[1].Values[25] = 1e4, 2e4
	wantWarning(t, compare(t, targets, losses, options{}), "dominant_series", `series "1"`)
}

func TestWriteText(t *testing.T) {
	targets, losses := handicapped(layout{origins: 200}, 1, 3)
	losses[1].Name, losses[0].Values[0] = "b\n\x1b[2J", math.NaN()
	var page strings.Builder
	if err := compare(t, targets, losses, options{Loss: "log_loss"}).WriteText(&page); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{`a is better than b\n\x1b[2J: `, "mean log loss", "95% interval", "99.5%", "cosine p", "199 of 200 targets", "Note: Left out"} {
		if !strings.Contains(page.String(), part) || strings.Contains(page.String(), "\x1b") {
			t.Errorf("want %q and no control character in:\n%s", part, &page)
		}
	}
}

func TestTheTwoCorrectionsAreExplainedWhenTheyDisagree(t *testing.T) {
	targets, losses := handicapped(layout{origins: 200}, 9, 1, 3)
	c := compare(t, targets, losses, options{})
	for _, agree := range []bool{true, false} {
		for i := range c.Pairs {
			c.Pairs[i].Significant = agree
		}
		var page strings.Builder
		if err := c.WriteText(&page); err != nil || strings.Contains(page.String(), "over all pairs here") == agree {
			t.Errorf("corrections agree: %v, error %v, and:\n%s", agree, err, &page)
		}
	}
}

func TestCompareSaysWhatItNeeds(t *testing.T) {
	three, nan := []float64{1, 2, 3}, math.NaN()
	valid := twoModels(three, three)
	fail := func(targets []forecast.Target, losses []forecast.Column, opts options) error {
		return errorOf(forecast.Compare(t.Context(), targets, losses, opts))
	}
	dated := func(origin time.Time, days ...int) (targets []forecast.Target) {
		for _, n := range days {
			targets = append(targets, forecast.Target{Series: "s", Time: day(n), Origin: origin})
		}
		return targets
	}
	for want, err := range map[string]error{
		"there is no model":             fail(nil, nil, options{}),
		`two models are named "a"`:      fail(nil, []forecast.Column{valid[0], valid[0]}, options{}),
		"model 2 has no name":           fail(nil, []forecast.Column{valid[0], {Values: three}}, options{}),
		`choose one of ["a" "b"]`:       fail(nil, valid, options{Baseline: "c"}),
		"alpha is 5":                    fail(nil, valid, options{Alpha: 5}),
		"Horizon is -1":                 fail(nil, valid, options{Horizon: -1}),
		"only 0 rows":                   fail(nil, twoModels(nil, nil), options{}),
		"only 2 rows: a ranking needs":  fail(nil, twoModels(three[:2], three[:2]), options{}),
		`"b" has 2 losses for 3`:        fail(nil, twoModels(three, three[:2]), options{}),
		`("b" lacks 2)`:                 fail(nil, twoModels(three, []float64{1, nan, nan}), options{}),
		`"b", row 2: the loss is +Inf`:  fail(nil, twoModels(three, []float64{1, math.Inf(1), 1}), options{}),
		"2024-01-02) repeats row 1":     fail(dated(time.Time{}, 1, 2, 1), valid, options{}),
		"outcome was already known":     fail(dated(day(1), 1, 2, 3), valid, options{}),
		"for every row or for none":     fail(append(dated(day(0), 1, 2), forecast.Target{}), valid, options{}),
		"OriginIsFirstStep":             fail(dated(day(1), 1, 2, 3), valid, options{}),
		"from 1 to 1000000":             fail(nil, valid, options{Sequential: true, Horizon: math.MaxInt}),
		"Relative needs a baseline":     fail(nil, valid, options{Relative: true}),
		"Sequential needs a baseline":   fail(nil, valid, options{Sequential: true}),
		"the times are dates":           errorOf(forecast.CompareTable(t.Context(), repeated(forecast.Table{}, 1, 2), forecast.SquaredError{}, options{Steps: forecast.OwnSteps})),
		"Floor is for the log score":    fail(nil, valid, options{Floor: 0.1}),
		`known outcome from "b"`:        fail(nil, twoModels(three, []float64{nan, nan, nan}), options{}),
		`"a": 3 forecasts for 2 actual`: errorOf(forecast.CompareTable(t.Context(), &forecast.Table{Actual: three[:2], Models: valid}, forecast.SquaredError{}, options{})),
		"the scorer is nil":             errorOf(forecast.CompareTable[float64](t.Context(), &forecast.Table{}, nil, options{})),
	} {
		wantInvalid(t, err, want)
	}
}
