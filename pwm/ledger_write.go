package pwm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// Seal adds forecasts, all or none. It refuses a revision, a forecast of an
// instance that has an outcome, and one that comes after its forecast time
// plus a tenth of its horizon, or plus an hour if that is less.
func (l *Ledger) Seal(ctx context.Context, forecasts []forecast.Forecast) (Ack, error) {
	return l.writeRecords(ctx, len(forecasts), func(i int) (ledgerEntry, error) {
		f := forecasts[i]
		entry, err := forecastEntry(f)
		entry.place = batchPlace{i, f.Ref(), f.Position}
		return entry, err
	})
}

// Resolve adds outcomes, all or none. It refuses a second, different outcome,
// unless the first was unresolved, and a resolution time in the future. An
// outcome with no forecast is history for the baselines.
func (l *Ledger) Resolve(ctx context.Context, outcomes []forecast.Outcome) (Ack, error) {
	return l.writeRecords(ctx, len(outcomes), func(i int) (ledgerEntry, error) {
		o := outcomes[i]
		entry, err := outcomeEntry(o)
		entry.place = batchPlace{i, o.Ref(), o.Position}
		return entry, err
	})
}

// Amend corrects resolved outcomes, all or none. The first ones stay in the
// log, results count the amendments, and a claim must hold without them too.
func (l *Ledger) Amend(ctx context.Context, corrected []forecast.Outcome, reason string) (Ack, error) {
	return l.writeRecords(ctx, len(corrected), func(i int) (entry ledgerEntry, err error) {
		o := corrected[i]
		record, err := casefmt.MarshalOutcome(o)
		if err == nil {
			entry, err = encodeEntry(kindAmend, amendRecord{record, reason})
		}
		entry.place = batchPlace{i, o.Ref(), o.Position}
		return entry, err
	})
}

// Void takes instances out of the study for good, all or none. Each is named
// by its forecast_ref. Results count them, and a claim must hold with them too.
func (l *Ledger) Void(ctx context.Context, refs []string, reason string) (Ack, error) {
	return l.write(ctx, func(batch *ledgerBatch) error {
		for i, ref := range refs {
			place := batchPlace{index: i, ref: ref}
			m, in, err := l.find(ctx, ref)
			if err != nil {
				return err
			}
			if in == nil {
				batch.refuse(place, errNoInstance)
				continue
			}
			entry, err := encodeEntry(kindVoid, voidRecord{m.id, in.at, in.task, reason})
			if err != nil {
				return err
			}
			entry.place = place
			batch.addRecord(entry)
		}
		return nil
	})
}

// Erase removes the id, records and salts of a participant who withdraws from
// every file of the ledger. Their leaves stay, so old checkpoints remain valid,
// and results count the erasure. In a federated study, call it on every ledger,
// since each has the roster.
func (l *Ledger) Erase(ctx context.Context, participantID string) (Ack, error) {
	return l.write(ctx, func(batch *ledgerBatch) error {
		// An interrupted write may name someone whom no entry does.
		if err := l.log.DropTorn(); err != nil {
			return err
		}
		if m := l.book.byID[normalName(participantID)]; m != nil {
			batch.add(bareEntry(kindErase, m.number))
			return nil
		}
		if !slices.ContainsFunc(l.book.members, func(m *ledgerMember) bool { return m.erased }) {
			return invalid.Errorf("the ledger has no participant %q: check the id", participantID)
		}
		batch.warn("erase_unknown", "the ledger has no participant %q: either they were erased before, or the id is mistyped", participantID)
		return nil
	})
}

// Checkpoint returns the signed statement of the ledger's size and root hash,
// which holds nothing private and is meant to be published. The first call
// after the study is over adds an entry that makes the ledger final, unless
// another entry has done so.
func (l *Ledger) Checkpoint(ctx context.Context) ([]byte, error) {
	var checkpoint []byte
	var mark bool
	err := l.locked(ctx, false, func() error {
		checkpoint = slices.Clone(l.log.Head().Note)
		if end, now := l.book.study.End, l.opts.Now(); !end.IsZero() && !now.Before(end) {
			if err := l.load(ctx, l.book.members...); err != nil {
				return err
			}
			mark = !l.book.final() && !now.Before(l.book.finalAt())
		}
		return l.log.Sync() // a power cut must not undo what was published
	})
	if err != nil || !mark {
		return checkpoint, err
	}
	ack, err := l.write(ctx, func(batch *ledgerBatch) error {
		batch.add(bareEntry(kindMark, 0))
		return nil
	})
	return ack.Checkpoint, err
}

// writeRecords encodes n records on all cores before it takes the lock.
func (l *Ledger) writeRecords(ctx context.Context, n int, encode func(i int) (ledgerEntry, error)) (Ack, error) {
	entries, malformed := make([]ledgerEntry, n), make([]error, n)
	err := parallel.For(ctx, n, l.opts.Workers, func(_, i int) (_ error) {
		entries[i], malformed[i] = encode(i)
		return nil
	})
	if err != nil {
		return Ack{}, err
	}
	return l.write(ctx, func(batch *ledgerBatch) error {
		for i, entry := range entries {
			if malformed[i] != nil {
				batch.refuse(entry.place, breach{malformed[i], "malformed"})
				continue
			}
			if m := l.book.byID[entry.participant]; m != nil {
				if err := l.load(ctx, m); err != nil {
					return err
				}
			}
			batch.addRecord(entry)
		}
		return nil
	})
}

// write commits the batch that fill makes, unless any of it is refused.
func (l *Ledger) write(ctx context.Context, fill func(*ledgerBatch) error) (ack Ack, err error) {
	err = l.locked(ctx, true, func() error {
		batch := &ledgerBatch{book: l.book}
		err := l.commit(ctx, batch, fill)
		if err != nil && (len(batch.entries) > 0 || l.book.unblanked != nil) {
			l.book = nil // it holds entries that the log may not
		}
		if err == nil {
			ack = batch.acknowledge(l.log.Head().Note)
		}
		return err
	})
	return ack, err
}

func (l *Ledger) commit(ctx context.Context, batch *ledgerBatch, fill func(*ledgerBatch) error) (err error) {
	torn := l.log.Torn()
	if err := l.finishErasure(ctx); err != nil {
		return err
	}
	if batch.ack.Time, err = l.now(l.book.last); err != nil {
		return err
	}
	if err := fill(batch); err != nil {
		return err
	}
	if len(batch.refused) > 0 {
		return &RefusedError{batch.refused}
	}
	if err := l.log.Append(ctx, batch.entries); err != nil {
		return err
	}
	if torn > 0 && l.log.Torn() == 0 {
		batch.warn("ledger_torn", "%d bytes of an interrupted write were dropped; they had never been acknowledged", torn)
	}
	return l.finishErasure(ctx)
}

// finishErasure is the second step of an erasure. The first, its entry, is on
// disk by now, so that after a crash the next writer knows to take this one.
func (l *Ledger) finishErasure(ctx context.Context) error {
	m := l.book.unblanked
	if m == nil {
		return nil
	}
	err := l.log.Redact(ctx, func(e sealedlog.Entry) bool { return e.Member == m.number && erasable(e) })
	if err != nil {
		return fmt.Errorf("an erasure is recorded, but its records are still in the file, so repeat the call: %w", err)
	}
	l.book.unblanked = nil
	return nil
}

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

// A RefusedError says that a ledger took none of a batch, and lists every record
// that it objects to. It matches [forecast.ErrInvalid].
type RefusedError struct {
	// Refusals are in the order of the batch.
	Refusals []Refusal
}

// A Refusal is a ledger's objection to one record.
type Refusal struct {
	// Index is the record's place in the batch, from 0, and Ref its forecast_ref.
	Index int
	Ref   string
	// Code is "malformed", "not_on_roster", "revision", "late", "has_outcome",
	// "after_end", "future", or "conflict" for any other clash with what the
	// ledger holds. Message gives the record's place, the cause and the remedy.
	Code    string
	Message string
}

// Error lists the first ten refusals.
func (e *RefusedError) Error() string {
	const shown = 10
	lines := []string{"refused, and nothing was added to the ledger:"}
	for _, refusal := range e.Refusals[:min(shown, len(e.Refusals))] {
		lines = append(lines, refusal.Message)
	}
	if more := len(e.Refusals) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns [forecast.ErrInvalid].
func (e *RefusedError) Unwrap() error { return forecast.ErrInvalid }

// A breach is the cause of a refusal that has a code of its own.
type breach struct {
	cause error
	code  string
}

func (b breach) Error() string { return b.cause.Error() }

func breachf(code, format string, args ...any) error {
	return breach{fmt.Errorf(format, args...), code}
}

// A batchPlace says where a record that is about to be written came from.
type batchPlace struct {
	index    int
	ref      string
	position forecast.Position
}

func (p batchPlace) refusal(cause error) Refusal {
	place, code := cmp.Or(p.position.String(), fmt.Sprint("record ", p.index+1)), "conflict"
	if known, ok := errors.AsType[breach](cause); ok {
		code = known.code
	}
	return Refusal{p.index, p.ref, code, fmt.Sprintf("%s (%s): %v", place, p.ref, cause)}
}
