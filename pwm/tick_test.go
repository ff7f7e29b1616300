package pwm_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

// A forecast of this plan can be sealed for 24 minutes.
const tickPlan = `end: 2025-11-01
zone: Europe/Berlin
people: [ana, ben]
private: true
questions:
  - task: focus
    text: Kayak or knitting?
    answers: [kayak, knitting]
    own_answers: {ben: [bassoon, baking, boxing]}
    at: ["08:00"]
    horizon: 4h
entrants:
  - {name: a, tier: L2}
baselines:
  - {name: b}
`

// march is a time of day in Berlin's winter.
func march(day, hour, minute int) time.Time {
	return time.Date(2025, 3, day, hour, minute, 0, 0, time.FixedZone("", 3600))
}

func evenModel(name string) forecast.ChoiceForecaster {
	return watchedModel(name, func(forecast.ChoiceQuery) {})
}

func watchedModel(name string, watch func(forecast.ChoiceQuery)) forecast.ChoiceForecaster {
	return forecast.ChoiceFunc(name, func(q forecast.ChoiceQuery) []float64 {
		watch(q)
		return slices.Repeat([]float64{1 / float64(len(q.Answers))}, len(q.Answers))
	})
}

// A client is a ledger with its plan.
type client struct {
	*testLedger
	plan *pwm.Plan
	opts pwm.TickOptions
}

func planOf(t testing.TB, text string, models ...forecast.ChoiceForecaster) *pwm.Plan {
	t.Helper()
	if models == nil {
		models = append(models, evenModel("a"), evenModel("b"))
	}
	plan, err := pwm.DecodePlan([]byte(text), "study.yaml", models...)
	noLedgerError(t, err)
	return plan
}

func newClient(t testing.TB, text string, models ...forecast.ChoiceForecaster) *client {
	plan := planOf(t, text, models...)
	return &client{newTestLedger(t, plan.Study()), plan, pwm.TickOptions{Checkpoints: filepath.Join(t.TempDir(), "published")}}
}

func (c *client) tickAt(at time.Time) (pwm.Tick, error) {
	c.now = at
	return c.Tick(c.t.Context(), c.plan, c.opts)
}

func (c *client) wantTick(at time.Time, sealed, closed int) pwm.Tick {
	c.t.Helper()
	done, err := c.tickAt(at)
	if err != nil || done.Sealed != sealed || done.Closed != closed {
		c.t.Fatalf("at %v: sealed %d, closed %d, %v; want %d and %d", at, done.Sealed, done.Closed, err, sealed, closed)
	}
	return done
}

func (c *client) unanchored() []string {
	c.t.Helper()
	refs, err := c.Unanchored(c.t.Context(), pwm.VerifyOptions{Published: []string{c.opts.Checkpoints}, Roots: c.opts.Roots})
	noLedgerError(c.t, err)
	return refs
}

func anaAnswers(day int, known time.Time) forecast.Outcome {
	return forecast.Outcome{ParticipantID: "ana", Task: "focus", ForecastTime: march(day, 8, 0), ResolutionTime: known,
		Resolved: true, Answer: "kayak", Answers: []string{"kayak", "knitting"}}
}

func TestATickSealsOnceAndOnlyInTime(t *testing.T) {
	c := newClient(t, tickPlan)
	if next := c.wantTick(march(3, 7, 59), 0, 0).Next; !next.Equal(march(3, 8, 0)) {
		t.Errorf("the next question is at %v", next)
	}
	c.wantTick(march(3, 8, 0), 4, 0)
	c.wantTick(march(3, 8, 5), 0, 0)
	c.wantTick(march(4, 8, 23), 4, 0)
	c.wantTick(march(4, 12, 0), 0, 0)
	c.wantTick(march(4, 12, 1), 0, 2)
	// The machine is off until too late on the 6th.
	c.wantTick(march(6, 8, 25), 0, 2)
	c.wantTick(march(7, 8, 1), 4, 0)
	c.ok(c.resolve(anaAnswers(3, march(3, 13, 0)))) // a closed instance still takes its answer
	result, err := pwm.EvaluateLedgers(t.Context(), []string{c.dir}, pwm.EvaluateLedgersOptions{})
	if err != nil || result.Study.Scheduled != 10 || result.Study.Unasked != 4 {
		t.Fatalf("%+v, %v", result, err)
	}
	if refs := c.unanchored(); refs != nil {
		t.Errorf("unanchored: %q", refs)
	}
	c.wantTick(time.Date(2025, 11, 1, 7, 0, 0, 0, time.UTC), 0, 2)
	if !c.status().Final {
		t.Error("the ledger is not final after the end")
	}
}

func TestAMissedQuestionIsCountedOnceItsDeadlineHasPassed(t *testing.T) {
	c := newClient(t, tickPlan)
	c.wantTick(march(3, 8, 0), 4, 0)
	for minute, want := range map[int]int{23: 2, 25: 4} { // two people, on the 4th and then the 5th
		c.now = march(5, 8, minute)
		agenda, err := c.Agenda(t.Context())
		noLedgerError(t, err)
		if text := testkit.Written(t, agenda.WriteText); agenda.Missed != want || !strings.Contains(text, fmt.Sprint("missed so far: ", want)) {
			t.Errorf("at 08:%d, %d missed, want %d:\n%s", minute, agenda.Missed, want, text)
		}
	}
	if missed := c.wantTick(march(6, 8, 0), 4, 2).Missed; missed != 4 {
		t.Errorf("the tick counts %d missed, want 4", missed)
	}
}

func TestAScheduledStudyIsInterimWhileAnAnswerIsDue(t *testing.T) {
	for _, benAnswers := range []bool{false, true} {
		c := newClient(t, strings.Replace(tickPlan, "2025-11-01", "2025-03-04", 1))
		c.wantTick(march(3, 8, 0), 4, 0)
		c.wantTick(march(4, 11, 0), 0, 0)
		c.ok(c.resolve(anaAnswers(3, c.now)))
		if !scoredLedgers(t, c.testLedger).Study.Interim {
			t.Error("the result is final while ben's answer is due")
		}
		if benAnswers {
			c.ok(c.resolve(varied(anaAnswers(3, c.now), func(o *forecast.Outcome) {
				o.ParticipantID, o.Answer, o.Answers = "ben", "baking", []string{"bassoon", "baking", "boxing"}
			})))
		} else {
			c.wantTick(march(4, 12, 1), 0, 1)
		}
		if scoredLedgers(t, c.testLedger).Study.Interim {
			t.Errorf("ben answers: %t; the result is interim with nothing due", benAnswers)
		}
	}
}

func TestTicksFollowThePlansZoneThroughChangesOfTheClock(t *testing.T) {
	var asked []string
	note := func(q forecast.ChoiceQuery) {
		if q.ParticipantID == "ana" {
			asked = append(asked, q.Time.UTC().Format("01-02 15:04"))
		}
	}
	c := newClient(t, strings.Replace(tickPlan, `"08:00"`, `"02:30", "08:00"`, 1), watchedModel("a", note), evenModel("b"))
	c.opts = pwm.TickOptions{}
	for _, day := range []time.Time{time.Date(2025, 3, 30, 0, 0, 0, 0, time.UTC), time.Date(2025, 10, 26, 0, 0, 0, 0, time.UTC)} {
		for at := day; at.Hour() < 9; at = at.Add(15 * time.Minute) {
			_, err := c.tickAt(at)
			noLedgerError(t, err)
		}
	}
	if want := []string{"03-30 01:30", "03-30 06:00", "10-26 00:30", "10-26 07:00"}; !slices.Equal(asked, want) {
		t.Errorf("asked at %q UTC, want %q", asked, want)
	}
}

func TestAClockThatIsSetBackSealsNothingTwiceOrLate(t *testing.T) {
	c := newClient(t, tickPlan)
	c.wantTick(march(3, 8, 1), 4, 0)
	c.wantTick(march(5, 8, 1), 4, 2)
	for _, day := range []int{3, 4} {
		if done := c.wantTick(march(day, 8, 2), 0, 0); ledgerWarningCodes(done.Warnings) != "clock_behind" {
			t.Errorf("on the %d: %v", day, done.Warnings)
		}
	}
}

func TestTicksAtOnceAskEachQuestionOnce(t *testing.T) {
	var calls atomic.Int32
	count := func(forecast.ChoiceQuery) { calls.Add(1) }
	c := newClient(t, tickPlan, watchedModel("a", count), watchedModel("b", count))
	c.now, c.opts.Backup = march(3, 8, 1), filepath.Join(t.TempDir(), "backup")
	var sealed atomic.Int64
	var ticks sync.WaitGroup
	for range 4 {
		other, err := pwm.OpenLedger(t.Context(), c.dir, c.options())
		noLedgerError(t, err)
		ticks.Go(func() {
			done, err := other.Tick(t.Context(), c.plan, c.opts)
			if err != nil {
				t.Error(err)
			}
			sealed.Add(int64(done.Sealed))
		})
	}
	ticks.Wait()
	backup, err := pwm.VerifyLedger(t.Context(), c.opts.Backup, pwm.VerifyOptions{Published: []string{c.opts.Checkpoints}})
	if err != nil || calls.Load() != 4 || sealed.Load() != 4 || backup.Forecasts != 4 || c.unanchored() != nil {
		t.Errorf("%d calls, %d sealed, %+v, %v", calls.Load(), sealed.Load(), backup, err)
	}
}

func TestAModelThatHangsOrFailsStopsNoOther(t *testing.T) {
	stuck := make(chan struct{})
	defer close(stuck)
	forAna := func(fault func(context.Context) error) forecast.ChoiceForecaster {
		return forecast.Func("a", func(ctx context.Context, q forecast.ChoiceQuery) (forecast.Distribution, error) {
			if q.ParticipantID == "ana" {
				return forecast.Distribution{}, fault(ctx)
			}
			return evenModel("a").Predict(ctx, q)
		})
	}
	for want, fault := range map[string]func(context.Context) error{
		"no forecast of ana-2025-03-03T08:00:00+01:00-focus within 1s": func(context.Context) error { <-stuck; return nil },
		"out of memory":      func(context.Context) error { return errors.New("out of memory") },
		"panicked":           func(context.Context) error { panic("oh") },
		"empty distribution": func(context.Context) error { return nil },
	} {
		c := newClient(t, strings.Replace(tickPlan, "L2", "L2, timeout: 1s", 1), forAna(fault), evenModel("b"))
		done, err := c.tickAt(march(3, 8, 1))
		if err == nil || !strings.Contains(err.Error(), want) || done.Sealed != 3 || c.unanchored() != nil {
			t.Errorf("%s: sealed %d, %v", want, done.Sealed, err)
		}
		// The mended model is asked what the other was, though the plan's answers have changed since.
		c.plan = planOf(t, strings.Replace(tickPlan, "[kayak, knitting]", "[kayak, karate]", 1))
		c.wantTick(march(3, 8, 6), 1, 0)
	}
}

func TestATickLeavesAModelThatAnotherIsAskingAndRefusesItsLateForecast(t *testing.T) {
	asked, reply := make(chan struct{}, 2), make(chan struct{})
	c := newClient(t, tickPlan, watchedModel("a", func(forecast.ChoiceQuery) { asked <- struct{}{}; <-reply }), evenModel("b"))
	var minute atomic.Int32
	l, err := pwm.OpenLedger(t.Context(), c.dir, pwm.LedgerOptions{Now: func() time.Time { return march(3, 8, int(minute.Load())) }})
	noLedgerError(t, err)
	first := make(chan error)
	go func() {
		_, err := l.Tick(t.Context(), c.plan, c.opts)
		first <- err
	}()
	<-asked
	_, err = c.tickAt(march(3, 8, 0))
	noLedgerError(t, err)
	for c.status().Forecasts < 2 {
		time.Sleep(time.Millisecond)
	}
	minute.Store(25)
	close(reply)
	wantLedgerError(t, <-first, forecast.ErrInvalid, "too late to seal")
	if sealed := c.status().Forecasts; sealed != 2 {
		t.Errorf("%d forecasts, want the baseline's two", sealed)
	}
}

func TestAModelSeesNothingLaterOrAboveItsTier(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]string{}
	spy := func(name string) forecast.ChoiceForecaster {
		return watchedModel(name, func(q forecast.ChoiceQuery) {
			mu.Lock()
			defer mu.Unlock()
			text := fmt.Sprint(q.Answers)
			for _, o := range q.Past {
				text += fmt.Sprint(" ", o.ForecastTime.Day(), o.Answer, ":", o.Question)
			}
			for _, e := range q.Evidence {
				text += " " + e.Content
			}
			seen[name+" "+q.ParticipantID] = text
		})
	}
	c := newClient(t, tickPlan, spy("a"), spy("b"))
	c.wantTick(march(3, 8, 1), 4, 0)
	c.wantTick(march(4, 8, 1), 4, 0)
	c.now = march(5, 8, 5)
	c.ok(c.resolve(anaAnswers(3, march(5, 8, 0)), anaAnswers(4, march(5, 8, 1))))
	c.opts.Evidence = []forecast.Evidence{
		{Time: march(1, 0, 0), Tier: "L0", Content: "holiday"},
		{ParticipantID: "ana", Time: march(5, 8, 0), Tier: "L2", Content: "diary"},
		{ParticipantID: "ana", Time: march(5, 8, 1), Tier: "L0", Content: "later"},
		{ParticipantID: "ana", Time: march(1, 0, 0), Tier: "L3", Content: "higher"},
		{ParticipantID: "Ana", Time: march(1, 0, 0), Tier: "L0", Content: "mistyped"},
	}
	done := c.wantTick(march(5, 8, 10), 4, 1)
	want := map[string]string{
		"a ana": "[kayak knitting] 3kayak:Kayak or knitting? holiday diary", "a ben": "[bassoon baking boxing] holiday",
		"b ana": "[kayak knitting] 3kayak:Kayak or knitting? holiday", "b ben": "[bassoon baking boxing] holiday",
	}
	if fmt.Sprint(seen) != fmt.Sprint(want) || ledgerWarningCodes(done.Warnings) != "evidence_not_on_roster" {
		t.Errorf("the models saw %q, with %v", seen, done.Warnings)
	}

	export := &testLedger{t: t, dir: t.TempDir()}
	_, err := c.Export(t.Context(), export.dir)
	noLedgerError(t, err)
	published, log := &testLedger{t: t, dir: c.opts.Checkpoints}, string(c.files()["log.jsonl"])
	for _, text := range []string{"ayak", "knitting", "bassoon", "holiday", "diary", "study.yaml"} {
		if export.mentions(text) || published.mentions(text) || strings.Contains(log, text) {
			t.Errorf("%q has left the client", text)
		}
	}
	c.Ledger, err = pwm.OpenLedger(t.Context(), export.dir, c.options())
	noLedgerError(t, err)
	_, err = c.tickAt(march(6, 8, 0))
	wantLedgerError(t, err, forecast.ErrInvalid, "not an export")
}

func TestAPlanThatLeftTheFrozenStudyIsRefused(t *testing.T) {
	c := newClient(t, tickPlan)
	c.wantTick(march(3, 8, 0), 4, 0)
	for _, change := range [][3]string{
		{"11-01", "12-01", "in its end"}, {"Berlin", "Paris", "zone"}, {"ana, ben", "ana, ben, cy", "in its roster"},
		{"ana, ben", "ben", "in its roster"}, {"private: true", "", "in its privacy"}, {"08:00", "08:01", "in its schedule"},
		{"4h", "5h", "in its schedule"}, {"L2", "L3", "in its entrants"}, {"name: b", "name: b, tier: L1", "must keep one tier"},
	} {
		c.plan = planOf(t, strings.Replace(tickPlan, change[0], change[1], 1))
		_, err := c.tickAt(march(4, 8, 1))
		wantLedgerError(t, err, forecast.ErrInvalid, change[2])
	}
	c.ok(c.erase("ana"))
	c.plan = planOf(t, tickPlan)
	c.wantTick(march(4, 8, 1), 2, 0)
	c.plan = planOf(t, strings.Replace(tickPlan, "ana, ben", "ben", 1))
	c.wantTick(march(5, 8, 1), 2, 1)
}

func TestATickStopsWhereAPersonsPartEnds(t *testing.T) {
	c := newClient(t, tickPlan+"follow_days: 1\n")
	c.wantTick(march(3, 8, 0), 4, 0)
	c.wantTick(march(4, 8, 0), 0, 0)
}

func TestClientsOfOnePlanScoreTogether(t *testing.T) {
	var exports []string
	published := t.TempDir()
	for person, answers := range map[string]string{"ana": "[kayak, knitting]", "ben": "[his, own]"} {
		c := &client{testLedger: &testLedger{t: t, dir: t.TempDir(), now: march(2, 0, 0)}, opts: pwm.TickOptions{Checkpoints: published}}
		c.plan = planOf(t, strings.Replace(tickPlan, "[kayak, knitting]", answers, 1))
		opts := c.options()
		opts.Holds = []string{person}
		var err error
		c.Ledger, err = pwm.CreateLedger(t.Context(), c.dir, c.plan.Study(), opts)
		noLedgerError(t, err)
		c.wantTick(march(3, 8, 1), 2, 0)
		c.now = march(3, 13, 0)
		if person == "ana" {
			c.ok(c.resolve(anaAnswers(3, c.now)))
		}
		exports = append(exports, t.TempDir())
		_, err = c.Export(t.Context(), exports[len(exports)-1])
		noLedgerError(t, err)
	}
	var opts pwm.EvaluateLedgersOptions
	opts.Published = []string{published}
	result, err := pwm.EvaluateLedgers(t.Context(), exports, opts)
	if err != nil || result.Study.Scheduled != 2 || result.Study.Unasked != 0 || len(result.Study.Chains) != 2 {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestAStampThatFailsCostsNoBackupAndIsAskedForAgain(t *testing.T) {
	c := newClient(t, tickPlan)
	var stamps atomic.Int32
	authority := testkit.NewAuthority(t, func() time.Time { stamps.Add(1); return march(3, 8, 2) })
	c.opts.Authority, c.opts.Roots, c.opts.Backup = authority.URL, testkit.NewAuthority(t, time.Now).Roots, t.TempDir()
	_, err := c.tickAt(march(3, 8, 1))
	wantLedgerError(t, err, pwm.ErrDamaged, "does not verify")
	c.opts.Roots = authority.Roots
	if backup, err := pwm.VerifyLedger(t.Context(), c.opts.Backup, pwm.VerifyOptions{}); err != nil || backup.Forecasts != 4 {
		t.Errorf("the backup: %+v, %v", backup, err)
	}
	c.wantTick(march(3, 8, 2), 0, 0)
	c.wantTick(march(3, 8, 3), 0, 0)
	status, err := pwm.VerifyLedger(t.Context(), c.dir, pwm.VerifyOptions{Published: []string{c.opts.Checkpoints}, Roots: c.opts.Roots})
	if err != nil || status.Stamped != 1 || stamps.Load() != 2 {
		t.Errorf("%+v after %d requests, %v", status, stamps.Load(), err)
	}
}

func TestAForecastIsUnanchoredUnlessACheckpointPrecedesItsOutcome(t *testing.T) {
	c := newClient(t, tickPlan)
	c.wantTick(march(3, 7, 0), 0, 0)
	c.now = march(3, 8, 0)
	_, err := c.Tick(t.Context(), c.plan, pwm.TickOptions{})
	noLedgerError(t, err)
	if refs := c.unanchored(); len(refs) != 2 {
		t.Errorf("with no checkpoint: %q", refs)
	}
	c.now = march(3, 13, 0)
	c.ok(c.resolve(anaAnswers(3, c.now)))
	c.wantTick(c.now, 0, 0)
	if refs := c.unanchored(); !slices.Equal(refs, []string{"ana-2025-03-03T08:00:00+01:00-focus"}) {
		t.Errorf("with a late checkpoint: %q", refs)
	}
}

func TestTheNextWriteRemovesWhatAKilledExportLeft(t *testing.T) {
	l, out := newTestLedger(t, pwm.Study{Roster: []string{"ana-1"}}), &testLedger{t: t, dir: t.TempDir()}
	out.overwrite("log.jsonl.new", l.files()["log.jsonl"])
	l.overwrite("export.new", []byte(out.dir+"\n"))
	l.ok(l.erase("ana-1"))
	if _, err := os.Stat(filepath.Join(l.dir, "export.new")); err == nil || out.mentions("ana-1") {
		t.Error("the leftover or its note is still there")
	}
}
