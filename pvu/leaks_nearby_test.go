package pvu_test

import (
	"testing"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

// peekFrom opens the test parts as someone does who works in another repository.
func (s *study) peekFrom(other *testkit.Repo) {
	visitor := *s
	visitor.Repo = other
	visitor.peek()
}

func TestALookBeforeGitInitCostsTheLevel(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.Remove(".git")
	s.peek()
	s.Git("init", "--quiet", "--template=")
	s.Write(".gitignore", "reports/\n")
	if registration := s.register(); registration.Attainable != pvu.NoLevel {
		t.Errorf("the registration promises %v", registration.Attainable)
	}
	other := s.colleague()
	wantLeaks(t, other.run(other.registered()), 1)
}

func TestALookFromTheCurrentRepositoryCostsTheLevel(t *testing.T) {
	t.Parallel()
	s, checkout := newStudy(t, 10), testkit.NewRepo(t)
	s.register()
	s.peekFrom(checkout)
	opts := s.registered()
	opts.Out, opts.Dir = s.Path("final"), checkout.Dir
	outcome, err := pvu.Run(t.Context(), s.cases, s.model, s.cfg, opts)
	if err != nil {
		t.Fatal(err)
	}
	wantLeaks(t, outcome, 1)
}

func TestOtherLogsCostAnHonestStudyNothing(t *testing.T) {
	t.Parallel()
	s, theirs := newStudy(t, 10), testkit.NewRepo(t)
	s.peekFrom(theirs)
	s.Write("old/"+runLog, "no log at all\n")
	unrelated := *s
	unrelated.cases = studyCases("other", 2, 120)
	unrelated.model = unrelated.oracle(nearlyPerfect)
	unrelated.run(pvu.RunOptions{OpenTest: true, Log: s.Path("pilot/" + runLog)})
	wantClaim(t, s.final(), pvu.Bronze)

	// Whoever reproduces the study may have seen the same public data before it.
	opts := s.registered()
	opts.Out, opts.Dir = theirs.Path("again"), theirs.Dir
	outcome, err := pvu.Run(t.Context(), s.cases, s.model, s.cfg, opts)
	if err != nil {
		t.Fatal(err)
	}
	wantClaim(t, outcome, pvu.Bronze)
}
