package sealedlog

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

// numbered returns entries whose records count up from first.
func numbered(first, n int) []Entry {
	entries := make([]Entry, n)
	for i := range entries {
		entries[i] = Entry{Kind: "note", Time: time.Unix(1e9, 0), Member: (first + i) % 2, Record: fmt.Appendf(nil, `{"n":%d}`, first+i)}
	}
	return entries
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read opens dir afresh, and returns its records with "-" for an erased one.
func read(t testing.TB, dir string) (*Log, string, error) {
	var records []string
	log := &Log{dir: dir, disk: unsyncedDisk{}}
	err := log.Read(t.Context(), func(entry Entry, _ int) {
		if entry.Record == nil {
			entry.Record = []byte("-")
		}
		records = append(records, strings.Trim(string(entry.Record), `{"n:}`))
	})
	return log, strings.Join(records, " "), err
}

func created(t testing.TB, n int) *Log {
	t.Helper()
	dir := t.TempDir()
	must(t, (&Log{dir: dir, disk: unsyncedDisk{}}).Create(t.Context(), 1, numbered(0, n)))
	log, _, err := read(t, dir)
	must(t, err)
	return log
}

func contents(t testing.TB, log *Log, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(log.Path(name))
	must(t, err)
	return data
}

// merkleTreeHash is the recursive definition in section 2.1 of RFC 6962.
func merkleTreeHash(leaves [][]byte) tlog.Hash {
	if len(leaves) == 1 {
		return sha256.Sum256(append([]byte{0}, leaves[0]...))
	}
	split := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	left, right := merkleTreeHash(leaves[:split]), merkleTreeHash(leaves[split:])
	return sha256.Sum256(bytes.Join([][]byte{{1}, left[:], right[:]}, nil))
}

func TestRootIsThatOfRFC6962(t *testing.T) {
	log := created(t, 70)
	var leaves [][]byte
	for _, line := range strings.Split(strings.TrimSpace(string(contents(t, log, LogFile))), "\n")[1:] {
		leaf, _, _ := strings.Cut(line, `,"salt"`)
		leaves = append(leaves, []byte(leaf+"}"))
		if got, want := log.tree.root(len(leaves)), merkleTreeHash(leaves); got != want {
			t.Fatalf("root of %d leaves = %v, want %v", len(leaves), got, want)
		}
	}
	if log.Head().Root != merkleTreeHash(leaves) {
		t.Error("the checkpoint has another root")
	}
}

func TestEqualRecordsHaveDifferentHashes(t *testing.T) {
	first, second := state{}.with(numbered(0, 1)), state{}.with(numbered(0, 1))
	if first.tree.root(1) == second.tree.root(1) {
		t.Error("the hash can be guessed from the record")
	}
}

func TestTornTailIsDroppedAtEveryLength(t *testing.T) {
	log := created(t, 2)
	oldHead, oldEnd := log.Head().Note, log.end
	must(t, log.Append(t.Context(), numbered(2, 2)))
	full := contents(t, log, LogFile)
	for end := int(oldEnd); end <= len(full); end += 7 {
		must(t, os.WriteFile(log.Path(LogFile), full[:end], 0o600))
		must(t, os.WriteFile(log.Path(CheckpointFile), oldHead, 0o600))
		must(t, os.WriteFile(log.Path(CheckpointFile+staged), nil, 0o600))
		torn, records, err := read(t, log.dir)
		if err != nil || records != "0 1" || torn.Torn() != int64(end)-oldEnd {
			t.Fatalf("cut at %d: %q, %d torn bytes, %v", end, records, torn.Torn(), err)
		}
		must(t, torn.Append(t.Context(), numbered(9, 1)))
		if mended, records, err := read(t, log.dir); err != nil || records != "0 1 9" || mended.Torn() != 0 {
			t.Fatalf("cut at %d, then written: %q, %v", end, records, err)
		}
	}
}

func TestOlderCheckpointIsNotTakenForATornWrite(t *testing.T) {
	log := created(t, 2)
	old := log.Head().Note
	must(t, log.Append(t.Context(), numbered(2, 1)))
	must(t, os.WriteFile(log.Path(CheckpointFile), old, 0o600))
	if _, _, err := read(t, log.dir); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "log.jsonl:4: no checkpoint covers") {
		t.Errorf("got %v", err)
	}
}

func TestLogLongerThanAChunk(t *testing.T) {
	log := created(t, 6000) // 1.3 MB, where a reader holds 1 MiB
	before := log.Head()
	must(t, log.Redact(t.Context(), nil, func(e Entry) bool { return e.Member == 1 }))
	must(t, log.Append(t.Context(), numbered(7, 1)))
	again, records, err := read(t, log.dir)
	must(t, errors.Join(err, extends(again, before)))
	if !strings.HasPrefix(records, "0 - 2 -") || !strings.HasSuffix(records, "5998 - 7") {
		t.Errorf("records end in %q", records[len(records)-20:])
	}
	receipt, err := again.Receipt(t.Context(), 5500, before)
	must(t, err)
	if entry, under, err := CheckReceipt(receipt); err != nil || string(entry.Record) != `{"n":5500}` || !under.Equal(before) {
		t.Errorf("receipt gives %s, %v", entry.Record, err)
	}
}

func TestWritingNeedsTheLedgersOwnKey(t *testing.T) {
	log, other := created(t, 1), created(t, 1)
	must(t, os.WriteFile(log.Path(KeyFile), contents(t, other, KeyFile), 0o600))
	if err := log.Append(t.Context(), numbered(1, 1)); !errors.Is(err, ErrDamaged) {
		t.Errorf("with another key: %v", err)
	}
	must(t, os.Remove(log.Path(KeyFile)))
	if err := log.Append(t.Context(), numbered(1, 1)); err == nil || !strings.Contains(err.Error(), "private.key is missing") {
		t.Errorf("with no key: %v", err)
	}
}

func TestCreateLeavesOtherFilesAlone(t *testing.T) {
	log := New(t.TempDir())
	must(t, os.WriteFile(log.Path(KeyFile), []byte("mine"), 0o600))
	err := log.Create(t.Context(), 1, numbered(0, 1))
	if files, _ := os.ReadDir(log.dir); err == nil || len(files) != 1 || string(contents(t, log, KeyFile)) != "mine" {
		t.Errorf("got %v and files %v", err, files)
	}
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no permission bits")
	}
	log := New(t.TempDir() + "/new")
	must(t, log.Create(t.Context(), 1, numbered(0, 1)))
	for _, name := range []string{".", LogFile, KeyFile, CheckpointFile} {
		info, err := os.Stat(log.Path(name))
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestCheckpointSurvivesMail(t *testing.T) {
	head := created(t, 3).Head()
	mailed := "\ufeff" + strings.ReplaceAll(string(head.Note), "\n", " \r\n") + "\r\n"
	if got, err := ParseCheckpoint([]byte(mailed)); err != nil || !bytes.Equal(got.Note, head.Note) {
		t.Errorf("got %q, %v", got.Note, err)
	}
	if _, err := ParseCheckpoint(bytes.Replace(head.Note, []byte("\n3\n"), []byte("\n2\n"), 1)); !errors.Is(err, ErrDamaged) {
		t.Errorf("with another size: %v", err)
	}
}
