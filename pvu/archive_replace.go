package pvu

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/texthash"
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
	r.outputListing = listing(out)
	probe, err := makeStage(out)
	if err != nil {
		return fmt.Errorf("cannot write the archive %s: %w", r.opts.Out, err)
	}
	return os.Remove(probe)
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
	var old *manifest
	if _, err := os.Stat(filepath.Join(dir, manifestName)); err == nil {
		if old, err = readManifest(dir); err != nil {
			return invalid.Errorf("%s is not replaced, so choose another output folder: %w", name, err)
		}
		if old.RunKind == RunRegistered {
			return invalid.Errorf("%s holds a registered run, which is never replaced: choose another output folder", name)
		}
	}
	foreign, err := unlisted(dir, old)
	if old != nil {
		foreign = append(foreign, editedFiles(dir, old)...)
	}
	if err == nil && len(foreign) > 0 {
		return invalid.Errorf("%s holds files that are not an archive's own, which are never replaced (%s): move them, or choose another output folder", name, wording.Quoted(foreign))
	}
	return err
}

// editedFiles names the files of an archive that are there, and not as they were written.
func editedFiles(dir string, m *manifest) []string {
	edited := make([]string, len(m.Files))
	parallel.For(context.Background(), len(edited), 0, func(_, i int) error {
		digest, err := texthash.File(filepath.Join(dir, filepath.FromSlash(m.Files[i].Name)))
		if digest != m.Files[i].SHA256 && !errors.Is(err, fs.ErrNotExist) {
			edited[i] = m.Files[i].Name + " (edited)"
		}
		return nil
	})
	return slices.DeleteFunc(edited, func(name string) bool { return name == "" })
}

// listing changes whenever a file below dir does. It spares hashing an old archive twice.
func listing(dir string) string {
	var text strings.Builder
	fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				fmt.Fprintln(&text, name, info.Size(), info.ModTime().UnixNano())
			}
		}
		if err != nil {
			fmt.Fprintln(&text, err)
		}
		return nil
	})
	return text.String()
}

// makeStage makes a hidden folder beside dir, from where a rename cannot cross file systems.
func makeStage(dir string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	stage := filepath.Join(filepath.Dir(dir), ".tmp-"+rand.Text())
	return stage, os.Mkdir(stage, 0o755)
}

// replaceOutput makes the output folder hold the files, all of them or none.
func (r *runner) replaceOutput(ctx context.Context, files []safefile.File) error {
	// Other archives can be made again, and are not worth a wait for the disk.
	name, durable := r.opts.Out, r.kind == RunRegistered
	dir, err := gitrepo.Resolve(name)
	if err != nil {
		return err
	}
	stage, err := makeStage(dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	if err := fillStage(ctx, stage, files, durable); err != nil {
		return err
	}
	// The old folder is judged once it is aside, where no other run can change it.
	aside := stage + ".old"
	switch err = os.Rename(dir, aside); {
	case errors.Is(err, fs.ErrNotExist):
		err = os.Rename(stage, dir)
	case err == nil:
		if listing(aside) != r.outputListing {
			err = mayReplace(aside, name)
		}
		if err == nil {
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

func fillStage(ctx context.Context, stage string, files []safefile.File, durable bool) error {
	write := os.WriteFile
	if durable {
		write = safefile.Write
	}
	const writers = 8 // they wait for the disk, not for a core
	return parallel.For(ctx, len(files), writers, func(_, i int) error {
		path := filepath.Join(stage, filepath.FromSlash(files[i].Name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return write(path, files[i].Data, 0o644)
	})
}
