package pwm

import (
	"context"
	"errors"
	"fmt"
)

// Backup copies the ledger with its private files, while writers wait. The folder
// must be new, empty, or an earlier backup, which is brought up to date, erasures
// included. The copy is a working ledger: write to it only once the original is
// lost, or the two will contradict each other's checkpoints.
//
// A person's label file that fails its check against the log never replaces the
// backup's. All else is copied, and the error matches [ErrDamaged].
func (l *Ledger) Backup(ctx context.Context, dir string) error {
	return l.locked(ctx, false, func() error {
		faults := l.book.CheckLabels()
		erased := func(member int) bool { return member <= len(l.book.Members) && l.book.Members[member-1].Erased }
		bad := func(member int) bool { return member <= len(faults) && faults[member-1] != nil }
		if err := l.log.Backup(ctx, dir, erased, bad); err != nil {
			return err
		}
		if err := errors.Join(faults...); err != nil {
			return fmt.Errorf("%s keeps any earlier copy of these files, and has all else up to date:\n%w", dir, err)
		}
		return nil
	})
}

// RecoverLedger mends a copy that took the checkpoint before a write and the log
// after it. It signs the entries that no checkpoint covers, and returns their
// number. It changes nothing unless the ledger then passes [VerifyLedger] with opts.
// The key's holder vouches for those entries by this call, so a published
// checkpoint that covers them is worth giving.
func RecoverLedger(ctx context.Context, dir string, opts VerifyOptions) (recovered int, err error) {
	given, err := opts.evidence()
	if err != nil {
		return 0, err
	}
	l := newLedger(dir, LedgerOptions{verifying: true, Workers: opts.Workers, Progress: opts.Progress})
	unlock, err := l.log.Lock(ctx, true)
	if err != nil {
		return 0, err
	}
	defer unlock()
	return l.log.Recover(ctx, func() error {
		if err := l.readBook(ctx); err != nil {
			return err
		}
		if err := opts.checkKey(l.log.Head().Key); err != nil {
			return err
		}
		_, err := l.statusAgainst(given.anchors)
		return err
	})
}
