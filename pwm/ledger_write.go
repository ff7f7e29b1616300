package pwm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
	messages := mapped(e.Refusals, func(r Refusal) string { return r.Message })
	return "refused, and nothing was added to the ledger:\n" + wording.List(messages, "\n", 10)
}

// Unwrap returns [forecast.ErrInvalid].
func (e *RefusedError) Unwrap() error { return forecast.ErrInvalid }

// Seal adds forecasts, all or none. It refuses a revision, a forecast of an
// instance that has an outcome, and one that comes after its forecast time
// plus a tenth of its horizon, or plus an hour if that is less.
func (l *Ledger) Seal(ctx context.Context, forecasts []forecast.Forecast) (Ack, error) {
	offers := make([]offer, len(forecasts))
	for i := range forecasts {
		f := &forecasts[i]
		offers[i] = offer{batchPlace{i, f.Ref(), f.Position}, ledger.Content{Forecast: f}}
	}
	return l.writeOffers(ctx, ledger.KindForecast, offers)
}

// Resolve adds outcomes, all or none. It refuses a second, different outcome,
// unless the first was unresolved, and a resolution time in the future. An
// outcome with no forecast is history for the baselines.
func (l *Ledger) Resolve(ctx context.Context, outcomes []forecast.Outcome) (Ack, error) {
	return l.writeOffers(ctx, ledger.KindOutcome, offerOutcomes(outcomes, ""))
}

// Amend corrects resolved outcomes, all or none. The first ones stay in the
// log, results count the amendments, and a claim must hold without them too.
func (l *Ledger) Amend(ctx context.Context, corrected []forecast.Outcome, reason string) (Ack, error) {
	return l.writeOffers(ctx, ledger.KindAmend, offerOutcomes(corrected, reason))
}

// Void takes instances out of the study for good, all or none. Each is named
// by its forecast_ref. Results count them, and a claim must hold with them too.
func (l *Ledger) Void(ctx context.Context, refs []string, reason string) (Ack, error) {
	return l.write(ctx, func(b *ledgerBatch) error {
		for i, ref := range refs {
			place := batchPlace{index: i, ref: ref}
			if in := l.book.Find(ref); in == nil {
				b.refuse(place, nil, ledger.ErrNoInstance)
			} else {
				b.offer(place, ledger.KindVoid, ledger.Content{Participant: in.Member.ID, Task: in.Task, At: in.At, Reason: reason})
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
	return l.write(ctx, func(b *ledgerBatch) error {
		// An interrupted write may name someone whom no entry does.
		if err := l.log.DropTorn(); err != nil {
			return err
		}
		m := cmp.Or(l.book.ByID[participantID], l.book.ByID[protocol.NormalName(participantID)])
		if nobodyErased := len(l.book.ByID) == len(l.book.Members); m == nil && nobodyErased {
			return invalid.Errorf("the ledger has no participant %q: check the id", participantID)
		} else if m == nil {
			b.warnings.add("erase_unknown", "the ledger has no participant %q: either they were erased before, or the id is mistyped", participantID)
			return nil
		}
		if roster, left := l.book.RosterSize, len(l.book.ByID)-1; roster > 0 {
			b.warnings = append(b.warnings, l.study.withdrawalWarnings(roster, left)...)
		}
		return b.add(ledger.KindErase, m.Number, ledger.Content{})
	})
}

// Checkpoint returns the signed statement of the ledger's size and root hash,
// which holds nothing private and is meant to be published. The first call
// after the study is over adds an entry that makes the ledger final, unless
// another entry has done so.
func (l *Ledger) Checkpoint(ctx context.Context) ([]byte, error) {
	var mark bool
	checkpoint, err := reading(ctx, l, func() ([]byte, error) {
		mark = !l.book.End.IsZero() && !l.book.Final() && !l.now().Before(l.book.FinalAt())
		return slices.Clone(l.log.Head().Note), l.log.Sync() // a power cut must not undo what was published
	})
	if err != nil || !mark {
		return checkpoint, err
	}
	ack, err := l.write(ctx, func(b *ledgerBatch) error { return b.add(ledger.KindMark, 0, ledger.Content{}) })
	return ack.Checkpoint, err
}

// A batchPlace says where a record that is about to be written came from.
type batchPlace struct {
	index    int
	ref      string
	position forecast.Position
}

// An offer is a record as a caller gave it.
type offer struct {
	batchPlace
	ledger.Content
}

func offerOutcomes(outcomes []forecast.Outcome, reason string) (offers []offer) {
	for i, o := range outcomes {
		offers = append(offers, offer{batchPlace{i, o.Ref(), o.Position}, ledger.Content{Outcome: &o, Reason: reason}})
	}
	return offers
}

// writeOffers encodes the records on all cores before it takes the lock.
func (l *Ledger) writeOffers(ctx context.Context, kind string, offers []offer) (Ack, error) {
	if err := l.checkOpen(); err != nil {
		return Ack{}, err
	}
	entries, malformed := make([]ledger.Entry, len(offers)), make([]error, len(offers))
	err := parallel.For(ctx, len(offers), l.opts.Workers, func(_, i int) error {
		entries[i], malformed[i] = ledger.Encode(kind, 0, offers[i].Content)
		return nil
	})
	if err != nil {
		return Ack{}, err
	}
	return l.write(ctx, func(b *ledgerBatch) error {
		for i := 0; i < len(offers) && ctx.Err() == nil && b.fault == nil; i++ {
			b.offerEncoded(offers[i].batchPlace, entries[i], malformed[i])
		}
		return ctx.Err()
	})
}

// write commits the batch that fill makes, unless any of it is refused.
func (l *Ledger) write(ctx context.Context, fill func(*ledgerBatch) error) (Ack, error) {
	return locked(ctx, l, true, func() (Ack, error) {
		b := &ledgerBatch{Ledger: l, labels: l.book.Labels(), ack: Ack{Time: l.now()}, remarks: map[remark][]string{}}
		if err := b.commit(ctx, fill); err != nil {
			if len(b.entries) > 0 || l.book.Unredacted != nil {
				l.book = nil // it holds entries that the log may not
			}
			return Ack{}, err
		}
		l.study.Roster = l.book.Roster()
		return b.acknowledge(), nil
	})
}

// A ledgerBatch collects the entries of one write, and applies each to the book.
type ledgerBatch struct {
	*Ledger
	labels   *ledger.Labels
	entries  []sealedlog.Entry
	refused  []Refusal
	fault    error // of the ledger, and not of a record
	ack      Ack
	warnings warningList
	remarks  map[remark][]string

	secondary []*ledger.Member // with a forecast of a task that is not primary
}

// A remark is a warning about several records. Its format gets their number, and then their distinct names.
type remark struct{ code, format string }

func (b *ledgerBatch) remark(name, code, format string) {
	b.remarks[remark{code, format}] = append(b.remarks[remark{code, format}], name)
}

func (b *ledgerBatch) commit(ctx context.Context, fill func(*ledgerBatch) error) error {
	torn := b.log.Torn()
	if err := checkClock(b.ack.Time); err != nil {
		return err
	}
	if err := b.log.SettleExport(); err != nil { // another folder's fault must not cost a seal
		b.warnings.add("export_interrupted", "%v", err)
	}
	if err := b.book.Tidy(ctx); err != nil {
		return err
	}
	switch err := fill(b); {
	case err != nil:
		return err
	case b.fault != nil:
		return b.fault
	case len(b.refused) > 0:
		return &RefusedError{Refusals: b.refused}
	}
	if err := b.labels.Save(); err != nil {
		return err
	}
	err := b.book.Store(ctx, b.entries)
	b.warnings.addIf(torn > 0 && b.log.Torn() == 0, "ledger_torn",
		"%d bytes of an interrupted write were dropped; they had never been acknowledged", torn)
	return err
}

// offer adds a record to the batch or to its refusals.
func (b *ledgerBatch) offer(place batchPlace, kind string, c ledger.Content) {
	entry, malformed := ledger.Encode(kind, 0, c)
	b.offerEncoded(place, entry, malformed)
}

func (b *ledgerBatch) offerEncoded(place batchPlace, entry ledger.Entry, malformed error) {
	if malformed != nil {
		b.refuse(place, nil, ledger.Violationf("malformed", "%v", malformed))
	} else if err := b.addRecord(entry); err == ledger.ErrRepeat {
		b.ack.Repeated++
	} else if err != nil {
		b.refuse(place, b.book.ByID[entry.Participant], err)
	}
}

// addRecord adds an entry about a participant, whom it enrols if there is no
// roster, and notes what deserves a warning.
func (b *ledgerBatch) addRecord(entry ledger.Entry) error {
	id := entry.Participant
	if err := b.book.CheckSpellings(entry.Content); err != nil {
		return ledger.Violationf("respelled", "%v", err)
	}
	if b.book.ByID[id] == nil && b.book.RosterSize > 0 {
		return ledger.Violationf("not_on_roster", "participant %q is not on the study's roster, or was erased: check the id", id)
	} else if b.book.ByID[id] == nil {
		if err := b.add(ledger.KindMember, len(b.book.Members)+1, entry.Content); err != nil {
			return err
		}
	}
	m := b.book.ByID[id]
	if err := b.labels.Load(m); err != nil {
		b.fault = err
		return err
	}
	if err := b.schedule.check(m, entry.Content); err != nil {
		return err
	}
	entry, err := b.labels.Hide(m, entry)
	if err != nil {
		return err
	}
	if err := b.apply(entry); err != nil {
		return err
	}
	b.notice(m.At(entry.Task, entry.At), entry)
	return nil
}

// notice notes what deserves a warning about an entry that was added.
func (b *ledgerBatch) notice(in *ledger.Instance, entry ledger.Entry) {
	switch {
	case entry.Kind == ledger.KindForecast:
		id := systemOf(entry.Forecast)
		named := slices.Contains(b.study.Entrants, id) || slices.Contains(b.study.Baselines, id.Model)
		if len(b.study.Entrants) > 0 && !named {
			b.remark(id.String(), "not_an_entrant", "not an entrant: %[2]s, which will be scored, but cannot claim Personal Skill")
		}
		if !b.study.isPrimary(in.Task) && !slices.Contains(b.secondary, in.Member) {
			b.secondary = append(b.secondary, in.Member)
		}
	case entry.Kind != ledger.KindOutcome:
	case in.IsLateHistory():
		b.remark("", "late_history", "outcomes from before a person's first forecast, which is already sealed: %[1]d; "+
			"they are history, but a claim must hold without them too")
	case in.Member.Forecasts > 0 && len(in.Forecasts) == 0:
		b.remark("", "outcome_without_forecast", "outcomes that match no sealed forecast: %[1]d; "+
			"they earn no skill, so if a forecast_ref is mistyped, void that instance and resolve the right one")
	}
}

// add applies an entry that the ledger itself makes.
func (b *ledgerBatch) add(kind string, member int, c ledger.Content) error {
	entry, err := ledger.Encode(kind, member, c)
	if err != nil {
		return err
	}
	return b.apply(entry)
}

func (b *ledgerBatch) apply(entry ledger.Entry) error {
	entry.Time = b.ack.Time
	err := b.book.Apply(entry)
	if err == nil {
		b.entries = append(b.entries, entry.Entry)
		b.ack.Added += oneIf(entry.Kind != ledger.KindMember)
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

func (b *ledgerBatch) acknowledge() Ack {
	byCode := func(x, y remark) int { return cmp.Compare(x.code, y.code) }
	for _, r := range slices.SortedFunc(maps.Keys(b.remarks), byCode) {
		b.warnings.add(r.code, r.format, len(b.remarks[r]), wording.Quoted(nameSet(b.remarks[r])))
	}
	b.warnings.addIf(slices.ContainsFunc(b.secondary, func(m *ledger.Member) bool { return !b.study.forecastsPrimary(m) }), "no_primary_task",
		"someone has forecasts, and none yet of a primary task: the claim is about %s alone, so check the task's spelling",
		wording.Quoted(b.study.PrimaryTasks))
	b.warnings.addIf(len(b.labels.Similar) > 0, "similar_names",
		"new labels that differ from known ones only in case or a full stop, and got ids of their own: %s; "+
			"if they are the same, spell them alike", wording.Quoted(nameSet(b.labels.Similar)))
	b.ack.Warnings = b.warnings
	b.ack.Checkpoint = slices.Clone(b.log.Head().Note)
	return b.ack
}
