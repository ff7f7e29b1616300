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
	// Recovering makes Read take in the whole entries that no checkpoint covers,
	// and the next Append sign them.
	Recovering bool

	dir  string
	disk disk
	state
}

type state struct {
	head Checkpoint
	tree tree
	end  int64 // the bytes of the log file that the tree covers
	torn int64 // the bytes after those, left by an interrupted write
}

// New returns a log of which nothing has been read.
func New(dir string) *Log { return &Log{dir: dir, disk: osDisk{}} }

// Head returns the latest checkpoint.
func (l *Log) Head() Checkpoint { return l.head }

// Torn returns how many bytes an interrupted write left after the last entry.
// They were never acknowledged, and the next write drops them.
func (l *Log) Torn() int64 { return l.torn }

// Rewind makes the next [Log.Read] start from the first entry.
func (l *Log) Rewind() { l.state = state{} }

// Path returns the path of a file of the folder.
func (l *Log) Path(name string) string { return filepath.Join(l.dir, name) }

func (l *Log) has(name string) bool {
	_, err := os.Stat(l.Path(name))
	return err == nil
}

// Lock keeps out the writers of other processes, and their readers too if
// write is set. The system releases the lock of a process that is killed.
func (l *Log) Lock(ctx context.Context, write bool) (unlock func(), err error) {
	if _, err := os.Stat(l.Path(LogFile)); err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, invalid.Errorf("%s is not a ledger, since it has no %s: name the ledger's folder, or start one with init", l.dir, LogFile)
	}
	if write {
		return l.occupy(ctx)
	}
	unlock, err = l.disk.lock(ctx, l.Path(lockFile), false)
	// A copy that was handed over may have no lock file, or lie where there are no
	// locks. A write that overlaps such a read can fail its checks, but never pass them wrongly.
	for _, cause := range []error{fs.ErrNotExist, fs.ErrPermission, syscall.ENOLCK, errors.ErrUnsupported} {
		if errors.Is(err, cause) {
			return func() {}, nil
		}
	}
	return unlock, err
}

// occupy takes the writer's lock, and settles an interrupted copy into the folder.
func (l *Log) occupy(ctx context.Context) (unlock func(), err error) {
	if unlock, err = l.disk.lock(ctx, l.Path(lockFile), true); err != nil {
		return nil, fmt.Errorf("locking the ledger: %w", err)
	}
	if err := l.settle(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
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

func header(head Checkpoint) []byte {
	return fmt.Appendf(nil, `{"format":%q,"format_version":%d,"public_key":%q}`+"\n", formatName, head.Version, head.Key)
}

// Exists reports whether the folder holds a log.
func (l *Log) Exists() bool { return l.has(LogFile) }

// Create makes the folder, a key, and a log of the given entries. If the folder
// holds a log already, it only adds git's rules. The log file appears last, so an
// interrupted call can be repeated.
func (l *Log) Create(ctx context.Context, version int, entries []Entry) error {
	unlock, err := l.moveIn(ctx, "a ledger needs a new or empty folder", func(name string) bool {
		return l.has(LogFile+staged) && (name == KeyFile || name == CheckpointFile)
	})
	if err != nil {
		return err
	}
	defer unlock()
	if err := l.guardFromGit(); err != nil {
		return err
	}
	if !l.Exists() {
		if err := l.writeFirst(version, entries); err != nil {
			return err
		}
	}
	// The parent may be closed to reading, and then its entry is left to the system.
	if err := l.disk.syncDir(l.Path("..")); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return l.Sync()
}

// moveIn makes and locks a folder that has a log, or else only hidden files and
// the leftovers of an interrupted call.
func (l *Log) moveIn(ctx context.Context, remedy string, isLeftover func(name string) bool) (unlock func(), err error) {
	if err := safefile.CheckPlace(l.dir); err != nil && !l.Exists() {
		return nil, err
	}
	if err := l.makeDir(); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(l.dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		name := file.Name()
		allowed := strings.HasPrefix(name, ".") || name == lockFile || name == LogFile+staged || isLeftover(name)
		if !allowed && !l.Exists() { // asked last, since another call may just have renamed its staged log
			return nil, invalid.Errorf("%s already holds %s: %s", l.dir, name, remedy)
		}
	}
	return l.occupy(ctx)
}

// makeDir makes the folder, or the target of a link to it.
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

func (l *Log) writeFirst(version int, entries []Entry) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	first := state{head: Checkpoint{Key: publicKey(key), Version: version}}.with(entries)
	if err := first.sign(key); err != nil {
		return err
	}
	if err := l.write(LogFile+staged, 0, append(header(first.head), first.lines...)); err != nil {
		return err
	}
	if err := l.write(KeyFile, 0, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})); err != nil {
		return err
	}
	if err := l.write(CheckpointFile, 0, first.head.Note); err != nil {
		return err
	}
	return l.move(LogFile+staged, LogFile)
}

// gitRules keep git from committing what is private or transient, and from
// converting the line ends of what is hashed.
var gitRules = []struct {
	file  string
	lines []string
}{
	{".gitignore", []string{"/" + privatePrefix + "*", "/" + lockFile, "/*" + staged}},
	{".gitattributes", []string{"/" + LogFile + " -text", "/" + CheckpointFile + " -text"}},
}

// guardFromGit adds the rules that the folder's own git files lack.
func (l *Log) guardFromGit() error {
	for _, rules := range gitRules {
		text, err := os.ReadFile(l.Path(rules.file))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		present := lineEnd.Split(string(text), -1)
		missing := slices.DeleteFunc(slices.Clone(rules.lines), func(line string) bool { return slices.Contains(present, line) })
		if len(missing) == 0 {
			continue
		}
		if present[len(present)-1] != "" {
			missing = slices.Insert(missing, 0, "") // ends the last line
		}
		if err := l.write(rules.file, int64(len(text)), []byte(strings.Join(missing, "\n")+"\n")); err != nil {
			return err
		}
	}
	return nil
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
