package pwm_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

var (
	studyOpens = time.Date(2025, 3, 3, 8, 0, 0, 0, time.FixedZone("", -7*3600))
	informed   = pwm.SystemID{Model: "informed", EvidenceTier: "L2"}
)

func studyDay(day int) time.Time { return studyOpens.AddDate(0, 0, day) }

// A testLedger is a ledger with a clock that the test sets.
type testLedger struct {
	*pwm.Ledger
	t   testing.TB
	dir string
	now time.Time
	// published has the checkpoint that followed each seal.
	published [][]byte
	mu        sync.Mutex
}

func newTestLedger(t testing.TB, study pwm.Study) *testLedger {
	t.Helper()
	l := &testLedger{t: t, dir: filepath.Join(t.TempDir(), "ledger"), now: studyDay(-1)}
	var err error
	l.Ledger, err = pwm.CreateLedger(t.Context(), l.dir, study, l.options())
	noLedgerError(t, err)
	return l
}

func (l *testLedger) options() pwm.LedgerOptions {
	return pwm.LedgerOptions{Now: func() time.Time { return l.now }}
}

// clone opens a copy of the folder.
func (l *testLedger) clone(t testing.TB) *testLedger {
	t.Helper()
	c := &testLedger{t: t, dir: filepath.Join(t.TempDir(), "copy"), now: l.now, published: slices.Clone(l.published)}
	noLedgerError(t, os.CopyFS(c.dir, os.DirFS(l.dir)))
	var err error
	c.Ledger, err = pwm.OpenLedger(t.Context(), c.dir, c.options())
	noLedgerError(t, err)
	return c
}

// storedAgain signs the ledger's records anew, with texts replaced and no rule checked.
func (l *testLedger) storedAgain(version int, oldAndNew ...string) *testLedger {
	var entries []sealedlog.Entry
	noLedgerError(l.t, sealedlog.New(l.dir).Read(l.t.Context(), func(e sealedlog.Entry, _ int) {
		e.Record = []byte(strings.NewReplacer(oldAndNew...).Replace(string(e.Record)))
		entries = append(entries, e)
	}))
	dir := l.t.TempDir()
	noLedgerError(l.t, sealedlog.New(dir).Create(l.t.Context(), version, entries))
	return (&testLedger{dir: dir, now: l.now}).clone(l.t)
}

func (l *testLedger) ok(ack pwm.Ack, err error) pwm.Ack {
	l.t.Helper()
	noLedgerError(l.t, err)
	return ack
}

func (l *testLedger) seal(forecasts ...forecast.Forecast) (pwm.Ack, error) {
	ack, err := l.Seal(l.t.Context(), forecasts)
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.published = append(l.published, ack.Checkpoint)
	}
	return ack, err
}

func (l *testLedger) resolve(outcomes ...forecast.Outcome) (pwm.Ack, error) {
	return l.Resolve(l.t.Context(), outcomes)
}

func (l *testLedger) amend(outcomes ...forecast.Outcome) (pwm.Ack, error) {
	return l.Amend(l.t.Context(), outcomes, "mistyped")
}

func (l *testLedger) void(refs ...string) (pwm.Ack, error) {
	return l.Void(l.t.Context(), refs, "asked the wrong person")
}

func (l *testLedger) erase(id string) (pwm.Ack, error) { return l.Erase(l.t.Context(), id) }

func (l *testLedger) checkpoint() []byte {
	l.t.Helper()
	checkpoint, err := l.Checkpoint(l.t.Context())
	noLedgerError(l.t, err)
	return checkpoint
}

func (l *testLedger) verify(checkpoints ...[]byte) (pwm.LedgerStatus, error) {
	return pwm.VerifyLedger(l.t.Context(), l.dir, pwm.VerifyOptions{Checkpoints: checkpoints})
}

func (l *testLedger) status(checkpoints ...[]byte) pwm.LedgerStatus {
	l.t.Helper()
	status, err := l.verify(checkpoints...)
	noLedgerError(l.t, err)
	return status
}

// files returns the contents of the folder by name.
func (l *testLedger) files() map[string][]byte {
	l.t.Helper()
	names, err := os.ReadDir(l.dir)
	noLedgerError(l.t, err)
	files := map[string][]byte{}
	for _, name := range names {
		files[name.Name()], err = os.ReadFile(filepath.Join(l.dir, name.Name()))
		noLedgerError(l.t, err)
	}
	return files
}

func (l *testLedger) overwrite(name string, data []byte) {
	l.t.Helper()
	noLedgerError(l.t, os.WriteFile(filepath.Join(l.dir, name), data, 0o600))
}

func (l *testLedger) mentions(text string) bool {
	for _, data := range l.files() {
		if bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}

func noLedgerError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantLedgerError(t testing.TB, err, sentinel error, text string) {
	t.Helper()
	if !errors.Is(err, sentinel) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q saying %q", err, sentinel, text)
	}
}

func dailyForecast(participant string, day int) forecast.Forecast {
	return forecast.Forecast{
		ParticipantID: participant, Task: "main-focus", Time: studyDay(day), Horizon: 24 * time.Hour,
		Question: "What will take most of the day?", Answers: []string{"work", "home", "other"},
		Probabilities: []float64{0.5, 0.3, 0.2}, Model: informed.Model, EvidenceTier: informed.EvidenceTier,
	}
}

func outcomeFor(f forecast.Forecast, answer string) forecast.Outcome {
	return forecast.Outcome{
		ParticipantID: f.ParticipantID, Task: f.Task, ForecastTime: f.Time, ResolutionTime: f.Time.Add(f.Horizon),
		Resolved: answer != "", Answer: answer, Answers: f.Answers, ResolutionMethod: "diary", Adjudication: "rubric",
	}
}

// varied returns a changed copy of a record.
func varied[R any](record R, change func(*R)) R {
	change(&record)
	return record
}

// busyLedger returns a ledger with an entry of every kind, and the checkpoint after each write.
func busyLedger(t testing.TB) (*testLedger, [][]byte) {
	l := newTestLedger(t, pwm.Study{End: studyDay(3), Roster: []string{"ana-1", "ben-2", "cy-3"}, Entrants: []pwm.SystemID{informed}})
	checkpoints := [][]byte{l.checkpoint()}
	note := func(ack pwm.Ack, err error) { checkpoints = append(checkpoints, l.ok(ack, err).Checkpoint) }
	for day := range 2 {
		a, b, c := dailyForecast("ana-1", day), dailyForecast("ben-2", day), dailyForecast("cy-3", day)
		l.now = studyDay(day)
		note(l.seal(a, b, c))
		l.now = studyDay(day + 1)
		note(l.resolve(outcomeFor(a, "work"), outcomeFor(b, "home"), outcomeFor(c, "other")))
	}
	note(l.amend(outcomeFor(dailyForecast("ana-1", 0), "home")))
	note(l.void(dailyForecast("ben-2", 1).Ref()))
	note(l.erase("cy-3"))
	l.now = studyDay(3)
	return l, append(checkpoints, l.checkpoint())
}

func ledgerWarningCodes(warnings []forecast.Warning) string {
	var codes []string
	for _, warning := range warnings {
		codes = append(codes, warning.Code)
	}
	return strings.Join(codes, " ")
}
