package pwm_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

func secondsLater(f forecast.Forecast, seconds int, question string) forecast.Forecast {
	f.Time, f.Question = f.Time.Add(time.Duration(seconds)*time.Second), question
	return f
}

func TestQuestionsSecondsApartAreInstancesOfTheirOwn(t *testing.T) {
	for _, private := range []bool{false, true} {
		l := newTestLedger(t, pwm.Study{Private: private})
		first := dailyForecast("ana", 0)
		second, before := secondsLater(first, 1, "And the 10:00 meeting?"), secondsLater(first, -1, "And the 11:00 meeting?")
		l.ok(l.seal(first, second, before))
		_, err := l.seal(secondsLater(first, 0, "And lunch?"))
		wantLedgerError(t, err, forecast.ErrInvalid, "space the two by a second")
		_, err = l.seal(secondsLater(first, 30, second.Question))
		wantLedgerError(t, err, forecast.ErrInvalid, "use the scheduled time")

		l.now = studyDay(2)
		_, err = l.resolve(outcomeFor(secondsLater(first, 2, ""), "work"))
		wantLedgerError(t, err, forecast.ErrInvalid, "by under a minute")
		history := dailyForecast("ana", -1)
		want := []forecast.Outcome{outcomeFor(first, "home"), outcomeFor(second, "work"), outcomeFor(history, "work"), outcomeFor(secondsLater(history, 1, ""), "home")}
		l.ok(l.resolve(want[1], outcomeFor(before, "other"), want[0], want[2], want[3]))
		l.ok(l.void(before.Ref()))
		want[0].Question, want[1].Question = first.Question, second.Question
		if diff := cmp.Diff(want, l.outcomes()); diff != "" {
			t.Error(diff)
		}
		if result := scoredLedgers(t, l); result.Systems[0].Resolved != 2 || strings.Contains(ledgerWarningCodes(result.Warnings), "near_miss") {
			t.Errorf("%d resolved, warnings %v", result.Systems[0].Resolved, result.Warnings)
		}
	}
}

func TestALedgerWithoutBaselinesOrAScheduleIsVersion2(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	if !l.mentions(`"format_version":2,`) || !l.mentions("format_version 2") || !l.mentions(`"method":2`) {
		t.Errorf("%s", l.files()["log.jsonl"])
	}
	l.overwrite("log.jsonl", bytes.Replace(l.files()["log.jsonl"], []byte(`version":2`), []byte(`version":1`), 1))
	_, err := l.verify()
	wantLedgerError(t, err, pwm.ErrDamaged, "key and version")
}

func TestLedgersOfVersions1And2TakeRecordsAndScoreTogether(t *testing.T) {
	second := newTestLedger(t, pwm.Study{End: studyDay(1), Roster: []string{"ana", "ben"}})
	first := second.storedAgain(1, `"method":2,`, "")
	for id, l := range map[string]*testLedger{"ana": first, "ben": second} {
		l.ok(l.seal(dailyForecast(id, 0)))
		l.now = studyDay(1)
		l.ok(l.resolve(outcomeFor(dailyForecast(id, 0), "work")))
	}
	result := scoredLedgers(t, first, second)
	if !first.mentions("format_version 1") || !second.mentions("format_version 2") || result.Systems[0].Resolved != 2 || result.Study.Interim {
		t.Errorf("%+v", result.Study)
	}
}

func TestANewClientJoinsTheReleasedSample(t *testing.T) {
	sample := (&testLedger{dir: filepath.Join(ledgerSample, "ledger")}).clone(t) // one of its roster was erased
	joiner := &testLedger{t: t, dir: t.TempDir(), now: sample.Study().End.Add(-time.Hour)}
	var err error
	joiner.Ledger, err = pwm.CreateLedgerLike(t.Context(), joiner.dir, sample.Ledger, joiner.options())
	noLedgerError(t, err)
	if diff := cmp.Diff(sample.Study(), joiner.Study()); diff != "" || !joiner.mentions(`"format_version":2,`) {
		t.Errorf("the studies differ, or the version is not 2:\n%s", diff)
	}
	studyOf := func(l *testLedger) []byte {
		_, record, _ := bytes.Cut(logLines(l.files()["log.jsonl"])[1], []byte(`"record":`))
		return bytes.Replace(record, []byte(`"method":2,`), nil, 1)
	}
	if got, want := studyOf(joiner), studyOf(sample); len(want) == 0 || !bytes.Equal(got, want) {
		t.Errorf("the study is stored as %s, and the first release stored %s", got, want)
	}
	joiner.now = sample.Study().End
	joiner.checkpoint()
	alone, together := scoredLedgers(t, sample), scoredLedgers(t, sample, joiner)
	sameFigures(t, "with the new client", alone, together)
	if together.Study.Erased != 1 || together.Study.Interim {
		t.Errorf("%+v", together.Study)
	}
}

func TestABoundLedgerStaysBound(t *testing.T) {
	l, study := &testLedger{t: t, dir: t.TempDir(), now: studyDay(0)}, pwm.Study{Roster: []string{"ana", "ben"}}
	create := func(holds ...string) (err error) {
		l.Ledger, err = pwm.CreateLedger(t.Context(), l.dir, study, varied(l.options(), func(o *pwm.LedgerOptions) { o.Holds = holds }))
		return err
	}
	wantLedgerError(t, create("cy"), forecast.ErrInvalid, "not on the study's roster")
	noLedgerError(t, create(" ben"))
	wantLedgerError(t, create("ana"), forecast.ErrInvalid, "not bound to these participants")
	noLedgerError(t, create())
	l.ok(l.seal(dailyForecast("ben", 0)))
	_, err := l.resolve(outcomeFor(dailyForecast("ana", -3), "work"))
	wantLedgerError(t, err, forecast.ErrInvalid, `give the record to the ledger of "ana"`)
	l.ok(l.erase("ana"))
}

func TestVoidingOnTheWrongLedgerUnblocksScoring(t *testing.T) {
	t.Parallel()
	s := earningStudy(t)
	own, other := s.of(s.Roster[0]).runAtOnce(t), s.of(s.Roster[1:]...)
	want := scoredLedgers(t, own, other.runAtOnce(t))
	for _, days := range []int{1, 60} {
		stray, with := s.of(s.Roster[0]).onDays(0, days), other
		with.forecasts = slices.Concat(other.forecasts, stray.forecasts)
		wrong := with.runAtOnce(t)
		_, err := scoreLedgers(t, pwm.EvaluateLedgersOptions{}, own, wrong)
		wantLedgerError(t, err, forecast.ErrInvalid, "void those that went to the wrong one")
		var refs []string
		for _, o := range stray.outcomes {
			refs = append(refs, o.Ref())
		}
		wrong.ok(wrong.void(refs...))
		for _, got := range []*pwm.Result{scoredLedgers(t, own, wrong), scoredLedgers(t, wrong, own)} {
			sameFigures(t, "with stray records", want, got)
			if got.Study.Misrouted != 2*days || got.Study.Voided != 0 || got.Systems[0].Claims() != (days == 1) {
				t.Errorf("%d days: %+v, obstacles %q", days, got.Study, got.Systems[0].Obstacles)
			}
			if days == 60 {
				wantObstacle(t, got, "the better set of forecasts could have been kept")
			}
		}
	}
}

func TestTheClaimFollowsThePrimaryTasks(t *testing.T) {
	t.Parallel()
	s := earningStudy(t)
	task, want := s.forecasts[0].Task, scoredLedgers(t, s.runAtOnce(t))
	withIdle := s // two more tasks are asked and never answered
	for _, f := range s.forecasts {
		withIdle.forecasts = append(withIdle.forecasts, varied(f, func(f *forecast.Forecast) { f.Task = "mood" }), varied(f, func(f *forecast.Forecast) { f.Task = "sleep" }))
	}
	wantObstacle(t, scoredLedgers(t, withIdle.runAtOnce(t)), "voided or never resolved")
	withIdle.PrimaryTasks = []string{task}
	if got := scoredLedgers(t, withIdle.runAtOnce(t)).Systems[0]; got.PersonalSkillBits != want.Systems[0].PersonalSkillBits {
		t.Errorf("claim %v, want %v; obstacles %q", got.PersonalSkillBits, want.Systems[0].PersonalSkillBits, got.Obstacles)
	}

	s.PrimaryTasks = []string{task}
	s.forecasts = slices.Clone(s.forecasts)
	for i, f := range s.forecasts {
		if f.ParticipantID == s.Roster[0] {
			s.forecasts[i].Task = "mood"
		}
	}
	s.outcomes = s.of(s.Roster[1:]...).outcomes
	wantObstacle(t, scoredLedgers(t, s.runAtOnce(t)), "no forecast for 1 of the 10")
	l := newTestLedger(t, s.Study)
	if got := ledgerWarningCodes(l.ok(l.seal(s.forecasts[0])).Warnings); got != "no_primary_task" {
		t.Errorf("sealing another task alone is told %q", got)
	}
}

func TestInitAndEraseWarnOfTheLastSparePerson(t *testing.T) {
	// The identity test needs n! > 1/0.05, and so 4 people.
	study := pwm.Study{Roster: []string{"a", "b", "c", "d", "e"}, Entrants: []pwm.SystemID{informed}}
	if got := ledgerWarningCodes(study.Warnings()); got != "" {
		t.Errorf("with five: %s", got)
	}
	if got := ledgerWarningCodes(varied(study, func(s *pwm.Study) { s.Roster = s.Roster[:4] }).Warnings()); got != "study_no_spare_person" {
		t.Errorf("with four: %s", got)
	}
	l := newTestLedger(t, study)
	for i, want := range []string{"study_no_spare_person", "study_few_people many_erased"} {
		if got := ledgerWarningCodes(l.ok(l.erase(study.Roster[i])).Warnings); got != want {
			t.Errorf("erasure %d: got %q, want %q", i+1, got, want)
		}
	}
}

func TestAgendaSortsWhatIsOpen(t *testing.T) {
	rival := pwm.SystemID{Model: "rival", EvidenceTier: "L1"}
	l := newTestLedger(t, pwm.Study{Private: true, End: studyDay(9), Roster: []string{"ana", "ben"}, Entrants: []pwm.SystemID{informed, rival}})
	on := func(day int) forecast.Forecast { return dailyForecast("ana", day) }
	l.ok(l.seal(on(0), on(1), on(2), on(3), on(4), on(5), on(6), on(7)))
	l.now = studyDay(6)
	l.ok(l.resolve(outcomeFor(on(0), "work"), outcomeFor(on(1), "")))
	l.ok(l.void(on(2).Ref()))
	got, err := l.Agenda(t.Context())
	noLedgerError(t, err)
	open := func(day int) pwm.OpenInstance {
		return pwm.OpenInstance{Ref: on(day).Ref(), Question: on(day).Question, Deadline: studyDay(day + 1)}
	}
	unsealed := func(day int) pwm.OpenInstance {
		return varied(open(day), func(o *pwm.OpenInstance) {
			o.Deadline, o.Entrants = studyDay(day).Add(time.Hour), []pwm.SystemID{rival}
		})
	}
	want := &pwm.Agenda{
		Time: studyDay(6), FinalAt: studyDay(9), Unasked: []string{"ben"}, Unsealed: []pwm.OpenInstance{unsealed(6), unsealed(7)},
		Overdue: []pwm.OpenInstance{open(3)}, Due: []pwm.OpenInstance{open(4), open(5)}, Pending: []pwm.OpenInstance{open(6), open(7)},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if text := testkit.Written(t, got.WriteText); !strings.Contains(text, "1 overdue, 2 due and 2 pending") || !strings.Contains(text, on(3).Ref()) {
		t.Error(text)
	}
}

func TestAZeroLedgerReturnsErrors(t *testing.T) {
	ctx, f := t.Context(), dailyForecast("ana", 0)
	for _, l := range []*pwm.Ledger{{}, nil} {
		for i, err := range []error{
			errorOf(l.Seal(ctx, []forecast.Forecast{f})), errorOf(l.Resolve(ctx, nil)), errorOf(l.Amend(ctx, nil, "why")),
			errorOf(l.Void(ctx, []string{f.Ref()}, "why")), errorOf(l.Erase(ctx, "ana")), errorOf(l.Checkpoint(ctx)),
			errorOf(l.Receipt(ctx, f.Ref(), pwm.ReceiptOptions{})), errorOf(l.Outcomes(ctx)), errorOf(l.Agenda(ctx)),
			errorOf(l.Export(ctx, t.TempDir())), l.Backup(ctx, t.TempDir()), errorOf(pwm.CreateLedgerLike(ctx, t.TempDir(), l, pwm.LedgerOptions{})),
		} {
			t.Run(fmt.Sprint(i), func(t *testing.T) { wantLedgerError(t, err, forecast.ErrInvalid, "the ledger is not open") })
		}
		if l.PublicKey() != "" || l.Study().Roster != nil {
			t.Errorf("key %q, study %+v", l.PublicKey(), l.Study())
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestOnlyATimeUnderAMinuteFromAnInstanceIsASlip(t *testing.T) {
	for apart, slip := range map[time.Duration]bool{-time.Minute: false, 1 - time.Minute: true, time.Minute - 1: true, time.Minute: false} {
		l, f := newTestLedger(t, pwm.Study{}), dailyForecast("ana", 0)
		l.ok(l.seal(f))
		f.Time = f.Time.Add(apart)
		if _, err := l.seal(f); (err != nil) != slip {
			t.Errorf("%v apart: %v", apart, err)
		}
	}
}
