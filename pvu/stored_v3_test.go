package pvu_test

import (
	"testing"

	"github.com/holdout/holdout/pvu"
)

// This study is never written again. Its model reads the network and an announced
// intervention, and its family has a second member, ablation.json, that has not been run.
const version3Study = "../testdata/v3/pvu"

func TestVersion3VerifiesAndReproduces(t *testing.T) {
	t.Parallel()
	s := storedPythonStudy(t, version3Study)
	if v := s.verify(s.Path("archive")); !v.OK() || len(v.Warnings) > 0 || len(v.Family) != 2 {
		t.Errorf("%+v", v)
	}
	if got := s.run(s.registered()); !got.Reproduction || len(got.Leaks) > 0 {
		t.Errorf("reproduction %v, leaks %v", got.Reproduction, got.Leaks)
	}
	s.useCommand("python3 -BS model.py --no-network", pvu.CommandOptions{EnvironmentCmd: "git --version"})
	if got := s.run(pvu.RunOptions{Registration: s.Path("ablation.json")}); len(got.Leaks) > 0 || got.Config.Statistics.Alpha != 0.025 {
		t.Errorf("the other member has leaks %v at α = %v", got.Leaks, got.Config.Statistics.Alpha)
	}
	s.cases[0].Edges[0].Weight++
	wantDifference(t, s.verify(s.Path("archive")), "its network has changed")
}
