package sealedlog

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/textfile"
)

// A Checkpoint is a signed statement of the log's size and root hash.
type Checkpoint struct {
	// Key is the Ed25519 public key that signed it, in hexadecimal.
	Key  string
	Size int
	Root tlog.Hash
	// Version is the format version of the log.
	Version int
	// Note is the text that is stored and published.
	Note []byte
}

func (c Checkpoint) origin() string { return formatName + "/" + c.Key }

func (c Checkpoint) body() string {
	return fmt.Sprintf("%s\n%d\n%s\nformat_version %d\n", c.origin(), c.Size, c.Root, c.Version)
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

// sign makes the head that of the tree.
func (s *state) sign(key ed25519.PrivateKey) error {
	s.head.Size, s.head.Root = s.tree.size, s.tree.root(s.tree.size)
	verifier, err := s.head.verifier()
	if err != nil {
		return err
	}
	s.head.Note, err = note.Sign(&note.Note{Text: s.head.body()}, signer{verifier, key})
	return err
}

func publicKey(key ed25519.PrivateKey) string {
	return hex.EncodeToString(key.Public().(ed25519.PublicKey))
}

var (
	lineEnd        = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)
	versionField   = regexp.MustCompile(`format_version[": ]+(\d+)`)
	checkpointBody = regexp.MustCompile(`^` + formatName + `/([0-9a-f]{64})\n([1-9]\d{0,8})\n(\S{44})\n`)
)

// versionOf returns the format version that a header or a checkpoint states, unless it is a later one.
func versionOf(what, text string) (version int, err error) {
	if found := versionField.FindStringSubmatch(text); found != nil {
		version, _ = strconv.Atoi(found[1])
	}
	if version > Version {
		return 0, invalid.Errorf("%s has format version %d, and this release reads up to version %d: upgrade holdout",
			what, version, Version)
	}
	return max(1, version), nil
}

// ParseCheckpoint reads a checkpoint, and checks that the key which it names
// signed it. It undoes what mail, editors and shells do to encoding and line ends.
func ParseCheckpoint(data []byte) (Checkpoint, error) {
	text := lineEnd.ReplaceAllString(string(plainText(data)), "\n") + "\n"
	version, err := versionOf("the checkpoint", text)
	if err != nil {
		return Checkpoint{}, err
	}
	fields := checkpointBody.FindStringSubmatch(text)
	if fields == nil {
		return Checkpoint{}, Damagef("the text is not a checkpoint: one starts with %q and a key, a size and a hash", formatName+"/")
	}
	c := Checkpoint{Key: fields[1], Version: version, Note: []byte(text)}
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

// BeginsAsCheckpoint tells a checkpoint, even a damaged one, from other files.
func BeginsAsCheckpoint(data []byte) bool {
	return bytes.HasPrefix(plainText(data), []byte(formatName+"/"))
}

// plainText returns data trimmed and in UTF-8, or as it is if it is not text.
func plainText(data []byte) []byte {
	if text, err := textfile.Decode(bytes.NewReader(data), invalid.Limit{Max: 8 * MaxRecord}, textfile.UTF8); err == nil {
		return bytes.TrimSpace(text)
	}
	return data
}

// Equal reports whether both checkpoints state the same tree under the same key.
func (c Checkpoint) Equal(other Checkpoint) bool {
	return c.Key == other.Key && c.Size == other.Size && c.Root == other.Root
}

// Prove returns the RFC 6962 consistency proof from old to the log. It is an
// error unless the log is the one that old describes, with nothing changed and any number of entries added.
func (l *Log) Prove(old Checkpoint) ([]string, error) {
	switch {
	case old.Key != l.head.Key:
		return nil, Damagef("%s has key %s, and the checkpoint has key %s: "+
			"the checkpoint is of another ledger, or the ledger was made anew", l.dir, l.head.Key, old.Key)
	case old.Size > l.tree.size:
		return nil, Damagef("%s has %d entries, and the checkpoint vouches for %d: "+
			"entries were cut off, or this is an old copy of the ledger", l.dir, l.tree.size, old.Size)
	case old.Root != l.tree.root(old.Size):
		return nil, Damagef("the first %d entries of %s are not those that the checkpoint vouches for: the ledger was rewritten", old.Size, l.dir)
	}
	proof, err := tlog.ProveTree(int64(l.tree.size), int64(old.Size), &l.tree)
	return encodeProof(proof), err
}

// Follows reports whether a proof made by [Log.Prove] leads from old to c.
func (c Checkpoint) Follows(old Checkpoint, hashes []string) bool {
	proof, ok := decodeProof(hashes)
	return ok && c.Key == old.Key && tlog.CheckTree(proof, int64(c.Size), c.Root, int64(old.Size), old.Root) == nil
}

const receiptFormat = "holdout-pwm-receipt"

type receipt struct {
	Format  string `json:"format"`
	Version int    `json:"format_version"`
	Index   int    `json:"index"`
	// Entry is the line as a string, which reformatting the receipt leaves intact.
	Entry      string   `json:"entry"`
	Proof      []string `json:"proof"`
	Checkpoint string   `json:"checkpoint"`
}

// Receipt returns a proof that the entry with an index is in the tree of a
// checkpoint, which the log must extend.
func (l *Log) Receipt(ctx context.Context, index int, under Checkpoint) ([]byte, error) {
	if _, err := l.Prove(under); err != nil {
		return nil, err
	}
	if index >= under.Size {
		return nil, invalid.Errorf("the checkpoint covers %d entries, and was made before this one, number %d: use a later checkpoint", under.Size, index+1)
	}
	proof, err := tlog.ProveRecord(int64(under.Size), int64(index), &l.tree)
	if err != nil {
		return nil, err
	}
	r := receipt{Format: receiptFormat, Version: under.Version, Index: index, Proof: encodeProof(proof), Checkpoint: string(under.Note)}
	err = l.rescan(ctx, func(entry Entry, at int) {
		if at == index {
			r.Entry = string(entry.appendTo(nil))
		}
	})
	if err != nil {
		return nil, err
	}
	return strictjson.Marshal(r)
}

// CheckReceipt returns the entry that a receipt proves, and the checkpoint
// under which it does.
func CheckReceipt(data []byte) (Entry, Checkpoint, error) {
	data = plainText(data)
	if err := strictjson.CheckVersion(data, "the receipt", Version); err != nil {
		return Entry{}, Checkpoint{}, err
	}
	var r receipt
	if err := strictjson.Unmarshal(data, &r); err != nil || r.Format != receiptFormat {
		return Entry{}, Checkpoint{}, invalid.Errorf("the file is not a receipt: one has the format %q", receiptFormat)
	}
	under, err := ParseCheckpoint([]byte(r.Checkpoint))
	if err != nil {
		return Entry{}, Checkpoint{}, err
	}
	if r.Version != under.Version {
		return Entry{}, Checkpoint{}, Damagef("the receipt was changed: its format version is not its checkpoint's")
	}
	entry, err := parseEntry([]byte(r.Entry))
	if err != nil {
		return Entry{}, Checkpoint{}, Damagef("the receipt was changed: %v", err)
	}
	proof, ok := decodeProof(r.Proof)
	if !ok || tlog.CheckRecord(proof, int64(under.Size), under.Root, int64(r.Index), entry.leaf()) != nil {
		return Entry{}, Checkpoint{}, Damagef("the receipt was changed: its proof does not lead from its entry to its checkpoint")
	}
	return entry, under, nil
}

func encodeProof(proof []tlog.Hash) (texts []string) {
	for _, hash := range proof {
		texts = append(texts, hex.EncodeToString(hash[:]))
	}
	return texts
}

func decodeProof(texts []string) (proof []tlog.Hash, ok bool) {
	for _, text := range texts {
		hash, err := hex.DecodeString(text)
		if err != nil || len(hash) != tlog.HashSize {
			return nil, false
		}
		proof = append(proof, tlog.Hash(hash))
	}
	return proof, true
}

// A tree is an RFC 6962 Merkle tree held in memory. Appending to a copy leaves
// the original as it was.
type tree struct {
	size   int
	hashes []tlog.Hash // in tlog's storage order
}

// ReadHashes implements [tlog.HashReader].
func (t *tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = t.hashes[index]
	}
	return hashes, nil
}

// append stores the leaf, and then the root of each subtree that it completes.
func (t *tree) append(leaf tlog.Hash) {
	added, _ := tlog.StoredHashesForRecordHash(int64(t.size), leaf, t) // only ReadHashes could fail
	t.hashes = append(t.hashes, added...)
	t.size++
}

// root returns the hash of the first size leaves.
func (t *tree) root(size int) tlog.Hash {
	root, _ := tlog.TreeHash(int64(size), t) // only ReadHashes could fail
	return root
}
