package pwm_test

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

// earningStudy passes by the numbers with room to spare. It has one system.
func earningStudy(t *testing.T) madeUpStudy {
	if testing.Short() {
		t.Skip("the 90-day study takes the same path")
	}
	s := newMadeUpStudy(t, 10, 60, 2)
	s.forecasts = slices.DeleteFunc(s.forecasts, func(f forecast.Forecast) bool { return f.Model != personalSystem.Model })
	return s
}

// wantObstacle expects a pass by the numbers whose claim is withheld for one
// reason alone, or a claim if text is empty.
func wantObstacle(t *testing.T, result *pwm.Result, text string) {
	t.Helper()
	system := sealedSystem(result, personalSystem)
	claimed, obstacles := !math.IsNaN(system.PersonalSkillBits), strings.Join(system.Obstacles, " ")
	if system.Verdict != pwm.Pass || claimed != (text == "") || len(system.Obstacles) > 1 || !strings.Contains(obstacles, text) {
		t.Errorf("%s, claim %v, obstacles %q; want the obstacle %q", system.Reason, system.PersonalSkillBits, obstacles, text)
	}
}

func TestClaimNeedsAFullyFrozenStudy(t *testing.T) {
	earning := earningStudy(t)
	for want, change := range map[string]func(*madeUpStudy){
		"no roster":               func(s *madeUpStudy) { s.Roster = nil },
		"not named as an entrant": func(s *madeUpStudy) { s.Entrants = []pwm.SystemID{crowdSystem} },
		"warm_up_days":            func(s *madeUpStudy) { s.Settings = pwm.DefaultSettings(); s.Settings.WarmUpDays = 13 },
	} {
		wantObstacle(t, scoredLedgers(t, varied(earning, change).runAtOnce(t)), want)
	}
}

func TestLeavingOutALedgerCostsTheClaim(t *testing.T) {
	s := earningStudy(t)
	most, last := s.of(s.Roster[:9]...).runAtOnce(t), s.of(s.Roster[9]).runAtOnce(t)
	whole := scoredLedgers(t, most, last)
	wantObstacle(t, whole, "")
	partial := scoredLedgers(t, most)
	wantObstacle(t, partial, "no forecast for 1 of the 10 people")

	// An empty ledger of the same study does not stand in for the real one.
	decoy := newTestLedger(t, s.Study)
	decoy.now = last.now
	decoy.checkpoint()
	wantObstacle(t, scoredLedgers(t, most, decoy), "no forecast for 1 of the 10 people")
	_, err := scoreLedgers(t, pwm.EvaluateLedgersOptions{Checkpoints: [][]byte{last.checkpoint()}}, most, decoy)
	wantLedgerError(t, err, pwm.ErrDamaged, "left out, or made anew")

	most.ok(most.erase(s.Roster[9]))
	_, err = scoreLedgers(t, pwm.EvaluateLedgersOptions{}, most, last)
	wantLedgerError(t, err, forecast.ErrInvalid, "erase them there too")
}

func TestErasureIsCountedAndBounded(t *testing.T) {
	s := earningStudy(t)
	first, second := s.of(s.Roster[:5]...).runAtOnce(t), s.of(s.Roster[5:]...).runAtOnce(t)
	first.ok(first.erase(s.Roster[0]))
	first.ok(first.erase(s.Roster[1]))
	second.ok(second.erase(s.Roster[1]))
	result := scoredLedgers(t, first, second)
	wantObstacle(t, result, "")
	sameFigures(t, "as if they had never joined", s.of(s.Roster[2:]...).scoreAsFiles(t), result)
	codes := ledgerWarningCodes(append(result.Warnings, result.Systems[0].Warnings...))
	if study := result.Study; study.Erased != 2 || study.ErasedForecasts != 2*60*2 || study.Missing != 0 ||
		!strings.Contains(codes, "erasure_incomplete") || !strings.Contains(codes, "claim_attrition") {
		t.Errorf("study = %+v, warnings %s", study, codes)
	}
	first.ok(first.erase(s.Roster[2]))
	wantObstacle(t, scoredLedgers(t, first, second), "3 withdrew")
}

func TestStoppingEarlyCostsTheClaim(t *testing.T) {
	s := earningStudy(t)
	s.End = studyDay(70)
	l := newTestLedger(t, s.Study)
	l.ok(l.seal(s.forecasts...))
	l.now = studyDay(60)
	l.ok(l.resolve(s.outcomes...))
	wantObstacle(t, scoredLedgers(t, l), "interim")

	l.now = s.End
	l.checkpoint()
	wantObstacle(t, scoredLedgers(t, l), "10 stopped early")

	s.FollowDays = 60
	planned := s.runAtOnce(t)
	wantObstacle(t, scoredLedgers(t, planned), "")
	result, err := scoreLedgers(t, pwm.EvaluateLedgersOptions{Checkpoints: planned.published, Now: func() time.Time { return studyDay(61) }}, planned)
	noLedgerError(t, err)
	wantObstacle(t, result, "in the future")

}

func TestDropoutsAreReportedAndCostTheClaimOnlyIfMostLeave(t *testing.T) {
	pausing := func(last string) *pwm.Result {
		return scoredLedgers(t, earningStudy(t).keeping(func(id string, at time.Time) bool {
			return id > last || at.Before(studyDay(40)) || at.After(studyDay(59))
		}).runAtOnce(t))
	}
	half := pausing("P005")
	wantObstacle(t, half, "")
	if got := ledgerWarningCodes(half.Warnings); !strings.Contains(got, "many_stopped") {
		t.Errorf("warnings: %s", got)
	}
	wantObstacle(t, pausing("P006"), "6 stopped early")
}

func TestLedgerIsFinalOnlyAfterItsLastHorizon(t *testing.T) {
	l := newTestLedger(t, pwm.Study{End: studyDay(2)})
	l.ok(l.seal(varied(dailyForecast("ana", 1), func(f *forecast.Forecast) { f.Horizon = 72 * time.Hour })))
	for day, want := range []bool{false, false, false, false, true, true} {
		l.now = studyDay(day)
		l.checkpoint()
		if status := l.status(); status.Final != want || (status.Entries == 4) != want {
			t.Errorf("day %d: %+v", day, status)
		}
	}
}

func TestUnansweredInstancesAreCountedAndBounded(t *testing.T) {
	s := earningStudy(t)
	byFifth := make([][]forecast.Outcome, 5)
	for i, o := range s.outcomes {
		byFifth[i/10%5] = append(byFifth[i/10%5], o)
	}
	s.outcomes = slices.Concat(byFifth[3:]...)
	l := s.runAtOnce(t)
	wantObstacle(t, scoredLedgers(t, l), "never resolved: 720 of 1200")

	l.ok(l.resolve(byFifth[2]...))
	result := scoredLedgers(t, l)
	wantObstacle(t, result, "")
	if got := ledgerWarningCodes(append(result.Warnings, result.Systems[0].Warnings...)); !strings.Contains(got, "many_unresolved") || !strings.Contains(got, "claim_attrition") {
		t.Errorf("warnings: %s", got)
	}
}

// The outcomes are redrawn so that the system is often wrong, and its owner then
// amends or voids exactly those.
func TestClaimCannotRestOnAmendingOrVoidingBadDays(t *testing.T) {
	s := earningStudy(t)
	truth := slices.Clone(s.outcomes)
	var corrections []forecast.Outcome
	var refs []string
	for i, f := range s.forecasts {
		if worst := f.Answers[slices.Index(f.Probabilities, slices.Min(f.Probabilities))]; i%7 == 0 {
			s.outcomes[i].Answer = worst
			refs = append(refs, f.Ref())
			if worst != truth[i].Answer {
				corrections = append(corrections, truth[i])
			}
		}
	}
	amended := s.runAtOnce(t)
	if verdict := scoredLedgers(t, amended).Systems[0].Verdict; verdict == pwm.Pass {
		t.Fatal("the system passes before any edit")
	}
	voided := amended.clone(t)
	amended.ok(amended.amend(corrections...))
	voided.ok(voided.void(refs...))
	for _, l := range []*testLedger{amended, voided} {
		result := scoredLedgers(t, l)
		wantObstacle(t, result, "unedited record")
		if got := result.Study.Amended + result.Study.Voided; got != len(corrections) && got != len(refs) {
			t.Errorf("study = %+v", result.Study)
		}
	}
}

func TestHonestCorrectionsKeepTheClaim(t *testing.T) {
	s := earningStudy(t)
	s.outcomes[5].Answers = slices.Concat(s.outcomes[5].Answers[1:], s.outcomes[5].Answers[:1])
	s.outcomes[6].ResolutionTime = studyDay(4)
	l := s.runAtOnce(t)
	l.ok(l.amend(varied(s.outcomes[900], func(o *forecast.Outcome) { o.Answer = o.Answers[(slices.Index(o.Answers, o.Answer)+1)%4] })))
	l.ok(l.void(s.outcomes[901].Ref()))
	l.ok(l.resolve(varied(s.outcomes[0], func(o *forecast.Outcome) { o.ForecastTime = studyDay(-3) })))

	// A scorer sees the corrected record alone, and leaves the ledger as it was.
	calls, before := 0, l.files()
	counted := forecast.ScorerFunc("log", func(d forecast.Distribution, answer string) (float64, error) {
		calls++
		return forecast.LogScore{Floor: 1e-4}.Score(d, answer)
	})
	result, err := scoreLedgers(t, pwm.EvaluateLedgersOptions{Checkpoints: l.published, Scorers: []forecast.Scorer[forecast.Distribution, string]{counted}}, l)
	noLedgerError(t, err)
	system := result.Systems[0]
	if score := system.Scores[0]; calls != 3*system.Scored || !(math.Abs(score.R2-score.Mean-system.PersonalSkillBits) < 1e-12) || !maps.EqualFunc(before, l.files(), bytes.Equal) {
		t.Errorf("%d calls for %d forecasts gave %+v", calls, system.Scored, score)
	}
	wantObstacle(t, result, "")
	if s := result.Study; [...]int{s.Amended, s.Voided, s.Respelled, s.ResolvedLate, s.History, s.LateHistory} != [...]int{1, 1, 1, 1, 1, 1} {
		t.Errorf("study = %+v", s)
	}
}

// A routine that is told of no outcome until the end learns nothing, and is easy to beat.
func TestClaimCannotRestOnStarvingTheBaselines(t *testing.T) {
	s := earningStudy(t)
	onTime := s.scoreAsFiles(t).Systems[0].Skill.R2
	for i := range s.outcomes {
		s.outcomes[i].ResolutionTime = s.End
	}
	result := scoredLedgers(t, s.runAtOnce(t))
	if system := result.Systems[0]; system.Claims() || !(onTime.High < system.Skill.R2.Bits) {
		t.Errorf("claim %v with %+v, and %+v on time", system.PersonalSkillBits, system.Skill.R2, onTime)
	}
	if result.Study.ResolvedLate < 58*20 {
		t.Errorf("study = %+v", result.Study)
	}
}

func TestVoidingTheWorstForecastsReducesTheClaim(t *testing.T) {
	s := earningStudy(t)
	unedited := s.scoreAsFiles(t).Systems[0].Skill
	var refs []string
	for i, f := range s.forecasts {
		if f.Probabilities[slices.Index(f.Answers, s.outcomes[i].Answer)] < 0.08 {
			refs = append(refs, f.Ref())
		}
	}
	l := s.runAtOnce(t)
	l.ok(l.void(refs...))
	result := scoredLedgers(t, l)
	wantObstacle(t, result, "")
	system := result.Systems[0]
	isLowerEnd := system.PersonalSkillBits == unedited.R2.Low || system.PersonalSkillBits == unedited.Habit.Low
	if !isLowerEnd || !strings.Contains(ledgerWarningCodes(system.Warnings), "claim_reduced") {
		t.Errorf("with %d voided: claim %v from %+v, warnings %v", len(refs), system.PersonalSkillBits, system.Skill.R2, system.Warnings)
	}
}

func TestHistoryShortensTheWarmUpAndCostsNoCoverage(t *testing.T) {
	s := earningStudy(t)
	isHistory := func(id string, at time.Time) bool { return id == "P001" && at.Before(studyDay(30)) }
	l := newTestLedger(t, s.Study)
	l.ok(l.seal(s.of(s.Roster[1:]...).forecasts...))
	l.now = studyDay(30)
	l.ok(l.resolve(s.keeping(isHistory).outcomes...))
	rest := s.keeping(func(id string, at time.Time) bool { return !isHistory(id, at) })
	l.ok(l.seal(rest.forecasts...))
	l.now = s.End
	l.ok(l.resolve(rest.outcomes...))
	result := scoredLedgers(t, l)
	wantObstacle(t, result, "")
	// The panel's days start at 08:00, so the calendar's 14 days hold 28 questions.
	if system := result.Systems[0]; system.Coverage != 1 || system.Scored != 9*(120-28)+60 || result.Study.History != 60 || result.Study.LateHistory != 0 {
		t.Errorf("coverage %v, %d scored, study %+v", system.Coverage, system.Scored, result.Study)
	}
}

func TestEvaluateLedgersRefusesLedgersThatDoNotBelongTogether(t *testing.T) {
	study := pwm.Study{End: studyDay(9), Roster: []string{"ana", "ben"}, Entrants: []pwm.SystemID{informed}, Settings: pwm.DefaultSettings()}
	l := newTestLedger(t, study)
	old := l.clone(t)
	l.now = studyDay(1)
	published := l.ok(l.resolve(outcomeFor(dailyForecast("ana", 0), "work"))).Checkpoint
	for part, change := range map[string]func(*pwm.Study){
		"name":     func(s *pwm.Study) { s.Name = "other" },
		"settings": func(s *pwm.Study) { s.Settings.Seed = 1 },
		"end":      func(s *pwm.Study) { s.End = studyDay(8) },
		"days":     func(s *pwm.Study) { s.FollowDays = 5 },
		"entrants": func(s *pwm.Study) { s.Entrants = nil },
		"roster":   func(s *pwm.Study) { s.Roster = []string{"ana", "cy"} },
	} {
		_, err := scoreLedgers(t, pwm.EvaluateLedgersOptions{}, l, newTestLedger(t, varied(study, change)))
		wantLedgerError(t, err, forecast.ErrInvalid, "differ in their "+part)
	}

	// This ledger does not know of the outcome, and so accepts the forecast.
	accomplice := newTestLedger(t, study)
	accomplice.ok(accomplice.seal(dailyForecast("ana", 0)))
	_, err := scoreLedgers(t, pwm.EvaluateLedgersOptions{}, l, accomplice)
	wantLedgerError(t, err, forecast.ErrInvalid, "has records in both")
	_, err = scoreLedgers(t, pwm.EvaluateLedgersOptions{}, l, old)
	wantLedgerError(t, err, forecast.ErrInvalid, "are the same ledger")
	_, err = scoreLedgers(t, pwm.EvaluateLedgersOptions{Checkpoints: [][]byte{published}}, old)
	wantLedgerError(t, err, pwm.ErrDamaged, "an old copy")
	_, err = scoreLedgers(t, pwm.EvaluateLedgersOptions{})
	wantLedgerError(t, err, forecast.ErrInvalid, "no ledger")
	l.overwrite("log.jsonl", []byte(strings.Replace(string(l.files()["log.jsonl"]), `"outcome":"work"`, `"outcome":"home"`, 1)))
	_, err = scoreLedgers(t, pwm.EvaluateLedgersOptions{}, l)
	wantLedgerError(t, err, pwm.ErrDamaged, "log.jsonl:5: the record does not match its hash")
}
