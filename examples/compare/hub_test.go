package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

const hubs = "testdata/faults/hub-"

func TestAHubIsReadAsItsPlainTable(t *testing.T) {
	figures := func(c forecast.Comparison) (text string) {
		for _, s := range c.Models {
			text += fmt.Sprintln(s.Name, s.MeanLoss, s.SkillLow, s.SkillHigh, s.BaselineP)
		}
		return text
	}
	for _, name := range []string{"locations", "origin-date"} {
		got, _ := comparisonOf(t, hubs+name)
		want, _ := comparisonOf(t, hubs+name+".clean.csv")
		if got.Shared != 60 || got.Summary != want.Summary || figures(got) != figures(want) {
			t.Errorf("%s, %d targets: %s\n%swant %s\n%s", name, got.Shared, got.Summary, figures(got), want.Summary, figures(want))
		}
	}
	for _, location := range []string{"1", "01"} {
		if c, _ := comparisonOf(t, hubs+"locations", "--where", "location="+location); c.Shared != 30 || len(c.Models) != 3 {
			t.Errorf("location %s has %d targets of %d models, want 30 of 3", location, c.Shared, len(c.Models))
		}
	}
}

func TestEachTargetOfAHub(t *testing.T) {
	for _, c := range []struct {
		args                   string
		team, baseline, within float64
		tested                 bool
	}{
		{"target=peak", 6.716, 55.87, 0.005, false},
		{"target=risk --loss rps", 0.163, 0.404, 0.0005, true},
		{"target=cases", 3.442, 5.408, 0.0005, true},
	} {
		got, models := comparisonOf(t, strings.Fields(hubs+"targets --where "+c.args)...)
		testkit.Close(t, c.args+", team-a", models["team-a"].MeanLoss, c.team, c.within)
		testkit.Close(t, c.args+", hub-baseline", models["hub-baseline"].MeanLoss, c.baseline, c.within)
		if got.Calibrated != c.tested {
			t.Errorf("%s: %s", c.args, got.Summary)
		}
	}
}

func TestAHubsModelIsIgnored(t *testing.T) {
	if c, models := comparisonOf(t, hubs+"locations", "--ignore", "team-b"); len(models) != 2 || c.Winner != "team-a" {
		t.Errorf("%d models: %s", len(models), c.Summary)
	}
	if got := cli.Capture(t.Context(), run, "", hubs+"locations", "--ignore", "team-bb"); got.Code != 1 || !strings.Contains(got.Stderr, `"team-bb"`) {
		t.Errorf("a misspelt model: %+v", got)
	}
}

func TestAHubsNewcomerIsLeftOut(t *testing.T) {
	got := cli.Capture(t.Context(), run, "", hubs+"newcomer", "--pairwise", "--require", "team-a")
	if got.Code != 0 || !strings.Contains(got.Stdout, "team-new") {
		t.Errorf("%+v", got)
	}
	if _, models := comparisonOf(t, hubs+"newcomer", "--pairwise"); len(models) != 2 {
		t.Errorf("the models are %v", models)
	}
}

func TestAHubsLogScoreNeedsAFloor(t *testing.T) {
	args := []string{hubs + "targets", "--where", "target=level", "--loss", "log"}
	got := cli.Capture(t.Context(), run, "", args...)
	if got.Code != 1 || !strings.Contains(got.Stderr, "--floor") || !strings.Contains(got.Stderr, "team-a.csv:") {
		t.Errorf("without a floor: %+v", got)
	}
	_, models := comparisonOf(t, append(args, "--floor", "0.001")...)
	testkit.Close(t, "team-a", models["team-a"].MeanLoss, 1.056139, 1e-6) // the mean of −ln(0.999q + 0.001/4), by pandas
}
