package pwm_test

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

// askedLedger is private, and holds ana's forecasts of days 0, 1, 3 and 4. The last is within its horizon.
func askedLedger(t *testing.T, changes ...func(*forecast.Forecast)) *testLedger {
	study := scheduledStudy("-07:00", "08:00")
	study.Private = true
	l := &testLedger{t: t, dir: filepath.Join(t.TempDir(), "ledger"), now: studyDay(-1)}
	opts := l.options()
	opts.Holds = []string{"ana"}
	var err error
	l.Ledger, err = pwm.CreateLedger(t.Context(), l.dir, study, opts)
	noLedgerError(t, err)
	for _, day := range []int{0, 1, 3, 4} {
		f := dailyForecast("ana", day)
		for _, change := range changes {
			change(&f)
		}
		l.now = studyDay(day)
		l.ok(l.seal(f))
	}
	return l
}

// wantAnswers compares the outcomes in a fresh copy of the folder, each as its day of the month and answer.
func (l *testLedger) wantAnswers(want string) {
	l.t.Helper()
	outcomes, err := l.clone(l.t).Outcomes(l.t.Context())
	noLedgerError(l.t, err)
	var got []string
	for _, o := range outcomes {
		got = append(got, o.ForecastTime.Format("2=")+o.Answer)
	}
	if strings.Join(got, " ") != want {
		l.t.Errorf("the ledger has %q, want %q", got, want)
	}
}

func answerRow(person string, day int, outcome string) casefmt.AnswerRow {
	return casefmt.AnswerRow{Ref: dailyForecast(person, day).Ref(), Outcome: outcome}
}

func (l *testLedger) answer(rows ...casefmt.AnswerRow) (pwm.Ack, error) {
	return l.Answer(l.t.Context(), rows)
}

func (l *testLedger) ask(input io.Reader, person string) (string, error) {
	var shown strings.Builder
	err := l.Ask(l.t.Context(), input, &shown, pwm.AskOptions{Participant: person})
	return shown.String(), err
}

func TestASurveysWholeTableCanBeGivenEachDay(t *testing.T) {
	l := askedLedger(t)
	table := []casefmt.AnswerRow{answerRow("ana", 0, "home"), answerRow("ana", 1, "NA"), answerRow("ana", 2, "work"), answerRow("ben", 0, "work")}
	ack := l.ok(l.answer(table...))
	if codes := ledgerWarningCodes(ack.Warnings); ack.Added != 1 || codes != "no_answer other_ledger outcome_without_forecast" {
		t.Errorf("added %d, with the warnings %s", ack.Added, codes)
	}
	outcomes, err := l.Outcomes(t.Context())
	noLedgerError(t, err)
	if !outcomes[0].ResolutionTime.Equal(l.now) {
		t.Errorf("the answer is dated %v, want %v", outcomes[0].ResolutionTime, l.now)
	}
	l.ok(l.amend(outcomeFor(dailyForecast("ana", 0), "other")))
	l.ok(l.resolve(outcomeFor(dailyForecast("ana", 1), "")))

	l.now = l.now.Add(time.Hour)
	table[1].Outcome = "work"
	inUTC := casefmt.AnswerRow{Ref: "ana-2025-03-06T15:00:00Z-main-focus", Outcome: "other"}
	ack = l.ok(l.answer(append(table, inUTC, answerRow("ana", 3, "other"))...))
	if ack.Added != 2 || ack.Repeated != 2 {
		t.Errorf("added %d and repeated %d, want 2 of each", ack.Added, ack.Repeated)
	}
	l.ok(l.answer(answerRow("ana", 0, "other")))
	l.wantAnswers("3=other 4=work 6=other")
	if log := string(l.files()["log.jsonl"]); log == "" || strings.Contains(log, "work") {
		t.Error("the log is missing, or has a private answer")
	}
}

func TestOneBadAnswerRefusesTheTable(t *testing.T) {
	l := askedLedger(t)
	l.ok(l.answer(answerRow("ana", 0, "home")))
	for _, c := range []struct {
		row        casefmt.AnswerRow
		code, text string
	}{
		{answerRow("ana", 0, "work"), "has_outcome", "use amend"},
		{answerRow("ana", 1, "work"), "conflict", `an earlier row gives this instance the answer "home"`},
		{answerRow("ana", 3, "2"), "malformed", "labels rather than codes"},
		{answerRow("ana", 9, "work"), "conflict", "no forecast of this instance"},
		{answerRow("eve", 0, "work"), "conflict", "no forecast of this instance"},
		{casefmt.AnswerRow{Ref: "ana-2025-03-06T08:00:00Z-main-focus", Outcome: "work"}, "conflict", "no forecast of this instance"},
	} {
		_, err := l.answer(answerRow("ana", 1, "home"), c.row)
		wantRefusal(t, err, c.code, c.text)
	}
	l.wantAnswers("3=home")
}

func TestAnEarlyRowWaitsForItsHorizon(t *testing.T) {
	l := askedLedger(t)
	table := []casefmt.AnswerRow{answerRow("ana", 3, "home"), answerRow("ana", 4, "work")}
	l.now = studyDay(5).Add(-time.Second)
	if codes := ledgerWarningCodes(l.ok(l.answer(table...)).Warnings); codes != "early_answer" {
		t.Errorf("the warnings are %q", codes)
	}
	l.wantAnswers("6=home")
	l.now = studyDay(5)
	l.ok(l.answer(table...))
	l.wantAnswers("6=home 7=work")
}

func TestRowsOfTheErasedAndTheVoidedArePassedOver(t *testing.T) {
	l := askedLedger(t)
	l.ok(l.erase("ben"))
	l.ok(l.void(dailyForecast("ana", 1).Ref()))
	table := []casefmt.AnswerRow{answerRow("ben", 0, "work"), answerRow("ben", 1, "work"), answerRow("ana", 0, "home"), answerRow("ana", 1, "home")}
	_, err := l.answer(append(table, answerRow("anna", 3, "work"))...)
	wantRefusal(t, err, "conflict", "anna-")
	_, err = l.answer(answerRow("Ana", 3, "work"))
	wantRefusal(t, err, "conflict", "Ana-")
	if codes := ledgerWarningCodes(l.ok(l.answer(table...)).Warnings); codes != "erased_participant voided_instance" {
		t.Errorf("the warnings are %q", codes)
	}
	l.wantAnswers("3=home")
}

func TestATableAmendsOnlyTheAnswersThatDiffer(t *testing.T) {
	l := askedLedger(t)
	l.ok(l.answer(answerRow("ana", 0, "home"), answerRow("ana", 1, "home")))
	l.now = studyDay(5)
	table := []casefmt.AnswerRow{answerRow("ana", 0, "work"), answerRow("ana", 1, "home"), answerRow("ana", 3, "other")}
	_, err := l.AmendAnswers(t.Context(), table, "")
	wantLedgerError(t, err, forecast.ErrInvalid, "reason")
	for _, added := range []int{1, 0} {
		ack := l.ok(l.AmendAnswers(t.Context(), table, "mistyped"))
		if ack.Added != added || ack.Repeated != 2-added || ledgerWarningCodes(ack.Warnings) != "nothing_to_amend" {
			t.Errorf("%+v, want %d added", ack, added)
		}
	}
	if at := l.outcomes()[0].ResolutionTime; !at.Equal(studyDay(4)) {
		t.Errorf("the amendment moved the answer to %v", at)
	}
	l.ok(l.answer(table...))
	l.wantAnswers("3=work 4=home 6=other")
}

func TestAskDoesNotCallAnAnswerSavedThatWasPassedOver(t *testing.T) {
	l := askedLedger(t)
	shown, err := l.ask(&typist{func() string {
		l.ok(l.void(dailyForecast("ana", 0).Ref()))
		return "1"
	}}, "")
	if err != nil || !strings.Contains(shown, "Not saved") {
		t.Errorf("%v, and the person saw\n%s", err, shown)
	}
}

func TestAskShowsTheQuestionAndNothingElse(t *testing.T) {
	l := askedLedger(t)
	l.ok(l.void(dailyForecast("ana", 1).Ref()))
	shown, err := l.ask(strings.NewReader("4\n2\ns\n"), "")
	noLedgerError(t, err)
	const prompt = "Type a number, s to skip or q to stop: "
	const question = "What will take most of the day?\n  1) work\n  2) home\n  3) other\n" + prompt
	want := "ana, from Mon 3 Mar 08:00 to Tue 4 Mar 08:00 (2 left)\n" + question + "That is not one of the numbers.\n" + prompt + "Saved: home\n\n" +
		"ana, from Thu 6 Mar 08:00 to Fri 7 Mar 08:00 (1 left)\n" + question + "Skipped.\n\nSaved 1 answer, with 1 still open.\n"
	if shown != want {
		t.Errorf("got\n%s\nwant\n%s", shown, want)
	}
	l.wantAnswers("3=home")
}

func TestAskKeepsEachAnswerHoweverTheInputEnds(t *testing.T) {
	for input, want := range map[string]string{
		"": "", "1": "3=work", "1\nq\n2\n": "3=work", "S\r\n 3 \r\n": "4=other",
		"\n0\n-1\n1 2\n1.5\nwork\n\xff\n2\n": "3=home", "1\n2\n3\n1\n": "3=work 4=home 6=other",
	} {
		l := askedLedger(t)
		_, err := l.ask(strings.NewReader(input), "")
		noLedgerError(t, err)
		l.wantAnswers(want)
	}
}

func TestAskLetsANumberStandForItself(t *testing.T) {
	l := askedLedger(t, func(f *forecast.Forecast) {
		f.Answers = []string{"0", "more\x1b[2J", "1"}
		f.Question = testkit.Hostile
	})
	shown, err := l.ask(strings.NewReader("1\n0\n2\n"), "")
	noLedgerError(t, err)
	if strings.ContainsAny(shown, "\x1b\u202e") {
		t.Errorf("control characters reached the terminal: %q", shown)
	}
	l.wantAnswers("3=1 4=0 6=more\x1b[2J")
}

// A typist does something else before each line.
type typist []func() string

func (lines *typist) Read(p []byte) (int, error) {
	if len(*lines) == 0 {
		return 0, io.EOF
	}
	line := (*lines)[0]()
	*lines = (*lines)[1:]
	return copy(p, line+"\n"), nil
}

func TestOthersWriteWhileThePersonThinks(t *testing.T) {
	l := askedLedger(t)
	other, err := pwm.OpenLedger(t.Context(), l.dir, l.options())
	noLedgerError(t, err)
	shown, err := l.ask(&typist{
		func() string { // as a tick does, it seals and closes what is overdue
			l.now = studyDay(5)
			l.ok(other.Seal(t.Context(), []forecast.Forecast{dailyForecast("ana", 5)}))
			l.ok(other.Resolve(t.Context(), []forecast.Outcome{outcomeFor(dailyForecast("ana", 0), "")}))
			return "1"
		},
		func() string { // at another terminal
			l.wantAnswers("3=work")
			l.ok(other.Answer(t.Context(), []casefmt.AnswerRow{answerRow("ana", 1, "other"), answerRow("ana", 3, "other")}))
			return "1"
		},
		func() string { return "2" },
	}, "")
	noLedgerError(t, err)
	if !strings.Contains(shown, "Not saved") || !strings.HasSuffix(shown, "Saved 2 answers, with 0 still open.\n") {
		t.Errorf("the person saw\n%s", shown)
	}
	l.wantAnswers("3=work 4=other 6=other 7=home")
}

func TestAskEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	input := &typist{func() string {
		cancel()
		<-t.Context().Done()
		return "1"
	}}
	wantLedgerError(t, askedLedger(t).Ask(ctx, input, io.Discard, pwm.AskOptions{}), context.Canceled, "")
}

func TestAskIsForOnePerson(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	l.now = studyDay(0)
	l.ok(l.seal(dailyForecast("ana", 0), dailyForecast("ben", 0)))
	l.now = studyDay(1)
	_, err := l.ask(strings.NewReader("1\n"), "")
	wantLedgerError(t, err, forecast.ErrInvalid, "several people")
	for _, want := range []string{"ben, from", "No question is due."} {
		if shown, err := l.ask(strings.NewReader("2\n1\n"), "ben"); err != nil || !strings.HasPrefix(shown, want) || strings.Contains(shown, "ana") {
			t.Errorf("got %q, %v", shown, err)
		}
	}
	l.wantAnswers("3=home")
	for _, stranger := range []string{"ben", "eve"} {
		_, err = askedLedger(t).ask(strings.NewReader("1\n"), stranger)
		wantLedgerError(t, err, forecast.ErrInvalid, "does not hold")
	}
}
