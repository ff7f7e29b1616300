package runlog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdout/holdout/pvu/internal/gitrepo"
)

// FileName is the log's name unless the user gives another.
const FileName = "pvu-runs.jsonl"

// A Log is a log file together with the other places that remember its entries.
//
// In a git work tree every entry is also copied below the git folder, where
// switching branches, cleaning the tree or naming another log does not reach.
type Log struct {
	Path string
	// Repo is nil outside git.
	Repo *gitrepo.Repo
}

func (l Log) copyPath() string { return filepath.Join(l.Repo.GitDir, "holdout", FileName) }

// Entries returns, oldest first, every entry of the log, its copy, the work
// tree's default log, and all committed versions of the two logs.
func (l Log) Entries(ctx context.Context) ([]*Entry, error) {
	paths := []string{l.Path}
	if l.Repo != nil {
		paths = append(paths, l.Repo.Abs(FileName), l.copyPath())
	}
	byLine := map[string]*Entry{}
	for _, path := range paths {
		f, err := readFile(path)
		if err != nil {
			return nil, err
		}
		for _, line := range f.lines {
			if byLine[string(line.text)] == nil {
				if byLine[string(line.text)], err = f.parse(line); err != nil {
					return nil, err
				}
			}
		}
	}
	if err := l.addCommitted(ctx, byLine); err != nil {
		return nil, err
	}
	entries := make([]*Entry, 0, len(byLine))
	for _, e := range byLine {
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return entries, nil
}

func (l Log) addCommitted(ctx context.Context, byLine map[string]*Entry) error {
	if l.Repo == nil {
		return nil
	}
	names := []string{FileName}
	if name, inside := l.Repo.Rel(l.Path); inside {
		names = append(names, name)
	}
	lines, err := l.Repo.PastLines(ctx, names...)
	if err != nil {
		return err
	}
	for _, raw := range lines {
		text := trim([]byte(raw))
		if byLine[string(text)] != nil {
			continue
		}
		// History cannot be mended, so a torn line that was once committed is passed over.
		e, err := parseEntry(text, "a committed version of the run log")
		if _, newer := errors.AsType[newerError](err); newer {
			return err
		}
		if err == nil {
			byLine[string(text)] = e
		}
	}
	return nil
}

// Update passes [Log.Entries] to decide, and appends what that returns before
// any other process can. It may return known entries, which are put back if the
// log has lost them, and new ones, which get their time and ID.
func (l Log) Update(ctx context.Context, decide func(known []*Entry) ([]*Entry, error)) error {
	return l.locked(ctx, func(files []*file) error {
		known, err := l.Entries(ctx)
		if err != nil {
			return err
		}
		var latest time.Time
		if len(known) > 0 {
			latest = known[len(known)-1].Time
		}
		entries, err := decide(known)
		if err != nil {
			return err
		}
		return write(files, entries, latest, false)
	})
}

// Note appends e unless the log says the same already. Unlike [Log.Update] it
// neither parses the log nor searches history, so it stays quick as they grow.
func (l Log) Note(ctx context.Context, e *Entry) error {
	return l.locked(ctx, func(files []*file) error {
		var latest time.Time
		for _, f := range files {
			for _, line := range f.lines {
				at, _, ok := splitTime(line.text)
				if !ok || !bytes.HasSuffix(line.text, []byte("}]}")) {
					e, err := f.parse(line)
					if err != nil {
						return err
					}
					at = e.Time
				}
				if at.After(latest) {
					latest = at
				}
			}
		}
		return write(files, []*Entry{e}, latest, true)
	})
}

func write(files []*file, entries []*Entry, latest time.Time, anyTime bool) error {
	for _, e := range entries {
		if e.line == nil {
			if err := e.stamp(latest); err != nil {
				return err
			}
			latest = e.Time
		}
	}
	for _, f := range files {
		if err := f.append(entries, anyTime); err != nil {
			return fmt.Errorf("cannot write the run log: %w", err)
		}
	}
	return nil
}

// locked reads the log and its copy, and calls do while no one else may write them.
func (l Log) locked(ctx context.Context, do func([]*file) error) error {
	paths, lockBeside := []string{l.Path}, true
	if l.Repo != nil {
		unlock, err := lock(ctx, l.copyPath())
		// A git folder that cannot be written leaves the log itself, which is enough.
		if err == nil {
			defer unlock()
			_, inside := l.Repo.Rel(l.Path)
			paths, lockBeside = append(paths, l.copyPath()), !inside
		}
	}
	if lockBeside {
		unlock, err := lock(ctx, l.Path)
		if err != nil {
			return fmt.Errorf("cannot write the run log: %w", err)
		}
		defer unlock()
	}
	files := make([]*file, len(paths))
	for i, path := range paths {
		var err error
		if files[i], err = readFile(path); err != nil {
			return err
		}
	}
	return do(files)
}

// lock takes a hidden file beside path. On Windows a lock on path itself would
// keep even its holder from reading it.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	dir, name := filepath.Split(path)
	if err := os.MkdirAll(filepath.Join(dir, "."), 0o755); err != nil {
		return nil, err
	}
	held := flock.New(filepath.Join(dir, "."+name+".lock"), flock.SetPermissions(0o644))
	if _, err := held.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { held.Close() }, nil
}
