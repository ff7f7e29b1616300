package pvu_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

func (s *study) useCommand(line string, opts pvu.CommandOptions) {
	s.t.Helper()
	var err error
	opts.Dir, opts.Concurrent = s.Dir, true
	if s.model, err = pvu.Command(line, opts); err != nil {
		s.t.Fatal(err)
	}
}

func TestARegistrationPinsWhatACommandUses(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 1)
	s.run(pvu.RunOptions{Out: s.Path("try")})
	for name, text := range map[string]string{
		"model.py": `# See plot.py.
import core, secret
from algo.fit import (
    fit)
def main(): return {"forecast": plot}
load("conf/params.yaml"), load("meta.json"), load("summary.json")
open("trace.csv", "w"), frame.to_csv("out.csv")
"""More in notes.md."""`,
		"core.py": "sys.path.append('lib'); import deep", "lib/deep.py": "", "algo/fit.py": "", "algo/other.py": "",
		"conf/params.yaml": "weights: w.bin", "w.bin": "1", "run.sh": "python3 core.py w.bin", "m.R": `source("r-utils.R")`, "r-utils.R": "",
		"main.py": "", "forecast.py": "", "plugin.py": "import importlib\nimportlib.import_module('forecast')",
		"plot.py": "import core", "notes.md": "", "trace.csv": "", "out.csv": "", "cases/a/meta.json": "", "cases/a/opinions.csv": "",
		"env/lib/site-packages/core.py": "", "secret.py": "", ".gitignore": "secret.py",
	} {
		s.Write(name, text)
	}
	outside := testkit.NewRepo(t)
	for name, text := range map[string]string{"far.py": "import near, pack", "near.py": "", "pack/inner.py": "", "unused.py": ""} {
		outside.Write(name, text)
	}
	for line, want := range map[string]string{
		"python3 model.py":    "algo/fit.py algo/other.py conf/params.yaml core.py lib/deep.py model.py w.bin",
		"python3 -m algo.fit": "algo/fit.py algo/other.py",
		"python3 plugin.py":   "forecast.py plugin.py",
		"sh run.sh":           "core.py lib/deep.py run.sh w.bin",
		"Rscript m.R":         "m.R r-utils.R",
		"python3 '" + outside.Path("far.py") + "'": "far.py inner.py near.py",
	} {
		s.useCommand(line, pvu.CommandOptions{})
		r, err := s.tryRegister(pvu.RegisterOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(r.Files, " "); got != want || strings.Contains(fmt.Sprint(r.Blockers), "secret.py") != (line == "python3 model.py") {
			t.Errorf("%s pins %s, want %s; blockers %v", line, got, want, r.Blockers)
		}
	}
}

func TestGoCodeInASubmoduleIsPinned(t *testing.T) {
	t.Parallel()
	library := testkit.NewRepo(t)
	library.Write("fit/fit.go", "package fit\n")
	library.Commit()
	for _, sources := range [][]string{nil, {"lib"}, {"lib/fit"}} {
		s := newStudy(t, 10)
		s.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.Dir, "lib")
		var opts pvu.RegisterOptions
		for _, name := range sources {
			opts.Sources = append(opts.Sources, s.Path(name))
		}
		register := func() {
			if _, err := s.tryRegister(opts); err != nil {
				t.Fatal(err)
			}
			s.Commit()
		}
		register()
		s.Write("lib/fit/fit.go", "package tuned\n")
		_, err := s.try(s.registered())
		wantRefusal(t, err, "lib/fit/fit.go", "has changed")
		register()
		_, err = s.try(s.registered())
		wantRefusal(t, err, "lib/fit/fit.go", "not committed")
		s.Git("-C", "lib", "commit", "--quiet", "--all", "--message", "Tune")
		s.Commit()
		wantClaim(t, s.run(s.registered()), pvu.Bronze)
	}
}

// pythonStudy has a model in two files that foresees the swing of studyCases.
func pythonStudy(t *testing.T, interpreter, name string, n int) *study {
	s := newStudy(t, n)
	s.cases, s.by = studyCases(name, n, 120), name
	s.Write("model.py", "import core, sys\nfor line in sys.stdin:\n    n = line.split('targets')[1].count('-') // 2\n    print('{\"forecast\": %s}' % core.path(n), flush=True)\n")
	s.Write("core.py", "import math\ndef path(n): return [0.5 + 0.09 * math.sin(math.pi * k / 6) + hash('a') % 99 / 1e6 for k in range(n)]\n")
	s.usePython(interpreter)
	return s
}

func (s *study) usePython(interpreter string) {
	s.useCommand("'"+interpreter+"' -BS model.py", pvu.CommandOptions{EnvironmentCmd: "git config core.bare"})
}

func TestAnHonestPythonUserKeepsTheLevelAndAnEditIsRefused(t *testing.T) {
	t.Parallel()
	s := pythonStudy(t, python(t), "ours", 10)
	s.Write("plot.py", "import core\n")
	s.run(pvu.RunOptions{})
	s.register()
	s.Write("plot.py", "import core, math\n")
	core := s.Read("core.py")
	s.Write("core.py", core+"tuned = True\n")
	_, err := s.try(s.registered())
	wantRefusal(t, err, "core.py", "has changed")
	s.Write("core.py", core)

	opts := s.registered()
	opts.Out = s.Path("final")
	wantClaim(t, s.run(opts), pvu.Bronze)
	wantText(t, s.Read("final/report.md"), s.Git("rev-parse", "HEAD"), "dirty work tree", "Python 3", "PYTHONHASHSEED:** 42")
	if got := s.Read("final/environment.txt"); got != "false\n" {
		t.Errorf("environment.txt holds %q", got)
	}

	other, link := s.colleague("core.autocrlf=true"), filepath.Join(t.TempDir(), "python3.99")
	if err := os.Symlink(python(t), link); err != nil {
		t.Skip(err)
	}
	other.usePython(link)
	again := other.run(other.registered())
	if wantClaim(t, again, pvu.Bronze); !again.Reproduction || again.Provenance.Dirty || other.verify(other.Path("final")).Level != pvu.Bronze {
		t.Errorf("reproduction %v, provenance %+v", again.Reproduction, again.Provenance)
	}
}

func TestAReplicationMustHaveTheSameImports(t *testing.T) {
	t.Parallel()
	ours := pythonStudy(t, python(t), "ours", 1)
	ours.register()
	for _, edit := range []string{"", "other = True\n"} {
		theirs := pythonStudy(t, "python3", "theirs", 1)
		theirs.Write("core.py", theirs.Read("core.py")+edit)
		theirs.Write("their_plot.py", "import core\n")
		opts := ours.registered()
		opts.Replication = theirs.final().Archive
		problems := ours.run(opts).Replication.Problems
		if i := slices.IndexFunc(problems, func(p string) bool { return strings.Contains(p, "another model") }); (i >= 0) != (edit != "") || i >= 0 && !strings.Contains(problems[i], "core.py") {
			t.Errorf("after the edit %q: %q", edit, problems)
		}
	}
}

func TestTheEnvironmentIsListedBeforeATestPartIsOpened(t *testing.T) {
	t.Parallel()
	s := pythonStudy(t, python(t), "ours", 1)
	line := "'" + python(t) + "' -BS model.py"
	s.useCommand(line, pvu.CommandOptions{EnvironmentCmd: "git no-such-command"})
	_, err := s.try(pvu.RunOptions{OpenTest: true})
	wantRefusal(t, err, "environment", "no-such-command")
	if _, err := os.Stat(s.Path(runLog)); err == nil {
		t.Error("the failed run opened the test parts")
	}

	// Python finds this pip first.
	s.Write("pip.py", "import sys; print('numpy==9', *sys.argv[1:])\n")
	s.useCommand(line, pvu.CommandOptions{})
	if s.run(pvu.RunOptions{Out: s.Path("out")}); s.Read("out/environment.txt") != "numpy==9 freeze\n" {
		t.Errorf("environment.txt holds %q", s.Read("out/environment.txt"))
	}
	s.Write("pip.py", "raise SystemExit(1)\n")
	s.run(pvu.RunOptions{Out: s.Path("out")})
	wantText(t, s.Read("out/manifest.json"), "importlib.metadata", "pythonhashseed")

	s.Write("run.sh", line+"\n")
	s.useCommand("sh run.sh", pvu.CommandOptions{})
	wantText(t, s.run(pvu.RunOptions{}).Warnings, "environment_not_recorded")
}

func TestAnUnlistedFileIsHeldToTheCommitOfTheRegistration(t *testing.T) {
	t.Parallel()
	library, s := testkit.NewRepo(t), newStudy(t, 10)
	library.Write("fit/fit.go", "package fit\n")
	library.Commit()
	if _, err := s.tryRegister(pvu.RegisterOptions{}); err != nil {
		t.Fatal(err)
	}
	s.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.Dir, "lib")
	s.Commit()
	wantClaim(t, s.run(s.registered()), pvu.Bronze)

	s.Write("lib/fit/fit.go", "package tuned\n")
	s.Git("-C", "lib", "commit", "--quiet", "--all", "--message", "Tune")
	s.Commit()
	_, err := s.try(s.registered())
	wantRefusal(t, err, "lib/fit/fit.go", "has changed since the registration was committed")
}

func TestAListedFileIsHashedThoughTheRunDoesNotNameIt(t *testing.T) {
	t.Parallel()
	s := pythonStudy(t, python(t), "ours", 1)
	s.Write("weights.bin", "1")
	s.Write("other.bin", "3")
	s.useCommand("python3 -BS model.py", pvu.CommandOptions{Files: []string{s.Path("weights.bin")}})
	s.register()
	s.usePython(python(t))
	s.run(s.registered())
	s.Write("weights.bin", "2")
	_, err := s.try(s.registered())
	wantRefusal(t, err, "weights.bin", "has changed")

	s.useCommand("python3 -BS model.py", pvu.CommandOptions{Files: []string{s.Path("other.bin")}})
	_, err = s.try(s.registered())
	wantRefusal(t, err, "other.bin]: the file has been added")
}
