package pvu

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
)

func TestAnHonestModelClearsWhatItsUnitsAllow(t *testing.T) {
	for seed, test := range []struct {
		cases, clusterSize int
		want               Level
	}{{9, 1, NoLevel}, {10, 1, Bronze}, {19, 1, Bronze}, {20, 1, Silver}, {29, 1, Silver}, {30, 1, Gold}, {30, 3, Bronze}, {27, 3, NoLevel}} {
		cases := generated(t, SyntheticOptions{Cases: test.cases, ClusterSize: test.clusterSize, Seed: uint64(seed)})
		r := mustEvaluate(t, cases, SyntheticModel())
		if r.LevelByNumbers != test.want || levelForUnits(len(r.Units)) != test.want || r.Level != NoLevel || !warned(r, warnSynthetic) {
			t.Errorf("%+v: got %v by the numbers and claim %v: %+v", test, r.LevelByNumbers, r.Level, r.Criteria)
		}
	}
}

func TestAModelWithoutSkillClearsNothing(t *testing.T) {
	for _, h := range []int{0, 1} {
		for _, model := range []forecast.SeriesForecaster{baselines.Naive(), baselines.Drift()} {
			if r := mustEvaluate(t, generated(t, SyntheticOptions{}), model, walking(h)); r.LevelByNumbers != NoLevel {
				t.Errorf("%s with h = %d reaches %v", model.Name(), h, r.LevelByNumbers)
			}
		}
		if r := mustEvaluate(t, generated(t, SyntheticOptions{RandomWalk: true}), SyntheticModel(), walking(h)); r.LevelByNumbers != NoLevel {
			t.Errorf("random walks with h = %d give %v", h, r.LevelByNumbers)
		}
	}
}

func TestAnExtraBaselineMustBeBeatenAboveBronze(t *testing.T) {
	r := mustEvaluate(t, generated(t, SyntheticOptions{}), baselines.SeasonalNaive(12), func(c *Config) {
		c.ExtraBaselines = []forecast.SeriesForecaster{SyntheticModel()}
	})
	if r.LevelByNumbers != Bronze || r.Overall["cycle_mean"].Beaten || !r.Overall[AR1].Beaten {
		t.Errorf("got %v with %+v", r.LevelByNumbers, r.Overall)
	}
}

func TestEachCriterionDecidesAlone(t *testing.T) {
	overall := func(name string, change func(*Overall)) func(*Result) {
		return func(r *Result) {
			o := r.Overall[name]
			change(&o)
			r.Overall[name] = o
		}
	}
	relative := func(x float64) func(*Result) { return overall(Naive, func(o *Overall) { o.RelativeDeltaMAE = x }) }
	f1 := func(x float64) func(*Result) { return func(r *Result) { r.TurningPoints.F1 = x } }
	tests := []struct {
		change func(*Result)
		want   Level
		missed string
	}{
		{relative(0.1001), Gold, ""},
		{relative(0.10), Silver, "relative_delta_mae"},
		{relative(0.05), Bronze, "relative_delta_mae"},
		{relative(0.0101), Bronze, "relative_delta_mae"},
		{relative(0.01), NoLevel, "relative_delta_mae"},
		{relative(math.NaN()), NoLevel, "relative_delta_mae"},
		{func(r *Result) { r.SharedBet = &OneSidedTest{Mean: 1, P: 0.049} }, Gold, ""},
		{func(r *Result) { r.SharedBet = &OneSidedTest{Mean: 1, P: 0.05} }, NoLevel, "shared_bet"},
		{func(r *Result) { r.SharedBet = &OneSidedTest{P: math.NaN()} }, NoLevel, "shared_bet"},
		{func(r *Result) { r.RealTurns.P = 0.05 }, Bronze, "real_turns"},
		{f1(0.70), Gold, ""},
		{f1(0.69), Silver, "turning_point_f1"},
		{f1(0.50), Silver, "turning_point_f1"},
		{f1(0.49), Bronze, "turning_point_f1"},
		{f1(math.NaN()), Bronze, "turning_point_f1"},
		{overall(Naive, func(o *Overall) { o.P = 0.05 }), NoLevel, "across_unit_test"},
		{overall(Naive, func(o *Overall) { o.MeanGain, o.Statistic = -1, -9 }), NoLevel, "across_unit_test"},
		{overall(AR1, func(o *Overall) { o.P = 0.05 }), Bronze, "across_unit_test"},
		{overall(AR1, func(o *Overall) { o.P, o.Statistic = math.NaN(), math.NaN() }), Bronze, "across_unit_test"},
		{func(r *Result) { denyWins(r.Units, Naive) }, NoLevel, codeWins},
		// Each baseline loses in half of the units, but no unit beats them all.
		{func(r *Result) { denyWins(r.Units[:15], AR1); denyWins(r.Units[15:], MovingAverage) }, Bronze, codeWins},
	}
	gold := mustEvaluate(t, generated(t, SyntheticOptions{}), SyntheticModel())
	for i, test := range tests {
		r := new(*gold)
		r.Overall = maps.Clone(r.Overall)
		r.Units = mapped(r.Units, func(u UnitResult) UnitResult { return UnitResult{Tests: maps.Clone(u.Tests)} })
		test.change(r)
		r.grade()
		var missed []string
		for _, c := range r.Criteria {
			if !c.Met {
				missed = append(missed, c.Code)
			}
			if c.Met != (c.Remedy == "") {
				t.Errorf("test %d: %+v", i, c)
			}
		}
		if missed = slices.Compact(missed); r.LevelByNumbers != test.want || strings.Join(missed, " ") != test.missed {
			t.Errorf("test %d: got %v for missing %v, want %v for %q", i, r.LevelByNumbers, missed, test.want, test.missed)
		}
	}
}

func denyWins(units []UnitResult, baseline string) {
	for _, u := range units {
		u.Tests[baseline] = Test{Result: Tie}
	}
}

func TestWinShareAndItsAlternatives(t *testing.T) {
	for _, test := range []struct {
		units int
		share float64
		want  int
	}{{30, 0, 1}, {30, 0.1, 3}, {100, 0.07, 7}, {31, 0.5, 16}, {30, 1, 30}} {
		if got := winsNeeded(test.units, test.share); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
	cases := generated(t, SyntheticOptions{Cases: 10, Length: 240})
	for denied, want := range map[int][3]Level{0: {Bronze, Bronze, Bronze}, 3: {Bronze, Bronze, NoLevel}, 4: {NoLevel, Bronze, NoLevel}, 5: {}} {
		r := mustEvaluate(t, cases, SyntheticModel(), func(c *Config) { c.Statistics.WinShare = 0.7 })
		denyWins(r.Units[:denied], Naive)
		r.grade()
		if got := [3]Level{r.LevelByNumbers, r.LevelIfMajority, r.LevelIfAll}; got != want {
			t.Errorf("%d of 10 win: got %v, want %v", 10-denied, got, want)
		}
	}
}

func TestLevelsRoundTripAsText(t *testing.T) {
	var level Level
	if err := level.UnmarshalText([]byte("Silver")); err != nil || level != Silver || level.String() != "silver" {
		t.Errorf("got %v, %v", level, err)
	}
	errorMentions(t, level.UnmarshalText([]byte("platinum")), "none, bronze, silver or gold")
}
