package pwm

import (
	"bytes"
	"context"
	"strings"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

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
