package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// Committed returns a file as a commit has it, in a submodule too. For a file in
// Git LFS that is its content if this clone has that, and otherwise its pointer.
func (r *Repo) Committed(ctx context.Context, commit, name string) (data []byte, found bool, err error) {
	entry, inSubmodule := r.cutSubmodule(name)
	out, err := r.git(ctx, "rev-parse", "--quiet", "--verify", commit+":"+entry)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	if inSubmodule != "" {
		return (&Repo{Top: r.Abs(entry)}).Committed(ctx, strings.TrimSpace(out), inSubmodule)
	}
	out, err = r.git(ctx, "cat-file", "blob", strings.TrimSpace(out))
	if id := lfsID.FindStringSubmatch(out); id != nil && IsLFSPointer([]byte(out)) {
		if content, ok := r.lfsContent(ctx, id[1], name); ok {
			return content, true, nil
		}
	}
	return []byte(out), err == nil, err
}

// cutSubmodule splits name after the outermost submodule that holds it, if any does.
func (r *Repo) cutSubmodule(name string) (entry, rest string) {
	for i, c := range name {
		if c == '/' && exists(r.Abs(name[:i]+"/.git")) {
			return name[:i], name[i+1:]
		}
	}
	return name, ""
}

// LastCommit returns the latest commit that changed a committed file.
func (r *Repo) LastCommit(ctx context.Context, name string) (string, error) {
	out, err := r.git(ctx, "rev-list", "-1", "HEAD", "--", name)
	return strings.TrimSpace(out), err
}

// PastLines returns every line that the named files have had in any commit of
// any branch or tag, and counts their versions in Git LFS that this clone lacks.
func (r *Repo) PastLines(ctx context.Context, names ...string) (lines []string, unfetched int, err error) {
	out, err := r.git(ctx, append([]string{
		"log", "--all", "--full-history", "-m", "--root", "--format=", "--patch", "--unified=0", "--text",
		"--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-follow", "--no-show-signature", "--",
	}, names...)...)
	inHunk, inLFS := false, map[string]bool{}
	for line := range strings.Lines(out) {
		switch {
		case strings.HasPrefix(line, "diff "):
			inHunk = false
		case strings.HasPrefix(line, "@@"):
			inHunk = true
		case inHunk && line[0] == '+':
			line = strings.TrimRight(line[1:], "\r\n")
			if id := lfsID.FindStringSubmatch(line); id == nil {
				lines = append(lines, line)
			} else if !inLFS[id[1]] {
				inLFS[id[1]] = true
				content, ok := r.lfsContent(ctx, id[1], names...)
				lines = append(lines, strings.Split(string(content), "\n")...)
				if !ok {
					unfetched++
				}
			}
		}
	}
	return lines, unfetched, err
}

// lfsID matches the line of a Git LFS pointer that has the hash of the content.
var lfsID = regexp.MustCompile(`(?m)^oid sha256:([0-9a-f]{64})\r?$`)

// IsLFSPointer reports whether data is what Git LFS commits in place of a file.
func IsLFSPointer(data []byte) bool {
	return bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/"))
}

// lfsContent finds the content with the given hash in the local LFS store, or as
// the first lines of a named file: a clone fetches only a log's latest version.
func (r *Repo) lfsContent(ctx context.Context, id string, names ...string) ([]byte, bool) {
	for _, name := range names {
		data, _ := os.ReadFile(r.Abs(name)) // a file that cannot be read holds nothing
		hash, size := sha256.New(), 0
		for line := range bytes.Lines(data) {
			hash.Write(line)
			size += len(line)
			if hex.EncodeToString(hash.Sum(nil)) == id {
				return data[:size], true
			}
		}
	}
	store := cmp.Or(r.setting(ctx, "lfs.storage"), "lfs")
	if !filepath.IsAbs(store) {
		store = filepath.Join(r.GitDir, store)
	}
	data, err := os.ReadFile(filepath.Join(store, "objects", id[:2], id[2:4], id))
	return data, err == nil && fmt.Sprintf("%x", sha256.Sum256(data)) == id
}

// Omissions says which commits the clone was made without, and how to fetch them.
func (r *Repo) Omissions(ctx context.Context) ([]string, error) {
	var omissions []string
	if exists(filepath.Join(r.GitDir, "shallow")) {
		omissions = append(omissions, "the clone is shallow (run git fetch --unshallow)")
	}
	remotes, err := r.git(ctx, "remote")
	for _, remote := range strings.Fields(remotes) {
		specs := r.setting(ctx, "--get-all", "remote."+remote+".fetch")
		if specs != "" && (!everyBranch.MatchString(specs) || exclusion.MatchString(specs)) {
			omissions = append(omissions, fmt.Sprintf(
				"the clone has only some branches of %[1]s (run git remote set-branches %[1]s '*', then git fetch %[1]s)", remote))
		}
		if option := "remote." + remote + ".tagOpt"; r.setting(ctx, option) == "--no-tags" {
			omissions = append(omissions, fmt.Sprintf(
				"the clone has no tags of %[1]s (run git config --unset %[2]s, then git fetch --tags %[1]s)", remote, option))
		}
	}
	return omissions, err
}

// These match a line among a remote's fetch specifications.
var (
	everyBranch = regexp.MustCompile(`(?m)^\+?refs/(heads/)?\*:`)
	exclusion   = regexp.MustCompile(`(?m)^\^refs/(heads|tags)/`)
)
