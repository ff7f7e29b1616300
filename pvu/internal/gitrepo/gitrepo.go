// Package gitrepo asks the git program about a work tree. It never changes one.
package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/safefile"
)

// ErrNotFound is returned by [Find] for a path outside any work tree.
var ErrNotFound = errors.New("not in a git work tree")

// A Repo is a git work tree. Its methods take and return paths relative to
// Top, with slashes.
type Repo struct {
	// Top is the work tree's root folder.
	Top string
	// GitDir is the folder that all the repository's work trees share.
	GitDir string
}

// Find returns the work tree that holds path, which need not exist yet.
func Find(ctx context.Context, path string) (*Repo, error) {
	dir, err := Resolve(path)
	if err != nil {
		return nil, err
	}
	// Looking for .git here tells "no repository" from "git is missing or
	// refuses this one", without reading git's translated messages.
	for !exists(filepath.Join(dir, ".git")) {
		if filepath.Dir(dir) == dir {
			return nil, ErrNotFound
		}
		dir = filepath.Dir(dir)
	}
	repo := &Repo{Top: dir}
	out, err := repo.git(ctx, "rev-parse", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	repo.GitDir = filepath.FromSlash(strings.TrimRight(out, "\r\n"))
	if !filepath.IsAbs(repo.GitDir) {
		repo.GitDir = filepath.Join(dir, repo.GitDir)
	}
	return repo, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Resolve makes path absolute, and follows the links in the part of it that exists.
func Resolve(path string) (string, error) {
	if target, err := safefile.Resolve(path); err == nil {
		path = target
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	for dir, rest := path, ""; ; dir, rest = filepath.Dir(dir), filepath.Join(filepath.Base(dir), rest) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return filepath.Join(resolved, rest), nil
		}
		if filepath.Dir(dir) == dir {
			return path, nil
		}
	}
}

// Rel returns the name that the repository has for a path of this machine, and
// whether the path lies in the work tree. Nothing lies in a nil one.
func (r *Repo) Rel(path string) (name string, inside bool) {
	path, err := Resolve(path)
	if err != nil || r == nil {
		return "", false
	}
	name, err = filepath.Rel(r.Top, path)
	if err != nil || !filepath.IsLocal(name) {
		return "", false
	}
	return filepath.ToSlash(name), true
}

// Abs undoes [Repo.Rel].
func (r *Repo) Abs(name string) string { return filepath.Join(r.Top, filepath.FromSlash(name)) }

// State returns the commit that is checked out, which is empty before the
// first, and whether any tracked file but those excepted differs from it.
func (r *Repo) State(ctx context.Context, except ...string) (commit string, dirty bool, err error) {
	out, err := r.git(ctx, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
	for line := range strings.Lines(out) {
		if id, ok := strings.CutPrefix(line, "# branch.oid "); ok && !strings.HasPrefix(id, "(") {
			commit = strings.TrimSpace(id)
		}
		// A changed file's line has eight fields before its name.
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 9)
		dirty = dirty || parts[0] != "#" && !slices.Contains(except, parts[len(parts)-1])
	}
	return commit, dirty, err
}

// Files lists the files that git tracks or would offer to track, in submodules too.
func (r *Repo) Files(ctx context.Context) ([]string, error) {
	out, err := r.git(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	inner, err := r.inSubmodules(fields(out), func(sub *Repo, _ string) ([]string, error) { return sub.Files(ctx) })
	return append(fields(out), inner...), err
}

// inSubmodules joins what list finds in each of the entries that is a submodule, and checked out.
func (r *Repo) inSubmodules(entries []string, list func(sub *Repo, name string) ([]string, error)) (names []string, err error) {
	for _, dir := range entries {
		untracked := strings.HasSuffix(dir, "/")
		if untracked || !r.isSubmodule(dir) {
			continue
		}
		inner, err := list(&Repo{Top: r.Abs(dir)}, dir)
		if err != nil {
			return nil, err
		}
		for _, name := range inner {
			names = append(names, dir+"/"+name)
		}
	}
	return names, nil
}

// isSubmodule reports whether a tracked name is a work tree of its own, and no link to one.
func (r *Repo) isSubmodule(name string) bool {
	info, err := os.Lstat(r.Abs(name))
	return err == nil && info.IsDir() && exists(r.Abs(name+"/.git"))
}

// FilesNamed lists the files with a base name, whether git tracks or ignores them.
func (r *Repo) FilesNamed(ctx context.Context, base string) ([]string, error) {
	// With no other pattern in force, the files that count as ignored are those wanted.
	out, err := r.git(ctx, "ls-files", "-z", "--cached", "--others", "--ignored", "--exclude="+base)
	return fields(out), err
}

// Uncommitted lists the files that are new, changed or removed since the
// checked-out commit. In a submodule at another commit than the one recorded, all are.
func (r *Repo) Uncommitted(ctx context.Context) ([]string, error) {
	out, err := r.git(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
	if err != nil {
		return nil, err
	}
	changed := fields(out)
	for i, entry := range changed {
		changed[i] = entry[len("XY "):]
	}
	if out, err = r.git(ctx, "ls-files", "-z"); err != nil {
		return nil, err
	}
	inner, err := r.inSubmodules(fields(out), func(sub *Repo, name string) ([]string, error) {
		if slices.Contains(changed, name) {
			return sub.Files(ctx)
		}
		return sub.Uncommitted(ctx)
	})
	return append(changed, inner...), err
}

func fields(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// UserName returns git's user.name, or "" when it is not set.
func (r *Repo) UserName(ctx context.Context) string { return r.setting(ctx, "user.name") }

func (r *Repo) setting(ctx context.Context, args ...string) string {
	out, _ := r.git(ctx, append([]string{"config"}, args...)...) // fails when unset
	return strings.TrimSpace(out)
}

// hookVariable matches what a git hook sets for its own repository, which need not be this one.
var hookVariable = regexp.MustCompile(`^GIT_(DIR|WORK_TREE|INDEX_FILE)=`)

func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--literal-pathspecs", "--no-optional-locks"}, args...)...)
	cmd.Dir = r.Top
	cmd.Env = slices.DeleteFunc(os.Environ(), hookVariable.MatchString)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%s is a git work tree, so git must be installed and on PATH: %w", r.Top, err)
	}
	return "", fmt.Errorf("git %s in %s: %w: %s", args[0], r.Top, err, bytes.TrimSpace(stderr.Bytes()))
}
