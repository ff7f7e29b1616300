package sealedlog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
)

// gitRules keep git from committing what is private or transient, and from
// converting the line ends of what is hashed.
var gitRules = []struct {
	file  string
	lines []string
}{
	{".gitignore", []string{"/" + privatePrefix + "*", "/" + lockFile, "/*" + staged}},
	{".gitattributes", []string{"/" + LogFile + " -text", "/" + CheckpointFile + " -text"}},
}

// guardFromGit adds the rules that the folder's own git files lack.
func (l *Log) guardFromGit() error {
	for _, rules := range gitRules {
		text, err := os.ReadFile(l.Path(rules.file))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		present := lineEnd.Split(string(text), -1)
		missing := slices.DeleteFunc(slices.Clone(rules.lines), func(line string) bool { return slices.Contains(present, line) })
		if len(missing) == 0 {
			continue
		}
		if present[len(present)-1] != "" {
			missing = slices.Insert(missing, 0, "") // ends the last line
		}
		if err := l.writeFrom(rules.file, int64(len(text)), bytesOf([]byte(strings.Join(missing, "\n")+"\n"))); err != nil {
			return err
		}
	}
	return nil
}

// Backup copies the log, its checkpoint and the private files into a folder that
// is new, empty, or an earlier copy which the log extends. It can be repeated
// after an interruption. The copy loses the private files of erased members,
// and keeps its own of those whose file here is bad.
func (l *Log) Backup(ctx context.Context, dir string, erased, bad func(member int) bool) error {
	to := &Log{dir: dir, disk: l.disk}
	if err := l.CheckKey(); err != nil {
		return err
	}
	if err := to.checkBackupPlace(l); err != nil {
		return err
	}
	if err := to.makeDir(); err != nil {
		return err
	}
	unlock, err := to.lock(ctx, true)
	if err != nil {
		return err
	}
	defer unlock()
	if to.Exists() {
		if err := to.checkReplaceable(ctx, l); err != nil {
			return fmt.Errorf("%s holds a ledger that this one cannot replace, so name another folder: %w", dir, err)
		}
	}
	if err := l.copyTo(ctx, to, func() error { return l.copyPrivate(to, bad) }); err != nil {
		return err
	}
	return to.RemovePrivate(erased)
}

// checkBackupPlace allows a ledger, hidden files, and what an interrupted first backup left.
func (l *Log) checkBackupPlace(source *Log) error {
	here, err := os.Stat(l.dir)
	there, _ := os.Stat(source.dir)
	switch {
	case l.dir == "" || err == nil && os.SameFile(here, there):
		return invalid.Errorf("a backup needs a folder other than the ledger's own")
	case l.Exists() && !l.has(KeyFile) && source.has(KeyFile):
		return invalid.Errorf("%s holds a ledger without its key, such as an export, and a backup would put private files there: name another folder", l.dir)
	case l.Exists():
		return nil
	}
	if err := safefile.CheckPlace(l.dir); err != nil || here == nil {
		return err
	}
	files, err := os.ReadDir(l.dir)
	if err != nil || bytes.HasPrefix(l.beginning(LogFile+staged), header(source.head)) {
		return err
	}
	if name := otherFile(files, lockFile, LogFile+staged); name != "" {
		return invalid.Errorf("%s already holds %s: a backup needs a new or empty folder, or an earlier backup", l.dir, name)
	}
	return nil
}

// checkReplaceable returns an error unless source has every entry of this log.
func (l *Log) checkReplaceable(ctx context.Context, source *Log) error {
	if err := l.Read(ctx, skipEntry); err != nil {
		return err
	}
	return source.Extends(l.head)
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

// Recover signs the whole entries that follow the stored checkpoint, and returns
// their number. Before anything is written, check reads the log as it would then
// be, and may refuse it. Recover needs the writer's lock, and no earlier read.
func (l *Log) Recover(ctx context.Context, check func() error) (added int, err error) {
	stored, whole, err := l.readWholeEntries(ctx)
	if err != nil {
		return 0, err
	}
	if whole.size > stored.Size {
		l.head = stored
		key, err := l.readKey()
		if err != nil {
			return 0, err
		}
		proposed, err := sign(key, stored.Version, &whole)
		if err != nil {
			return 0, err
		}
		l.proposed = &proposed
		defer func() { l.proposed = nil }()
	}
	l.Rewind()
	if err := check(); err != nil || l.proposed == nil {
		return 0, err
	}
	if err := l.Extends(stored); err != nil {
		return 0, err
	}
	return whole.size - stored.Size, l.commitProposed()
}

func (l *Log) commitProposed() error {
	if err := l.writeFrom(LogFile, l.end, bytesOf(nil)); err != nil { // drops half a line, and syncs
		return err
	}
	l.torn = 0
	if err := l.replace(CheckpointFile, l.head.Note); err != nil {
		return err
	}
	return l.disk.syncDir(l.dir)
}

// readWholeEntries returns the stored checkpoint, and the tree of every whole line.
func (l *Log) readWholeEntries(ctx context.Context) (Checkpoint, tree, error) {
	file, err := os.Open(l.Path(LogFile))
	if err != nil {
		return Checkpoint{}, tree{}, err
	}
	defer file.Close()
	stored, err := l.readHead(file)
	if err != nil {
		return Checkpoint{}, tree{}, err
	}
	if _, err := file.Seek(int64(len(header(stored))), io.SeekStart); err != nil {
		return Checkpoint{}, tree{}, err
	}
	whole := New(l.dir)
	if err := whole.readEntries(ctx, bufio.NewReaderSize(file, maxLine), math.MaxInt, skipEntry); err != io.EOF {
		return Checkpoint{}, tree{}, err
	}
	return stored, whole.tree, nil
}
