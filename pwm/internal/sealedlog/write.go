package sealedlog

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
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

// Append adds all the entries or none, and returns once they are on disk.
// With nothing to sign it only syncs.
func (l *Log) Append(ctx context.Context, entries []Entry) error {
	return l.commit(ctx, l.with(entries))
}

// A batch is lines that are ready to be written, and the state of the log after them.
type batch struct {
	lines []byte
	state
}

func (s state) with(entries []Entry) batch {
	var lines []byte
	for _, entry := range entries {
		rand.Read(entry.salt[:]) // so that the hash cannot be found by trying the few plausible records
		entry.hash = entry.commitment()
		lines = append(entry.appendTo(lines), '\n')
		s.tree.append(entry.leaf())
	}
	return batch{lines, state{head: s.head, tree: s.tree, end: s.end + int64(len(lines))}}
}

func (l *Log) commit(ctx context.Context, next batch) error {
	if next.tree.size > l.head.Size {
		key, err := l.readKey()
		if err != nil {
			return err
		}
		if err := next.sign(key); err != nil {
			return err
		}
		if err := l.writeBatch(ctx, next); err != nil {
			return fmt.Errorf("nothing was added to the ledger: %w", errors.Join(err, l.rollBack()))
		}
		l.state = next.state
	}
	if err := l.Sync(); err != nil {
		return fmt.Errorf("the ledger was written, but may not be on disk yet, so repeat the call: %w", err)
	}
	return nil
}

// writeBatch ends with the renaming of the staged checkpoint, at which the lines join the log.
func (l *Log) writeBatch(ctx context.Context, next batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	pending := CheckpointFile + staged
	if l.Recovering { // that name would mark the recovered entries as unacknowledged
		pending = "recovered" + staged
	}
	if err := l.write(pending, 0, next.head.Note); err != nil {
		return err
	}
	if err := l.write(LogFile, l.end, next.lines); err != nil {
		return err
	}
	return l.disk.rename(l.Path(pending), l.Path(CheckpointFile))
}

// rollBack gives back the space of a failed write. The staged checkpoint goes
// last, since it marks the tail as unacknowledged.
func (l *Log) rollBack() error {
	if !l.has(CheckpointFile + staged) {
		return nil
	}
	if err := l.DropTorn(); err != nil {
		return err
	}
	return l.drop(CheckpointFile + staged)
}

// DropTorn cuts off what an interrupted write left, without waiting for the next write.
func (l *Log) DropTorn() error {
	err := l.write(LogFile, l.end, nil)
	if err == nil {
		l.torn = 0
	}
	return err
}

// Redact appends the entries, and then rewrites the log without the records and salts
// of those that erase picks. The leaves stay, and so every checkpoint remains valid.
// It claims the space for the rewritten log first, so that a full disk changes nothing.
func (l *Log) Redact(ctx context.Context, entries []Entry, erase func(Entry) bool) error {
	defer l.drop(LogFile + staged) // if this fails, the next attempt overwrites the file
	next := l.with(entries)
	size, err := l.stageCopy(ctx, l, erase, next.lines)
	if err != nil {
		return fmt.Errorf("nothing was erased, and the ledger is as it was; an erasure needs room for a second copy of %s: %w", LogFile, err)
	}
	if err := l.commit(ctx, next); err != nil {
		return err
	}
	if err := l.move(LogFile+staged, LogFile); err != nil {
		return fmt.Errorf("an erasure is recorded, but its records may still be in the file, so repeat the call: %w", err)
	}
	l.end, l.torn = size, 0
	return nil
}

// stageCopy checks the log again as it writes it, redacted and followed by more
// lines, as the staged log of a folder. It returns the size of that file.
func (l *Log) stageCopy(ctx context.Context, to *Log, erase func(Entry) bool, more []byte) (size int64, err error) {
	err = to.stream(LogFile+staged, 0, func(lines *bufio.Writer) error {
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
		add(more)
		return err
	})
	return size, err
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

// stream replaces all that follows the first keep bytes of a file, and returns once
// the file is on disk. Fill may leave the errors of its writer unchecked.
func (l *Log) stream(name string, keep int64, fill func(*bufio.Writer) error) error {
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
	w := bufio.NewWriter(file)
	if err = fill(w); err == nil {
		err = w.Flush()
	}
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil || keep > 0 {
		return err
	}
	return l.disk.syncDir(l.dir) // the file may be new
}

func (l *Log) write(name string, keep int64, data []byte) error {
	return l.stream(name, keep, func(w *bufio.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// move renames a file, for good.
func (l *Log) move(from, to string) error {
	if err := l.disk.rename(l.Path(from), l.Path(to)); err != nil {
		return err
	}
	return l.disk.syncDir(l.dir)
}

// drop removes a file for good, if it is there.
func (l *Log) drop(name string) error {
	if _, err := os.Lstat(l.Path(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := l.disk.remove(l.Path(name)); err != nil {
		return err
	}
	return l.disk.syncDir(l.dir)
}

// replace gives a file new contents, all at once.
func (l *Log) replace(name string, data []byte) error {
	defer l.drop(name + staged) // if this fails, the next attempt overwrites the file
	if err := l.write(name+staged, 0, data); err != nil {
		return err
	}
	return l.move(name+staged, name)
}

// A member's private file lies beside the log, and is no part of it.
const privateFormat = privatePrefix + "%d.json"

// PrivatePath returns the path of a member's private file.
func (l *Log) PrivatePath(member int) string { return l.Path(fmt.Sprintf(privateFormat, member)) }

// PrivateFolder returns the path of a folder that is erased with a member. A backup leaves it out.
func (l *Log) PrivateFolder(member int) string { return l.PrivatePath(member) + ".d" }

// memberOfFile returns the member whose private file a name starts with, or 0.
func memberOfFile(name string) (member int) {
	if _, err := fmt.Sscanf(name, privateFormat, &member); err != nil {
		return 0
	}
	return member
}

// WritePrivate replaces a member's private file, and returns once it is on disk.
// It needs the log's key, so that nothing private lands in a copy that was handed over.
func (l *Log) WritePrivate(member int, data []byte) error {
	if _, err := l.readKey(); err != nil {
		return err
	}
	return l.replace(fmt.Sprintf(privateFormat, member), data)
}

// RemovePrivate removes the private files of the members that gone picks,
// with any copy that starts with the same name, such as an editor's backup.
func (l *Log) RemovePrivate(gone func(member int) bool) error {
	files, err := os.ReadDir(l.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if member := memberOfFile(file.Name()); member > 0 && gone(member) {
			if err := errors.Join(os.RemoveAll(l.Path(file.Name())), l.disk.syncDir(l.dir)); err != nil {
				return err
			}
		}
	}
	return nil
}
