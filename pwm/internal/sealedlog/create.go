package sealedlog

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/holdout/holdout/internal/invalid"
)

// Exists reports whether the folder holds a log.
func (l *Log) Exists() bool { return l.has(LogFile) }

// Create makes the folder, a key, and a log of the given entries. It does
// nothing if the folder holds a log already. The log file appears last, so an
// interrupted call can be repeated.
func (l *Log) Create(ctx context.Context, entries []Entry) error {
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	// A lock file shows that another Create got here first, and may be half way.
	if !l.has(lockFile) {
		if err := l.checkEmpty(); err != nil && !l.has(lockFile) {
			return err
		}
	}
	unlock, err := l.lock(ctx, (*flock.Flock).TryLockContext)
	if err != nil {
		return err
	}
	defer unlock()
	if !l.Exists() {
		if err := l.checkEmpty(); err != nil {
			return err
		}
		if err := l.writeFirst(entries); err != nil {
			return err
		}
	}
	// The parent may be closed to reading, and then its entry is left to the system.
	if err := l.disk.syncDir(filepath.Join(l.dir, "..")); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return l.disk.syncDir(l.dir)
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
	for _, file := range files {
		if name := file.Name(); !strings.HasPrefix(name, ".") && !slices.Contains(allowed, name) {
			return invalid.Errorf("%s already holds %s: a ledger needs a new or empty folder", l.dir, name)
		}
	}
	return nil
}

func (l *Log) writeFirst(entries []Entry) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	first, err := l.prepare(key, entries)
	if err != nil {
		return err
	}
	for _, file := range []struct {
		name string
		data []byte
	}{
		{LogFile + staged, append(header(first.head.Key), first.lines...)},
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
