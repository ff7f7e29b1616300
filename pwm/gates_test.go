package pwm

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
)

func TestSkillGate(t *testing.T) {
	gain := func(bits, low, high float64) Interval { return Interval{Bits: bits, Low: low, High: high} }
	won, nan := gain(0.5, 0.4, 0.6), math.NaN()
	for name, c := range map[string]struct {
		r1, r2  Interval
		days    int
		horizon time.Duration
		verdict Verdict
		more    Shortfall
	}{
		"both beaten":           {won, won, 14, 72 * time.Hour, Pass, Shortfall{}},
		"a day short":           {won, won, 13, time.Hour, Inconclusive, Shortfall{Days: 1, Forecasts: 10}},
		"a loss, a day short":   {won, gain(-0.5, -0.6, -0.4), 13, time.Hour, Inconclusive, Shortfall{Days: 1, Forecasts: 10}},
		"a long horizon":        {won, won, 20, 7 * 24 * time.Hour, Inconclusive, Shortfall{Days: 8, Forecasts: 80}},
		"a loss to R1":          {gain(-0.5, -0.6, -0.4), won, 14, time.Hour, Fail, Shortfall{}},
		"a tie within rounding": {won, gain(1e-9, 1e-9, 1e-9), 14, time.Hour, Fail, Shortfall{}},
		"no interval":           {won, gain(0.5, nan, nan), 14, time.Hour, Inconclusive, Shortfall{Days: 1, Forecasts: 10, Projected: true}},
		// A margin of twice the gain takes four times the days, and one of three times takes nine.
		"too noisy":       {gain(0.25, -0.25, 1), gain(0.25, -0.5, 1), 20, time.Hour, Inconclusive, Shortfall{Days: 160, Forecasts: 1600, Projected: true}},
		"probably losing": {gain(0.25, -0.5, 1), gain(-0.25, -1, 0.25), 20, time.Hour, Inconclusive, Shortfall{Days: 60, Forecasts: 600, Projected: true}},
	} {
		c.r1.Days, c.r2.Days = c.days, c.days
		system := System{Scored: 10 * c.days, Days: c.days, Skill: Skill{R1: Gain{Interval: c.r1}, R2: Gain{Interval: c.r2}}}
		if gate := DefaultSettings().skillGate(&system, c.horizon); gate.Verdict != c.verdict || gate.More != c.more || (gate.Advice == "") != (c.verdict == Pass) {
			t.Errorf("%s: %+v, want %s and %+v", name, gate, c.verdict, c.more)
		}
	}
}

func TestTheHabitBaselineMustBeBeatenByTheMargin(t *testing.T) {
	won := Gain{Interval: Interval{Bits: 0.5, Low: 0.01, High: 0.6, Days: 20}}
	for low, want := range map[float64]Verdict{0.021: Pass, 0.019: Inconclusive} {
		habit := Gain{Baseline: habitName, Interval: Interval{Bits: 0.03, Low: low, High: 0.04, Days: 20}}
		system := System{Scored: 200, Days: 20, Skill: Skill{R1: won, R2: won, Habit: &habit, MarginBits: 0.02}}
		if gate := DefaultSettings().skillGate(&system, time.Hour); gate.Verdict != want {
			t.Errorf("from %v: %+v", low, gate)
		}
	}
}

func TestCalibrationGate(t *testing.T) {
	for name, c := range map[string]struct {
		debiased, low, high float64
		scored, days        int
		verdict             Verdict
		moreDays            int
	}{
		"at the limits":     {0.05, 0, 0.0999, 200, 14, Pass, 0},
		"plainly off":       {0.2, 0.0501, 0.3, 200, 14, Fail, 0},
		"too few forecasts": {0, 0, 0.01, 150, 15, Inconclusive, 5},
		"too few days":      {0.2, 0.1, math.NaN(), 900, 3, Inconclusive, 11},
		"a loose bound":     {0, 0, 0.2, 400, 20, Inconclusive, 60},
		"probably off":      {0.1, 0, 0.2, 400, 20, Inconclusive, 60},
	} {
		system := System{Scored: c.scored, Days: c.days, Calibration: Calibration{Debiased: c.debiased, Low: c.low, High: c.high}}
		if gate := DefaultSettings().calibrationGate(&system, time.Hour); gate.Verdict != c.verdict || gate.More.Days != c.moreDays {
			t.Errorf("%s: %+v, want %s and %d more days", name, gate, c.verdict, c.moreDays)
		}
	}
}

func TestPermutationGate(t *testing.T) {
	for name, c := range map[string]struct {
		p, surviving, matched, arrangements float64
		verdict                             Verdict
	}{
		"half the gain is left":    {1.0 / 24, 0.5, 0.5, 24, Pass},
		"over half is left":        {1.0 / 24, 0.51, 1, 24, Inconclusive},
		"no gain to follow":        {1.0 / 24, math.NaN(), 1, 24, Inconclusive},
		"few can be swapped":       {1.0 / 24, 0, 0.49, 24, Inconclusive},
		"p at alpha":               {0.05, 0, 1, 120, Fail},
		"only 1/alpha to be tried": {0.05, 0, 1, 20, Inconclusive},
	} {
		system := System{Alpha: 0.05, Scored: 1, People: 6, Permutation: Permutation{P: c.p, SurvivingShare: c.surviving, MatchedShare: c.matched, Exact: true}}
		if gate := DefaultSettings().permutationGate(&system, c.arrangements); gate.Verdict != c.verdict {
			t.Errorf("%s: %+v, want %s", name, gate, c.verdict)
		}
	}
}

func TestVerdictIsTheWorstGate(t *testing.T) {
	for gates, want := range map[[4]Verdict]Verdict{
		{Pass, Pass, Pass, Pass}:                 Pass,
		{Pass, Pass, Pass, Inconclusive}:         Inconclusive,
		{Inconclusive, Pass, Pass, Pass}:         Inconclusive,
		{Inconclusive, Fail, Pass, Pass}:         Fail,
		{Pass, Inconclusive, Fail, Inconclusive}: Fail,
	} {
		s := System{Scored: 1}
		s.Skill.Verdict, s.Calibration.Verdict, s.Permutation.Verdict, s.CoverageGate.Verdict = gates[0], gates[1], gates[2], gates[3]
		if s.decide(); s.Verdict != want {
			t.Errorf("%v gives %s, want %s", gates, s.Verdict, want)
		}
	}
}

func TestTheClaimIsLostForEachCauseAlone(t *testing.T) {
	j := syntheticRecords(t, SyntheticOptions{People: 15, Days: 45}).join(t)
	personal, crowd := SystemID{"personal", "L2"}, SystemID{"crowd", "L0"}
	evaluate := func(change func(*Options, **StudySummary)) *Result {
		opts, study := DefaultOptions(), &StudySummary{End: dayZero, Entrants: []SystemID{personal}}
		change(&opts, &study)
		result, err := j.evaluate(t.Context(), opts, study)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	alone := systemNamed(t, evaluate(func(o *Options, _ **StudySummary) { o.MinDays = 20 }), "personal")
	both := evaluate(func(_ *Options, s **StudySummary) { (*s).Entrants = []SystemID{personal, crowd} })
	shared := systemNamed(t, both, "personal")
	if alone.PersonalSkillBits != min(alone.Skill.R2.Bits, alone.Skill.Habit.Bits) || shared.PersonalSkillBits != alone.PersonalSkillBits || !math.IsNaN(systemNamed(t, both, "crowd").PersonalSkillBits) {
		t.Errorf("claims of %v and %v, with obstacles %v and %v", alone.PersonalSkillBits, shared.PersonalSkillBits, alone.Obstacles, shared.Obstacles)
	}
	if shared.Alpha != 0.025 || !(shared.Skill.R2.Low < alone.Skill.R2.Low) {
		t.Errorf("two entrants have alpha %v and a lower end of %v, against %v alone", shared.Alpha, shared.Skill.R2.Low, alone.Skill.R2.Low)
	}
	for cause, change := range map[string]func(*Options, **StudySummary){
		"retrospective": func(_ *Options, s **StudySummary) { *s = nil },
		"interim":       func(_ *Options, s **StudySummary) { (*s).Interim = true },
		"no end date":   func(_ *Options, s **StudySummary) { (*s).End = time.Time{} },
		"entrant":       func(_ *Options, s **StudySummary) { (*s).Entrants = []SystemID{crowd} },
		"a gap":         func(_ *Options, s **StudySummary) { (*s).obstacles = []string{"a gap"} },
		"alpha":         func(o *Options, _ **StudySummary) { o.Alpha = 0.1 },
		"warm_up_days":  func(o *Options, _ **StudySummary) { o.WarmUpDays = 13 },
		"learning_rate": func(o *Options, _ **StudySummary) { o.LearningRate = 0 },
	} {
		s := systemNamed(t, evaluate(change), "personal")
		if s.Verdict != Pass || !math.IsNaN(s.PersonalSkillBits) || len(s.Obstacles) != 1 || !strings.Contains(s.Obstacles[0], cause) {
			t.Errorf("%s: verdict %s, claim %v, obstacles %q", cause, s.Verdict, s.PersonalSkillBits, s.Obstacles)
		}
	}
}

func TestACopyOfR2HasNoSkill(t *testing.T) {
	panel, err := SyntheticPanel(SyntheticOptions{People: 10, Days: 40})
	if err != nil {
		t.Fatal(err)
	}
	copied, err := WalkForward(t.Context(), panel.Timeline, baselines.Routine(), WalkOptions{})
	if err != nil {
		t.Fatal(err)
	}
	s := recordSet{copied, panel.Outcomes}.evaluate(t, Options{}).Systems[0]
	if math.Abs(s.Skill.R2.Bits) > 1e-12 || s.Skill.Verdict != Fail || !(s.Permutation.P < 0.05) {
		t.Errorf("skill %+v\npermutation %+v", s.Skill.Gate, s.Permutation.Gate)
	}
}

func TestAnAddedBaselineMustBeBeatenToo(t *testing.T) {
	records := syntheticRecords(t, SyntheticOptions{People: 10, Days: 40})
	for _, f := range records.forecasts[200:] {
		if f.Model == "personal" && f.ParticipantID != "P001" {
			f.Model = "rival"
			records.forecasts = append(records.forecasts, f)
		}
	}
	for baseline, want := range map[string]Verdict{"crowd": Pass, "rival": Inconclusive} {
		result := records.evaluate(t, Options{BaselineModels: []string{baseline}})
		s := systemNamed(t, result, "personal")
		if len(result.Systems) != 2 || s.Skill.Verdict != want || warns(s.Warnings, "partial_baseline") != (baseline == "rival") {
			t.Errorf("against %s: %+v, warnings %v", baseline, s.Skill.Gate, s.Warnings)
		}
	}
}

func TestAPilotLearnsHowMuchMoreItNeeds(t *testing.T) {
	records := syntheticRecords(t, SyntheticOptions{People: 5, Days: 30, PerDay: 1})
	missed := records.outcomes[5*20].ForecastTime
	records.outcomes = slices.DeleteFunc(records.outcomes, func(o forecast.Outcome) bool { return o.ForecastTime.Equal(missed) })
	for _, s := range records.evaluate(t, Options{}).Systems {
		// 15 days of 5 forecasts are 125 forecasts, or 25 days, short of 200.
		c := s.Calibration
		if c.Verdict != Inconclusive || c.More.Days < 25 || c.More.Forecasts != 5*c.More.Days || !strings.Contains(c.Advice, "cannot pass calibration. It needs at least 25 more") {
			t.Errorf("%s: %+v", s.SystemID, c.Gate)
		}
		if skill := s.Skill; !(skill.R2.Low < skill.R2.High) || skill.Verdict == Inconclusive && skill.More.Days == 0 {
			t.Errorf("%s: %+v", s.SystemID, skill)
		}
	}
}
