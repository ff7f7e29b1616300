package sealedlog

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdout/holdout/internal/safefile"
)

// Sync makes sure that what was read is on disk, which a writer that was killed
// may not have done. A copy without the private key has no writer.
func (l *Log) Sync() error {
	if !l.has(KeyFile) {
		return nil
	}
	return l.disk.syncDir(l.dir)
}

// Append adds all the entries or none, and returns once they are on disk. The
// renaming of the staged checkpoint is the moment at which they join the log.
// With no entries it only syncs.
func (l *Log) Append(ctx context.Context, entries []Entry) error {
	if len(entries) > 0 {
		next, err := l.signed(entries)
		if err != nil {
			return err
		}
		if err := l.append(ctx, next); err != nil {
			return err
		}
	}
	if err := l.Sync(); err != nil {
		return fmt.Errorf("the ledger was written, but may not be on disk yet, so repeat the call: %w", err)
	}
	return nil
}

// AppendRedacting is [Log.Append] and then [Log.Redact]. It claims the space for
// the rewritten log first, so that on a full disk it leaves the log as it was.
func (l *Log) AppendRedacting(ctx context.Context, entries []Entry, erase func(Entry) bool) error {
	next, err := l.signed(entries)
	if err != nil {
		return err
	}
	size, err := l.stageCopy(ctx, l, erase, next.lines)
	if err != nil {
		return fmt.Errorf("nothing was erased, and the ledger still takes records; an erasure needs room for a second copy of %s: %w", LogFile, err)
	}
	if err := l.append(ctx, next); err != nil {
		l.dropCopy()
		return err
	}
	if err = l.disk.syncDir(l.dir); err == nil {
		err = l.adoptCopy(size)
	}
	if err != nil {
		return fmt.Errorf("an erasure is recorded, but its records may still be in the file, so repeat the call: %w", err)
	}
	return nil
}

func (l *Log) signed(entries []Entry) (batch, error) {
	key, err := l.readKey()
	if err != nil {
		return batch{}, err
	}
	return l.prepare(key, entries)
}

func (l *Log) append(ctx context.Context, next batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := l.commit(next); err != nil {
		return fmt.Errorf("nothing was added to the ledger: %w", errors.Join(err, l.rollBack()))
	}
	l.head = next.head
	l.tree = next.tree
	l.end += int64(len(next.lines))
	l.torn = 0
	return nil
}

// A batch is entries that are ready to be written.
type batch struct {
	lines []byte
	tree  tree
	head  Checkpoint
}

func (l *Log) prepare(key ed25519.PrivateKey, entries []Entry) (next batch, err error) {
	next.tree = l.tree
	for _, entry := range entries {
		entry.commit()
		next.lines = append(entry.appendTo(next.lines), '\n')
		next.tree.append(entry.leaf())
	}
	next.head, err = sign(key, l.head.Version, &next.tree)
	return next, err
}

func (l *Log) commit(next batch) error {
	if err := l.writeFrom(CheckpointFile+staged, 0, bytesOf(next.head.Note)); err != nil {
		return err
	}
	if err := l.disk.syncDir(l.dir); err != nil {
		return err
	}
	if err := l.writeFrom(LogFile, l.end, bytesOf(next.lines)); err != nil {
		return err
	}
	return l.publish(CheckpointFile)
}

// rollBack gives back the space of a failed write. The staged checkpoint goes
// last, since it marks the tail as unacknowledged.
func (l *Log) rollBack() error {
	if !l.has(CheckpointFile + staged) {
		return nil
	}
	if err := l.writeFrom(LogFile, l.end, bytesOf(nil)); err != nil {
		return err
	}
	return l.disk.remove(l.Path(CheckpointFile + staged))
}

// DropTorn cuts off what an interrupted write left, without waiting for the next write.
func (l *Log) DropTorn() error {
	if l.torn == 0 {
		return nil
	}
	err := l.writeFrom(LogFile, l.end, bytesOf(nil))
	if err == nil {
		l.torn = 0
	}
	return err
}

// Redact rewrites the log without the records and salts of the entries that
// erase picks. The leaves stay, and so every checkpoint remains valid.
func (l *Log) Redact(ctx context.Context, erase func(Entry) bool) error {
	size, err := l.stageCopy(ctx, l, erase, nil)
	if err != nil {
		return err
	}
	return l.adoptCopy(size)
}

// stageCopy checks the log again as it writes it, redacted and followed by more
// lines, as the staged log of a folder. It returns the size of that file.
func (l *Log) stageCopy(ctx context.Context, to *Log, erase func(Entry) bool, more []byte) (size int64, err error) {
	err = to.writeFrom(LogFile+staged, 0, func(w io.Writer) error {
		lines := bufio.NewWriter(w) // it keeps the first error for Flush
		add := func(text []byte) {
			lines.Write(text)
			size += int64(len(text))
		}
		add(header(l.head))
		err := l.rescan(ctx, func(entry Entry, _ int) {
			if erase(entry) {
				entry.Record = nil
			}
			add(append(entry.appendTo(nil), '\n'))
		})
		if err != nil {
			return err
		}
		add(more)
		return lines.Flush()
	})
	if err != nil {
		to.dropCopy()
	}
	return size, err
}

// dropCopy gives back the space of a staged log. If it fails, the next attempt overwrites the file.
func (l *Log) dropCopy() { l.disk.remove(l.Path(LogFile + staged)) }

func (l *Log) adoptCopy(size int64) error {
	if err := l.publish(LogFile); err != nil {
		return err
	}
	l.end, l.torn = size, 0
	return l.disk.syncDir(l.dir)
}

// A disk is every call by which a log changes its folder, so that tests can
// make each of them fail.
type disk interface {
	// open opens a file for appending, and creates it if need be.
	open(path string) (file, error)
	truncate(path string, size int64) error
	rename(from, to string) error
	remove(path string) error
	syncDir(dir string) error
	// lock waits for an exclusive lock, or for a shared one on a file that exists.
	lock(ctx context.Context, path string, exclusive bool) (unlock func(), err error)
}

type file interface {
	io.WriteCloser
	Sync() error
}

type osDisk struct{}

func (osDisk) open(path string) (file, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
func (osDisk) truncate(path string, size int64) error { return os.Truncate(path, size) }
func (osDisk) rename(from, to string) error           { return os.Rename(from, to) }
func (osDisk) remove(path string) error               { return os.Remove(path) }
func (osDisk) syncDir(dir string) error               { return safefile.SyncDir(dir) }

func (osDisk) lock(ctx context.Context, path string, exclusive bool) (func(), error) {
	lock, take := flock.New(path), (*flock.Flock).TryLockContext
	if !exclusive {
		lock, take = flock.New(path, flock.SetFlag(os.O_RDONLY)), (*flock.Flock).TryRLockContext
	}
	_, err := take(lock, ctx, 2*time.Millisecond)
	return func() { lock.Close() }, err
}

// writeFrom replaces all that follows the first keep bytes of a file, and
// returns once the contents are on disk.
func (l *Log) writeFrom(name string, keep int64, write func(io.Writer) error) error {
	path := l.Path(name)
	if info, err := os.Stat(path); err == nil && info.Size() > keep {
		if err := l.disk.truncate(path, keep); err != nil {
			return err
		}
	}
	file, err := l.disk.open(path)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func bytesOf(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// replace gives a file new contents, all at once.
func (l *Log) replace(name string, data []byte) error {
	if err := l.writeFrom(name+staged, 0, bytesOf(data)); err != nil {
		return err
	}
	return l.publish(name)
}

// publish puts the staged form of a file in its place.
func (l *Log) publish(name string) error { return l.disk.rename(l.Path(name+staged), l.Path(name)) }
