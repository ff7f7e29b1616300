package gitrepo_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
)

func find(t *testing.T, path string) *gitrepo.Repo {
	t.Helper()
	repo, err := gitrepo.Find(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return repo
}

func TestFind(t *testing.T) {
	work := testkit.NewRepo(t)
	work.Commit()
	repo := find(t, work.Path("not/there/yet"))
	if name, inside := repo.Rel(work.Path("a/b.txt")); name != "a/b.txt" || !inside {
		t.Errorf("Rel = %q, %v", name, inside)
	}
	if _, inside := repo.Rel(work.Path("../b.txt")); inside {
		t.Error("a sibling of the work tree is inside it")
	}
	second := filepath.Join(t.TempDir(), "second")
	work.Git("worktree", "add", "--quiet", second)
	if got := find(t, second).GitDir; got != repo.GitDir {
		t.Errorf("a second work tree has git folder %s, want %s", got, repo.GitDir)
	}
	if _, err := gitrepo.Find(t.Context(), t.TempDir()); !errors.Is(err, gitrepo.ErrNotFound) {
		t.Errorf("outside git: %v", err)
	}
	t.Setenv("PATH", os.DevNull)
	if _, err := gitrepo.Find(t.Context(), work.Dir); err == nil || !strings.Contains(err.Error(), "must be installed") {
		t.Errorf("without git: %v", err)
	}
}

func TestCommittedAndUncommitted(t *testing.T) {
	work, ctx := testkit.NewRepo(t), t.Context()
	repo := find(t, work.Dir)
	work.Write("a [1].go", "first\n")
	if _, found, err := repo.Committed(ctx, "HEAD", "a [1].go"); found || err != nil {
		t.Errorf("before any commit: found %v, %v", found, err)
	}
	if commit, _, err := repo.State(ctx); commit != "" || err != nil {
		t.Errorf("before any commit: commit %q, %v", commit, err)
	}
	work.Commit()
	if commit, dirty, _ := repo.State(ctx); commit != work.Git("rev-parse", "HEAD") || dirty {
		t.Errorf("State = %s, %v", commit, dirty)
	}
	work.Write("a [1].go", "second\n")
	work.Write("sub/é.go", "new\n")
	if data, _, err := repo.Committed(ctx, "HEAD", "a [1].go"); string(data) != "first\n" {
		t.Errorf("Committed = %q, %v", data, err)
	}
	if _, dirty, _ := repo.State(ctx); !dirty {
		t.Error("an edited file leaves the tree clean")
	}
	if got, err := repo.Uncommitted(ctx); !slices.Equal(got, []string{"a [1].go", "sub/é.go"}) {
		t.Errorf("Uncommitted = %q, %v", got, err)
	}
	if got, err := repo.Files(ctx); !slices.Contains(got, "sub/é.go") {
		t.Errorf("Files = %q, %v", got, err)
	}
}

func TestPastLinesSpanBranchesAndDeletions(t *testing.T) {
	work := testkit.NewRepo(t)
	repo := find(t, work.Dir)
	if got, _, err := repo.PastLines(t.Context(), "log"); len(got) != 0 || err != nil {
		t.Errorf("before any commit: %q, %v", got, err)
	}
	work.Write("log", "one\r\n")
	work.Commit()
	work.Git("checkout", "--quiet", "-b", "side")
	work.Write("log", "one\r\n++ two\n")
	work.Commit()
	work.Git("checkout", "--quiet", "-")
	work.Remove("log")
	work.Commit()
	got, _, err := repo.PastLines(t.Context(), "log")
	slices.Sort(got)
	if !slices.Equal(got, []string{"++ two", "one"}) {
		t.Errorf("PastLines = %q, %v", got, err)
	}
}
