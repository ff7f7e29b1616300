package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

func TestRegister(t *testing.T) {
	cases, err := filepath.Abs("../../testdata/cases")
	if err != nil {
		t.Fatal(err)
	}
	repo := testkit.NewRepo(t)
	t.Chdir(repo.Dir)
	repo.Write("model.py", "print('never run')\n")
	repo.Write("pvu.yaml", "rehearsal: true\nstatistics:\n  alpha: 0.01\n")
	out := cli.Capture(t.Context(), run, "", "--cases", cases, "--out", "plans/first.json", "--config", "pvu.yaml",
		"--by", "a lab", "--independence", "Separate islands.", "--model-cmd", "python3 model.py", "--model-version", "2")
	if out.Code != 0 || !strings.Contains(out.Stdout, "Highest attainable level: none") || !strings.Contains(out.Stdout, "Synthetic cases") {
		t.Fatalf("%+v", out)
	}
	if strings.Contains(out.Stdout, "Next:") {
		t.Errorf("it advises a run that can earn nothing:\n%s", out.Stdout)
	}
	r, err := pvu.ReadRegistration("plans/first.json")
	if err != nil {
		t.Fatal(err)
	}
	if r.By != "a lab" || r.Config.Statistics.Alpha != 0.01 || r.Config.IndependenceStatement != "Separate islands." {
		t.Errorf("registered %+v by %q", r.Config, r.By)
	}
	if text := repo.Read("plans/first.json"); !strings.Contains(text, `"name": "model.py"`) || strings.Contains(text, cases) || strings.Contains(text, repo.Dir) {
		t.Errorf("it lacks the model's file, or holds a path of this machine:\n%s", text)
	}
}

func TestBadCalls(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, code := range map[string]int{"--cases x": 2, "--out x": 2, "--cases x --out y --llm": 2, "--cases x --out y": 1} {
		if out := cli.Capture(t.Context(), run, "", strings.Fields(args)...); out.Code != code || out.Stderr == "" {
			t.Errorf("%s: %+v, want exit %d", args, out, code)
		}
	}
}
