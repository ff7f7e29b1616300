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
	for _, dir := range []string{version1CommandStudy, version2Study} {
		s := storedPythonStudy(t, dir)
		// The seed follows from the run's, so the first release's forecasts do not recur.
		if got := s.run(s.registered()); got.Reproduction != (dir == version2Study) || got.Provenance.HashSeed != "42" {
			t.Errorf("%s: reproduction %v, leaks %v, %+v", dir, got.Reproduction, got.Leaks, got.Provenance)
		}
		if v := s.verify(s.Path("archive")); !v.OK() || len(v.Warnings) > 0 || v.RunKind != pvu.RunRegistered {
			t.Errorf("%s: %+v", dir, v)
		}
		if v := s.verify(s.Path("reports/run-1")); !v.OK() {
			t.Errorf("%s, run again: %+v", dir, v)
		}
	}
}

// Version 1 does not list core.py.
func TestAnyVersionRefusesAnEditToTheModel(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{version1CommandStudy, version2Study} {
		for name, want := range map[string]string{"model.py": "has changed", "core.py": "has changed", "json.py": "has been added"} {
			s := storedPythonStudy(t, dir)
			s.Write(name, "import core, json\n")
			s.Commit()
			_, err := s.try(s.registered())
			wantRefusal(t, err, "model files["+name+"]: the file "+want)
		}
	}
}

func TestAReplicationMustPinEveryFileThatTheRunUses(t *testing.T) {
	t.Parallel()
	first, second := storedPythonStudy(t, version1CommandStudy), storedPythonStudy(t, version2Study)
	for ours, theirs := range map[*study]*study{first: second, second: first} {
		opts := ours.registered()
		opts.Replication = theirs.Path("archive")
		problems := ours.run(opts).Replication.Problems
		wantText(t, problems[0], "an earlier release gave its level")
		if other := slices.ContainsFunc(problems, func(p string) bool { return strings.Contains(p, "another model") }); other != (ours == second) {
			t.Errorf("version 1 does not pin core.py, and version 2 does: %q", problems)
		}
	}
}
