package pvu

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/holdout/holdout/internal/gitrepo"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
)

// checkOutput finds out, before a test part is spent, that the archive can be
// written, or that this registration's archive is there to be checked.
func (r *runner) checkOutput(ctx context.Context) error {
	out, err := gitrepo.Resolve(r.opts.Out)
	if err != nil {
		return err
	}
	if m, _ := readManifest(out); m != nil && m.Registration != nil && r.registration != nil && m.Registration.ID == r.registration.ID {
		return r.openArchived(ctx)
	}
	for _, other := range []string{".", r.log.Path} {
		other, _ = gitrepo.Resolve(other)
		if within, err := filepath.Rel(out, other); err == nil && filepath.IsLocal(within) {
			return invalid.Errorf("the output folder %s is replaced as a whole, so it cannot hold the current folder or the run log: name a new folder", r.opts.Out)
		}
	}
	if err := mayReplace(out, r.opts.Out); err != nil {
		return err
	}
	probe, err := makeStage(out)
	if err != nil {
		return fmt.Errorf("cannot write the archive %s: %w", r.opts.Out, err)
	}
	return os.Remove(probe)
}

// openArchived verifies the archive that a reproduction is to be checked against.
func (r *runner) openArchived(ctx context.Context) error {
	a, err := openArchive(r.opts.Out)
	if err != nil {
		return err
	}
	v, err := a.verify(ctx, r.cases, VerifyOptions{Workers: r.plan.cfg.Workers})
	if err != nil {
		return err
	}
	if !v.OK() {
		return invalid.Errorf("the registered archive %s does not verify:\n%s\nIt is never replaced: restore it, or choose another output folder", r.opts.Out, listDifferences(v.Differences))
	}
	r.archived = a
	return nil
}

// checkArchived ends a reproduction whose archive is in place.
func (r *runner) checkArchived(result *Result) {
	r.outcome.Checked = true
	was := r.archived.claim
	if len(was.Leaks) > 0 && len(result.Leaks) == 0 {
		// The archive remembers what a log that was never shared has not.
		result.Leaks = was.Leaks
		r.manifest.facts(r.plan, result).award(result)
	}
	if was.Level != result.Level {
		r.notice("archive_not_updated", fmt.Sprintf("the archive %s says level %v and is never replaced: choose another output folder to archive this run's level, %v", r.opts.Out, was.Level, result.Level))
	}
}

// mayReplace returns an error, which calls dir by name, unless dir is absent,
// empty, or an untouched archive of an unregistered run.
func mayReplace(dir, name string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return invalid.Errorf("%s is a file: name a folder for the archive", name)
	}
	var old archive
	if _, err := os.Stat(filepath.Join(dir, manifestName)); err == nil {
		a, err := openArchive(dir)
		if err != nil {
			return invalid.Errorf("%s is not replaced, so choose another output folder: %w", name, err)
		}
		if old = *a; old.manifest.RunKind == RunRegistered {
			return invalid.Errorf("%s holds a registered run, which is never replaced: choose another output folder", name)
		}
	}
	foreign, err := unlisted(dir, old.manifest)
	for _, file := range old.altered {
		if old.files[file.Where] != nil {
			foreign = append(foreign, file.Where+" (edited)")
		}
	}
	if err == nil && len(foreign) > 0 {
		return invalid.Errorf("%s holds files that are not an archive's own, which are never replaced (%s): move them, or choose another output folder", name, someIDs(foreign))
	}
	return err
}

// makeStage makes a hidden folder beside dir, from where a rename cannot cross file systems.
func makeStage(dir string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	stage := filepath.Join(filepath.Dir(dir), ".tmp-"+rand.Text())
	return stage, os.Mkdir(stage, 0o755)
}

// replaceFolder makes the folder name hold the files, all of them or none.
func replaceFolder(name string, files []safefile.File, durable bool) error {
	dir, err := gitrepo.Resolve(name)
	if err != nil {
		return err
	}
	stage, err := makeStage(dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	if err := fillStage(stage, files, durable); err != nil {
		return err
	}
	// The old folder is judged once it is aside, where no other run can change it.
	aside := stage + ".old"
	switch err = os.Rename(dir, aside); {
	case errors.Is(err, fs.ErrNotExist):
		err = os.Rename(stage, dir)
	case err == nil:
		if err = mayReplace(aside, name); err == nil {
			err = os.Rename(stage, dir)
		}
		if err != nil {
			return errors.Join(err, os.Rename(aside, dir))
		}
		os.Rename(filepath.Join(aside, ".gitkeep"), filepath.Join(dir, ".gitkeep")) // seldom there
		err = os.RemoveAll(aside)
	}
	if err != nil || !durable {
		return err
	}
	return safefile.SyncDir(filepath.Dir(dir))
}

func fillStage(stage string, files []safefile.File, durable bool) error {
	write := os.WriteFile
	if durable {
		write = safefile.Write
	}
	for _, file := range files {
		path := filepath.Join(stage, filepath.FromSlash(file.Name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := write(path, file.Data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
