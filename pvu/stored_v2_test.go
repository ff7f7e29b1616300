package pvu_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/pvu"
)

// Both studies have a model.py that imports core.py, whose forecasts depend on
// PYTHONHASHSEED. Neither is ever written again.
const (
	version2Study = "../testdata/v2/pvu"
	// The first release registered and ran this one, with PYTHONHASHSEED=7.
	version1CommandStudy = "testdata/command-v1"
)

func storedPythonStudy(t *testing.T, dir string) *study {
	python(t)
	s := storedStudy(t, dir)
	s.useCommand("python3 -BS model.py", pvu.CommandOptions{EnvironmentCmd: "git --version"})
	return s
}

func TestStoredCommandsVerifyAndReproduce(t *testing.T) {
	t.Setenv("PYTHONHASHSEED", "7")
	for dir, hashSeed := range map[string]string{version1CommandStudy: "7", version2Study: "42"} {
		s := storedPythonStudy(t, dir)
		if v := s.verify(s.Path("archive")); !v.OK() || len(v.Warnings) > 0 || v.RunKind != pvu.RunRegistered {
			t.Errorf("%s: %+v", dir, v)
		}
		if got := s.run(s.registered()); !got.Reproduction || len(got.Leaks) > 0 || got.Provenance.HashSeed != hashSeed {
			t.Errorf("%s: reproduction %v, leaks %v, %+v", dir, got.Reproduction, got.Leaks, got.Provenance)
		}
	}
}

func TestAReplicationIsHeldToThePinsOfTheRunThatCitesIt(t *testing.T) {
	t.Parallel()
	first, second := storedPythonStudy(t, version1CommandStudy), storedPythonStudy(t, version2Study)
	for ours, theirs := range map[*study]*study{first: second, second: first} {
		opts := ours.registered()
		opts.Replication = theirs.Path("archive")
		problems := ours.run(opts).Replication.Problems
		if other := slices.ContainsFunc(problems, func(p string) bool { return strings.Contains(p, "another model") }); other != (ours == second) {
			t.Errorf("version 1 does not pin core.py, and version 2 does: %q", problems)
		}
	}
}
