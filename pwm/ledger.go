package pwm

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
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
	opts      LedgerOptions
	canonical bool // whether reading checks the form of each record too
	key       string

	mu    sync.Mutex
	study Study // as of the latest call
	log   *sealedlog.Log
	book  *ledgerBook // nil when the log must be read from the start
}

// LedgerOptions configure an open ledger. The zero value is the default.
type LedgerOptions struct {
	// Now is the ledger's clock, for simulations and tests. Nil means [time.Now].
	// If it runs backwards, the ledger stays at the time of its latest entry.
	Now func() time.Time
	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress forecast.Progress
}

func newLedger(dir string, opts LedgerOptions) *Ledger {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Ledger{opts: opts, log: sealedlog.New(dir, opts.Workers)}
}

// CreateLedger starts a ledger in a new or empty folder, with a new key and
// the study as its first entry. If the folder already holds a ledger of the
// same study, that one is opened.
func CreateLedger(ctx context.Context, dir string, study Study, opts LedgerOptions) (*Ledger, error) {
	study = study.normalized()
	if err := study.validate(); err != nil {
		return nil, err
	}
	l := newLedger(dir, opts)
	now, err := l.now(time.Time{})
	if err != nil {
		return nil, err
	}
	if !l.log.Exists() && !study.End.IsZero() && !study.End.After(now) {
		return nil, invalid.Errorf("the study's end, %s, has passed: a ledger is started before the study, and records of the past are scored as files", stamp(study.End))
	}
	entries, err := studyEntries(study, now)
	if err != nil {
		return nil, err
	}
	if err := l.log.Create(ctx, entries); err != nil {
		return nil, err
	}
	if err := l.open(ctx); err != nil {
		return nil, err
	}
	if parts := l.study.differences(study); len(parts) > 0 {
		return nil, invalid.Errorf("%s holds a ledger whose study differs in its %s: a study cannot be changed, so use a new folder", dir, strings.Join(parts, ", "))
	}
	return l, nil
}

// OpenLedger reads the ledger in a folder, and checks its hashes and its
// signature. The ledger's records are held in memory.
func OpenLedger(ctx context.Context, dir string, opts LedgerOptions) (*Ledger, error) {
	l := newLedger(dir, opts)
	if err := l.open(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Ledger) open(ctx context.Context) error {
	return l.locked(ctx, false, func() error {
		l.key = l.log.Head().Key
		return nil
	})
}

// PublicKey returns the Ed25519 key that signs the ledger's checkpoints, in hexadecimal.
func (l *Ledger) PublicKey() string { return l.key }

// Study returns the frozen study. Its roster lacks those who are known to have been erased.
func (l *Ledger) Study() Study {
	l.mu.Lock()
	defer l.mu.Unlock()
	study := l.study
	study.Entrants = slices.Clone(study.Entrants)
	study.Roster = slices.DeleteFunc(slices.Clone(study.Roster), func(id string) bool { return id == "" })
	return study
}

func (l *Ledger) now(latest time.Time) (time.Time, error) {
	now := l.opts.Now().UTC()
	if now.Before(latest) {
		return latest, nil
	}
	if err := checkInstant(now); err != nil {
		return now, fmt.Errorf("the clock: %w", err)
	}
	return now, nil
}

// locked runs work with the folder locked and the book up to date.
func (l *Ledger) locked(ctx context.Context, write bool, work func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	unlock, err := l.log.Lock(ctx, write)
	if err != nil {
		return err
	}
	defer unlock()
	// Reading on from where the last call stopped fails when another process
	// has rewritten the file to erase someone. Only a full read can report damage.
	if l.book == nil || l.readOn(ctx) != nil {
		l.log.Rewind()
		l.book = new(ledgerBook)
		if err := l.readOn(ctx); err != nil {
			l.book = nil
			return err
		}
	}
	if l.key != "" && l.key != l.log.Head().Key {
		return sealedlog.Damagef("%s is no longer the ledger that was opened: its key has changed", l.log.Path(""))
	}
	err = work()
	if l.book != nil {
		l.study = l.book.frozen()
	}
	return err
}

func (l *Ledger) readOn(ctx context.Context) error {
	err := l.log.Read(ctx, func(stored []sealedlog.Entry, first, total int) error {
		for i, entry := range stored {
			if err := l.replay(entry); err != nil {
				return l.log.DamageAt(first+i, err)
			}
		}
		if l.opts.Progress != nil {
			l.opts.Progress("reading the ledger", first+len(stored), total)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := l.book.checkWhole(); err != nil {
		return sealedlog.Damagef("%s: %v; restore the ledger from a backup", l.log.Path(sealedlog.LogFile), err)
	}
	return nil
}

// replay applies a stored entry. Decoding records is most of the cost of opening
// a ledger, and no rule about them looks beyond one person, so a person's
// records wait until [Ledger.load] is called for them.
func (l *Ledger) replay(stored sealedlog.Entry) error {
	if erasable(stored) && stored.Kind != kindMember {
		stored.Record = bytes.Clone(stored.Record)
		return l.book.apply(ledgerEntry{Entry: stored, undecoded: true})
	}
	entry, err := l.decode(stored)
	if err != nil {
		return err
	}
	return l.book.apply(entry)
}

func (l *Ledger) decode(stored sealedlog.Entry) (ledgerEntry, error) {
	entry, err := decodeEntry(stored)
	if err == nil && l.canonical {
		err = checkCanonical(stored.Record)
	}
	return entry, err
}

// load decodes and applies the records that are waiting for the members.
func (l *Ledger) load(ctx context.Context, members ...*ledgerMember) error {
	for _, m := range members {
		if len(m.waiting) == 0 {
			continue
		}
		entries := make([]ledgerEntry, len(m.waiting))
		err := parallel.For(ctx, len(entries), l.opts.Workers, func(_, i int) (err error) {
			if entries[i], err = l.decode(m.waiting[i].Entry); err != nil {
				return l.log.DamageAt(m.waiting[i].index, err)
			}
			entries[i].index = m.waiting[i].index
			return nil
		})
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := l.book.applyRecord(m, entry); err != nil {
				return l.log.DamageAt(entry.index, err)
			}
			m.waiting = m.waiting[1:]
		}
		m.waiting = nil
	}
	return nil
}

// find returns the instance that a forecast_ref names, however its time is spelt, or nil.
// Ids and tasks may hold hyphens, so every split is tried.
func (l *Ledger) find(ctx context.Context, ref string) (*ledgerMember, *sealedInstance, error) {
	parts := strings.Split(normalName(ref), "-")
	for i := 1; i < len(parts); i++ {
		m := l.book.byID[strings.Join(parts[:i], "-")]
		if m == nil {
			continue
		}
		if err := l.load(ctx, m); err != nil {
			return nil, nil, err
		}
		// A time has two hyphens, and a third if its offset is negative.
		for j := i + 3; j <= i+4 && j < len(parts); j++ {
			at, err := casefmt.ParseTime(strings.Join(parts[i:j], "-"), casefmt.Options{})
			if in := m.near(strings.Join(parts[j:], "-"), at); err == nil && in != nil && in.at.Equal(at) {
				return m, in, nil
			}
		}
	}
	return nil, nil, nil
}
