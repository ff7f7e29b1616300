package pvu_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

const firstArchive = "reports/run-1"

// clonedWith returns the study in a clone made with the given options.
func (s *study) clonedWith(options ...string) *study {
	other := *s
	other.Repo = testkit.NewRepo(s.t)
	other.Remove(".git")
	other.Git(append([]string{"clone", "--quiet", "--template=", "file://" + filepath.ToSlash(s.Dir), "."}, options...)...)
	return &other
}

// wantUnconfirmed checks that neither verifying nor running gives a level.
func (s *study) wantUnconfirmed(remedy string) {
	s.t.Helper()
	v := s.verify(s.Path(firstArchive))
	if !v.OK() || v.Level != pvu.NoLevel || v.Unconfirmed != pvu.Bronze {
		s.t.Errorf("%s: %+v", remedy, v)
	}
	wantText(s.t, v.Warnings, "history_unchecked", remedy)
	_, err := s.try(s.registered())
	if wantRefusal(s.t, err, remedy); !errors.Is(err, pvu.ErrRefused) {
		s.t.Errorf("%v is no refusal", err)
	}
}

func (s *study) wantConfirmed() {
	s.t.Helper()
	if v := s.verify(s.Path(firstArchive)); v.Level != pvu.Bronze || len(v.Warnings) > 0 {
		s.t.Errorf("%+v", v)
	}
}

func TestAPartialCloneConfirmsNoLevelUntilItIsCompleted(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.final()
	s.Commit()
	s.clonedWith().wantConfirmed()
	s.clonedWith("--no-tags").wantUnconfirmed("--tags")
	s.clonedWith("--depth=1", "--no-single-branch").wantUnconfirmed("--unshallow")

	s.clonedWith("--no-tags", "--origin=up.stream").wantUnconfirmed("--unset remote.up.stream.tagOpt")
	s.clonedWith("--config=remote.origin.fetch=^refs/heads/peek").wantUnconfirmed("set-branches origin")
	twoRemotes := s.clonedWith("--single-branch", "--origin=upstream")
	twoRemotes.Git("remote", "add", "origin", s.Dir)
	twoRemotes.wantUnconfirmed("set-branches upstream")
	twoRemotes.Git("remote", "set-branches", "upstream", "*")
	twoRemotes.wantConfirmed()

	both := s.clonedWith("--depth=1")
	both.Git("fetch", "--quiet", "--unshallow")
	both.wantUnconfirmed("set-branches")
	r, err := both.tryRegister(pvu.RegisterOptions{Out: both.Path("second.json")})
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, r.Warnings, "set-branches")
	both.Git("remote", "set-branches", "origin", "*")
	both.wantConfirmed()
}

// commitInLFS commits a pointer in place of a file, as Git LFS does, and returns where LFS would keep the content.
func (s *study) commitInLFS(name string) (object string) {
	content := s.Read(name)
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	s.Write(name, fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, len(content)))
	s.Git("add", name)
	s.Git("commit", "--quiet", "--message", "Keep it in LFS")
	s.Write(name, content)
	return ".git/lfs/objects/" + id[:2] + "/" + id[2:4] + "/" + id
}

func TestAStudyMayKeepItsRecordsInLFS(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.Commit()
	s.run(pvu.RunOptions{Out: s.Path("try")})
	s.commitInLFS(runLog)
	if _, err := s.tryRegister(pvu.RegisterOptions{}); err != nil {
		t.Fatal(err)
	}
	s.commitInLFS("registration.json")
	s.runs = 0
	wantClaim(t, s.run(s.registered()), pvu.Bronze)
	s.commitInLFS(runLog)
	s.wantConfirmed()

	s.Git("checkout", "--", runLog)
	_, err := s.try(s.registered())
	wantRefusal(t, err, runLog, "git lfs pull")
}

func TestALookCannotBeHiddenInLFS(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.register()
	s.run(pvu.RunOptions{OpenTest: true, Out: s.Path("peek")})
	look := s.Read(runLog)
	s.Remove(runLog)
	s.Remove(".git/holdout")
	s.runs = 0
	s.run(s.registered())

	clean := s.Read(runLog)
	s.Write(runLog, look)
	object := s.commitInLFS(runLog)
	s.Write(runLog, clean)
	s.commitInLFS(runLog)
	s.wantUnconfirmed("git lfs fetch --all")
	s.Write(object, look)
	wantDifference(t, s.verify(s.Path(firstArchive)), "broke §3.1")
}

func TestAnLFSPointerIsNoPartOfAModel(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 1)
	s.Write("weights.bin", "1")
	s.commitInLFS("weights.bin")
	s.Git("checkout", "--", "weights.bin")
	s.useCommand("model weights.bin", pvu.CommandOptions{})
	_, err := s.tryRegister(pvu.RegisterOptions{})
	wantRefusal(t, err, "weights.bin", "git lfs pull")
	_, err = pvu.LLM(pvu.LLMOptions{Model: "tiny", Prompt: s.Read("weights.bin")})
	wantRefusal(t, err, "prompt", "git lfs pull")
}
