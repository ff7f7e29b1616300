package sealedlog

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
)

// CheckExport returns an error unless [Log.Export] would replace nothing in dir
// but an earlier export of this log.
func (l *Log) CheckExport(dir string) error {
	to := New(dir)
	files, _ := os.ReadDir(dir) // a folder that cannot be read fails below, or when it is written
	if slices.ContainsFunc(files, func(file fs.DirEntry) bool { return strings.HasPrefix(file.Name(), privatePrefix) }) {
		return invalid.Errorf("%s holds a ledger's private files, which must not leave with an export: choose another folder", dir)
	}
	if safefile.IsEmpty(to.Path(CheckpointFile)) && safefile.IsEmpty(to.Path(LogFile)) {
		return safefile.CheckPlace(dir)
	}
	earlier, err := ParseCheckpoint(to.beginning(CheckpointFile))
	ownLog := safefile.IsEmpty(to.Path(LogFile)) || bytes.HasPrefix(to.beginning(LogFile), header(l.head))
	if err == nil && l.Extends(earlier) == nil && ownLog {
		return nil
	}
	return invalid.Errorf("%s holds a %s or a %s that is not from an earlier export of this ledger, so it is not replaced: "+
		"choose another folder", dir, LogFile, CheckpointFile)
}

// beginning returns enough of a file to tell what it is, or nothing if it cannot be read.
func (l *Log) beginning(name string) []byte {
	if safefile.IsStream(l.Path(name)) {
		return nil
	}
	file, err := os.Open(l.Path(name))
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 4096))
	return data
}

// Export writes the log and its checkpoint into dir, and no private file. The
// checkpoint goes first, so that an interrupted call can be repeated.
func (l *Log) Export(dir string) error {
	if err := l.CheckExport(dir); err != nil {
		return err
	}
	log, err := os.ReadFile(l.Path(LogFile))
	if err != nil {
		return err
	}
	if int64(len(log)) < l.end {
		return Damagef("%s has shrunk since it was last read", l.Path(LogFile))
	}
	to := New(dir)
	if err := safefile.Write(to.Path(CheckpointFile), l.head.Note, 0o600); err != nil {
		return err
	}
	if err := to.guardFromGit(); err != nil {
		return err
	}
	return safefile.Write(to.Path(LogFile), log[:l.end], 0o600)
}
