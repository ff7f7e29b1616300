package sealedlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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
	if slices.ContainsFunc(files, func(file fs.DirEntry) bool {
		return (file.Name() == LogFile || file.Name() == CheckpointFile) && !file.Type().IsRegular()
	}) {
		return invalid.Errorf("%s holds a link, pipe or folder named %s or %s, which an export cannot replace: "+
			"choose another folder", dir, LogFile, CheckpointFile)
	}
	if to.has(LogFile+staged) && !l.isStartOfCopy(to.beginning(LogFile+staged)) {
		return invalid.Errorf("%s is not from an export of this ledger, so it is not replaced: choose another folder", to.Path(LogFile+staged))
	}
	if safefile.IsEmpty(to.Path(to.headFile())) && safefile.IsEmpty(to.Path(LogFile)) {
		return safefile.CheckPlace(dir)
	}
	earlier, err := ParseCheckpoint(to.beginning(to.headFile()))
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

// isStartOfCopy reports whether a file's beginning is that of this log, however early it was cut.
func (l *Log) isStartOfCopy(beginning []byte) bool {
	return bytes.HasPrefix(beginning, header(l.head)) || bytes.HasPrefix(header(l.head), beginning)
}

// Export writes the log and its checkpoint into dir, both or neither, and no
// private file. It first removes what an interrupted export left there.
func (l *Log) Export(ctx context.Context, dir string) error {
	if err := l.CheckExport(dir); err != nil {
		return err
	}
	to := &Log{dir: dir, disk: l.disk}
	if err := to.makeDir(); err != nil {
		return err
	}
	if err := l.noteExport(dir); err != nil {
		return err
	}
	// The release of format version 2 staged its exports under such names.
	temporary, _ := fs.Glob(os.DirFS(dir), ".tmp-*") // the pattern is well formed
	for _, name := range temporary {
		if beginning := to.beginning(name); len(beginning) > 0 && l.isStartOfCopy(beginning) {
			if err := to.disk.remove(to.Path(name)); err != nil {
				return err
			}
		}
	}
	if err := l.copyTo(ctx, to, func() error { return nil }); err != nil {
		return fmt.Errorf("the export was not completed, and any earlier one is whole: %w", errors.Join(err, to.dropLeftovers()))
	}
	return l.SettleExport()
}

// exportNote names the file that holds the path of an export in progress.
const exportNote = "export" + staged

// noteExport leaves a copy without the key alone, since nothing is erased there.
func (l *Log) noteExport(dir string) error {
	if !l.HasKey() {
		return nil
	}
	if err := l.SettleExport(); err != nil {
		return err
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := l.writeFrom(exportNote, 0, bytesOf([]byte(path+"\n"))); err != nil {
		return err
	}
	return l.disk.syncDir(l.dir)
}

// SettleExport removes what an interrupted export left in its folder, as long as
// that is still this log's. It needs the writer's lock.
func (l *Log) SettleExport() error {
	note, err := os.ReadFile(l.Path(exportNote))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if dir, whole := strings.CutSuffix(string(note), "\n"); whole && l.CheckExport(dir) == nil {
		to := &Log{dir: dir, disk: l.disk}
		if err := to.dropLeftovers(); err != nil {
			return fmt.Errorf("an interrupted export left a copy of the log, so remove the folder %s: %w", dir, err)
		}
	}
	return l.disk.remove(l.Path(exportNote))
}
