package pwm_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

var privateStudy = pwm.Study{Private: true, PublicLabels: []string{"other"}, Roster: []string{"ana", "ben"}}

// privateLedger has a resolved forecast of day 0 for ana, who is member 1, and for ben.
func privateLedger(t *testing.T) *testLedger {
	l := newTestLedger(t, privateStudy)
	a, b := dailyForecast("ana", 0), varied(dailyForecast("ben", 0), func(f *forecast.Forecast) { f.Answers = []string{"work", "kayak", "other"} })
	l.ok(l.seal(a, b))
	l.now = studyDay(1)
	l.ok(l.resolve(outcomeFor(a, "home"), outcomeFor(b, "kayak")))
	return l
}

func (l *testLedger) outcomes() []forecast.Outcome {
	l.t.Helper()
	outcomes, err := l.Outcomes(l.t.Context())
	noLedgerError(l.t, err)
	return outcomes
}

func TestIDsAreEachPersonsOwnAndKeepTheOrder(t *testing.T) {
	l := privateLedger(t)
	l.ok(l.seal(dailyForecast("ana", 1)))
	sealedAnswers := func(ref string) []string {
		receipt, err := l.Receipt(t.Context(), ref, pwm.ReceiptOptions{})
		noLedgerError(t, err)
		sealed, err := pwm.VerifyReceipt(receipt, pwm.VerifyOptions{})
		noLedgerError(t, err)
		if f := sealed.Forecast; !ledger.IsID(f.Question) || !slices.Equal(f.Probabilities, []float64{0.5, 0.3, 0.2}) {
			t.Errorf("sealed %+v", f)
		}
		return sealed.Forecast.Answers
	}
	ana, later, ben := sealedAnswers(dailyForecast("ana", 0).Ref()), sealedAnswers(dailyForecast("ana", 1).Ref()), sealedAnswers(dailyForecast("ben", 0).Ref())
	if !slices.Equal(ana, later) || ana[0] == ben[0] || !ledger.IsID(ana[0]) || ana[2] != "other" || ben[2] != "other" {
		t.Errorf("ana %q, later %q, ben %q", ana, later, ben)
	}
}

// The twin is a clear ledger that is given the same calls.
func TestAPrivateLedgerAnswersAsAClearOneDoes(t *testing.T) {
	t.Parallel()
	emptyPrivate, emptyTwin := newTestLedger(t, pwm.Study{Private: true, PublicLabels: []string{"other"}}), newTestLedger(t, pwm.Study{})
	testkit.Check(t, func(rt *rapid.T) {
		private, twin := emptyPrivate.clone(t), emptyTwin.clone(t)
		for range rapid.IntRange(1, 8).Draw(rt, "steps") {
			f := dailyForecast(rapid.SampledFrom([]string{"ana", "ana", "ben"}).Draw(rt, "who"), 0)
			f.Time = f.Time.Add(rapid.SampledFrom([]time.Duration{0, 0, time.Second}).Draw(rt, "shift"))
			f.Question = rapid.SampledFrom([]string{secret + "?", secret + "?", secret + "other", ""}).Draw(rt, "question")
			f.Answers = []string{secret + `"café"`, rapid.SampledFrom([]string{secret + "b", secret + "b", secret + "c"}).Draw(rt, "label"), "other"}
			o := outcomeFor(f, rapid.SampledFrom(append([]string{""}, f.Answers...)).Draw(rt, "answer"))
			o.ResolutionTime, o.Adjudication = f.Time.Add(time.Minute), secret+"note"
			reason := rapid.SampledFrom([]string{secret + "why", secret + "why", " "}).Draw(rt, "reason")
			step := rapid.IntRange(0, 5).Draw(rt, "call")
			call := func(l *testLedger) (counts [2]int, message string) {
				l.now = studyDay(0).Add(time.Minute + time.Second)
				ack, err := []func() (pwm.Ack, error){
					func() (pwm.Ack, error) { return l.seal(f) },
					func() (pwm.Ack, error) { return l.resolve(o) },
					func() (pwm.Ack, error) { return l.Amend(t.Context(), []forecast.Outcome{o}, reason) },
					func() (pwm.Ack, error) { return l.Void(t.Context(), []string{f.Ref()}, reason) },
				}[step%4]()
				if err != nil {
					message = err.Error()
				}
				return [2]int{ack.Added, ack.Repeated}, message
			}
			got, gotMessage := call(private)
			if want, wantMessage := call(twin); got != want || gotMessage != wantMessage {
				rt.Fatalf("private: %v %s\nclear: %v %s", got, gotMessage, want, wantMessage)
			}
		}
		if diff := cmp.Diff(twin.outcomes(), private.outcomes()); diff != "" {
			rt.Fatal(diff)
		}
		if bytes.Contains(private.files()["log.jsonl"], []byte(secret)) {
			rt.Fatal("the log has a private text")
		}
		private.status()
	})
}

func TestPrivateFiguresAreThoseOfEachPersonsOwnLabels(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	s := newMadeUpStudy(t, 6, 30, 2)
	hidden := s.relabelled(sharedSecret)
	hidden.Private, hidden.PublicLabels = true, []string{"other"}
	sameUpToRounding(t, scoredLedgers(t, s.relabelled(ownLabel).runAtOnce(t)), scoredLedgers(t, hidden.runAtOnce(t)))
	s.Private = true
	if codes := ledgerWarningCodes(scoredLedgers(t, s.runAtOnce(t)).Warnings); !strings.Contains(codes, "synthetic_data") {
		t.Errorf("made-up outcomes are told %q", codes)
	}
}

func TestErasePurgesTheKeyAndLabels(t *testing.T) {
	l := privateLedger(t)
	table := l.files()["private.2.json"]
	if !bytes.Contains(table, []byte("kayak")) {
		t.Fatalf("ben's table is %q", table)
	}
	l.overwrite("private.2.json.new", table)
	l.ok(l.erase("ben"))
	if l.mentions("kayak") || l.mentions(`"ben"`) || len(l.outcomes()) != 1 {
		t.Errorf("after the erasure: %q, %+v", slices.Sorted(maps.Keys(l.files())), l.outcomes())
	}
	l.overwrite("private.2.json", table) // as a crash between the entry and the purge leaves it
	l.ok(l.seal(dailyForecast("ana", 1)))
	if l.mentions("kayak") {
		t.Error("the next writer left the table")
	}
}

func TestABadTableGetsItsReasonAndChangesNothing(t *testing.T) {
	base := privateLedger(t)
	own := base.files()["private.1.json"]
	// The same ledger, restored to before ana's first record, gives her another key.
	early := newTestLedger(t, privateStudy)
	restored := early.clone(t)
	early.ok(early.seal(dailyForecast("ana", 0)))
	restored.ok(restored.seal(dailyForecast("ana", 0)))
	restored.now = studyDay(1)
	restored.ok(restored.resolve(outcomeFor(dailyForecast("ana", 0), "work")))
	for _, c := range []struct {
		want  string
		of    *testLedger
		table []byte
	}{
		{"is missing", base, nil},
		{"is not valid JSON", base, own[:len(own)/2]},
		{"was changed", base, bytes.Replace(own, []byte(`"home"`), []byte(`"house"`), 1)},
		{"does not hold the key", base, base.files()["private.2.json"]},
		{"does not hold the key", base, early.files()["private.1.json"]},
		{"does not hold the key", restored, early.files()["private.1.json"]},
		{"upgrade holdout", base, bytes.Replace(own, []byte(`"format_version": 1`), []byte(`"format_version": 2`), 1)},
	} {
		l := c.of.clone(t)
		if l.overwrite("private.1.json", c.table); c.table == nil {
			noLedgerError(t, os.Remove(filepath.Join(l.dir, "private.1.json")))
		}
		before := l.files()
		_, err := l.seal(dailyForecast("ana", 1))
		wantLedgerError(t, err, forecast.ErrInvalid, c.want)
		_, err = l.Outcomes(t.Context())
		wantLedgerError(t, err, forecast.ErrInvalid, c.want)
		_, err = l.verify()
		wantLedgerError(t, err, pwm.ErrDamaged, c.want)
		backup := c.of.clone(t)
		wantLedgerError(t, l.Backup(t.Context(), backup.dir), pwm.ErrDamaged, c.want)
		if diff := cmp.Diff(c.of.files(), backup.files()); diff != "" {
			t.Errorf("%s: the backup changed:\n%s", c.want, diff)
		}
		if diff := cmp.Diff(before, l.files()); diff != "" {
			t.Errorf("%s: the folder changed:\n%s", c.want, diff)
		}
		l.ok(l.seal(dailyForecast("ben", 1)))
		l.ok(l.erase("ana"))
	}
}

func TestATableThatLacksAnyTextFailsAndReplacesNoBackup(t *testing.T) {
	first := dailyForecast("ana", 0)
	for name, write := range map[string]func(*testLedger) (pwm.Ack, error){
		"question": func(l *testLedger) (pwm.Ack, error) {
			return l.seal(varied(dailyForecast("ana", 1), func(f *forecast.Forecast) { f.Question = "And today?" }))
		},
		"label": func(l *testLedger) (pwm.Ack, error) {
			return l.seal(varied(dailyForecast("ana", 1), func(f *forecast.Forecast) { f.Answers = []string{"work", "gym", "other"} }))
		},
		"note": func(l *testLedger) (pwm.Ack, error) {
			return l.resolve(varied(outcomeFor(dailyForecast("ana", -1), "work"), func(o *forecast.Outcome) { o.Adjudication = "by phone" }))
		},
		"amendment": func(l *testLedger) (pwm.Ack, error) { return l.amend(outcomeFor(first, "work")) },
		"voiding":   func(l *testLedger) (pwm.Ack, error) { return l.void(first.Ref()) },
	} {
		l, backup := privateLedger(t), &testLedger{t: t, dir: t.TempDir()}
		older := l.files()["private.1.json"]
		l.ok(write(l))
		noLedgerError(t, l.Backup(t.Context(), backup.dir))
		l.overwrite("private.1.json", older)
		latest := l.ok(l.seal(dailyForecast("ben", 1))).Checkpoint
		_, err := l.verify()
		wantLedgerError(t, err, pwm.ErrDamaged, "private.1.json lacks a text of ana-2025-03-0")
		wantLedgerError(t, l.Backup(t.Context(), backup.dir), pwm.ErrDamaged, "private.1.json lacks a text")
		if _, err := backup.verify(latest); err != nil {
			t.Errorf("%s: the backup lacks ana's texts or ben's forecast: %v", name, err)
		}
		l.ok(write(l))
		l.status()
	}
}

func TestVerifyChecksTheSigningKey(t *testing.T) {
	l := privateLedger(t)
	l.overwrite("private.key", privateLedger(t).files()["private.key"])
	_, err := l.verify()
	wantLedgerError(t, err, pwm.ErrDamaged, "is not the key of this ledger")
}

func TestAnOlderTableMendsWhenTheOutcomeIsRepeated(t *testing.T) {
	l := privateLedger(t)
	older := l.files()["private.1.json"]
	o := varied(outcomeFor(dailyForecast("ana", -3), "gym"), func(o *forecast.Outcome) { o.Answers = []string{"gym", "other"} })
	l.ok(l.resolve(o))
	want := l.outcomes()
	l.overwrite("private.1.json", older)
	_, err := l.Outcomes(t.Context())
	wantLedgerError(t, err, forecast.ErrInvalid, "enter that instance's records again")
	if ack := l.ok(l.resolve(o)); ack.Repeated != 1 || !cmp.Equal(want, l.outcomes()) {
		t.Errorf("%+v, %+v", ack, l.outcomes())
	}
}

func TestATableIsOnDiskBeforeItsRecords(t *testing.T) {
	for _, blocked := range []string{"private.1.json.new", "checkpoint.new"} {
		l := newTestLedger(t, pwm.Study{Private: true})
		l.ok(l.seal(dailyForecast("ana", 0)))
		blocker := filepath.Join(l.dir, blocked)
		noLedgerError(t, os.MkdirAll(filepath.Join(blocker, "full"), 0o700))
		batch := []forecast.Forecast{varied(dailyForecast("ana", 1), func(f *forecast.Forecast) { f.Question = "new" }), dailyForecast("stranger", 0)}
		if _, err := l.seal(batch...); err == nil || l.status().Forecasts != 1 {
			t.Fatalf("with %s blocked: %v", blocked, err)
		}
		noLedgerError(t, os.RemoveAll(blocker))
		l.ok(l.seal(batch[0], dailyForecast("ben", 0))) // ben takes the stranger's number
		if l.mentions("stranger") || l.status().Forecasts != 3 {
			t.Errorf("with %s blocked: %q", blocked, slices.Sorted(maps.Keys(l.files())))
		}
	}
}

func TestAClearTextDoesNotVerifyInAPrivateLedger(t *testing.T) {
	l := privateLedger(t)
	entry, err := ledger.Encode(ledger.KindForecast, 1, ledger.Content{Forecast: new(dailyForecast("ana", 2))})
	noLedgerError(t, err)
	entry.Time = l.now
	log := sealedlog.New(l.dir)
	noLedgerError(t, log.Read(t.Context(), func(sealedlog.Entry, int) {}))
	noLedgerError(t, log.Append(t.Context(), []sealedlog.Entry{entry.Entry}))
	_, err = l.verify()
	wantLedgerError(t, err, pwm.ErrDamaged, "has a text in clear")
	_, err = l.Export(t.Context(), t.TempDir())
	wantLedgerError(t, err, pwm.ErrDamaged, "has a text in clear")
}

func TestTheClientWarnsOfALabelThatTheScorerCannotSee(t *testing.T) {
	l := privateLedger(t)
	ack := l.ok(l.seal(varied(dailyForecast("ana", 1), func(f *forecast.Forecast) { f.Answers = []string{"Work.", "gym", "Other"} })))
	if len(ack.Warnings) != 1 || !strings.Contains(ack.Warnings[0].Message, `"Other", "Work."`) {
		t.Errorf("%+v", ack.Warnings)
	}
}

func TestExportReplacesOnlyItsOwnEarlierSelf(t *testing.T) {
	l, out := privateLedger(t), &testLedger{t: t, dir: t.TempDir()}
	out.overwrite("note.txt", []byte("for the scorer"))
	export, err := l.Export(t.Context(), out.dir)
	noLedgerError(t, err)
	if text := testkit.Written(t, export.WriteText); !strings.Contains(text, "2 forecasts and 2 outcomes") || !strings.Contains(text, "ana and ben") || !strings.Contains(text, "main-focus") {
		t.Errorf("the export is said to hold:\n%s", text)
	}
	if got := slices.Sorted(maps.Keys(out.files())); !slices.Equal(got, []string{".gitattributes", ".gitignore", "checkpoint", "log.jsonl", "note.txt"}) || out.mentions("kayak") {
		t.Errorf("the export has %q", got)
	}
	stale := l.clone(t)
	l.ok(l.erase("ben"))
	l.overwrite("log.jsonl", append(l.files()["log.jsonl"], `{"kind":"torn`...))
	_, err = l.Export(t.Context(), out.dir)
	noLedgerError(t, err)
	if out.mentions(`"ben"`) || out.mentions("torn") || out.status(l.checkpoint()).Erased != 1 {
		t.Error("the second export is not the ledger as it stands")
	}

	foreign := &testLedger{t: t, dir: t.TempDir()}
	foreign.overwrite("log.jsonl", []byte("mine\n"))
	foreign.overwrite("checkpoint", l.checkpoint())
	for _, c := range []struct{ from, to *testLedger }{{l, l}, {l, stale}, {l, foreign}, {stale, out}, {privateLedger(t), out}} {
		before := c.to.files()
		_, err := c.from.Export(t.Context(), c.to.dir)
		wantLedgerError(t, err, forecast.ErrInvalid, "choose another folder")
		if !cmp.Equal(before, c.to.files()) {
			t.Errorf("%v, but the folder changed", err)
		}
	}

	export, err = newTestLedger(t, pwm.Study{}).Export(t.Context(), t.TempDir())
	noLedgerError(t, err)
	if text := testkit.Written(t, export.WriteText); !strings.Contains(text, "every question") {
		t.Errorf("a clear export is said to hold:\n%s", text)
	}
}

func TestWritingToAnExportLeavesNoLabelThere(t *testing.T) {
	dir := t.TempDir()
	_, err := newTestLedger(t, privateStudy).Export(t.Context(), dir)
	noLedgerError(t, err)
	out := (&testLedger{dir: dir, now: studyDay(0)}).clone(t)
	_, err = out.seal(dailyForecast("ana", 0))
	wantLedgerError(t, err, forecast.ErrInvalid, "private.key is missing")
	if out.mentions("home") {
		t.Error("the export gained a label")
	}
}

// The version 2 sample is never made again. Its figures are from a Python
// program that follows docs/ledger-format.md.
func TestVersion2LedgerVerifiesAndScores(t *testing.T) {
	const sample = "../testdata/v2/pwm"
	dir, published := filepath.Join(sample, "ledger"), []string{filepath.Join(sample, "checkpoint.txt")}
	result, err := pwm.EvaluateLedgers(t.Context(), []string{dir}, pwm.EvaluateLedgersOptions{Published: published})
	noLedgerError(t, err)
	testkit.Close(t, "log score", result.Systems[0].LogScoreBits, 1.6346959501083995, 1e-12)
	testkit.Close(t, "Brier score", result.Systems[0].Brier, 0.6942857142857143, 1e-12)
	if s := result.Study; result.Settings != pwm.DefaultSettings() || s.Interim || s.Instances != 36 || s.Amended != 1 || s.Voided != 1 || s.Erased != 1 || s.Missing != 1 {
		t.Errorf("settings %+v, study %+v", result.Settings, s)
	}
	receipt, err := os.ReadFile(filepath.Join(sample, "receipt.json"))
	noLedgerError(t, err)
	sealed, err := pwm.VerifyReceipt(receipt, pwm.VerifyOptions{Published: published})
	noLedgerError(t, err)
	if got := sealed.Forecast.Answers[0]; got != "id-32cd90d77cc7654e92643375" {
		t.Errorf(`the id of "work" is %s`, got)
	}
	outcomes := (&testLedger{dir: dir}).clone(t).outcomes()
	if len(outcomes) != 37 || !slices.Equal(outcomes[0].Answers, []string{"work", "home", "other"}) {
		t.Errorf("%d outcomes, the first %+v", len(outcomes), outcomes[0])
	}
}
