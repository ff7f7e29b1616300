package pwm_test

import (
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

var respellings = map[string]func(*forecast.Forecast){
	`participant "ANA" differs from "ana"`:          func(f *forecast.Forecast) { f.ParticipantID = "ANA" },
	`participant "a na" differs from "ana"`:         func(f *forecast.Forecast) { f.ParticipantID = "a na" },
	`task "Main - focus" differs from "main-focus"`: func(f *forecast.Forecast) { f.Task = "Main - focus" },
	`model "Informed" differs from "informed"`:      func(f *forecast.Forecast) { f.Model, f.EvidenceTier = "Informed", "L1" },
}

func TestTwoSpellingsAreRefusedInFilesAndAtSealing(t *testing.T) {
	first := dailyForecast("ana", 0)
	for want, change := range respellings {
		second := varied(dailyForecast("ana", 1), change)
		second.Position = forecast.Position{File: "f.jsonl", Line: 2}
		_, err := pwm.Evaluate(t.Context(), []forecast.Forecast{first, second}, nil, pwm.Options{})
		wantLedgerError(t, err, forecast.ErrInvalid, "f.jsonl:2: the "+want)

		l := newTestLedger(t, pwm.Study{})
		_, err = l.seal(first, second)
		wantRefusal(t, err, "respelled", want)
		l.ok(l.seal(first))
		_, err = l.clone(t).seal(second)
		wantRefusal(t, err, "respelled", want)
		frozen := pwm.Study{Roster: []string{"ana"}, PrimaryTasks: []string{first.Task}, Entrants: []pwm.SystemID{informed}}
		_, err = newTestLedger(t, frozen).seal(second)
		wantRefusal(t, err, "respelled", want)

		if second.Model == first.Model {
			l.now = studyDay(2)
			_, err = l.resolve(outcomeFor(second, "work"))
			wantRefusal(t, err, "respelled", want)
			_, err = pwm.Evaluate(t.Context(), []forecast.Forecast{first}, []forecast.Outcome{outcomeFor(second, "work")}, pwm.Options{})
			wantLedgerError(t, err, forecast.ErrInvalid, want)
		}
	}
	for _, study := range []pwm.Study{
		{Roster: []string{"P01", "p01"}},
		{PrimaryTasks: []string{"a b", "ab"}},
		{Entrants: []pwm.SystemID{informed}, Baselines: []string{"INFORMED"}},
	} {
		_, err := pwm.CreateLedger(t.Context(), t.TempDir(), study, pwm.LedgerOptions{})
		wantLedgerError(t, err, forecast.ErrInvalid, "only by case or spacing")
	}
}

// storedWithRoster is a ledger whose roster was stored unchecked.
func storedWithRoster(t *testing.T, ids ...string) *testLedger {
	l := newTestLedger(t, pwm.Study{Roster: []string{"first", "second"}[:len(ids)]})
	return l.storedAgain(2, "first", ids[0], "second", ids[len(ids)-1])
}

func TestAStoredLedgerWithTwoSpellingsGoesOn(t *testing.T) {
	l := storedWithRoster(t, "ANA", "ana")
	log := sealedlog.New(l.dir)
	noLedgerError(t, log.Read(t.Context(), func(sealedlog.Entry, int) {}))
	for _, f := range []forecast.Forecast{
		dailyForecast("ana", 0),
		varied(dailyForecast("ana", 0), func(f *forecast.Forecast) { f.Task, f.Model = "Main-Focus", "Informed" }),
	} {
		entry, err := ledger.Encode(ledger.KindForecast, 0, ledger.Content{Forecast: &f})
		noLedgerError(t, err)
		entry.Member, entry.Time = 2, l.now
		noLedgerError(t, log.Append(t.Context(), []sealedlog.Entry{entry.Entry}))
	}
	l.ok(l.seal(dailyForecast("ANA", 1), dailyForecast("ana", 1)))
	if result := scoredLedgers(t, l); l.status().Forecasts != 4 || result.Counts.People != 2 || result.Counts.Tasks != 2 {
		t.Errorf("%+v", result.Counts)
	}
}

func TestARosterIDWithANoBreakSpaceMatchesItsRecords(t *testing.T) {
	const id = "P\u00a001"
	for _, l := range []*testLedger{newTestLedger(t, pwm.Study{Roster: []string{id}}), storedWithRoster(t, id)} {
		l.ok(l.seal(dailyForecast(id, 0), dailyForecast("P 01", 1)))
		if result := scoredLedgers(t, l); result.Counts.People != 1 || result.Study.Missing != 0 {
			t.Errorf("%+v", result.Study)
		}
		if ack := l.ok(l.erase(id)); ack.Added != 1 {
			t.Errorf("%+v", ack)
		}
	}
	both := storedWithRoster(t, "P 01", id)
	both.ok(both.seal(dailyForecast("P 01", 0)))
	both.ok(both.erase(id))
	if status := both.status(); status.Forecasts != 1 || status.Erased != 1 {
		t.Errorf("%+v", status)
	}
}
