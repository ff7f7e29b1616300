package runlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/holdout/holdout/internal/safefile"
)

// A file is a log as it lay on disk when it was read.
type file struct {
	path  string
	lines []line
	// size leaves out a torn last line.
	size int
	// unterminated is true when a whole last line lacks its line end.
	unterminated bool
}

type line struct {
	number int
	text   []byte
}

// readFile reads a log, which need not exist.
func readFile(path string) (*file, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the run log: %w", err)
	}
	f := &file{path: path}
	number := 0
	for raw := range bytes.Lines(data) {
		number++
		text := trim(raw)
		f.unterminated = raw[len(raw)-1] != '\n'
		if f.unterminated && isTorn(text) {
			f.unterminated = false
			break
		}
		f.size += len(raw)
		if len(text) > 0 && !isConflictMarker(text) {
			f.lines = append(f.lines, line{number, text})
		}
	}
	return f, nil
}

func trim(raw []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\ufeff")))
}

// isTorn reports whether text is the beginning of an entry whose writer died.
// Such a run opened nothing, since a run goes on only once its entry is synced.
func isTorn(text []byte) bool {
	text = bytes.TrimRight(text, "\x00") // what some file systems leave after a power cut
	n := min(len(text), len(lineStart))
	if string(text[:n]) != lineStart[:n] {
		return false
	}
	_, err := parseEntry(text, "")
	return err != nil
}

// isConflictMarker lets a log be read while two branches' entries await a merge.
func isConflictMarker(text []byte) bool {
	return slices.ContainsFunc([]string{"<<<<<<<", "|||||||", "=======", ">>>>>>>"}, func(marker string) bool {
		return bytes.HasPrefix(text, []byte(marker))
	})
}

func (f *file) parse(l line) (*Entry, error) {
	return parseEntry(l.text, fmt.Sprintf("%s, line %d,", f.path, l.number))
}

// lacks reports whether no line says what e says, at any time if anyTime is set.
func (f *file) lacks(e *Entry, anyTime bool) bool {
	_, want, _ := splitTime(e.line)
	return !slices.ContainsFunc(f.lines, func(l line) bool {
		_, rest, ok := splitTime(l.text)
		return bytes.Equal(l.text, e.line) || anyTime && ok && bytes.Equal(rest, want)
	})
}

// append adds the entries that f lacks, and returns once they are on disk.
func (f *file) append(entries []*Entry, anyTime bool) error {
	var data []byte
	for _, e := range entries {
		if f.lacks(e, anyTime) {
			data = append(append(data, e.line...), '\n')
		}
	}
	if len(data) == 0 {
		return nil
	}
	if f.unterminated {
		data = append([]byte{'\n'}, data...)
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	if err = out.Truncate(int64(f.size)); err == nil {
		_, err = out.WriteAt(data, int64(f.size))
	}
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil || f.size > 0 {
		return err
	}
	return safefile.SyncDir(filepath.Dir(f.path))
}
