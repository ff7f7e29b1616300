package sealedlog

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

// A Checkpoint is a signed statement of the log's size and root hash.
type Checkpoint struct {
	// Key is the Ed25519 public key that signed it, in hexadecimal.
	Key  string
	Size int
	Root tlog.Hash
	// Note is the text that is stored and published.
	Note []byte
}

func (c Checkpoint) origin() string { return formatName + "/" + c.Key }

func (c Checkpoint) body() string {
	return fmt.Sprintf("%s\n%d\n%s\nformat_version %d\n", c.origin(), c.Size, c.Root, Version)
}

func (c Checkpoint) verifier() (note.Verifier, error) {
	public, err := hex.DecodeString(c.Key)
	if err != nil {
		return nil, err
	}
	encoded, err := note.NewEd25519VerifierKey(c.origin(), public)
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(encoded)
}

type signer struct {
	note.Verifier
	key ed25519.PrivateKey
}

func (s signer) Sign(message []byte) ([]byte, error) { return ed25519.Sign(s.key, message), nil }

func sign(key ed25519.PrivateKey, t *tree) (Checkpoint, error) {
	c := Checkpoint{Key: publicKey(key), Size: t.size, Root: t.root(t.size)}
	verifier, err := c.verifier()
	if err != nil {
		return Checkpoint{}, err
	}
	c.Note, err = note.Sign(&note.Note{Text: c.body()}, signer{verifier, key})
	return c, err
}

func publicKey(key ed25519.PrivateKey) string {
	return hex.EncodeToString(key.Public().(ed25519.PublicKey))
}

var (
	lineEnd        = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)
	versionLine    = regexp.MustCompile(`(?m)^format_version (\d+)$`)
	checkpointBody = regexp.MustCompile(`^` + formatName + `/([0-9a-f]{64})\n([1-9]\d{0,8})\n(\S{44})\n`)
)

// ParseCheckpoint reads a checkpoint, and checks that the key which it names
// signed it. It undoes what mail, editors and shells do to encoding and line ends.
func ParseCheckpoint(data []byte) (Checkpoint, error) {
	text := strings.TrimSpace(lineEnd.ReplaceAllString(string(plainText(data)), "\n")) + "\n"
	if found := versionLine.FindStringSubmatch(text); found != nil {
		if version, _ := strconv.Atoi(found[1]); version > Version {
			return Checkpoint{}, invalid.Errorf("the checkpoint has format version %d, and this release reads up to version %d: upgrade holdout", version, Version)
		}
	}
	fields := checkpointBody.FindStringSubmatch(text)
	if fields == nil {
		return Checkpoint{}, Damagef("the text is not a checkpoint: one starts with %q and a key, a size and a hash", formatName+"/")
	}
	c := Checkpoint{Key: fields[1], Note: []byte(text)}
	c.Size, _ = strconv.Atoi(fields[2])
	c.Root, _ = tlog.ParseHash(fields[3]) // a bad hash makes the body differ below
	verifier, err := c.verifier()
	if err != nil {
		return Checkpoint{}, err
	}
	if opened, err := note.Open(c.Note, note.VerifierList(verifier)); err != nil || opened.Text != c.body() {
		return Checkpoint{}, Damagef("the checkpoint does not match its signature: use an unchanged copy")
	}
	return c, nil
}

// plainText returns data in UTF-8, or as it is if it is not text.
func plainText(data []byte) []byte {
	if text, err := textfile.Decode(bytes.NewReader(data), invalid.Limit{Max: 8 * MaxRecord}); err == nil {
		return text
	}
	return data
}

// Equal reports whether both checkpoints state the same tree under the same key.
func (c Checkpoint) Equal(other Checkpoint) bool {
	return c.Key == other.Key && c.Size == other.Size && c.Root == other.Root
}

// Extends returns an error unless the log is the one that old describes, with
// nothing changed and any number of entries added.
func (l *Log) Extends(old Checkpoint) error {
	switch {
	case old.Key != l.head.Key:
		return Damagef("%s has key %s, and the checkpoint has key %s: the checkpoint is of another ledger, or the ledger was made anew", l.dir, l.head.Key, old.Key)
	case old.Size > l.head.Size:
		return Damagef("%s has %d entries, and the checkpoint vouches for %d: entries were cut off, or this is an old copy of the ledger", l.dir, l.head.Size, old.Size)
	case old.Root != l.tree.root(old.Size):
		return Damagef("the first %d entries of %s are not those that the checkpoint vouches for: the ledger was rewritten", old.Size, l.dir)
	}
	return nil
}
