package pwm

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

func (r recordSet) sealed(t *testing.T, opts Options, study StudySummary) *Result {
	t.Helper()
	study.End = dayZero
	result, err := r.join(t).evaluate(t.Context(), opts, &study)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func markdownOf(t *testing.T, r *Result) string {
	t.Helper()
	var text strings.Builder
	if err := r.WriteMarkdown(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// stickyRecords has people who repeat yesterday's answer nine times in ten, and a system that knows only that.
func stickyRecords() recordSet {
	var records recordSet
	random := rng.New(1)
	for person := range 40 {
		last := person % 2
		for day := range 60 {
			q := []float64{0.9, 0.1}[last]
			if random.Float64() < 0.1 {
				last = 1 - last
			}
			records.add(day, fmt.Sprint(person), []string{"tea", "coffee"}[last], q)
		}
	}
	return records
}

func TestSameAsYesterdayBeatsR2AndDoesNotPass(t *testing.T) {
	s := stickyRecords().sealed(t, Options{}, StudySummary{Entrants: []SystemID{{"m", "L1"}}}).Systems[0]
	if s.Claims() || s.Skill.Verdict == Pass || !(s.Skill.R2.Low > 0) {
		t.Errorf("it claims %v, with %+v", s.PersonalSkillBits, s.Skill)
	}
}

func TestEntrantsShareAlphaInTheSkillGateOnly(t *testing.T) {
	records := syntheticRecords(t, SyntheticOptions{People: 4, Days: 60})
	entrants := []SystemID{{"personal", "L2"}, {"crowd", "L0"}}
	alone := systemNamed(t, records.evaluate(t, Options{}), "personal")
	// Four people have 24 permutations: enough for α = 1/20, and not for 1/40.
	s := systemNamed(t, records.sealed(t, Options{}, StudySummary{Entrants: entrants}), "personal")
	if s.Permutation.Verdict != Pass || s.Skill.Confidence != 0.975 || s.Calibration.High != alone.Calibration.High {
		t.Errorf("%+v, calibration up to %v and alone %v", s.Permutation.Gate, s.Calibration.High, alone.Calibration.High)
	}
}

func TestInterimAndFinalWording(t *testing.T) {
	for _, days := range []int{10, 20, 60} {
		records := syntheticRecords(t, SyntheticOptions{People: 6, Days: days})
		interim := markdownOf(t, records.sealed(t, Options{}, StudySummary{Interim: true}))
		final := markdownOf(t, records.sealed(t, Options{}, StudySummary{}))
		asks := func(text string) bool {
			return strings.Contains(text, "more scored day") || strings.Contains(text, "Go on for")
		}
		if !strings.Contains(interim, "hold for one look") || days < 60 && !asks(interim) || strings.Contains(final, "one look") || asks(final) {
			t.Errorf("%d days:\n%s\n%s", days, interim, final)
		}
	}
}

func tableNamed(r *Result, name string) bool {
	return slices.ContainsFunc(r.Tables(), func(t casefmt.TidyTable) bool { return t.Name == name })
}

func TestPrimaryTasksScoreAsIfAlone(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		records, opts := drawRecords(t), noWarmUp()
		opts.MinCellPeople = 1
		// The habit baseline uses a person's other tasks, so none is known in time.
		for i := range records.outcomes {
			records.outcomes[i].ResolutionTime = dayZero.AddDate(0, 1, 0)
		}
		evaluate := func(only string, primary ...string) *System {
			part := recordSet{
				slices.DeleteFunc(slices.Clone(records.forecasts), func(f forecast.Forecast) bool { return only != "" && f.Task != only }),
				slices.DeleteFunc(slices.Clone(records.outcomes), func(o forecast.Outcome) bool { return only != "" && o.Task != only }),
			}
			if len(part.forecasts) == 0 {
				return new(System)
			}
			opts.PrimaryTasks = primary
			result, err := part.join(t).Evaluate(t.Context(), opts)
			if err != nil {
				t.Fatal(err)
			}
			return &result.Systems[0]
		}
		got, want, other := evaluate("", " u"), evaluate("u"), evaluate("v")
		if diff := cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.IgnoreFields(System{}, "OtherTasks", "Obstacles")); diff != "" {
			t.Fatal(diff)
		}
		var reported []TaskSkill
		if other.Scored > 0 {
			reported = []TaskSkill{{"v", false, other.People, other.Skill.R2.Interval, other.Skill.Habit.Interval}}
		}
		if diff := cmp.Diff(reported, got.OtherTasks, cmpopts.EquateNaNs()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAClaimNeedsEveryPrimaryTask(t *testing.T) {
	records := syntheticRecords(t, SyntheticOptions{People: 10})
	records.add(0, "P001", "tea", 0.5)
	records.add(20, "P001", "tea", 0.5)
	for i := len(records.forecasts) - 2; i < len(records.forecasts); i++ {
		records.forecasts[i].Model, records.forecasts[i].EvidenceTier = "personal", "L2"
	}
	study := StudySummary{Entrants: []SystemID{{"personal", "L2"}}}
	result := records.sealed(t, Options{PrimaryTasks: []string{"attention"}}, study)
	s, text := systemNamed(t, result, "personal"), markdownOf(t, result)
	if !s.Claims() || !s.OtherTasks[0].Withheld || !math.IsNaN(s.OtherTasks[0].R2.Bits) || !strings.Contains(text, "primary tasks alone: attention") || !tableNamed(result, "other_tasks") {
		t.Errorf("obstacles %v, other tasks %+v:\n%s", s.Obstacles, s.OtherTasks, text)
	}
	both := Options{PrimaryTasks: []string{"attention", "meeting"}}
	if s := systemNamed(t, records.sealed(t, both, study), "personal"); s.Claims() || !strings.Contains(s.Obstacles[0], `"meeting"`) {
		t.Errorf("obstacles %v", s.Obstacles)
	}
	if _, err := Evaluate(t.Context(), records.forecasts, records.outcomes, both); !errors.Is(err, forecast.ErrInvalid) || !strings.Contains(err.Error(), `"meeting"`) {
		t.Errorf("error = %v", err)
	}
}

func TestSkillByTierByHand(t *testing.T) {
	// Everyone drinks tea. The losses are 3 bits at L0, 2 and 1 at L2, and 0 at L5.
	var records recordSet
	for day := range 16 {
		records.outcomes = append(records.outcomes, outcomeOn(day, "ann", "tea"))
		for model, q := range map[SystemID]float64{{"a", "L0"}: 0.125, {"a", "L2"}: 0.25, {"b", "L2"}: 0.5, {"c", "L5"}: 1, {"d", "gold"}: 0.5} {
			f := forecastOn(day, "ann", model.Model, q, 1-q)
			f.EvidenceTier = model.EvidenceTier
			records.forecasts = append(records.forecasts, f)
		}
	}
	opts := noWarmUp()
	opts.Floor = 1e-15
	result := records.evaluate(t, opts)
	tiers := result.Leaderboard.Tiers
	if len(tiers) != 3 || tiers[1].EvidenceTier != "L2" || tiers[1].Systems != 2 || !math.IsNaN(tiers[0].Step.Bits) {
		t.Fatalf("tiers = %+v", tiers)
	}
	for _, tier := range tiers[1:] {
		testkit.Close(t, "step", tier.Step.Bits, 1.5, 1e-12)
		testkit.Close(t, "its lower end", tier.Step.Low, 1.5, 1e-12)
	}
	testkit.Close(t, "skill at L2", tiers[1].R2.Bits, result.Systems[0].Skill.R2.BaselineLogScoreBits-1.5, 1e-12)
	if !tableNamed(result, "tiers") || !strings.Contains(markdownOf(t, result), "Skill by evidence tier") {
		t.Error("the tiers are not reported")
	}
}

func TestTwoQuestionsOfOneTask(t *testing.T) {
	ask := func(apart time.Duration, texts ...string) (*Result, error) {
		var records recordSet
		for i, text := range texts {
			records.add(0, "ann", "tea", 0.5)
			at := dayZero.Add(time.Duration(i) * apart)
			records.forecasts[i].Time, records.forecasts[i].Question, records.outcomes[i].ForecastTime = at, text, at
		}
		return Evaluate(t.Context(), records.forecasts, records.outcomes, noWarmUp())
	}
	for second, nearMiss := range map[string]bool{"At lunch?": false, "At breakfast? ": true, "": true} {
		result, err := ask(time.Second, "At breakfast?", second)
		if err != nil || result.Counts.Resolved != 2 || warns(result.Warnings, "near_miss_times") != nearMiss {
			t.Errorf("%q: %+v, error %v", second, result, err)
		}
	}
	if _, err := ask(0, "At breakfast?", "At lunch?"); !errors.Is(err, forecast.ErrInvalid) || !strings.Contains(err.Error(), "space them by a second") {
		t.Errorf("error = %v", err)
	}
}

func equalSystems(systems, days int, seed uint64) recordSet {
	var records recordSet
	random := rng.New(seed)
	for day := range days {
		records.outcomes = append(records.outcomes, outcomeOn(day, "ann", "tea"))
		for model := range systems {
			q := 0.3 + 0.4*random.Float64()
			records.forecasts = append(records.forecasts, forecastOn(day, "ann", fmt.Sprint(model), q, 1-q))
		}
	}
	return records
}

func TestTooManySystemsAreRefusedWhileReading(t *testing.T) {
	records := equalSystems(5000, 1, 1)
	var lines strings.Builder
	if err := casefmt.WriteForecasts(&lines, records.forecasts); err != nil {
		t.Fatal(err)
	}
	_, fromFile := EvaluateFiles(t.Context(), Files{Forecasts: fileWith(t, "f.jsonl", lines.String())}, Options{})
	_, inMemory := Evaluate(t.Context(), records.forecasts[:3], nil, Options{MaxSystems: 2})
	for want, err := range map[string]error{"over 300 systems": fromFile, "over 2 systems": inMemory} {
		if !errors.Is(err, forecast.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}

// At the level of 100 systems' pairs, it takes 198,000 draws to have one in each tail.
func TestAFineIntervalIsAboutAsWideAsWithEnoughDraws(t *testing.T) {
	var ratios []float64
	for seed := range uint64(9) {
		var widths [2]float64
		for i, draws := range []int{198_001, 9999} {
			opts := DefaultOptions()
			opts.Draws = draws
			p, err := newPanel(t.Context(), equalSystems(2, 114, seed).join(t), opts)
			if err != nil {
				t.Fatal(err)
			}
			cards := p.scorecards()
			interval, err := p.compare(cards[0], cards[1]).pairInterval(t.Context(), 0.05/4950)
			if err != nil {
				t.Fatal(err)
			}
			widths[i] = interval.High - interval.Low
		}
		ratios = append(ratios, widths[1]/widths[0])
	}
	slices.Sort(ratios)
	testkit.Close(t, "median ratio of widths", ratios[4], 1, 0.2)
}

func BenchmarkManySystems(b *testing.B) {
	for _, systems := range []int{25, 50, 100} {
		b.Run(fmt.Sprint(systems), func(b *testing.B) {
			records := equalSystems(systems, 74, 1)
			for b.Loop() {
				if _, err := Evaluate(b.Context(), records.forecasts, records.outcomes, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
