package pwm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func plannedStudy(people, days int) Study {
	study := Study{End: dayZero.AddDate(0, 0, days), Entrants: []SystemID{{"a", "L1"}, {"b", "L2"}, {"c", "L3"}}}
	for i := range people {
		study.Roster = append(study.Roster, fmt.Sprint(i))
	}
	return study
}

func powerOf(t *testing.T, study Study, plan StudyPlan) (*Power, string) {
	t.Helper()
	plan.Start = dayZero
	power, err := study.Power(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := power.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	t.Log(power, text.String())
	return power, text.String()
}

// The error-rate study compares these chances with those of real ledgers.
func TestPowerOfThePilot(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates 1,000 studies")
	}
	power, text := powerOf(t, plannedStudy(5, 30), StudyPlan{ForecastsPerDay: 4})
	for i, bits := range []float64{0.05, 0.15, 0.35, 1} {
		testkit.Close(t, "skill", power.Chances[i].SkillBits, bits, 0.15*bits)
	}
	if power.Reduced || power.Chances[0].Probability > 0.1 || power.Chances[3].Probability < 0.5 || len(power.Changes) != 3 || !strings.Contains(text, "14 more days of history: ") {
		t.Errorf("%+v\n%s", power, text)
	}
}

func TestPowerNamesWhatAHopelessDesignLacks(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	// Three people have six permutations, so only more people can help.
	power, text := powerOf(t, plannedStudy(3, 30), StudyPlan{ForecastsPerDay: 3, HistoryDays: 14})
	if best := power.Changes[0]; power.Chances[3].Probability != 0 || best.People != 3 || best.Probability < 0.8 || power.Changes[1].Probability != 0 {
		t.Errorf("%+v\n%s", power, text)
	}
}

func TestAHugeDesignIsReduced(t *testing.T) {
	for _, plan := range []StudyPlan{{ForecastsPerDay: 86400, HistoryDays: math.MaxInt}, {ForecastsPerDay: 4}, {ForecastsPerDay: 1e-9}} {
		plan.Start = dayZero
		for _, days := range []int{30, 36500} {
			full, err := plannedStudy(100_000, days).design(plan)
			d := full.reduced()
			if size := float64(d.people) * math.Ceil(float64(d.days+d.historyDays)*d.perDay); err != nil || size > 2*mostSimulated || d.people < 10 || d.days < 30 {
				t.Errorf("%+v has %v instances; error %v", d, size, err)
			}
		}
	}
}

func TestPowerRefusesWhatItCannotSimulate(t *testing.T) {
	for want, change := range map[string]func(*Study, *StudyPlan){
		"no claim":      func(s *Study, _ *StudyPlan) { s.Entrants = nil },
		"a start":       func(s *Study, p *StudyPlan) { p.Start = s.End },
		"NaN forecasts": func(_ *Study, p *StudyPlan) { p.ForecastsPerDay = math.NaN() },
		"negative":      func(_ *Study, p *StudyPlan) { p.HistoryDays = -1 },
		"alpha is 0":    func(s *Study, _ *StudyPlan) { s.Settings = DefaultSettings(); s.Settings.Alpha = 0 },
	} {
		study, plan := plannedStudy(5, 30), StudyPlan{Start: dayZero, ForecastsPerDay: 4}
		change(&study, &plan)
		if _, err := study.Power(t.Context(), plan); !errors.Is(err, forecast.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %s", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := plannedStudy(5, 30).Power(ctx, StudyPlan{Start: dayZero, ForecastsPerDay: 4}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}
