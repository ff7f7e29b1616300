package sealedlog

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/holdout/holdout/internal/invalid"
)

const restore = "restore the ledger from a backup"

// A Visitor is handed an entry with its index. The record is only valid during the call.
type Visitor func(entry Entry, index int)

// Read hands visit the entries that are new since the last call. They are only
// vouched for once it returns nil; after an error, call [Log.Rewind].
func (l *Log) Read(ctx context.Context, visit Visitor) error {
	path := l.Path(LogFile)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := l.readHead(file); err != nil {
		return err
	}
	l.end = max(l.end, int64(len(header(l.head))))
	resumed, unread := l.tree.size > 0, info.Size()-l.end
	if unread < 0 || l.head.Size < l.tree.size {
		return Damagef("%s has shrunk since it was last read", path)
	}
	lines := bufio.NewReaderSize(io.NewSectionReader(file, l.end, unread), int(min(unread+1, maxLine)))
	if err := l.readEntries(ctx, lines, visit); err != nil {
		return err
	}
	switch l.torn = info.Size() - l.end; {
	case l.tree.size < l.head.Size:
		return Damagef("%s holds %d whole entries, and its checkpoint vouches for %d: entries were removed or cut off; %s",
			path, l.tree.size, l.head.Size, restore)
	case l.tree.root(l.head.Size) != l.head.Root:
		return Damagef("%s does not match its signed checkpoint: an entry was changed, removed or moved; %s", path, restore)
	case resumed && l.torn > 0: // the file may have been replaced, and only a full read shows where to cut it
		return Damagef("%s has changed since it was last read", path)
	}
	return l.checkTail(lines)
}

// readHead reads the stored checkpoint, whose key must be that of the log's header.
func (l *Log) readHead(file io.Reader) error {
	first, err := bufio.NewReader(file).ReadSlice('\n')
	if err != nil && err != io.EOF && err != bufio.ErrBufferFull {
		return err
	}
	if _, err := versionOf("the ledger "+l.dir, string(first)); err != nil {
		return err
	}
	text, err := os.ReadFile(l.Path(l.headFile()))
	if errors.Is(err, fs.ErrNotExist) {
		return Damagef("%s is missing: put back the latest checkpoint under that name", l.Path(CheckpointFile))
	} else if err != nil {
		return err
	}
	if len(text) == 0 || !bytes.Equal(text, l.head.Note) {
		if l.head, err = ParseCheckpoint(text); err != nil {
			return fmt.Errorf("%s: %w", l.Path(CheckpointFile), err)
		}
	}
	switch {
	case bytes.Equal(first, header(l.head)):
		return nil
	case bytes.HasSuffix(first, []byte("\r\n")):
		return Damagef("%s has had its line ends converted to CRLF: convert them back to LF, and copy ledgers as binary files", l.Path(LogFile))
	}
	return Damagef("%s:1: the header does not name the key and version of the checkpoint: "+
		"one of the two was changed or swapped; %s", l.Path(LogFile), restore)
}

// readEntries grows the tree to the size of the head, unless the whole lines end first.
func (l *Log) readEntries(ctx context.Context, lines *bufio.Reader, visit Visitor) error {
	for index := l.tree.size; index < l.head.Size || l.Recovering; index++ {
		line, err := lines.ReadSlice('\n')
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == io.EOF:
			return nil
		case err == bufio.ErrBufferFull:
			return l.DamageAt(index, errNotEntry)
		case err != nil:
			return err
		}
		entry, err := parseEntry(line[:len(line)-1])
		if err != nil {
			return l.DamageAt(index, err)
		}
		l.tree.append(entry.leaf())
		l.end += int64(len(line))
		visit(entry, index)
	}
	return nil
}

// placeOf names the line of the entry with an index.
func (l *Log) placeOf(index int) string { return fmt.Sprintf("%s:%d", l.Path(LogFile), index+2) }

// DamageAt returns an error that names the line of the entry with an index.
func (l *Log) DamageAt(index int, cause error) error {
	return Damagef("%s: %v; the ledger was changed by something other than holdout: %s", l.placeOf(index), cause, restore)
}

// checkTail tells an interrupted write from a checkpoint that is older than the
// log, where dropping the tail would lose acknowledged entries. A write stages
// its checkpoint before it touches the log, and its entries share one time.
func (l *Log) checkTail(lines *bufio.Reader) error {
	interrupted := l.torn > 0 && l.has(CheckpointFile+staged)
	var written time.Time
	for first := true; ; first = false {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return nil
		}
		entry, err := parseEntry(line[:len(line)-1])
		if err == errNotEntry || err != nil && interrupted {
			return nil
		}
		if first {
			written = entry.Time
		}
		if !interrupted || !entry.Time.Equal(written) {
			return Damagef("%s: no checkpoint covers the entries from here on: put back the latest checkpoint, "+
				"use recover if this is a copy made during a write, or delete these lines if holdout did not write them", l.placeOf(l.tree.size))
		}
	}
}

// rescan reads the whole log again, and checks that it is the one already read.
func (l *Log) rescan(ctx context.Context, visit Visitor) error {
	again := New(l.dir)
	if err := again.Read(ctx, visit); err != nil {
		return err
	}
	if !again.head.Equal(l.head) {
		return Damagef("%s changed while it was being read: try again", l.dir)
	}
	return nil
}

// MaxRecord is the size of the largest record, in bytes.
const MaxRecord = 1 << 20

const (
	maxLine    = MaxRecord + 512
	timeLayout = "2006-01-02T15:04:05.000000000Z"
)

// An Entry is one line of the log. Its kind, time and member are part of its
// leaf, and so outlast the erasure of its record.
type Entry struct {
	// Kind is a word of lower-case letters.
	Kind string
	Time time.Time
	// Member numbers the person whom the entry is about, or is 0.
	Member int
	// Record is a JSON object on one line, or nil once erased.
	Record []byte

	salt [16]byte
	hash [sha256.Size]byte
}

// Canonical returns a record in the RFC 8785 form in which it is stored.
func Canonical(record []byte) ([]byte, error) {
	value := jsontext.Value(record).Clone()
	if err := value.Canonicalize(); err != nil {
		return nil, invalid.Errorf("the record is not valid JSON: %v", err)
	}
	if len(value) > MaxRecord {
		return nil, invalid.Errorf("the record has %d bytes, and a ledger takes at most %d: shorten its texts", len(value), MaxRecord)
	}
	return value, nil
}

func (e *Entry) commitment() [sha256.Size]byte {
	var scratch [1024]byte
	return sha256.Sum256(append(append(scratch[:0], e.salt[:]...), e.Record...))
}

// appendTo appends the entry's line, without the newline.
func (e *Entry) appendTo(b []byte) []byte {
	b = append(append(b, `{"kind":"`...), e.Kind...)
	b = e.Time.UTC().AppendFormat(append(b, `","time":"`...), timeLayout)
	b = strconv.AppendInt(append(b, `","member":`...), int64(e.Member), 10)
	b = hex.AppendEncode(append(b, `,"hash":"`...), e.hash[:])
	if e.Record == nil {
		return append(b, `"}`...)
	}
	b = hex.AppendEncode(append(b, `","salt":"`...), e.salt[:])
	return append(append(append(b, `","record":`...), e.Record...), '}')
}

// leaf hashes the line as it would stand after erasure.
func (e Entry) leaf() tlog.Hash {
	e.Record = nil
	return tlog.RecordHash(e.appendTo(make([]byte, 0, 256)))
}

var (
	errNotEntry    = errors.New("the line is not an entry")
	errWrongRecord = errors.New("the record does not match its hash")
)

// parseEntry accepts exactly the bytes that appendTo writes, so that no edit
// of a line goes unnoticed. The record shares the memory of line.
func parseEntry(line []byte) (Entry, error) {
	rest := line
	field := func(before string, end byte) []byte {
		rest = rest[min(len(before), len(rest)):]
		value := rest[:max(0, bytes.IndexByte(rest, end))]
		rest = rest[len(value):]
		return value
	}
	// A field that fails to parse is written back differently, which is checked below.
	var e Entry
	e.Kind = string(field(`{"kind":"`, '"'))
	e.Time.UnmarshalText(field(`","time":"`, '"'))
	e.Member, _ = strconv.Atoi(string(field(`","member":`, ',')))
	hex.AppendDecode(e.hash[:0], field(`,"hash":"`, '"'))
	if len(rest) > len(`"}`) {
		hex.AppendDecode(e.salt[:0], field(`","salt":"`, '"'))
		if start := len(`","record":`); len(rest) > start {
			e.Record = rest[start : len(rest)-1]
		}
	}
	var scratch [1024]byte
	switch {
	case e.Member < 0 || len(e.Record) > MaxRecord || !bytes.Equal(e.appendTo(scratch[:0]), line):
		return Entry{}, errNotEntry
	case e.Record != nil && e.commitment() != e.hash:
		return Entry{}, errWrongRecord
	}
	return e, nil
}
