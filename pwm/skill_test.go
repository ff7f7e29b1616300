package pwm

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

// Everyone gains alike, so the jackknife adds nothing, and t on 39 degrees of
// freedom alone would give a narrower interval than four runs of days do.
func TestIntervalForPeopleInGeneralHoldsThatForThesePeople(t *testing.T) {
	var records recordSet
	for day := range 16 {
		for person := range 40 {
			records.add(day, fmt.Sprint(person), "tea", 0.3+float64(day*day%7)/10)
		}
	}
	opts := noWarmUp()
	opts.ExtraBaselines = []forecast.ChoiceForecaster{forecast.ChoiceFunc("coin", func(forecast.ChoiceQuery) []float64 { return []float64{0.5, 0.5} })}
	gain := records.evaluate(t, opts).Systems[0].Skill.Added[0]
	const t39 = 2.0227 // qt(0.975, 39)
	if !(gain.High-gain.Low > 2*t39*gain.StdErr) || !(gain.GeneralLow <= gain.Low && gain.GeneralHigh >= gain.High) {
		t.Errorf("%+v", gain)
	}
}

func TestLeaderboardComparesOnSharedInstances(t *testing.T) {
	// Everyone drinks tea. "m" is the better on the 16 days that it shares with the
	// others, and the worse overall.
	var records recordSet
	for n := range 5 * 32 {
		day, person := n/5, fmt.Sprint(n%5)
		if day >= 16 {
			records.add(day, person, "tea", 0.01)
			continue
		}
		records.add(day, person, "tea", []float64{1, 0.5}[day%2])
		records.forecasts = append(records.forecasts, forecastOn(day, person, "a", 0.25, 0.75), forecastOn(day, person, "twin of a", 0.25, 0.75))
	}
	opts := noWarmUp()
	opts.Floor = 1e-15
	board := records.evaluate(t, opts).Leaderboard
	if board.Scored != 80 || board.Days != 16 || board.People != 5 || len(board.Standings) != 3 || len(board.Differences) != 3 {
		t.Fatalf("leaderboard = %+v", board)
	}
	for i, want := range []Standing{{SystemID{"m", "L1"}, 1, 0.5, Interval{}}, {SystemID{"a", "L1"}, 2, 2, Interval{}}, {SystemID{"twin of a", "L1"}, 2, 2, Interval{}}} {
		got := board.Standings[i]
		if got.SystemID != want.SystemID || got.Rank != want.Rank || math.Abs(got.LogScoreBits-want.LogScoreBits) > 1e-12 || got.R2.Scored != 80 {
			t.Errorf("standing %d = %+v, want %+v", i, got, want)
		}
	}
	lead, tie := board.Differences[0], board.Differences[1]
	if lead.First.Model != "m" || lead.Second.Model != "a" || !lead.Clear || tie.Clear || tie.Bits != 0 {
		t.Errorf("differences = %+v", board.Differences)
	}
	// The gains alternate between 2 and 1, so every run of four days has the same mean.
	testkit.Close(t, "lead", lead.Bits, 1.5, 1e-12)
	testkit.Close(t, "its standard error", lead.StdErr, 0, 1e-12)
}

func TestLeaderboardLeavesOutWhatFewPeopleShare(t *testing.T) {
	var records recordSet
	for person := range 6 {
		records.add(0, fmt.Sprint(person), "tea", 0.7)
	}
	records.forecasts = append(records.forecasts, forecastOn(0, "0", "narrow", 0.5, 0.5))
	result := records.evaluate(t, noWarmUp())
	if board := result.Leaderboard; len(board.Standings)+len(board.Differences) > 0 || !warns(systemNamed(t, result, "narrow").Warnings, "small_panel") {
		t.Errorf("leaderboard = %+v", board)
	}
}

// Of 6 equal systems, some pair of the 15 would look clear in over a quarter of the panels if each had all of α.
func TestLeaderboardRarelyPartsEqualSystems(t *testing.T) {
	const panels, systems = 100, 6
	opts := noWarmUp()
	opts.Draws, opts.Workers = 99, 1 // too few for α/15, so the pairs must take more
	random, parted := rng.New(1), 0
	for range panels {
		var records recordSet
		for day := range 25 {
			records.add(day, "ana", "tea", 0.3+0.4*random.Float64())
			for model := range systems - 1 {
				q := 0.3 + 0.4*random.Float64()
				records.forecasts = append(records.forecasts, forecastOn(day, "ana", fmt.Sprint(model), q, 1-q))
			}
		}
		board := records.evaluate(t, opts).Leaderboard
		testkit.Close(t, "pair confidence", board.PairConfidence, 1-0.05/15, 1e-15)
		if len(board.Differences) != 15 || math.IsNaN(board.Differences[0].Low) {
			t.Fatalf("differences = %+v", board.Differences)
		}
		parted += oneIf(slices.ContainsFunc(board.Differences, func(d Difference) bool { return d.Clear }))
	}
	t.Log(parted, "of", panels)
	if parted > 11 { // the 99.5% point of Binomial(100, 0.05)
		t.Errorf("some pair is clear in %d of %d panels", parted, panels)
	}
}
