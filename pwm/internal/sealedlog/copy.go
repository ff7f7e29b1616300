package sealedlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
)

// A backup or an export replaces two files, and must be whole after a kill between
// them. So its checkpoint waits under this name, and counts from the moment at
// which the staged log is renamed.
const nextCheckpoint = CheckpointFile + ".next"

// headFile names the file with the checkpoint that counts.
func (l *Log) headFile() string {
	if l.has(nextCheckpoint) && !l.has(LogFile+staged) {
		return nextCheckpoint
	}
	return CheckpointFile
}

// settle completes an interrupted copy into the folder, or drops its checkpoint.
func (l *Log) settle() error {
	if l.headFile() == nextCheckpoint {
		return l.move(nextCheckpoint, CheckpointFile)
	}
	return l.drop(nextCheckpoint)
}

// copyTo replaces the log and the checkpoint of a settled folder, both or neither.
// The folder's other files are written by beside, before the change.
func (l *Log) copyTo(ctx context.Context, to *Log, beside func() error) error {
	if _, err := l.stageCopy(ctx, to, func(Entry) bool { return false }, nil); err != nil {
		return errors.Join(err, to.drop(LogFile+staged))
	}
	if err := to.guardFromGit(); err != nil {
		return err
	}
	if err := beside(); err != nil {
		return err
	}
	if err := to.write(nextCheckpoint, 0, l.head.Note); err != nil {
		return err
	}
	if err := to.move(LogFile+staged, LogFile); err != nil {
		return err
	}
	return to.settle()
}

// dropLeftovers settles the folder, and removes a staged log, which may hold
// someone who has since been erased.
func (l *Log) dropLeftovers() error {
	if err := l.settle(); err != nil {
		return err
	}
	return l.drop(LogFile + staged)
}

// Backup copies the log, its checkpoint and the private files into a folder that
// is new, empty, or an earlier copy which the log extends. It can be repeated
// after an interruption. The copy loses the private files of erased members,
// and keeps its own of those whose file here is bad.
func (l *Log) Backup(ctx context.Context, dir string, erased, bad func(member int) bool) error {
	to := &Log{dir: dir, disk: l.disk}
	switch err := l.CheckKey(); {
	case err != nil:
		return err
	case dir == "" || safefile.IsAmong(dir, l.dir):
		return invalid.Errorf("a backup needs a folder other than the ledger's own")
	case to.Exists() && !to.HasKey() && l.HasKey():
		return invalid.Errorf("%s holds a ledger without its key, such as an export, and a backup would put private files there: name another folder", dir)
	}
	unlock, err := to.moveIn(ctx, "a backup needs a new or empty folder, or an earlier backup", func(string) bool {
		return l.isCopied(to, LogFile+staged)
	})
	if err != nil {
		return err
	}
	defer unlock()
	if to.Exists() {
		if err = to.Read(ctx, func(Entry, int) {}); err == nil {
			_, err = l.Prove(to.head)
		}
		if err != nil {
			return fmt.Errorf("%s holds a ledger that this one cannot replace, so name another folder: %w", dir, err)
		}
	}
	if err := l.copyTo(ctx, to, func() error { return l.copyPrivate(to, bad) }); err != nil {
		return err
	}
	return to.RemovePrivate(erased)
}

// copyPrivate copies a bad file only where there is none, since it may still hold a key.
func (l *Log) copyPrivate(to *Log, bad func(member int) bool) error {
	files, err := os.ReadDir(l.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		name := file.Name()
		if !strings.HasPrefix(name, privatePrefix) || strings.HasSuffix(name, staged) || file.IsDir() {
			continue
		}
		if member := memberOfFile(name); member > 0 && bad(member) && to.has(name) {
			continue
		}
		data, err := os.ReadFile(l.Path(name))
		if err != nil {
			return err
		}
		if err := to.replace(name, data); err != nil {
			return err
		}
	}
	return nil
}

// CheckExport returns an error unless [Log.Export] would replace nothing in dir
// but an earlier export of this log.
func (l *Log) CheckExport(dir string) error {
	refuse := func(holding string) error { return invalid.Errorf("%s holds %s: choose another folder", dir, holding) }
	to := New(dir)
	files, _ := os.ReadDir(dir) // a folder that cannot be read fails below, or when it is written
	for _, file := range files {
		switch name := file.Name(); {
		case strings.HasPrefix(name, privatePrefix):
			return refuse("a ledger's private files, which must not leave with an export")
		case (name == LogFile || name == CheckpointFile) && !file.Type().IsRegular():
			return refuse("a link, pipe or folder named " + name + ", which an export cannot replace")
		case (name == LogFile || name == LogFile+staged) && !safefile.IsEmpty(to.Path(name)) && !l.isCopied(to, name):
			return refuse("a " + name + " that is not from an export of this ledger, so it is not replaced")
		}
	}
	if safefile.IsEmpty(to.Path(to.headFile())) && safefile.IsEmpty(to.Path(LogFile)) {
		return safefile.CheckPlace(dir)
	}
	earlier, err := ParseCheckpoint(safefile.Head(to.Path(to.headFile())))
	if err == nil {
		_, err = l.Prove(earlier)
	}
	if err != nil {
		return refuse("no checkpoint of an earlier export of this ledger, so its files are not replaced")
	}
	return nil
}

// isCopied reports whether a folder's file begins as this log does, however early it was cut.
func (l *Log) isCopied(to *Log, name string) bool {
	head := safefile.Head(to.Path(name))
	return len(head) > 0 && (bytes.HasPrefix(head, header(l.head)) || bytes.HasPrefix(header(l.head), head))
}

// Export writes the log and its checkpoint into dir, both or neither, and no
// private file. It first removes what an interrupted export left there.
func (l *Log) Export(ctx context.Context, dir string) error {
	to := &Log{dir: dir, disk: l.disk}
	if err := l.CheckExport(dir); err != nil {
		return err
	}
	if err := to.makeDir(); err != nil {
		return err
	}
	if err := to.settle(); err != nil {
		return err
	}
	if err := l.noteExport(dir); err != nil {
		return err
	}
	err := l.copyTo(ctx, to, func() (err error) {
		// The release of format version 2 staged its exports under such names.
		temporary, _ := fs.Glob(os.DirFS(dir), ".tmp-*") // the pattern is well formed
		for _, name := range temporary {
			if l.isCopied(to, name) {
				err = errors.Join(err, to.drop(name))
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the export was not completed, and any earlier one is whole: %w", errors.Join(err, to.dropLeftovers()))
	}
	return l.drop(exportNote)
}

// noteExport leaves a copy without the key alone, since nothing is erased there.
func (l *Log) noteExport(dir string) error {
	path, err := filepath.Abs(dir)
	if err != nil || !l.HasKey() {
		return err
	}
	if err := l.SettleExport(); err != nil {
		return err
	}
	return l.write(exportNote, 0, []byte(path+"\n"))
}

// exportNote names the file that holds the path of an export in progress.
const exportNote = "export" + staged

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
	return l.drop(exportNote)
}
