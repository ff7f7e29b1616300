package sealedlog

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/holdout/holdout/internal/invalid"
)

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

// LineOf returns the line of the log file that holds the entry with an index.
func LineOf(index int) int { return index + 2 }

func (e *Entry) commitment() [sha256.Size]byte {
	var scratch [1024]byte
	return sha256.Sum256(append(append(scratch[:0], e.salt[:]...), e.Record...))
}

// commit salts the record, so that its hash cannot be found by trying the few
// plausible records.
func (e *Entry) commit() {
	rand.Read(e.salt[:])
	e.hash = e.commitment()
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
	var scratch [256]byte
	e.Record = nil
	return sha256.Sum256(e.appendTo(scratch[:1])) // RFC 6962 puts a zero byte first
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
