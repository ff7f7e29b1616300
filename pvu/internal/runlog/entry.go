// Package runlog keeps the log of which parts of which series have been scored,
// and recognises those parts again under other names, dates and splits.
package runlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
)

const formatVersion = 1

// An Entry is one line of the log. Entries are ordered by time and not by
// place, so the logs of two branches can be merged in any order.
type Entry struct {
	FormatVersion int       `json:"format_version"`
	Time          time.Time `json:"time"`
	Kind          string    `json:"kind"`
	Registration  string    `json:"registration,omitempty"`
	// Attempt is the id of the entry with which the same run began a walk forward.
	Attempt        string `json:"attempt,omitempty"`
	Model          string `json:"model,omitempty"`
	ModelDigest    string `json:"model_sha256,omitempty"`
	SettingsDigest string `json:"settings_sha256,omitempty"`
	// Forecasts is nil in an entry made before the forecasts were complete.
	Forecasts *Sketch `json:"forecasts,omitempty"`
	Parts     []Part  `json:"cases"`

	// ID is set once the entry has been written or read. It is a hash of its line.
	ID   string `json:"-"`
	line []byte
}

// lineStart is how this release begins a line. The time follows.
const lineStart = `{"format_version":1,"time":"`

// stamp dates a new entry after every known one, whatever the clock says.
func (e *Entry) stamp(latest time.Time) error {
	e.FormatVersion, e.Time = formatVersion, time.Now().UTC()
	if !e.Time.After(latest) {
		e.Time = latest.Add(time.Microsecond).UTC()
	}
	line, err := strictjson.MarshalLine(e)
	e.setLine(bytes.TrimSpace(line))
	return err
}

func (e *Entry) setLine(line []byte) {
	digest := sha256.Sum256(line)
	e.ID, e.line = hex.EncodeToString(digest[:12]), line
}

// parseEntry reads a line, which errors describe as where.
func parseEntry(line []byte, where string) (*Entry, error) {
	var e Entry
	err := strictjson.Unmarshal(line, &e)
	if e.FormatVersion > formatVersion {
		return nil, newerError{invalid.Errorf("%s has format version %d, and this release reads up to version %d: upgrade holdout", where, e.FormatVersion, formatVersion)}
	}
	if err != nil || e.FormatVersion < 1 || e.Time.IsZero() || len(e.Parts) == 0 {
		return nil, invalid.Errorf("%s is not an entry of a run log: restore the file from git, or name another with --log", where)
	}
	e.setLine(line)
	return &e, nil
}

// A newerError marks a line that is unreadable but not damaged, so is never passed over.
type newerError struct{ error }

func (e newerError) Unwrap() error { return e.error }

// splitTime returns the time of a line in this release's form and what follows
// it, without the cost of parsing the line.
func splitTime(line []byte) (at time.Time, rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(line, []byte(lineStart))
	text, rest, _ := bytes.Cut(rest, []byte(`"`))
	ok = ok && at.UnmarshalText(text) == nil
	return at, rest, ok
}
