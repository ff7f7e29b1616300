package pwm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// ErrDamaged is matched by errors that say a ledger, checkpoint or receipt
// fails its checks. Such errors match [forecast.ErrInvalid] too.
var ErrDamaged = sealedlog.ErrDamaged

// A Ledger is a folder that holds a study's forecasts and outcomes in an
// append-only log under signed checkpoints. A call that returns no error has
// put all its records on disk, a refused call changes nothing (see [RefusedError]),
// and any call may be repeated.
// Goroutines may share a Ledger and processes may share its
// folder. It keeps no file open, and so needs no closing.
type Ledger struct {
	opts LedgerOptions
	key  string
	log  *sealedlog.Log

	mu       sync.Mutex
	book     *ledger.Book // nil when the log must be read from the start
	study    Study        // with the roster as of the latest call, where an erased id is empty
	schedule timetable
}

// LedgerOptions configure an open ledger. The zero value is the default.
type LedgerOptions struct {
	// Now is the ledger's clock, for simulations and tests. Nil means [time.Now].
	// If it runs backwards, the ledger stays at the time of its latest entry.
	Now func() time.Time
	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress forecast.Progress
	// Holds binds a ledger that is being created to these people on the roster, so
	// that it refuses records meant for another client. Opening ignores it.
	Holds []string

	// verifying adds the check that each record is in canonical form.
	verifying bool
}

func newLedger(dir string, opts LedgerOptions) *Ledger {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Ledger{opts: opts, log: sealedlog.New(dir)}
}

// CreateLedger starts a ledger in a new or empty folder, with a new key and
// the study as its first entry. If the folder already holds a ledger of the
// same study, that one is opened.
func CreateLedger(ctx context.Context, dir string, study Study, opts LedgerOptions) (*Ledger, error) {
	study = study.normalized()
	if err := study.validate(); err != nil {
		return nil, err
	}
	if err := study.checkSpellings(); err != nil && !sealedlog.New(dir).Exists() {
		return nil, err
	}
	return createLedger(ctx, dir, study, opts)
}

// CreateLedgerLike is [CreateLedger] with the study of another ledger, which may be
// an export, so that a new client can join a running federation. Those who were
// erased there are erased here.
func CreateLedgerLike(ctx context.Context, dir string, other *Ledger, opts LedgerOptions) (*Ledger, error) {
	study, err := reading(ctx, other, func() (Study, error) { return other.study, nil })
	if err != nil {
		return nil, err
	}
	return createLedger(ctx, dir, study, opts)
}

var errEnded = errors.New("a ledger is started before the study, and records of the past are scored as files")

// createLedger opens the folder's ledger, and first makes it if there is none.
func createLedger(ctx context.Context, dir string, study Study, opts LedgerOptions) (*Ledger, error) {
	l := newLedger(dir, opts)
	now := l.opts.Now().UTC()
	if !l.log.Exists() && !study.End.IsZero() && !study.End.After(now) {
		return nil, invalid.Errorf("the study's end, %s, has passed: %w", study.End.Format(time.RFC3339Nano), errEnded)
	}
	stored := storeStudy(study)
	for _, id := range nameSet(opts.Holds) {
		i := slices.Index(study.Roster, id)
		if i < 0 || id == "" {
			return nil, invalid.Errorf("LedgerOptions.Holds names %q, who is not on the study's roster: "+
				"check the id, and give the whole roster", id)
		}
		stored.Holds = append(stored.Holds, i+1)
	}
	entries, err := firstEntries(stored, study.Roster, now)
	if err != nil {
		return nil, err
	}
	if err := l.log.Create(ctx, stored.Version(), entries); err != nil {
		return nil, err
	}
	if l, err = OpenLedger(ctx, dir, opts); err != nil {
		return nil, err
	}
	if len(stored.Holds) > 0 && !slices.Equal(stored.Holds, l.book.Holds) {
		return nil, invalid.Errorf("%s holds a ledger that is not bound to these participants: "+
			"that cannot be changed, so use a new folder", l.dir())
	}
	if parts := l.study.differences(study); parts != "" {
		return nil, invalid.Errorf("%s holds a ledger whose study differs in its %s: "+
			"a study cannot be changed, so use a new folder", l.dir(), parts)
	}
	return l, nil
}

// OpenLedger reads the ledger in a folder, and checks its hashes, rules and
// signature. The ledger's records are held in memory.
func OpenLedger(ctx context.Context, dir string, opts LedgerOptions) (*Ledger, error) {
	l := newLedger(dir, opts)
	return reading(ctx, l, func() (*Ledger, error) {
		l.key = l.log.Head().Key
		return l, nil
	})
}

func (l *Ledger) dir() string { return l.log.Path("") }

// PublicKey returns the Ed25519 key that signs the ledger's checkpoints, in hexadecimal.
func (l *Ledger) PublicKey() string {
	if l == nil {
		return ""
	}
	return l.key
}

// Study returns the frozen study. Its roster lacks those who are known to have been erased.
func (l *Ledger) Study() Study {
	if l.checkOpen() != nil {
		return Study{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	study := l.study.normalized()
	study.Roster = slices.DeleteFunc(study.Roster, func(id string) bool { return id == "" })
	return study
}

// checkOpen refuses a Ledger that no function of this package returned.
func (l *Ledger) checkOpen() error {
	if l == nil || l.log == nil {
		return invalid.Errorf("the ledger is not open: get one from pwm.CreateLedger or pwm.OpenLedger")
	}
	return nil
}

// now is the ledger's time, which never runs backwards.
func (l *Ledger) now() time.Time {
	if now := l.opts.Now().UTC(); now.After(l.book.Last) {
		return now
	}
	return l.book.Last
}

func checkClock(now time.Time) error {
	if err := routine.CheckTime(now); err != nil {
		return fmt.Errorf("the clock: %w", err)
	}
	return nil
}

// reading is [locked] for work that writes nothing.
func reading[T any](ctx context.Context, l *Ledger, work func() (T, error)) (T, error) {
	return locked(ctx, l, false, work)
}

// locked runs work with the folder locked and the book up to date.
func locked[T any](ctx context.Context, l *Ledger, write bool, work func() (T, error)) (none T, err error) {
	if err := l.checkOpen(); err != nil {
		return none, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	unlock, err := l.log.Lock(ctx, write)
	if err != nil {
		return none, err
	}
	defer unlock()
	// Reading on from where the last call stopped fails when another process
	// has rewritten the file to erase someone. Only a full read can report damage.
	if l.book == nil || l.book.ReadOn(ctx) != nil {
		if err := l.readBook(ctx); err != nil {
			return none, err
		}
	}
	if l.key != "" && l.key != l.log.Head().Key {
		return none, sealedlog.Damagef("%s is no longer the ledger that was opened: its key has changed", l.dir())
	}
	l.study.Roster = l.book.Roster()
	return work()
}

// readBook reads the log from its start.
func (l *Ledger) readBook(ctx context.Context) error {
	l.book = nil
	book := ledger.NewBook(l.log, ledger.Options{Canonical: l.opts.verifying, Workers: l.opts.Workers, Progress: l.opts.Progress})
	if err := book.ReadOn(ctx); err != nil {
		return err
	}
	study := readStudy(book.Study).normalized()
	if err := study.validate(); err != nil {
		return l.log.DamageAt(0, err)
	}
	l.book, l.study, l.schedule = book, study, study.timetable()
	return nil
}

// firstEntries open a ledger. An empty id on the roster is that of someone who was erased.
func firstEntries(study ledger.Study, roster []string, now time.Time) ([]sealedlog.Entry, error) {
	first, err := ledger.Encode(ledger.KindStudy, 0, ledger.Content{Study: &study})
	if err != nil {
		return nil, err
	}
	entries := []sealedlog.Entry{first.Entry}
	var erasures []sealedlog.Entry
	for i, id := range roster {
		member, err := ledger.Encode(ledger.KindMember, i+1, ledger.Content{Participant: id})
		if err != nil {
			return nil, err
		}
		if id == "" {
			member.Record = nil
			erasures = append(erasures, sealedlog.Entry{Kind: ledger.KindErase, Member: i + 1, Record: []byte("{}")})
		}
		entries = append(entries, member.Entry)
	}
	entries = append(entries, erasures...)
	for i := range entries {
		entries[i].Time = now
	}
	return entries, checkClock(now)
}
