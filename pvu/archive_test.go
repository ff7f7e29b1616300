package pvu_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
)

// folderText returns the files directly in a folder of the study.
func (s *study) folderText(dir string) map[string]string {
	s.t.Helper()
	entries, err := os.ReadDir(s.Path(dir))
	if err != nil {
		s.t.Fatal(err)
	}
	files := map[string]string{}
	for _, entry := range entries {
		if files[entry.Name()] = ""; !entry.IsDir() {
			files[entry.Name()] = s.Read(dir + "/" + entry.Name())
		}
	}
	return files
}

func TestARerunGivesTheSameBytesButForTheManifest(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.model = s.model.(withFile).SeriesForecaster // a path that a model declares is reported as it is
	s.register()
	opts := s.registered()
	for i, dir := range []string{"a/final", "b/final"} {
		opts.Out, s.cfg.Workers = s.Path(dir), 1+7*i
		s.run(opts)
	}
	first, second := s.folderText("a/final"), s.folderText("b/final")
	for _, name := range []string{"metrics.json", "summary.json", "report.md", "report.html", "pvu.yaml", "forecasts.csv", "registration.json"} {
		if first[name] == "" || first[name] != second[name] || strings.Contains(first[name], s.Dir) {
			t.Errorf("%s is missing, differs between runs or holds a path", name)
		}
	}
	for _, want := range []string{s.Git("rev-parse", "HEAD"), `"dirty": false`, `"go": "go`, `"seed": 42`, `"run_id": "final"`} {
		if !strings.Contains(first["manifest.json"], want) {
			t.Errorf("the manifest lacks %s", want)
		}
	}
}

func TestWhatAnArchiveMayReplace(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.Write("out/.gitkeep", "")
	rehearse := pvu.RunOptions{Out: s.Path("out")}
	s.run(rehearse)
	s.cfg.Seed = 7
	s.run(rehearse)
	if files := s.folderText("out"); !strings.Contains(files["pvu.yaml"], "seed: 7") || s.Read("out/.gitkeep") != "" {
		t.Errorf("the second rehearsal left %q", files["pvu.yaml"])
	}

	refused := func(opts pvu.RunOptions, words ...string) {
		t.Helper()
		before, log := s.folderText("out"), s.Read(runLog)
		_, err := s.try(opts)
		wantRefusal(t, err, words...)
		for name, text := range s.folderText("out") {
			if before[name] != text || s.Read(runLog) != log {
				t.Errorf("a refused run changed %s or the log", name)
			}
		}
	}
	s.Write("out/notes.txt", "mine")
	refused(pvu.RunOptions{Out: s.Path("out"), OpenTest: true}, "notes.txt", "never replaced")
	refused(pvu.RunOptions{Out: s.Path("out/notes.txt"), OpenTest: true}, "is a file")
	refused(pvu.RunOptions{Out: s.Dir, OpenTest: true}, "cannot hold")
	s.Remove("out/notes.txt")
	s.Write("out/report.md", "my remarks")
	refused(rehearse, "report.md (edited)")
	s.Remove("out/report.md")

	s.register()
	final := s.registered()
	final.Out = s.Path("out")
	wantClaim(t, s.run(final), pvu.Bronze)
	refused(rehearse, "holds a registered run")
	honest := s.model
	s.model = s.oracle(offBy(0.002))
	refused(final, "other forecasts", "not scored")
	s.model = honest
	s.Write("out/report.md", "gold!")
	refused(final, "does not verify", "report.md")
}

func TestAnInterruptedRunLeavesTheOldArchive(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	opts := pvu.RunOptions{Out: s.Path("reports/out"), Dir: s.Dir}
	s.run(opts)
	for _, stop := range []int{1, 12} {
		ctx, cancel := context.WithCancel(t.Context())
		steps := 0
		s.cfg.Progress = func(string, int, int) {
			if steps++; steps == stop {
				cancel()
			}
		}
		s.cfg.Seed++
		if _, err := pvu.Run(ctx, s.cases, s.model, s.cfg, opts); err == nil {
			t.Errorf("a run cancelled at step %d of %d succeeded", stop, steps)
		}
		cancel()
		if left := s.folderText("reports"); len(left) != 1 || !s.verify(opts.Out).OK() || !strings.Contains(s.Read("reports/out/pvu.yaml"), "seed: 42") {
			t.Errorf("it left %v", left)
		}
	}
}

func TestOutsideGitTheLogLiesBesideTheArchive(t *testing.T) {
	t.Parallel()
	dir, cases := t.TempDir(), studyCases("ours", 2, 120)
	opts := pvu.RunOptions{Out: filepath.Join(dir, "reports", "one"), Dir: dir}
	outcome, err := pvu.Run(t.Context(), cases, pvu.SyntheticModel(), pvu.DefaultConfig(), opts)
	if _, statErr := os.Stat(filepath.Join(dir, "reports", runLog)); err != nil || statErr != nil || outcome.Log == "" {
		t.Fatal(err, statErr)
	}
	cases[0].Synthetic, cases[1].Synthetic = true, true
	opts.Out = filepath.Join(dir, "samples", "one")
	outcome, err = pvu.Run(t.Context(), cases, pvu.SyntheticModel(), pvu.DefaultConfig(), opts)
	if _, statErr := os.Stat(filepath.Join(dir, "samples", runLog)); err != nil || statErr == nil || outcome.RunKind != pvu.RunExploratory {
		t.Errorf("synthetic cases were not simply run: %v, %v", err, statErr)
	}
}

func TestArchivedForecastsAreATableWhateverTheIds(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 5)
	for i, id := range []string{`=cmd|"x",y`, "../up", "two\nlines; <b>", "'-1", "too short"} {
		s.cases[i].ID = id
	}
	s.cases[4].Series = forecast.Series{Dates: s.cases[4].Dates[:5], Values: s.cases[4].Values[:5]}
	for k := range s.cases[1].Dates {
		s.cases[1].Dates[k] = s.cases[1].Dates[k].Add(90 * time.Minute).In(time.FixedZone("", 3600))
	}
	s.model = s.oracle(offBy(0.45)) // some of which is clipped
	first := s.run(pvu.RunOptions{OpenTest: true})
	if v := s.verify(first.Archive); !v.OK() || strings.Contains(s.Read("reports/run-1/forecasts.csv"), "\n\"=") {
		t.Errorf("differences %v, or a formula in a cell", v.Differences)
	}
	rows, _, err := casefmt.ReadForecastTable(filepath.Join(first.Archive, "forecasts.csv"), casefmt.Options{})
	if err != nil {
		t.Fatal(err)
	}
	s.model = pvu.Table("archived", rows)
	second := s.run(pvu.RunOptions{})
	if !slices.Equal(second.Cases[0].Forecast, first.Cases[0].Forecast) || second.Metrics != first.Metrics || first.Metrics.Clipped == 0 {
		t.Errorf("from the table %+v, at first %+v", second.Metrics, first.Metrics)
	}
}
