package pwm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/protocol"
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
	// Code is "malformed", "not_on_roster", "other_ledger", "revision", "late",
	// "has_outcome", "after_end", "future", "respelled", "off_schedule", or "conflict"
	// for any other clash with what the ledger holds. Message gives the record's
	// place, the cause and the remedy.
	Code    string
	Message string
}

// Error lists the first ten refusals.
func (e *RefusedError) Error() string {
	messages := make([]string, len(e.Refusals))
	for i, refusal := range e.Refusals {
		messages[i] = refusal.Message
	}
	return "refused, and nothing was added to the ledger:\n" + wording.List(messages, "\n", 10)
}

// Unwrap returns [forecast.ErrInvalid].
func (e *RefusedError) Unwrap() error { return forecast.ErrInvalid }

// Seal adds forecasts, all or none. It refuses a revision, a forecast of an
// instance that has an outcome, and one that comes after its forecast time
// plus a tenth of its horizon, or plus an hour if that is less.
func (l *Ledger) Seal(ctx context.Context, forecasts []forecast.Forecast) (Ack, error) {
	return writeRecords(ctx, l, forecasts, forecastPlace, ledger.ForecastEntry)
}

// Resolve adds outcomes, all or none. It refuses a second, different outcome,
// unless the first was unresolved, and a resolution time in the future. An
// outcome with no forecast is history for the baselines.
func (l *Ledger) Resolve(ctx context.Context, outcomes []forecast.Outcome) (Ack, error) {
	return writeRecords(ctx, l, outcomes, outcomePlace, ledger.OutcomeEntry)
}

// Amend corrects resolved outcomes, all or none. The first ones stay in the
// log, results count the amendments, and a claim must hold without them too.
func (l *Ledger) Amend(ctx context.Context, corrected []forecast.Outcome, reason string) (Ack, error) {
	encode := func(o forecast.Outcome) (ledger.Entry, error) { return ledger.AmendEntry(o, reason) }
	return writeRecords(ctx, l, corrected, outcomePlace, encode)
}

// Void takes instances out of the study for good, all or none. Each is named
// by its forecast_ref. Results count them, and a claim must hold with them too.
func (l *Ledger) Void(ctx context.Context, refs []string, reason string) (Ack, error) {
	return l.write(ctx, func(batch *ledgerBatch) error {
		for i, ref := range refs {
			place := batchPlace{index: i, ref: ref}
			in := l.book.Find(ref)
			if in == nil {
				batch.refuse(place, nil, ledger.ErrNoInstance)
				continue
			}
			entry, err := ledger.VoidEntry(in, reason)
			if err != nil {
				return err
			}
			if err := batch.offer(place, entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// Erase removes the id, records and salts of a participant who withdraws from
// every file of the ledger, and their key and labels from a private one. Their
// leaves stay, so old checkpoints remain valid, and results count the erasure.
// In a federated study, call it on every ledger, since each has the roster.
func (l *Ledger) Erase(ctx context.Context, participantID string) (Ack, error) {
	return l.write(ctx, func(batch *ledgerBatch) error {
		// An interrupted write may name someone whom no entry does.
		if err := l.log.DropTorn(); err != nil {
			return err
		}
		if m := cmp.Or(l.book.ByID[participantID], l.book.ByID[protocol.NormalName(participantID)]); m != nil {
			err := batch.add(ledger.EmptyEntry(ledger.KindErase, m.Number))
			batch.warnOfFewPeople()
			return err
		}
		if !slices.ContainsFunc(l.book.Members, func(m *ledger.Member) bool { return m.Erased }) {
			return invalid.Errorf("the ledger has no participant %q: check the id", participantID)
		}
		batch.warnings.add("erase_unknown", "the ledger has no participant %q: either they were erased before, or the id is mistyped", participantID)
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
		mark = !l.book.End.IsZero() && !l.book.Final() && !l.opts.Now().Before(l.book.FinalAt())
		return l.log.Sync() // a power cut must not undo what was published
	})
	if err != nil || !mark {
		return checkpoint, err
	}
	ack, err := l.write(ctx, func(batch *ledgerBatch) error { return batch.add(ledger.EmptyEntry(ledger.KindMark, 0)) })
	return ack.Checkpoint, err
}

// A batchPlace says where a record that is about to be written came from.
type batchPlace struct {
	index    int
	ref      string
	position forecast.Position
}

func forecastPlace(i int, f forecast.Forecast) batchPlace { return batchPlace{i, f.Ref(), f.Position} }

func outcomePlace(i int, o forecast.Outcome) batchPlace { return batchPlace{i, o.Ref(), o.Position} }

// writeRecords encodes the records on all cores before it takes the lock.
func writeRecords[R any](ctx context.Context, l *Ledger, records []R, place func(int, R) batchPlace, encode func(R) (ledger.Entry, error)) (Ack, error) {
	if err := l.checkOpen(); err != nil {
		return Ack{}, err
	}
	entries := make([]ledger.Entry, len(records))
	malformed := make([]error, len(records))
	err := parallel.For(ctx, len(records), l.opts.Workers, func(_, i int) error {
		entries[i], malformed[i] = encode(records[i])
		return nil
	})
	if err != nil {
		return Ack{}, err
	}
	return l.write(ctx, func(batch *ledgerBatch) error {
		for i, entry := range entries {
			if malformed[i] != nil {
				batch.refuse(place(i, records[i]), nil, ledger.Violationf("malformed", "%v", malformed[i]))
				continue
			}
			if err := batch.offer(place(i, records[i]), entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// write commits the batch that fill makes, unless any of it is refused.
func (l *Ledger) write(ctx context.Context, fill func(*ledgerBatch) error) (ack Ack, err error) {
	err = l.locked(ctx, true, func() error {
		batch := &ledgerBatch{book: l.book, labels: l.book.Labels(), study: l.study, schedule: l.study.timetable()}
		err := l.commit(ctx, batch, fill)
		if err != nil && (len(batch.entries) > 0 || l.book.Unredacted != nil) {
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
	if err := l.log.SettleExport(); err != nil { // another folder's fault must not cost a seal
		batch.warnings.add("export_interrupted", "%v", err)
	}
	if err := l.finishErasure(ctx); err != nil {
		return err
	}
	if batch.ack.Time, err = l.now(l.book.Last); err != nil {
		return err
	}
	if err := fill(batch); err != nil {
		return err
	}
	if len(batch.refused) > 0 {
		return &RefusedError{Refusals: batch.refused}
	}
	if err := batch.labels.Save(); err != nil {
		return err
	}
	if err := l.append(ctx, batch.entries); err != nil {
		return err
	}
	if torn > 0 && l.log.Torn() == 0 {
		batch.warnings.add("ledger_torn", "%d bytes of an interrupted write were dropped; they had never been acknowledged", torn)
	}
	return l.finishErasure(ctx)
}

// append writes the entries, and the erasure that they call for, if any.
func (l *Ledger) append(ctx context.Context, entries []sealedlog.Entry) error {
	m := l.book.Unredacted
	if m == nil {
		return l.log.Append(ctx, entries)
	}
	l.book.Unredacted = nil
	return l.log.AppendRedacting(ctx, entries, erasedWith(m))
}

func erasedWith(m *ledger.Member) func(sealedlog.Entry) bool {
	return func(e sealedlog.Entry) bool { return e.Member == m.Number && ledger.Erasable(e) }
}

// finishErasure completes an erasure whose entry is on disk, as a crash may leave it.
func (l *Ledger) finishErasure(ctx context.Context) error {
	if err := l.book.PurgeLabels(); err != nil {
		return fmt.Errorf("the labels of someone who was erased are still in the folder, so repeat the call: %w", err)
	}
	m := l.book.Unredacted
	if m == nil {
		return nil
	}
	err := l.log.Redact(ctx, erasedWith(m))
	if err != nil {
		return fmt.Errorf("an erasure is recorded, but its records are still in the file, so repeat the call: %w", err)
	}
	l.book.Unredacted = nil
	return nil
}

// A ledgerBatch collects the entries of one write, and applies each to the book.
type ledgerBatch struct {
	book     *ledger.Book
	labels   *ledger.Labels
	study    Study
	schedule timetable
	entries  []sealedlog.Entry
	refused  []Refusal
	ack      Ack
	warnings warningList

	nonEntrants []SystemID
	secondary   []*ledger.Member // with a forecast of a task that is not primary
	lateHistory int              // outcomes from before a first forecast that was already sealed
	unforecast  int              // outcomes within a person's study that match no forecast
}

// offer adds a record to the batch or to its refusals. An error is the ledger's fault.
func (b *ledgerBatch) offer(place batchPlace, entry ledger.Entry) error {
	if m := b.book.ByID[entry.Participant]; m != nil {
		if err := b.labels.Load(m); err != nil {
			return err
		}
	}
	if err := b.addRecord(entry); err != nil {
		b.refuse(place, b.book.ByID[entry.Participant], err)
	}
	return nil
}

// addRecord adds an entry about a participant, whom it enrols if there is no
// roster, and notes what deserves a warning.
func (b *ledgerBatch) addRecord(entry ledger.Entry) error {
	if err := b.book.CheckSpellings(entry); err != nil {
		return err
	}
	m, err := b.memberOf(entry.Participant)
	if err != nil {
		return err
	}
	if err := b.schedule.check(m, entry); err != nil {
		return err
	}
	if entry, err = b.labels.Hide(m, entry); err != nil {
		return err
	}
	entry.Member = m.Number
	err = b.add(entry)
	switch {
	case err == ledger.ErrRepeat:
		b.ack.Repeated++
		return nil
	case err != nil:
		return err
	case entry.Kind == ledger.KindForecast:
		id := systemOf(entry.Forecast)
		named := slices.Contains(b.study.Entrants, id) || slices.Contains(b.study.Baselines, id.Model)
		if len(b.study.Entrants) > 0 && !named && !slices.Contains(b.nonEntrants, id) {
			b.nonEntrants = append(b.nonEntrants, id)
		}
		if !b.study.isPrimary(entry.Forecast.Task) && !slices.Contains(b.secondary, m) {
			b.secondary = append(b.secondary, m)
		}
	case entry.Kind == ledger.KindOutcome:
		if in := m.At(entry.Outcome.Task, entry.Outcome.ForecastTime); in.IsLateHistory() {
			b.lateHistory++
		} else if m.Forecasts > 0 && len(in.Forecasts) == 0 {
			b.unforecast++
		}
	}
	return nil
}

func (b *ledgerBatch) memberOf(id string) (*ledger.Member, error) {
	if m := b.book.ByID[id]; m != nil {
		return m, nil
	}
	if b.book.RosterSize > 0 {
		return nil, ledger.Violationf("not_on_roster", "participant %q is not on the study's roster, or was erased: check the id", id)
	}
	entry, err := ledger.MemberEntry(id, len(b.book.Members)+1)
	if err != nil {
		return nil, err
	}
	if err := b.apply(entry); err != nil {
		return nil, err
	}
	return b.book.Members[entry.Member-1], nil
}

// add applies an entry and counts it.
func (b *ledgerBatch) add(entry ledger.Entry) error {
	err := b.apply(entry)
	if err == nil {
		b.ack.Added++
	}
	return err
}

func (b *ledgerBatch) apply(entry ledger.Entry) error {
	entry.Time = b.ack.Time
	err := b.book.Apply(entry)
	if err == nil {
		b.entries = append(b.entries, entry.Entry)
	}
	return err
}

func (b *ledgerBatch) refuse(p batchPlace, m *ledger.Member, cause error) {
	code := "conflict"
	if violation, ok := errors.AsType[ledger.Violation](cause); ok {
		code = violation.Code
	}
	place := cmp.Or(p.position.String(), fmt.Sprint("record ", p.index+1))
	message := fmt.Sprintf("%s (%s): %s", place, p.ref, b.labels.Message(m, cause.Error()))
	b.refused = append(b.refused, Refusal{Index: p.index, Ref: p.ref, Code: code, Message: message})
}

// warnOfFewPeople says what an erasure has done to the chance of a claim.
func (b *ledgerBatch) warnOfFewPeople() {
	roster, left := b.book.RosterSize, len(b.book.ByID)
	if roster == 0 {
		return
	}
	needed := b.study.peopleNeeded()
	b.warnings.addIf(left < needed, "study_few_people", "the identity test needs at least %d people, and %d remain: no system can pass it now", needed, left)
	b.warnings = append(b.warnings, b.study.withdrawalWarnings(left)...)
	b.warnings.addIf(float64(roster-left)/float64(roster) > maxErasedShare, "many_erased",
		"over a fifth of the roster is erased, so no system can claim Personal Skill")
}

func (b *ledgerBatch) acknowledge(checkpoint []byte) Ack {
	for _, id := range b.nonEntrants {
		b.warnings.add("not_an_entrant", "%s is not an entrant: it will be scored, but cannot claim Personal Skill", id)
	}
	b.warnings.addIf(slices.ContainsFunc(b.secondary, func(m *ledger.Member) bool { return !b.study.forecastsPrimary(m) }), "no_primary_task",
		"someone has forecasts, and none yet of a primary task: the claim is about %s alone, so check the task's spelling",
		wording.Quoted(b.study.PrimaryTasks))
	b.warnings.addIf(len(b.labels.Similar) > 0, "similar_names",
		"new labels that differ from known ones only in case or a full stop, and got ids of their own: %s; "+
			"if they are the same, spell them alike", wording.Quoted(b.labels.Similar))
	b.warnings.addIf(b.unforecast > 0, "outcome_without_forecast", "outcomes that match no sealed forecast: %d; "+
		"they earn no skill, so if a forecast_ref is mistyped, void that instance and resolve the right one", b.unforecast)
	b.warnings.addIf(b.lateHistory > 0, "late_history", "outcomes from before a person's first forecast, which is already sealed: %d; "+
		"they are history, but a claim must hold without them too", b.lateHistory)
	b.ack.Warnings = b.warnings
	b.ack.Checkpoint = slices.Clone(checkpoint)
	return b.ack
}
