package pwm

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// An Ack acknowledges a write to a ledger: its records are on disk.
type Ack struct {
	// Added counts the new records, and Repeated those that were there already.
	Added    int `json:"added"`
	Repeated int `json:"repeated"`
	// Time is the ledger's time of the write.
	Time time.Time `json:"time"`
	// Checkpoint covers the records. It is what [Ledger.Checkpoint] would return.
	Checkpoint []byte             `json:"checkpoint"`
	Warnings   []forecast.Warning `json:"warnings"`
}

// A ledgerBatch collects the entries of one write, and applies each to the book.
type ledgerBatch struct {
	book    *ledgerBook
	entries []sealedlog.Entry
	refused []Refusal
	ack     Ack

	outsiders   []SystemID // systems that are not entrants
	lateHistory int        // outcomes from before a first forecast that was already sealed
	unforecast  int        // outcomes within a person's study that match no forecast
}

// addRecord adds an entry about a participant, whom it enrols if there is no roster.
func (b *ledgerBatch) addRecord(entry ledgerEntry) {
	m, err := b.memberOf(entry.participant)
	if err != nil {
		b.refuse(entry.place, err)
		return
	}
	entry.Member = m.number
	if !b.add(entry) {
		return
	}
	switch entrants := b.book.study.Entrants; entry.Kind {
	case kindForecast:
		if id := systemOf(entry.forecast); len(entrants) > 0 && !slices.Contains(entrants, id) && !slices.Contains(b.outsiders, id) {
			b.outsiders = append(b.outsiders, id)
		}
	case kindOutcome:
		if in := m.near(entry.outcome.Task, entry.outcome.ForecastTime); in.isLateHistory(m) {
			b.lateHistory++
		} else if m.forecasts > 0 && len(in.forecasts) == 0 {
			b.unforecast++
		}
	}
}

func (b *ledgerBatch) memberOf(id string) (*ledgerMember, error) {
	if m := b.book.byID[id]; m != nil {
		return m, nil
	}
	if b.book.rosterSize > 0 {
		return nil, breachf("not_on_roster", "participant %q is not on the study's roster, or was erased: check the id", id)
	}
	entry, err := encodeEntry(kindMember, memberRecord{id})
	if err != nil {
		return nil, err
	}
	entry.Member = len(b.book.members) + 1
	if err := b.apply(entry); err != nil {
		return nil, err
	}
	return b.book.members[entry.Member-1], nil
}

// add reports whether the entry is new and accepted.
func (b *ledgerBatch) add(entry ledgerEntry) bool {
	err := b.apply(entry)
	switch err {
	case nil:
		b.ack.Added++
	case errRepeat:
		b.ack.Repeated++
	default:
		b.refuse(entry.place, err)
	}
	return err == nil
}

func (b *ledgerBatch) apply(entry ledgerEntry) error {
	entry.Time = b.ack.Time
	err := b.book.apply(entry)
	if err == nil {
		b.entries = append(b.entries, entry.Entry)
	}
	return err
}

func (b *ledgerBatch) refuse(place batchPlace, cause error) {
	b.refused = append(b.refused, place.refusal(cause))
}

func (b *ledgerBatch) warn(code, format string, args ...any) {
	b.ack.Warnings = append(b.ack.Warnings, forecast.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

func (b *ledgerBatch) acknowledge(checkpoint []byte) Ack {
	for _, id := range b.outsiders {
		b.warn("not_an_entrant", "%s is not an entrant: it will be scored, but cannot claim Personal Skill", id)
	}
	if b.unforecast > 0 {
		b.warn("outcome_without_forecast", "outcomes that match no sealed forecast: %d; resolved ones count against coverage, so if a forecast_ref is mistyped, void that instance and resolve the right one", b.unforecast)
	}
	if b.lateHistory > 0 {
		b.warn("late_history", "outcomes from before a person's first forecast, which is already sealed: %d; they are history, but a claim must hold without them too", b.lateHistory)
	}
	b.ack.Checkpoint = slices.Clone(checkpoint)
	return b.ack
}
