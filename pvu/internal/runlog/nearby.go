package runlog

import (
	"context"
	"path/filepath"

	"github.com/holdout/holdout/pvu/internal/gitrepo"
)

// Nearby returns the entries of the other logs that a run on the study's cases
// is likely to have gone to: any in the work tree, as a run before git init
// leaves one beside its archive, and that of dir, where the user is working.
// These logs are not the study's own, so what cannot be read is passed over.
func (l Log) Nearby(ctx context.Context, dir string) ([]*Entry, error) {
	names, err := l.Repo.FilesNamed(ctx, FileName)
	if err != nil {
		return nil, err
	}
	paths := []string{filepath.Join(dir, FileName)}
	for _, name := range names {
		if path := l.Repo.Abs(name); path != l.Path {
			paths = append(paths, path)
		}
	}
	if other, err := gitrepo.Find(ctx, dir); err == nil && other.Top != l.Repo.Top {
		paths = append(paths, other.Abs(FileName), Log{Repo: other}.copyPath())
	}
	var entries []*Entry
	seen := map[string]bool{}
	for _, path := range paths {
		f, err := readFile(path)
		if err != nil {
			continue
		}
		for _, line := range f.lines {
			if e, err := f.parse(line); err == nil && !seen[e.ID] {
				entries, seen[e.ID] = append(entries, e), true
			}
		}
	}
	return entries, nil
}
