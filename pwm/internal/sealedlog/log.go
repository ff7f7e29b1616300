// Package sealedlog stores an append-only log of salted records in a folder,
// under a Merkle tree with signed checkpoints. It knows how entries are kept
// safe, and nothing of what they mean. docs/ledger-format.md gives the bytes.
package sealedlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdout/holdout/internal/invalid"
)

// Version is the format version of logs, checkpoints and receipts.
const Version = 1

const formatName = "holdout-pwm-ledger"

// The files of the folder.
const (
	LogFile        = "log.jsonl"
	CheckpointFile = "checkpoint"
	KeyFile        = "private.key"
	lockFile       = "lock"
	staged         = ".new" // ends the name of a file that is about to replace another
)

// ErrDamaged is matched by errors that say stored data fails its checks.
var ErrDamaged = errors.New("ledger does not verify")

// Damagef makes an error that matches both [ErrDamaged] and [invalid.Err].
func Damagef(format string, args ...any) error { return damage{invalid.Errorf(format, args...)} }

type damage struct{ error }

func (d damage) Unwrap() error        { return d.error }
func (d damage) Is(target error) bool { return target == ErrDamaged }

// A Log is what has been read of a folder so far. It holds no file open.
// Call [Log.Lock] and then [Log.Read] before any other method.
type Log struct {
	dir     string
	workers int
	disk    disk

	head Checkpoint
	tree tree
	end  int64 // the bytes of the log file that head covers
	torn int64 // the bytes after those, left by an interrupted write
}

// New returns a log of which nothing has been read.
func New(dir string, workers int) *Log { return &Log{dir: dir, workers: workers, disk: osDisk{}} }

// Head returns the latest checkpoint.
func (l *Log) Head() Checkpoint { return l.head }

// Torn returns how many bytes an interrupted write left after the last entry.
// They were never acknowledged, and the next write drops them.
func (l *Log) Torn() int64 { return l.torn }

// Rewind makes the next [Log.Read] start from the first entry.
func (l *Log) Rewind() { *l = Log{dir: l.dir, workers: l.workers, disk: l.disk} }

// Path returns the path of a file of the folder.
func (l *Log) Path(name string) string { return filepath.Join(l.dir, name) }

func (l *Log) has(name string) bool {
	_, err := os.Stat(l.Path(name))
	return err == nil
}

// Lock keeps out the writers of other processes, and their readers too if
// write is set. The system releases the lock of a process that is killed.
func (l *Log) Lock(ctx context.Context, write bool) (unlock func(), err error) {
	if _, err := os.Stat(l.Path(LogFile)); errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, invalid.Errorf("%s is not a ledger, since it has no %s: name the ledger's folder, or start one with init", l.dir, LogFile)
	}
	if write {
		return l.lock(ctx, (*flock.Flock).TryLockContext)
	}
	unlock, err = l.lock(ctx, (*flock.Flock).TryRLockContext, flock.SetFlag(os.O_RDONLY))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return func() {}, nil // a copy handed over for checking, which readers leave untouched
	}
	return unlock, err
}

func (l *Log) lock(ctx context.Context, take func(*flock.Flock, context.Context, time.Duration) (bool, error), options ...flock.Option) (func(), error) {
	lock := flock.New(l.Path(lockFile), options...)
	if _, err := take(lock, ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking the ledger: %w", err)
	}
	return func() { lock.Close() }, nil
}

func header(key string) []byte {
	return fmt.Appendf(nil, `{"format":%q,"format_version":%d,"public_key":%q}`+"\n", formatName, Version, key)
}
