package sealedlog

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/holdout/holdout/internal/invalid"
)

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
