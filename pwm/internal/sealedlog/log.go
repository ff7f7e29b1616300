// Package sealedlog stores an append-only log of salted records in a folder,
// under a Merkle tree with signed checkpoints. It knows how entries are kept
// safe, and nothing of what they mean. docs/ledger-format.md gives the bytes.
package sealedlog

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
)

// Version is the highest format version. A log keeps the one that it was created
// with, and its checkpoints and receipts carry it.
const Version = 3

const formatName = "holdout-pwm-ledger"

// The files of the folder.
const (
	LogFile        = "log.jsonl"
	CheckpointFile = "checkpoint"
	KeyFile        = "private.key"
	lockFile       = "lock"
	privatePrefix  = "private." // begins the name of each file that must not be handed over
	staged         = ".new"     // ends the name of a file that is about to replace another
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
	dir  string
	disk disk

	head Checkpoint
	tree tree
	end  int64 // the bytes of the log file that head covers
	torn int64 // the bytes after those, left by an interrupted write

	proposed *Checkpoint // stands in for the stored one while [Log.Recover] checks it
}

// New returns a log of which nothing has been read.
func New(dir string) *Log { return &Log{dir: dir, disk: osDisk{}} }

// Head returns the latest checkpoint.
func (l *Log) Head() Checkpoint { return l.head }

// Torn returns how many bytes an interrupted write left after the last entry.
// They were never acknowledged, and the next write drops them.
func (l *Log) Torn() int64 { return l.torn }

// Rewind makes the next [Log.Read] start from the first entry.
func (l *Log) Rewind() { *l = Log{dir: l.dir, disk: l.disk, proposed: l.proposed} }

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
	unlock, err = l.lock(ctx, write)
	if write && err == nil {
		if err = l.settle(); err != nil {
			unlock()
		}
	}
	if write {
		return unlock, err
	}
	// A copy that was handed over may have no lock file, or lie where there are no
	// locks. A write that overlaps such a read can fail its checks, but never pass them wrongly.
	for _, cause := range []error{fs.ErrNotExist, fs.ErrPermission, syscall.ENOLCK, errors.ErrUnsupported} {
		if errors.Is(err, cause) {
			return func() {}, nil
		}
	}
	return unlock, err
}

// Claim takes a named lock of the folder, which keeps out nobody but those who
// claim that name. With wait false, unlock is nil if another holds it.
func (l *Log) Claim(ctx context.Context, name string, wait bool) (unlock func(), err error) {
	path := l.Path("." + lockFile + "-" + name)
	if wait {
		return l.disk.lock(ctx, path, true)
	}
	lock := flock.New(path)
	if taken, err := lock.TryLock(); !taken {
		return nil, err
	}
	return func() { lock.Close() }, nil
}

func (l *Log) lock(ctx context.Context, write bool) (func(), error) {
	unlock, err := l.disk.lock(ctx, l.Path(lockFile), write)
	if err != nil {
		return nil, fmt.Errorf("locking the ledger: %w", err)
	}
	return unlock, nil
}

func header(head Checkpoint) []byte {
	return fmt.Appendf(nil, `{"format":%q,"format_version":%d,"public_key":%q}`+"\n", formatName, head.Version, head.Key)
}

// Exists reports whether the folder holds a log.
func (l *Log) Exists() bool { return l.has(LogFile) }

// Create makes the folder, a key, and a log of the given entries. It does
// no more than add git's rules if the folder holds a log already. The log file appears last, so an
// interrupted call can be repeated.
func (l *Log) Create(ctx context.Context, version int, entries []Entry) error {
	if err := safefile.CheckPlace(l.dir); err != nil && !l.Exists() {
		return err
	}
	if err := l.makeDir(); err != nil {
		return err
	}
	// A lock file shows that another Create got here first, and may be half way.
	if !l.has(lockFile) {
		if err := l.checkEmpty(); err != nil && !l.has(lockFile) {
			return err
		}
	}
	unlock, err := l.lock(ctx, true)
	if err != nil {
		return err
	}
	defer unlock()
	if !l.Exists() {
		if err := l.checkEmpty(); err != nil {
			return err
		}
	}
	if err := l.guardFromGit(); err != nil {
		return err
	}
	if !l.Exists() {
		if err := l.writeFirst(version, entries); err != nil {
			return err
		}
	}
	// The parent may be closed to reading, and then its entry is left to the system.
	if err := l.disk.syncDir(filepath.Join(l.dir, "..")); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return l.disk.syncDir(l.dir)
}

// makeDir makes the folder, or the target of a link to it, for a log that will be read again.
func (l *Log) makeDir() error {
	if safefile.IsStream(l.Path(LogFile)) {
		return invalid.Errorf("%s is a pipe or a device: a ledger needs a new or empty folder", l.Path(LogFile))
	}
	dir, err := safefile.Resolve(l.dir)
	if err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

// checkEmpty allows a log, hidden files, and what an interrupted Create left.
func (l *Log) checkEmpty() error {
	files, err := os.ReadDir(l.dir)
	if err != nil || l.Exists() {
		return err
	}
	allowed := []string{lockFile}
	if l.has(LogFile + staged) {
		allowed = append(allowed, LogFile+staged, KeyFile, CheckpointFile)
	}
	if name := otherFile(files, allowed...); name != "" {
		return invalid.Errorf("%s already holds %s: a ledger needs a new or empty folder", l.dir, name)
	}
	return nil
}

// otherFile returns the name of a file that is neither hidden nor allowed, or "".
func otherFile(files []fs.DirEntry, allowed ...string) string {
	for _, file := range files {
		if name := file.Name(); !strings.HasPrefix(name, ".") && !slices.Contains(allowed, name) {
			return name
		}
	}
	return ""
}

func (l *Log) writeFirst(version int, entries []Entry) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	l.head.Version = version
	first, err := l.prepare(key, entries)
	if err != nil {
		return err
	}
	for _, file := range []struct {
		name string
		data []byte
	}{
		{LogFile + staged, append(header(first.head), first.lines...)},
		{KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})},
		{CheckpointFile, first.head.Note},
	} {
		if err := l.writeFrom(file.name, 0, bytesOf(file.data)); err != nil {
			return err
		}
		if err := l.disk.syncDir(l.dir); err != nil {
			return err
		}
	}
	return l.publish(LogFile)
}

// HasKey reports whether the folder has the file of the signing key, which an export lacks.
func (l *Log) HasKey() bool { return l.has(KeyFile) }

// CheckKey returns an error if that file is there, and is not the log's key.
func (l *Log) CheckKey() error {
	if !l.HasKey() {
		return nil
	}
	_, err := l.readKey()
	return err
}

func (l *Log) readKey() (ed25519.PrivateKey, error) {
	text, err := os.ReadFile(l.Path(KeyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, invalid.Errorf("%s is missing: without it a ledger can be verified and scored, but not written", l.Path(KeyFile))
	} else if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok && publicKey(key) == l.head.Key {
			return key, nil
		}
	}
	return nil, Damagef("%s is not the key of this ledger: put back the key that init made", l.Path(KeyFile))
}
