// Package ledger holds what the entries of a PWM ledger mean: their records,
// the state that they add up to, and the rules that each must meet. Package
// sealedlog stores them.
package ledger

import (
	"bytes"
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
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/protocol"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// Options say how a book reads its log.
type Options struct {
	// Canonical requires each record to be in the form of RFC 8785, which is a third of the time to read.
	Canonical bool
	Workers   int
	Progress  forecast.Progress
}

// A Book is the state that a ledger's entries add up to. Writing and verifying
// both go through [Book.Apply], so they cannot disagree on a rule.
type Book struct {
	Study
	Entries int
	Last    time.Time // of the latest entry
	Members []*Member // member n is at n-1
	ByID    map[string]*Member
	// Unredacted is an erased member whose records are still in the file.
	Unredacted *Member

	people, tasks, models protocol.Spellings

	log  *sealedlog.Log
	opts Options
}

// NewBook returns an empty book, and rewinds the log for [Book.ReadOn].
func NewBook(log *sealedlog.Log, opts Options) *Book {
	log.Rewind()
	return &Book{ByID: map[string]*Member{}, log: log, opts: opts}
}

// ErrRepeat says that the book already holds the record. A writer skips it.
var ErrRepeat = errors.New("the entry repeats an earlier one")

// Apply adds an entry, or refuses it and changes nothing.
func (b *Book) Apply(e Entry) error {
	if err := b.checkOrder(e); err != nil {
		return err
	}
	var err error
	switch e.Kind {
	case KindStudy:
		b.freeze(*e.Study)
	case KindMember:
		err = b.enrol(e)
	case KindMark:
	case KindForecast, KindOutcome, KindAmend, KindVoid, KindErase:
		err = b.applyToMember(e)
	default:
		err = invalid.Errorf("%q is not a kind of entry", e.Kind)
	}
	if err == nil {
		b.Entries++
		b.Last = e.Time
	}
	return err
}

// CheckSpellings refuses a record that respells a person, task or model. Only
// writers call it, since a stored ledger may hold such a pair.
func (b *Book) CheckSpellings(c Content) error {
	err := b.people.Check("participant", c.Participant)
	if err == nil {
		err = b.tasks.Check("task", c.Task)
	}
	if err == nil && c.Forecast != nil {
		err = b.models.Check("model", c.Forecast.Model)
	}
	return err
}

func (b *Book) checkOrder(e Entry) error {
	onRoster := b.Entries > 0 && b.Entries <= b.RosterSize
	switch {
	case (b.Entries == 0) != (e.Kind == KindStudy):
		return invalid.Errorf("the study must be the first entry, and only that")
	case b.RosterSize > 0 && onRoster != (e.Kind == KindMember):
		return invalid.Errorf("the %d members of the roster must follow the study, and no others", b.RosterSize)
	case e.Time.Before(b.Last):
		return invalid.Errorf("the entry's time is before that of the entry above it")
	case (e.Member == 0) != (e.Kind == KindStudy || e.Kind == KindMark):
		return invalid.Errorf("a %s entry cannot have member %d", e.Kind, e.Member)
	case e.Record == nil && (e.Member == 0 || e.Kind == KindErase):
		return invalid.Errorf("the record of a %s entry was removed", e.Kind)
	case b.Unredacted != nil:
		return invalid.Errorf("the records of a member who was erased above are still there")
	}
	return nil
}

func (b *Book) enrol(e Entry) error {
	m := &Member{Number: len(b.Members) + 1, ID: e.Participant, blank: e.Record == nil, byTask: map[string][]*Instance{}}
	// A stored roster may have a no-break space, where records have a plain one.
	if id := protocol.NormalName(m.ID); b.ByID[id] == nil {
		m.ID = cmp.Or(id, m.ID)
	}
	hasOwnID := m.ID != "" && b.ByID[m.ID] == nil
	if e.Member != m.Number || !m.blank && !hasOwnID {
		return invalid.Errorf("member %d is out of order, or has no id of its own", e.Member)
	}
	b.Members = append(b.Members, m)
	if !m.blank {
		b.ByID[m.ID] = m
		b.people.Add(m.ID)
	}
	return nil
}

func (b *Book) applyToMember(e Entry) error {
	if e.Member > len(b.Members) || b.Members[e.Member-1].Erased {
		return invalid.Errorf("member %d is unknown or was erased", e.Member)
	}
	switch m := b.Members[e.Member-1]; {
	case e.Kind == KindErase:
		if !m.blank {
			b.Unredacted = m
		}
		delete(b.ByID, m.ID)
		b.people.Remove(m.ID)
		*m = Member{Number: m.Number, Erased: true, Forecasts: m.Forecasts}
	case !b.MayHold(m):
		return Violationf("other_ledger", "this ledger is bound to other participants: give the record to the ledger of %q", m.ID)
	case m.blank != (e.Record == nil):
		return invalid.Errorf("only some of the records of member %d were removed, and an erasure removes all", m.Number)
	case m.blank:
		if e.Kind == KindForecast {
			m.Forecasts++
		}
	case b.Private && !b.isHidden(e.Content):
		return invalid.Errorf("the study is private, and the record has a text in clear")
	case e.Participant != m.ID:
		return invalid.Errorf("the record is not about member %d", m.Number)
	case e.Kind == KindForecast:
		return b.seal(m, e)
	case e.Kind == KindOutcome:
		return b.resolve(m, e)
	case protocol.NormalName(e.Reason) == "":
		return invalid.Errorf("the reason is empty: say why the outcome is being changed")
	case e.Kind == KindAmend:
		return b.amend(m, e)
	default:
		return m.void(e)
	}
	return nil
}

// Instances lists those of every member.
func (b *Book) Instances() (all []*Instance) {
	for _, m := range b.Members {
		all = append(all, m.Instances...)
	}
	return all
}

// Roster lists the frozen roster's ids in the members' order, with an empty one for each who was erased.
func (b *Book) Roster() (ids []string) {
	for _, m := range b.Members[:b.RosterSize] {
		ids = append(ids, m.ID)
	}
	return ids
}

// checkWhole applies the rules that only the end of the log can settle.
func (b *Book) checkWhole() error {
	if stated := b.log.Head().Version; stated != b.Version() {
		return invalid.Errorf("the ledger has format version %d, and its study is of version %d", stated, b.Version())
	}
	if len(b.Members) < b.RosterSize {
		return invalid.Errorf("the roster has %d of its %d members", len(b.Members), b.RosterSize)
	}
	if i := slices.IndexFunc(b.Members, func(m *Member) bool { return m.blank }); i >= 0 {
		return invalid.Errorf("the records of member %d were removed, and no erase entry says so", i+1)
	}
	return nil
}

// FinalAt returns when the study is over as far as this ledger goes: at its end,
// or later if an unanswered forecast's horizon is still running. With a schedule,
// one that is neither closed nor voided has its day of grace too. It is zero for
// a study with no end.
func (b *Book) FinalAt() time.Time {
	final := b.End
	for _, in := range b.Instances() {
		if b.End.IsZero() || len(in.Forecasts) == 0 || in.Resolved() {
			continue
		}
		until := in.HorizonEnd()
		if len(b.Schedule) > 0 && in.IsOpen() {
			until = until.Add(ResolveWithin)
		}
		if until.After(final) {
			final = until
		}
	}
	return final
}

// Final reports whether the ledger has an entry from after the study was over.
// Going by the reader's clock instead would let an early copy pass for the whole.
func (b *Book) Final() bool { return !b.End.IsZero() && !b.Last.Before(b.FinalAt()) }

// chunkSize is how many entries are decoded at once, which bounds the memory for their text.
const chunkSize = 2048

// ReadOn applies the entries that are new in the log. After an error the book is unusable.
func (b *Book) ReadOn(ctx context.Context) error {
	var (
		chunk   []Entry
		records []byte
		broken  error // reported only if the log is what was signed
	)
	progress := parallel.NewCounter(b.opts.Progress, "reading the ledger", 0)
	flush := func() {
		if broken == nil && len(chunk) > 0 {
			broken = b.applyStored(ctx, chunk)
			progress.Add(len(chunk))
		}
		chunk, records = chunk[:0], records[:0]
	}
	err := b.log.Read(ctx, func(stored sealedlog.Entry, _ int) {
		if stored.Record != nil {
			records = append(records, stored.Record...)
			stored.Record = records[len(records)-len(stored.Record):]
		}
		if chunk = append(chunk, Entry{Entry: stored}); len(chunk) == chunkSize {
			flush()
		}
	})
	if err != nil {
		return err
	}
	if flush(); broken != nil {
		return broken
	}
	if err := b.checkWhole(); err != nil {
		return sealedlog.Damagef("%s: %v; restore the ledger from a backup", b.log.Path(sealedlog.LogFile), err)
	}
	return nil
}

// applyStored decodes the next entries of the log in place, and applies them.
func (b *Book) applyStored(ctx context.Context, entries []Entry) error {
	err := parallel.For(ctx, len(entries), b.opts.Workers, func(_, i int) (err error) {
		stored := entries[i].Entry
		if b.opts.Canonical && stored.Record != nil {
			if canonical, _ := sealedlog.Canonical(stored.Record); canonical == nil || !bytes.Equal(canonical, stored.Record) {
				return b.log.DamageAt(b.Entries+i, errors.New("the record is not in the canonical form of RFC 8785"))
			}
		}
		if entries[i], err = Decode(stored); err != nil {
			return b.log.DamageAt(b.Entries+i, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := b.Apply(entry); err != nil {
			return b.log.DamageAt(b.Entries, err)
		}
	}
	return nil
}

// Store writes entries that were applied, and carries out any erasure among them.
func (b *Book) Store(ctx context.Context, entries []sealedlog.Entry) error {
	m := b.Unredacted
	if m == nil {
		return b.log.Append(ctx, entries)
	}
	isTheirs := func(e sealedlog.Entry) bool { return e.Member == m.Number && e.Kind != KindErase }
	if err := b.log.Redact(ctx, entries, isTheirs); err != nil {
		return err
	}
	b.Unredacted = nil
	return b.purge()
}

// Tidy completes an erasure that a crash left unfinished.
func (b *Book) Tidy(ctx context.Context) error {
	if err := b.purge(); err != nil || b.Unredacted == nil {
		return err
	}
	if err := b.Store(ctx, nil); err != nil {
		return fmt.Errorf("an erasure is recorded, but its records are still in the file, so repeat the call: %w", err)
	}
	return nil
}

// purge removes the private files of erased members, and those that an
// interrupted write left of people whom it never enrolled.
func (b *Book) purge() error {
	if err := b.log.RemovePrivate(func(n int) bool { return n > len(b.Members) || b.Members[n-1].Erased }); err != nil {
		return fmt.Errorf("the labels of someone who was erased are still in the folder, so repeat the call: %w", err)
	}
	return nil
}

// A Member is a participant with their records.
type Member struct {
	Number int    // from 1
	ID     string // empty once erased
	Erased bool
	// Forecasts counts those that were erased too.
	Forecasts     int
	FirstForecast time.Time
	Instances     []*Instance

	blank bool // the entries have no records, so an erase entry must follow
	// byTask holds the instances in time order.
	byTask map[string][]*Instance
}

// place returns where an instance of a task at an instant is, or would be, in byTask.
func (m *Member) place(task string, at time.Time) (i int, found bool) {
	return slices.BinarySearchFunc(m.byTask[task], at, func(in *Instance, at time.Time) int { return in.At.Compare(at) })
}

// At returns the instance of a task at an instant, or nil.
func (m *Member) At(task string, at time.Time) *Instance {
	if i, found := m.place(task, at); found {
		return m.byTask[task][i]
	}
	return nil
}

// instanceFor returns the instance of a record. A new one is not in the book
// until keep is called. A time that misses an instance by under a minute is
// taken for a slip, unless the version is 2 and distinct tells the two apart.
func (b *Book) instanceFor(m *Member, e Entry, answers []string, distinct func(*Instance) bool) (*Instance, error) {
	if in := m.At(e.Task, e.At); in != nil {
		return in, protocol.CheckAnswerSets(in.answers, answers)
	}
	from, _ := m.place(e.Task, e.At.Add(-time.Minute+1))
	to, _ := m.place(e.Task, e.At.Add(time.Minute))
	for _, in := range m.byTask[e.Task][from:to] {
		if b.Version() < 2 || !distinct(in) {
			return nil, invalid.Errorf("the forecast time misses that of an existing instance, %s, by under a minute: "+
				"use the scheduled time, and not the moment of writing", timeText(in.At))
		}
	}
	return &Instance{Member: m, Task: e.Task, At: e.At, answers: answers}, routine.CheckTime(e.At)
}

func (b *Book) keep(m *Member, in *Instance) {
	if i, found := m.place(in.Task, in.At); !found {
		b.tasks.Add(in.Task)
		m.byTask[in.Task] = slices.Insert(m.byTask[in.Task], i, in)
		m.Instances = append(m.Instances, in)
	}
}

// An Instance is one question about a member at one time, with its records.
type Instance struct {
	Member    *Member
	Task      string
	At        time.Time
	Forecasts []Sealed
	// Outcomes are those of the outcome entries: at most an unresolved and a resolved one.
	Outcomes []*forecast.Outcome
	// Recorded is the last of them, and Current the outcome after all amendments. Both may be nil.
	Recorded, Current *forecast.Outcome
	// OutcomeIndex is the index of the last outcome entry.
	OutcomeIndex int
	Voided       bool

	answers []string
	edits   []Content // the amendments, and then any voiding
	// afterFirstSeal means that the outcome was entered when the person already had a forecast.
	afterFirstSeal bool
}

// IsOpen reports whether the instance is waiting for an outcome, and so has a forecast.
func (in *Instance) IsOpen() bool { return in.Recorded == nil && !in.Voided }

// Blank returns an unresolved outcome of an instance that has a forecast.
func (in *Instance) Blank() *forecast.Outcome {
	f := in.Forecasts[0]
	return &forecast.Outcome{ParticipantID: f.ParticipantID, Task: f.Task, ForecastTime: f.Time, Answers: f.Answers}
}

// Sealed is a forecast with the index and time of its entry.
type Sealed struct {
	*forecast.Forecast
	Index    int
	SealedAt time.Time
}

// Amended reports whether the outcome was corrected.
func (in *Instance) Amended() bool { return in.Current != in.Recorded }

// Resolved reports whether the instance has an answer.
func (in *Instance) Resolved() bool { return in.Current != nil && in.Current.Resolved }

// HorizonEnd is only defined for an instance with a forecast.
func (in *Instance) HorizonEnd() time.Time { return in.At.Add(in.Forecasts[0].Horizon) }

// IsHistory reports whether the instance comes before the member's first forecast.
func (in *Instance) IsHistory() bool { return in.At.Before(in.Member.FirstForecast) }

// IsLateHistory reports whether it is history that was entered after that forecast was sealed.
func (in *Instance) IsLateHistory() bool { return in.IsHistory() && in.afterFirstSeal }

// ResolveWithin is how long after its horizon an outcome may be dated without being late.
const ResolveWithin = 24 * time.Hour

// ResolvedLate reports whether the outcome is dated over a day after the horizon.
func (in *Instance) ResolvedLate() bool {
	return len(in.Forecasts) > 0 && in.Resolved() && in.Recorded.ResolutionTime.Sub(in.HorizonEnd()) > ResolveWithin
}

// Respelled reports whether the outcome changed the order of the answers or the
// offset of the time. Both affect the baselines and the permutation test.
func (in *Instance) Respelled() bool {
	if len(in.Forecasts) == 0 || !in.Resolved() {
		return false
	}
	_, sealed := in.Forecasts[0].Time.Zone()
	_, resolved := in.Recorded.ForecastTime.Zone()
	return sealed != resolved || !slices.Equal(in.Forecasts[0].Answers, in.Recorded.Answers)
}

// Corrected returns the outcome as amended, or nil, and whether the instance is scored.
func (in *Instance) Corrected() (outcome *forecast.Outcome, scored bool) {
	return in.Current, !in.Voided
}

// Unedited is [Instance.Corrected] with each choice undone that could have been
// made with hindsight, to help a system or to keep outcomes from the baselines.
func (in *Instance) Unedited() (*forecast.Outcome, bool) {
	if in.Recorded == nil || len(in.Forecasts) == 0 {
		return in.Recorded, !in.IsLateHistory()
	}
	outcome := *in.Recorded
	outcome.Answers = in.Forecasts[0].Answers
	outcome.ForecastTime = in.Forecasts[0].Time
	if in.ResolvedLate() {
		outcome.ResolutionTime = in.HorizonEnd()
	}
	return &outcome, true
}

// Readings returns each instance of a member that a forecast_ref could name, however
// its time is spelt. Ids and tasks may hold hyphens, so every split is tried.
func (b *Book) Readings(ref string) (readings []Content) {
	parts := strings.Split(protocol.NormalName(ref), "-")
	for i := 1; i < len(parts); i++ {
		id := strings.Join(parts[:i], "-")
		// A time has two hyphens, and a third if its offset is negative.
		for j := i + 3; b.ByID[id] != nil && j <= i+4 && j < len(parts); j++ {
			if at, err := casefmt.ParseTime(strings.Join(parts[i:j], "-"), casefmt.Options{}); err == nil {
				readings = append(readings, Content{Participant: id, Task: strings.Join(parts[j:], "-"), At: at})
			}
		}
	}
	return readings
}

// Find returns the instance that a forecast_ref names, or nil.
func (b *Book) Find(ref string) *Instance {
	for _, c := range b.Readings(ref) {
		if in := b.ByID[c.Participant].At(c.Task, c.At); in != nil {
			return in
		}
	}
	return nil
}
