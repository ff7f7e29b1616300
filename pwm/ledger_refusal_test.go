package pwm_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

func TestARefusalNamesEveryRecordToDrop(t *testing.T) {
	type F = forecast.Forecast
	l := newTestLedger(t, pwm.Study{End: studyDay(9), Roster: []string{"ana"}})
	l.now = studyDay(1)
	l.ok(l.seal(dailyForecast("ana", 1)))
	batch := []F{
		varied(dailyForecast("ana", 2), func(f *F) { f.Probabilities = []float64{1, 1, 1} }),
		dailyForecast("ana", 0),
		dailyForecast("ana", 3),
		varied(dailyForecast("ana", 1), func(f *F) { f.Probabilities = []float64{1, 0, 0} }),
		dailyForecast("ben", 2),
		dailyForecast("ana", 9),
		varied(dailyForecast("ana", 1), func(f *F) { f.Model, f.Horizon = "other", time.Hour }),
	}
	_, err := l.seal(batch...)
	refused, ok := errors.AsType[*pwm.RefusedError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	var got []string
	for _, refusal := range slices.Backward(refused.Refusals) {
		got = append(got, fmt.Sprintf("%d %s", refusal.Index, refusal.Code))
		if want := batch[refusal.Index].Ref(); refusal.Ref != want {
			t.Errorf("%+v is not about %s", refusal, want)
		}
		batch = slices.Delete(batch, refusal.Index, refusal.Index+1)
	}
	if want := []string{"6 conflict", "5 after_end", "4 not_on_roster", "3 revision", "1 late", "0 malformed"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if ack := l.ok(l.seal(batch...)); ack.Added != 1 {
		t.Errorf("the rest of the batch: %+v", ack)
	}
}

func TestADailyJobIsNotRefused(t *testing.T) {
	l, f := newTestLedger(t, pwm.Study{}), dailyForecast("ana", 0)
	quick := varied(f, func(f *forecast.Forecast) { f.Task = "quick" })
	l.now = f.Time.Add(1800 * time.Millisecond)
	l.ok(l.seal(f, quick))
	// The answer comes within the second of the seal, and its time has no fraction.
	l.ok(l.resolve(varied(outcomeFor(quick, "work"), func(o *forecast.Outcome) { o.ResolutionTime = f.Time.Add(time.Second) })))

	for day := 1; day <= 2; day++ {
		l.now = studyDay(day)
		if ack := l.ok(l.resolve(varied(outcomeFor(f, ""), func(o *forecast.Outcome) { o.ResolutionTime = l.now }))); ack.Repeated != day-1 {
			t.Errorf("still no answer on day %d: %+v", day, ack)
		}
	}
	for _, at := range []string{"2025-03-03T08:00:00-0700", "2025-03-03 15:00Z", "2025-03-03T16:00:00.000+01:00"} {
		if _, err := l.Receipt(t.Context(), "ana-"+at+"-main-focus", pwm.ReceiptOptions{}); err != nil {
			t.Error(err)
		}
	}
	if got := ledgerWarningCodes(l.ok(l.resolve(outcomeFor(dailyForecast("ana", -9), "work"))).Warnings); got != "late_history" {
		t.Errorf("history after the first forecast is told %q", got)
	}
}

func TestGoingBackToAnAmendmentIsNotTakenForARepeat(t *testing.T) {
	l, f := newTestLedger(t, pwm.Study{}), dailyForecast("ana", 0)
	l.now = studyDay(1)
	l.ok(l.resolve(outcomeFor(f, "work")))
	l.ok(l.amend(outcomeFor(f, "home")))
	l.ok(l.amend(outcomeFor(f, "other")))
	_, err := l.amend(outcomeFor(f, "home"))
	wantLedgerError(t, err, forecast.ErrInvalid, "give a new reason")
	if ack := l.ok(l.Amend(t.Context(), []forecast.Outcome{outcomeFor(f, "home")}, "right after all")); ack.Added != 1 {
		t.Errorf("%+v", ack)
	}
}
