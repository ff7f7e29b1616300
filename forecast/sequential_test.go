package forecast_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func TestALongerTableChangesNoEarlierStep(t *testing.T) {
	const series, origins, steps = 2, 150, 3
	targets, losses := handicapped(layout{series: series, origins: origins, lastStep: steps}, 4, 1)
	twin, after := must(stats.NewMonitor(stats.MonitorOptions{Horizon: steps})), []stats.MonitorResult{{}}
	for origin := range origins {
		var gain float64
		for i, target := range targets {
			if target.Origin.Equal(day(origin)) {
				gain += (losses[0].Values[i] - losses[1].Values[i]) / (series * steps)
			}
		}
		if err := twin.Update(gain); err != nil {
			t.Fatal(err)
		}
		after = append(after, twin.Result())
	}
	var c *forecast.Comparison
	for today := 10; today <= origins; today += 7 {
		known := slices.Clone(losses[0].Values)
		for i, target := range targets {
			// The second series reports a day late.
			if target.Time.After(day(today)) || target.Series == "1" && target.Time.Equal(day(today)) {
				known[i] = math.NaN()
			}
		}
		c = compare(t, targets, twoModels(known, losses[1].Values), options{Sequential: true})
		got, want := c.Monitor.Challengers[0].Result, after[today-steps]
		testkit.Close(t, "mean", got.Mean, want.Mean, 1e-12)
		testkit.Close(t, "low", got.Low, want.Low, 1e-9)
		if got.N != want.N || got.DecidedAt != want.DecidedAt || (c.DecidedAt != nil) != (want.DecidedAt > 0) {
			t.Errorf("on day %d: %+v, want %+v", today, got, want)
		}
	}
	var page strings.Builder
	if err := c.WriteHTML(&page); err != nil || c.Best != "b" || !slices.Equal(c.BeatsBaseline, []string{"b"}) || !strings.Contains(page.String(), "Gain of b") {
		t.Errorf("%s Best is %q, error %v", c.Summary, c.Best, err)
	}
}

func TestAReplayRefusesAnOverlapThatGrows(t *testing.T) {
	targets, losses := handicapped(layout{origins: 100}, 2, 1)
	targets[60].Time = day(65)
	wantInvalid(t, errorOf(forecast.Compare(t.Context(), targets, losses, options{Sequential: true, Baseline: "a"})), "CompareOptions.Horizon to 5")
	if c := compare(t, targets, losses, options{Sequential: true, Horizon: 5}); c.Horizon != 5 {
		t.Errorf("the horizon is %d", c.Horizon)
	}
}

func TestAWinnerThatFellBehindDoesNotBeatTheBaseline(t *testing.T) {
	challenger := slices.Concat(alternating(300, 5, 2), alternating(600, 15, 2))
	c := compare(t, nil, twoModels(alternating(900, 8, 1), challenger), options{Sequential: true})
	if c.Monitor.Challengers[0].Result.Winner != stats.Challenger || len(c.BeatsBaseline) > 0 || c.Best != "" {
		t.Errorf("%s Best is %q, and %q beat the baseline", c.Summary, c.Best, c.BeatsBaseline)
	}
}

func TestALongerTableMovesNoVerdictOnAModelWithGaps(t *testing.T) {
	baseline, model := alternating(400, 6, 1), alternating(400, 5, 2)
	whole := *compare(t, nil, twoModels(baseline, model), options{Sequential: true}).DecidedAt
	for i := 7; i < len(model); i += 12 {
		model[i] = math.NaN()
	}
	final := *compare(t, nil, twoModels(baseline, model), options{Sequential: true}).DecidedAt
	if final <= whole {
		t.Errorf("with the charge it wins after %d periods, and without gaps after %d", final, whole)
	}
	for n := 20; n < len(model); n += 9 {
		c := compare(t, nil, twoModels(baseline[:n], model[:n]), options{Sequential: true})
		if decided := c.DecidedAt != nil; decided && *c.DecidedAt != final || !decided && n > final+1 {
			t.Errorf("after %d periods: %s The whole table decides at %d.", n, c.Summary, final)
		}
	}
}
