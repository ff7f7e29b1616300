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
// whether the path lies in the work tree.
func (r *Repo) Rel(path string) (name string, inside bool) {
	path, err := Resolve(path)
	if err != nil {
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
// first, and whether any tracked file differs from it.
func (r *Repo) State(ctx context.Context) (commit string, dirty bool, err error) {
	out, err := r.git(ctx, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
	for line := range strings.Lines(out) {
		if id, ok := strings.CutPrefix(line, "# branch.oid "); ok && !strings.HasPrefix(id, "(") {
			commit = strings.TrimSpace(id)
		}
		dirty = dirty || !strings.HasPrefix(line, "#")
	}
	return commit, dirty, err
}

// Committed returns a file as the checked-out commit has it.
func (r *Repo) Committed(ctx context.Context, name string) (data []byte, found bool, err error) {
	out, err := r.git(ctx, "rev-parse", "--quiet", "--verify", "HEAD:"+name)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	out, err = r.git(ctx, "cat-file", "blob", strings.TrimSpace(out))
	return []byte(out), err == nil, err
}

// LastCommit returns the latest commit that changed a committed file.
func (r *Repo) LastCommit(ctx context.Context, name string) (string, error) {
	out, err := r.git(ctx, "rev-list", "-1", "HEAD", "--", name)
	return strings.TrimSpace(out), err
}

// Files lists the files at or below the given names that git tracks or would
// offer to track.
func (r *Repo) Files(ctx context.Context, names ...string) ([]string, error) {
	out, err := r.git(ctx, append([]string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"}, names...)...)
	return fields(out), err
}

// FilesNamed lists the files with a base name, whether git tracks or ignores them.
func (r *Repo) FilesNamed(ctx context.Context, base string) ([]string, error) {
	// With no other pattern in force, the files that count as ignored are those wanted.
	out, err := r.git(ctx, "ls-files", "-z", "--cached", "--others", "--ignored", "--exclude="+base)
	return fields(out), err
}

// Uncommitted lists the files at or below the given names that are new,
// changed or removed since the checked-out commit.
func (r *Repo) Uncommitted(ctx context.Context, names ...string) ([]string, error) {
	out, err := r.git(ctx, append([]string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--"}, names...)...)
	changed := fields(out)
	for i, entry := range changed {
		changed[i] = entry[len("XY "):]
	}
	return changed, err
}

func fields(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// PastLines returns every line that the named files have had in any commit of
// any branch or tag.
func (r *Repo) PastLines(ctx context.Context, names ...string) ([]string, error) {
	out, err := r.git(ctx, append([]string{
		"log", "--all", "--full-history", "--root", "--format=", "--patch", "--unified=0", "--text",
		"--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-follow", "--no-show-signature", "--",
	}, names...)...)
	var lines []string
	inHunk := false
	for line := range strings.Lines(out) {
		switch {
		case strings.HasPrefix(line, "diff "):
			inHunk = false
		case strings.HasPrefix(line, "@@"):
			inHunk = true
		case inHunk && line[0] == '+':
			lines = append(lines, strings.TrimRight(line[1:], "\r\n"))
		}
	}
	return lines, err
}

// UserName returns git's user.name, or "" when it is not set.
func (r *Repo) UserName(ctx context.Context) string {
	out, _ := r.git(ctx, "config", "user.name") // fails when unset
	return strings.TrimSpace(out)
}

func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--literal-pathspecs", "--no-optional-locks"}, args...)...)
	cmd.Dir = r.Top
	for _, variable := range os.Environ() {
		// A git hook sets these for its own repository, which need not be this one.
		if name, _, _ := strings.Cut(variable, "="); name != "GIT_DIR" && name != "GIT_WORK_TREE" && name != "GIT_INDEX_FILE" {
			cmd.Env = append(cmd.Env, variable)
		}
	}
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
