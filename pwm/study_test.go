package pwm_test

import (
	"bytes"
	"cmp"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

var (
	personalSystem = pwm.SystemID{Model: "personal", EvidenceTier: "L2"}
	crowdSystem    = pwm.SystemID{Model: "crowd", EvidenceTier: "L0"}
)

// A madeUpStudy is a synthetic panel with the study that would be frozen for it.
type madeUpStudy struct {
	pwm.Study
	daysAWrite int
	forecasts  []forecast.Forecast
	outcomes   []forecast.Outcome
}

func newMadeUpStudy(t testing.TB, people, days, perDay int) madeUpStudy {
	return madeUp(t, pwm.SyntheticOptions{People: people, Days: days, PerDay: perDay, Start: studyOpens})
}

func madeUp(t testing.TB, opts pwm.SyntheticOptions) madeUpStudy {
	panel, err := pwm.SyntheticPanel(opts)
	noLedgerError(t, err)
	s := madeUpStudy{pwm.Study{End: studyDay(opts.Days), Entrants: []pwm.SystemID{personalSystem}}, 1, panel.Forecasts, panel.Outcomes}
	for _, o := range s.outcomes[:opts.People] {
		s.Roster = append(s.Roster, o.ParticipantID)
	}
	return s
}

// keeping returns the records for which keep is true.
func (s madeUpStudy) keeping(keep func(id string, at time.Time) bool) madeUpStudy {
	s.forecasts = slices.DeleteFunc(slices.Clone(s.forecasts), func(f forecast.Forecast) bool { return !keep(f.ParticipantID, f.Time) })
	s.outcomes = slices.DeleteFunc(slices.Clone(s.outcomes), func(o forecast.Outcome) bool { return !keep(o.ParticipantID, o.ForecastTime) })
	return s
}

func (s madeUpStudy) of(ids ...string) madeUpStudy {
	return s.keeping(func(id string, _ time.Time) bool { return slices.Contains(ids, id) })
}

// runDays seals each day's forecasts in the morning, and enters their outcomes on the next.
func (s madeUpStudy) runDays(l *testLedger, from, to int) *testLedger {
	for day := from; day < to; day += s.daysAWrite {
		next := studyDay(day + s.daysAWrite)
		today := s.keeping(func(_ string, at time.Time) bool { return !at.Before(studyDay(day)) && at.Before(next) })
		l.now = studyDay(day)
		l.ok(l.seal(today.forecasts...))
		l.now = next
		l.ok(l.resolve(today.outcomes...))
	}
	return l
}

// runAtOnce makes a final ledger in two writes.
func (s madeUpStudy) runAtOnce(t testing.TB) *testLedger {
	l := newTestLedger(t, s.Study)
	l.ok(l.seal(s.forecasts...))
	l.now = s.End.AddDate(0, 0, 1)
	l.ok(l.resolve(s.outcomes...))
	return l
}

func scoreLedgers(t testing.TB, opts pwm.EvaluateLedgersOptions, ledgers ...*testLedger) (*pwm.Result, error) {
	var dirs []string
	for _, l := range ledgers {
		dirs = append(dirs, l.dir)
	}
	return pwm.EvaluateLedgers(t.Context(), dirs, opts)
}

func scoredLedgers(t testing.TB, ledgers ...*testLedger) *pwm.Result {
	t.Helper()
	result, err := scoreLedgers(t, withCheckpoints(ledgers...), ledgers...)
	noLedgerError(t, err)
	return result
}

func withCheckpoints(ledgers ...*testLedger) (opts pwm.EvaluateLedgersOptions) {
	for _, l := range ledgers {
		opts.Checkpoints = append(opts.Checkpoints, l.published...)
	}
	return opts
}

func sealedSystem(result *pwm.Result, id pwm.SystemID) pwm.System {
	return result.Systems[slices.IndexFunc(result.Systems, func(s pwm.System) bool { return s.SystemID == id })]
}

// sameFigures compares results bit for bit, apart from what only ledgers can say.
func sameFigures(t *testing.T, name string, want, got *pwm.Result) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.IgnoreFields(pwm.Result{}, "Sealed", "Study", "Warnings"),
		cmpopts.IgnoreFields(pwm.Gate{}, "Advice", "More"), cmpopts.IgnoreFields(pwm.System{}, "CoverageGate.Needed", "CoverageGate.Found"),
		cmpopts.IgnoreFields(pwm.System{}, "PersonalSkillBits", "Obstacles", "Warnings")); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func TestNinetyDayStudyEarnsPersonalSkill(t *testing.T) {
	t.Parallel() // it mostly waits for the disk
	// A strong signal needs few forecasts.
	s := madeUp(t, pwm.SyntheticOptions{People: 6, Days: 90, PerDay: 1, Signal: 5, Start: studyOpens})
	s.daysAWrite = 10 // the pilot's test writes daily
	var ledgers []*testLedger
	for _, id := range s.Roster {
		ledgers = append(ledgers, s.of(id).runDays(newTestLedger(t, s.Study), 0, 80))
	}
	interim := scoredLedgers(t, ledgers...)
	if system := sealedSystem(interim, personalSystem); !interim.Study.Interim || system.Verdict != pwm.Pass || !math.IsNaN(system.PersonalSkillBits) {
		t.Errorf("on day 80: interim %t, %s, claim %v", interim.Study.Interim, system.Verdict, system.PersonalSkillBits)
	}
	for i, id := range s.Roster {
		s.of(id).runDays(ledgers[i], 80, 90)
	}
	slices.Reverse(ledgers)
	federated := scoredLedgers(t, ledgers...)
	system := sealedSystem(federated, personalSystem)
	if !federated.Sealed || federated.Study.Interim || federated.Study.Anchored != 6 || !(system.PersonalSkillBits > 0) || system.PersonalSkillBits != min(system.Skill.R2.Bits, system.Skill.Habit.Bits) {
		t.Fatalf("claim %v, obstacles %q, study %+v", system.PersonalSkillBits, system.Obstacles, federated.Study)
	}
	if crowd := sealedSystem(federated, crowdSystem); crowd.Verdict != pwm.Fail || !math.IsNaN(crowd.PersonalSkillBits) {
		t.Errorf("crowd: %s, claim %v", crowd.Verdict, crowd.PersonalSkillBits)
	}

	single := scoredLedgers(t, s.runAtOnce(t))
	sameFigures(t, "one ledger", federated, single)
	if got := sealedSystem(single, personalSystem).PersonalSkillBits; got != system.PersonalSkillBits {
		t.Errorf("one ledger claims %v, and six %v", got, system.PersonalSkillBits)
	}
	plain := s.scoreAsFiles(t)
	sameFigures(t, "plain files", federated, plain)
	if plain.Sealed || !math.IsNaN(sealedSystem(plain, personalSystem).PersonalSkillBits) {
		t.Error("plain files make a claim")
	}
}

func (s madeUpStudy) scoreAsFiles(t *testing.T) *pwm.Result {
	var forecasts, outcomes bytes.Buffer
	files := pwm.Files{Forecasts: []string{t.TempDir() + "/forecasts.jsonl"}, Outcomes: []string{t.TempDir() + "/outcomes.jsonl"}}
	noLedgerError(t, cmp.Or(casefmt.WriteForecasts(&forecasts, s.forecasts), casefmt.WriteOutcomes(&outcomes, s.outcomes)))
	noLedgerError(t, cmp.Or(os.WriteFile(files.Forecasts[0], forecasts.Bytes(), 0o600), os.WriteFile(files.Outcomes[0], outcomes.Bytes(), 0o600)))
	result, err := pwm.EvaluateFiles(t.Context(), files, pwm.Options{})
	noLedgerError(t, err)
	return result
}

func TestRealPanelScoresAlikeFromALedger(t *testing.T) {
	s := madeUpStudy{Study: pwm.Study{End: time.Date(2025, 9, 1, 0, 0, 0, 0, time.UTC)}}
	_, err := casefmt.ReadForecasts(t.Context(), testkit.RealData(t, "time-use", "forecasts.jsonl"), casefmt.Options{}, func(f forecast.Forecast) error {
		s.forecasts = append(s.forecasts, f)
		return nil
	})
	noLedgerError(t, err)
	_, err = casefmt.ReadOutcomes(t.Context(), testkit.RealData(t, "time-use", "outcomes.jsonl"), casefmt.Options{}, func(o forecast.Outcome) error {
		s.outcomes = append(s.outcomes, o)
		return nil
	})
	noLedgerError(t, err)
	result := scoredLedgers(t, s.runAtOnce(t))
	sameFigures(t, "ledger", s.scoreAsFiles(t), result)
	if result.Study.NeverResolved != 987 || result.Study.Instances != 5280 { // as the data's description says
		t.Errorf("study = %+v", result.Study)
	}

	private := s.relabelled(sharedSecret)
	private.Private, private.PublicLabels = true, []string{"other"}
	sameUpToRounding(t, scoredLedgers(t, s.relabelled(ownLabel).runAtOnce(t)), scoredLedgers(t, private.runAtOnce(t)))
}

// pilotLedger is 5 people over 30 days with two models, a project that is added
// half way, a day on which nothing ran, and an outcome that was mistyped.
func pilotLedger(t testing.TB) (*testLedger, madeUpStudy) {
	s := newMadeUpStudy(t, 5, 30, 1).keeping(func(_ string, at time.Time) bool { return !at.Equal(studyDay(20)) })
	s.Name, s.Entrants = "pilot", []pwm.SystemID{personalSystem, crowdSystem}
	isNew := func(id string, at time.Time) bool { return id == "P002" && !at.Before(studyDay(15)) }
	for i, f := range s.forecasts {
		if isNew(f.ParticipantID, f.Time) {
			probabilities := []float64{0.1}
			for _, p := range f.Probabilities {
				probabilities = append(probabilities, 0.9*p)
			}
			s.forecasts[i].Answers, s.forecasts[i].Probabilities = slices.Concat([]string{"greenhouse"}, f.Answers), probabilities
		}
	}
	for i, o := range s.outcomes {
		if isNew(o.ParticipantID, o.ForecastTime) {
			s.outcomes[i].Answers = slices.Concat([]string{"greenhouse"}, o.Answers)
			if o.ForecastTime.Equal(studyDay(24)) {
				s.outcomes[i].Answer = "greenhouse"
			}
		}
	}
	typed, right := s.keeping(func(string, time.Time) bool { return true }), s.outcomes[len(s.outcomes)-10]
	typed.outcomes[len(s.outcomes)-10].Answer = right.Answers[(slices.Index(right.Answers, right.Answer)+1)%4]
	l := typed.runDays(newTestLedger(t, s.Study), 0, 30)
	l.ok(l.amend(right))
	return l, s
}

func TestPilotGivesAUsefulReport(t *testing.T) {
	l, s := pilotLedger(t)
	if got := ledgerWarningCodes(s.Obstacles(pwm.StudyPlan{Start: studyOpens, ForecastsPerDay: 1})); got != "study_few_forecasts" {
		t.Errorf("at the start the study is told %q", got)
	}
	result := scoredLedgers(t, l)
	if study := result.Study; study.Interim || study.Amended != 1 || study.Instances != 5*29 {
		t.Errorf("study = %+v", study)
	}
	system := sealedSystem(result, personalSystem)
	if want := sealedSystem(s.scoreAsFiles(t), personalSystem); system.LogScoreBits != want.LogScoreBits || system.Skill.R2.Bits != want.Skill.R2.Bits {
		t.Errorf("log score %v, and %v with the outcome typed right", system.LogScoreBits, want.LogScoreBits)
	}
	// The added project pauses one person's scoring for 14 days, on one of which nothing ran.
	if r2 := system.Skill.R2; system.Scored != 5*15-13 || system.Alpha != 0.025 || system.Verdict != pwm.Inconclusive || !(r2.Low < r2.Bits && r2.Bits < r2.High) {
		t.Errorf("%d scored at α = %v: %s, %+v", system.Scored, system.Alpha, system.Verdict, r2)
	}
	var report bytes.Buffer
	noLedgerError(t, cmp.Or(result.WriteMarkdown(&report), result.WriteJSON(&report)))
	for _, gate := range []pwm.Gate{system.Skill.Gate, system.Calibration.Gate, system.Permutation.Gate} {
		if gate.Verdict == pwm.Inconclusive && (gate.More != pwm.Shortfall{} || !strings.Contains(report.String(), gate.Advice)) {
			t.Errorf("an undecided gate of a final result: %+v", gate)
		}
	}
	if text := report.String(); strings.Contains(text, "more scored day") || !strings.Contains(text, "takes a new study") {
		t.Errorf("the final report asks for more days:\n%s", text)
	}
	result.Systems[0].Alpha = 0.05 / 3
	if !strings.Contains(testkit.Written(t, result.WriteMarkdown), "α = 0.0167") {
		t.Error("α is not rounded to three digits")
	}
	for _, private := range []string{"P002", "greenhouse", "mistyped", l.dir} {
		if strings.Contains(report.String(), private) {
			t.Errorf("the report holds %q", private)
		}
	}
}

func TestObstaclesOfAPlan(t *testing.T) {
	// 5 people × (34 − 14) days × 2 a day = 200 scored forecasts.
	enough := pwm.Study{End: studyDay(34), Roster: strings.Fields("a b c d e"), Entrants: []pwm.SystemID{informed}, Settings: pwm.DefaultSettings()}
	for want, change := range map[string]func(*pwm.Study, *pwm.StudyPlan){
		"":                    func(*pwm.Study, *pwm.StudyPlan) {},
		"study_few_forecasts": func(s *pwm.Study, _ *pwm.StudyPlan) { s.FollowDays = 33 },
		"study_few_days":      func(_ *pwm.Study, p *pwm.StudyPlan) { p.Horizon = 6 * 24 * time.Hour },
		"study_loosened":      func(s *pwm.Study, _ *pwm.StudyPlan) { s.Settings.WarmUpDays = 7 },
		// 3! = 6 permutations do not do for α = 1/20.
		"study_few_people": func(s *pwm.Study, p *pwm.StudyPlan) {
			s.Roster, s.Entrants, p.ForecastsPerDay = s.Roster[:3], []pwm.SystemID{informed, crowdSystem}, 4
		},
		"study_no_end study_no_entrants study_no_roster": func(s *pwm.Study, _ *pwm.StudyPlan) { *s = pwm.Study{} },
	} {
		study, plan := enough, pwm.StudyPlan{Start: studyOpens, ForecastsPerDay: 2}
		change(&study, &plan)
		if got := ledgerWarningCodes(study.Obstacles(plan)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCreateLedgerChecksAndKeepsTheStudy(t *testing.T) {
	study := pwm.Study{Name: "n", End: studyDay(9).UTC(), FollowDays: 3, Roster: []string{"ana", "zoë"}, Entrants: []pwm.SystemID{informed}, Settings: pwm.DefaultSettings()}
	study.Settings.Seed = math.MaxUint64
	l := newTestLedger(t, study)
	if diff := gocmp.Diff(study, l.clone(t).Study()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for want, change := range map[string]func(*pwm.Study){
		"has passed":      func(s *pwm.Study) { s.End = studyDay(-1) },
		`"zoë" twice`:     func(s *pwm.Study) { s.Roster = []string{"zoë", " zoe\u0308"} },
		"listed twice":    func(s *pwm.Study) { s.Entrants = []pwm.SystemID{informed, informed} },
		"setting alpha":   func(s *pwm.Study) { s.Settings.Alpha = math.NaN() },
		"followed for -1": func(s *pwm.Study) { s.FollowDays = -1 },
	} {
		_, err := pwm.CreateLedger(t.Context(), t.TempDir(), varied(study, change), l.options())
		wantLedgerError(t, err, forecast.ErrInvalid, want)
	}
	_, err := pwm.CreateLedger(t.Context(), l.dir, varied(study, func(s *pwm.Study) { s.End = studyDay(5) }), l.options())
	wantLedgerError(t, err, forecast.ErrInvalid, "differs in its end")
	_, err = pwm.OpenLedger(t.Context(), t.TempDir(), pwm.LedgerOptions{})
	wantLedgerError(t, err, forecast.ErrInvalid, "is not a ledger")
}
