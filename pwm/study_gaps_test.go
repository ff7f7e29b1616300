package pwm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

func (s madeUpStudy) withoutForecasts(missing func(forecast.Forecast) bool) madeUpStudy {
	s.forecasts = slices.DeleteFunc(slices.Clone(s.forecasts), missing)
	return s
}

func duringOutage(f forecast.Forecast) bool {
	return !f.Time.Before(studyDay(30)) && f.Time.Before(studyDay(36))
}

func TestAnOutageCountsAsTheHabitBaselineInALedgerAlone(t *testing.T) {
	whole := earningStudy(t)
	s := whole.withoutForecasts(duringOutage)
	result := scoredLedgers(t, s.runAtOnce(t))
	wantObstacle(t, result, "")
	sealed, plain := result.Systems[0], s.scoreAsFiles(t).Systems[0]
	if sealed.Scored != 920 || sealed.Forecasts != 1080 || result.Study.Anchoring[0].Scored != 800 ||
		sealed.CoverageGate.Found != "800 sealed, and 120 missing" {
		t.Errorf("%d scored of %d, %+v, %+v", sealed.Scored, sealed.Forecasts, result.Study.Anchoring, sealed.CoverageGate)
	}
	if plain.Scored != 800 || plain.CoverageGate.Verdict != pwm.Inconclusive || plain.Verdict != pwm.Inconclusive {
		t.Errorf("as files: %d scored, %s", plain.Scored, plain.Reason)
	}
	testkit.Close(t, "coverage", sealed.Coverage, 800.0/920, 1e-12)
	testkit.Close(t, "the total gain over habit", 920*sealed.Skill.Habit.Bits, 800*plain.Skill.Habit.Bits, 1e-9)
	if cells := sealed.Breakdowns.Horizon; len(cells) != 1 || cells[0].Scored != 920 {
		t.Errorf("by horizon: %+v", cells)
	}
}

func TestASystemThatForecastsOnceGainsNothingFromItsGaps(t *testing.T) {
	s := newMadeUpStudy(t, 5, 30, 2).withoutForecasts(func(f forecast.Forecast) bool {
		return f.Model == personalSystem.Model && !f.Time.Equal(studyDay(25))
	})
	system := sealedSystem(scoredLedgers(t, s.runAtOnce(t)), personalSystem)
	plain := sealedSystem(s.scoreAsFiles(t), personalSystem)
	if system.Claims() || system.Scored != 5*16*2 || plain.Scored != 5 {
		t.Errorf("claim %v from %d forecasts, and %d as files", system.PersonalSkillBits, system.Scored, plain.Scored)
	}
	testkit.Close(t, "the total gain over habit", 160*system.Skill.Habit.Bits, 5*plain.Skill.Habit.Bits, 1e-9)
}

func TestAFrozenBaselineMustBeBeatenOnNearlyEveryInstance(t *testing.T) {
	earning := earningStudy(t)
	earning.Baselines = []string{"calendar"}
	for _, c := range []struct {
		name    string
		strong  bool
		skipped int // of the 920 scored instances
		want    pwm.Verdict
	}{
		{"weak", false, 0, pwm.Pass},
		{"weak, on 95%", false, 46, pwm.Pass},
		{"weak, on under 95%", false, 47, pwm.Inconclusive},
		{"as good", true, 0, pwm.Fail},
		{"as good, on half", true, 460, pwm.Inconclusive},
		{"absent", true, 1200, pwm.Inconclusive},
	} {
		s := earning
		s.forecasts = slices.Clone(s.forecasts)
		for _, f := range earning.forecasts[:1200-c.skipped] {
			f.Model = "calendar"
			if !c.strong {
				f.Probabilities = []float64{0.25, 0.25, 0.25, 0.25}
			}
			s.forecasts = append(s.forecasts, f)
		}
		result := scoredLedgers(t, s.runAtOnce(t))
		system := result.Systems[0]
		if len(result.Systems) != 1 || system.Skill.Verdict != c.want || system.Claims() != (c.want == pwm.Pass) {
			t.Errorf("%s: %+v, obstacles %q", c.name, system.Skill.Gate, system.Obstacles)
		}
		if report := testkit.Written(t, throughJSON(t, result).WriteMarkdown); !strings.Contains(report, "Added baselines") {
			t.Errorf("%s: the report does not list the baseline", c.name)
		}
	}
}

func TestTheAgendaWaitsForABaseline(t *testing.T) {
	l := newTestLedger(t, pwm.Study{Entrants: []pwm.SystemID{informed}, Baselines: []string{"calendar"}})
	f := dailyForecast("ana", 0)
	l.ok(l.seal(f))
	agenda, err := l.Agenda(t.Context())
	noLedgerError(t, err)
	if len(agenda.Unsealed) != 1 || !slices.Equal(agenda.Unsealed[0].Entrants, []pwm.SystemID{{Model: "calendar"}}) {
		t.Errorf("%+v", agenda.Unsealed)
	}
	f.Model = "calendar"
	ack := l.ok(l.seal(f))
	if agenda, err = l.Agenda(t.Context()); err != nil || len(agenda.Unsealed) > 0 || len(ack.Warnings) > 0 {
		t.Errorf("%+v, %v, %v", agenda, err, ack.Warnings)
	}
}

func TestAQuestionThatWasNeverAskedCountsAsUnanswered(t *testing.T) {
	everyThirdDay := earningStudy(t).keeping(func(_ string, at time.Time) bool { return int(at.Sub(studyOpens).Hours())/24%3 == 0 })
	s := everyThirdDay
	s.Settings = pwm.DefaultSettings()
	s.Settings.Zone = "-07:00"
	first, second := s.forecasts[0], s.forecasts[10]
	s.Schedule = []pwm.ScheduledQuestion{{Task: first.Task, At: []string{first.Time.Format("15:04"), second.Time.Format("15:04")}, Horizon: first.Horizon}}
	const obstacle = "never asked, voided or never resolved: 800 of 1200"
	result := scoredLedgers(t, s.runAtOnce(t))
	system := result.Systems[0]
	if result.Study.Unasked != 800 || system.Claims() || !strings.Contains(strings.Join(system.Obstacles, " "), obstacle) {
		t.Errorf("%+v, obstacles %q", result.Study, system.Obstacles)
	}
	if unplanned := scoredLedgers(t, everyThirdDay.runAtOnce(t)); strings.Contains(strings.Join(unplanned.Systems[0].Obstacles, " "), "never asked") {
		t.Errorf("without a schedule: %q", unplanned.Systems[0].Obstacles)
	}
}
