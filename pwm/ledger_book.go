package pwm

import (
	"errors"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// A ledgerBook is the state that a ledger's entries add up to. Writing and
// verifying both go through apply, so they cannot disagree on a rule.
type ledgerBook struct {
	study      Study // without its roster, which is in members
	rosterSize int
	entries    int
	last       time.Time // of the latest entry

	members []*ledgerMember // member n is at n-1
	byID    map[string]*ledgerMember
	// unblanked is an erased member whose records are still in the file.
	unblanked *ledgerMember
}

type ledgerMember struct {
	number int
	id     string // empty once erased
	erased bool
	blank  bool // the entries have no records, so an erase entry must follow

	// waiting holds the records that the fields below do not yet reflect.
	waiting []waitingEntry

	forecasts     int
	firstForecast time.Time
	instances     []*sealedInstance
	// No two instances of a task are within a minute, so a minute holds at most one.
	byMinute map[taskMinute]*sealedInstance
}

type waitingEntry struct {
	sealedlog.Entry
	index int
}

type taskMinute struct {
	task   string
	minute int64
}

type sealedInstance struct {
	at        time.Time
	task      string
	answers   []string
	forecasts []sealedAt
	// outcomes are those of the outcome entries: at most an unresolved and a resolved one.
	outcomes   []*forecast.Outcome
	amendments []ledgerAmendment
	voided     bool
	// afterFirstSeal means that the outcome was entered when the person already had a forecast.
	afterFirstSeal bool
}

type sealedAt struct {
	*forecast.Forecast
	index int
	time  time.Time
}

type ledgerAmendment struct {
	outcome *forecast.Outcome
	reason  string
}

// recorded returns the outcome before any amendment, or nil.
func (in *sealedInstance) recorded() *forecast.Outcome {
	if len(in.outcomes) == 0 {
		return nil
	}
	return in.outcomes[len(in.outcomes)-1]
}

// current returns the outcome after all amendments, or nil.
func (in *sealedInstance) current() *forecast.Outcome {
	if len(in.amendments) == 0 {
		return in.recorded()
	}
	return in.amendments[len(in.amendments)-1].outcome
}

func (in *sealedInstance) resolved() bool { return in.current() != nil && in.current().Resolved }

// horizonEnd is only defined for an instance with a forecast.
func (in *sealedInstance) horizonEnd() time.Time { return in.at.Add(in.forecasts[0].Horizon) }

// errRepeat says that the book already holds the record. A writer skips it.
var errRepeat = errors.New("the entry repeats an earlier one")

// apply adds an entry, or refuses it and changes nothing.
func (b *ledgerBook) apply(e ledgerEntry) error {
	if err := b.checkOrder(e); err != nil {
		return err
	}
	var err error
	switch e.index = b.entries; e.Kind {
	case kindStudy:
		err = b.freeze(e.study)
	case kindMember:
		err = b.enrol(e)
	case kindMark:
	case kindForecast, kindOutcome, kindAmend, kindVoid, kindErase:
		err = b.applyToMember(e)
	default:
		err = invalid.Errorf("%q is not a kind of entry", e.Kind)
	}
	if err == nil {
		b.entries, b.last = b.entries+1, e.Time
	}
	return err
}

func (b *ledgerBook) checkOrder(e ledgerEntry) error {
	onRoster := b.entries > 0 && b.entries <= b.rosterSize
	switch {
	case (b.entries == 0) != (e.Kind == kindStudy):
		return invalid.Errorf("the study must be the first entry, and only that")
	case b.rosterSize > 0 && onRoster != (e.Kind == kindMember):
		return invalid.Errorf("the %d members of the roster must follow the study, and no others", b.rosterSize)
	case e.Time.Before(b.last):
		return invalid.Errorf("the entry's time is before that of the entry above it")
	case (e.Member == 0) != (e.Kind == kindStudy || e.Kind == kindMark):
		return invalid.Errorf("a %s entry cannot have member %d", e.Kind, e.Member)
	case e.Record == nil && !erasable(e.Entry):
		return invalid.Errorf("the record of a %s entry was removed", e.Kind)
	case b.unblanked != nil:
		return invalid.Errorf("the records of a member who was erased above are still there")
	}
	return nil
}

func (b *ledgerBook) freeze(record *studyRecord) error {
	if record.RosterSize < 0 {
		return invalid.Errorf("the roster's size is %d", record.RosterSize)
	}
	if err := record.validate(); err != nil {
		return err
	}
	b.study, b.rosterSize, b.byID = record.Study, record.RosterSize, map[string]*ledgerMember{}
	return nil
}

func (b *ledgerBook) enrol(e ledgerEntry) error {
	m := &ledgerMember{number: len(b.members) + 1, id: e.participant, blank: e.Record == nil}
	if e.Member != m.number || !m.blank && (m.id == "" || b.byID[m.id] != nil) {
		return invalid.Errorf("member %d is out of order, or has no id of its own", e.Member)
	}
	b.members = append(b.members, m)
	if !m.blank {
		b.byID[m.id] = m
	}
	return nil
}

func (b *ledgerBook) applyToMember(e ledgerEntry) error {
	if e.Member > len(b.members) || b.members[e.Member-1].erased {
		return invalid.Errorf("member %d is unknown or was erased", e.Member)
	}
	m := b.members[e.Member-1]
	switch {
	case e.Kind == kindErase:
		b.erase(m)
		return nil
	case m.blank != (e.Record == nil):
		return invalid.Errorf("only some of the records of member %d were removed, and an erasure removes all", m.number)
	case m.blank:
		m.forecasts += oneIf(e.Kind == kindForecast)
		return nil
	case e.undecoded:
		m.waiting = append(m.waiting, waitingEntry{e.Entry, e.index})
		return nil
	}
	return b.applyRecord(m, e)
}

func (b *ledgerBook) applyRecord(m *ledgerMember, e ledgerEntry) error {
	switch {
	case e.participant != m.id:
		return invalid.Errorf("the record is not about member %d", m.number)
	case e.Kind == kindForecast:
		return b.seal(m, e)
	case e.Kind == kindOutcome:
		return b.resolve(m, e)
	case normalName(e.reason) == "":
		return invalid.Errorf("the reason is empty: say why the outcome is being changed")
	case e.Kind == kindAmend:
		return m.amend(e)
	}
	return m.void(e.void)
}

func (b *ledgerBook) erase(m *ledgerMember) {
	if !m.blank {
		b.unblanked = m
	}
	for _, e := range m.waiting {
		m.forecasts += oneIf(e.Kind == kindForecast)
	}
	delete(b.byID, m.id)
	*m = ledgerMember{number: m.number, erased: true, forecasts: m.forecasts}
}

// checkWhole applies the rules that only the end of the log can settle.
func (b *ledgerBook) checkWhole() error {
	if len(b.members) < b.rosterSize {
		return invalid.Errorf("the roster has %d of its %d members", len(b.members), b.rosterSize)
	}
	if i := slices.IndexFunc(b.members, func(m *ledgerMember) bool { return m.blank }); i >= 0 {
		return invalid.Errorf("the records of member %d were removed, and no erase entry says so", i+1)
	}
	return nil
}

// frozen returns the study with its roster, in which an erased id is empty.
func (b *ledgerBook) frozen() Study {
	study := b.study
	study.Entrants = slices.Clone(study.Entrants)
	for _, m := range b.members[:b.rosterSize] {
		study.Roster = append(study.Roster, m.id)
	}
	return study
}

// finalAt returns when the study is over as far as this ledger goes: at its end,
// or later if an unanswered forecast's horizon is still running. It is zero for
// a study with no end. Every member must be loaded.
func (b *ledgerBook) finalAt() time.Time {
	final := b.study.End
	if final.IsZero() {
		return final
	}
	for _, m := range b.members {
		for _, in := range m.instances {
			if len(in.forecasts) > 0 && !in.resolved() && in.horizonEnd().After(final) {
				final = in.horizonEnd()
			}
		}
	}
	return final
}

// final reports whether the ledger has an entry from after the study was over.
// Going by the reader's clock instead would let an early copy pass for the whole.
func (b *ledgerBook) final() bool { return !b.study.End.IsZero() && !b.last.Before(b.finalAt()) }
