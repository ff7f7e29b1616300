package pvu_test

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

const runLog = "pvu-runs.jsonl"

func offBy(offset float64) shape {
	return func(_ int, actual []float64) []float64 { return shifted(actual, offset) }
}

func rename(s *study) {
	for i := range s.cases {
		s.cases[i].ID = "new-" + s.cases[i].ID
	}
}

// with runs do under other settings.
func (s *study) with(change func(*pvu.Config), do func()) {
	before := s.cfg
	change(&s.cfg)
	do()
	s.cfg = before
}

func TestAnEarlierLookCostsTheLevel(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	rehearse := func(s *study, trainRatio float64) {
		s.with(func(c *pvu.Config) { c.TrainRatio = trainRatio }, func() {
			if notices := s.run(pvu.RunOptions{}).Notices; len(notices) > 0 != (trainRatio > 0.7) {
				s.t.Errorf("a rehearsal at %v has the notices %v", trainRatio, notices)
			}
		})
	}
	for _, tc := range []struct {
		name   string
		before func(*study)
		rules  []int
	}{
		{"a plain look", (*study).peek, []int{1}},
		{"then another model", func(s *study) { s.peek(); s.model = forecast.Func("tuned", s.model.Predict) }, []int{1, 2}},
		{"then another seed", func(s *study) { s.peek(); s.cfg.Seed++ }, []int{1, 2}},
		{"then a case dropped", func(s *study) { s.peek(); s.cases = s.cases[1:] }, []int{1, 3}},
		{"then other forecasts", func(s *study) { s.peek(); s.model = s.oracle(offBy(0.002)) }, []int{1, 4}},
		{"then renamed cases", func(s *study) { s.peek(); rename(s) }, []int{1, 3}},
		{"then renamed, redated, rounded and cut", func(s *study) {
			s.peek()
			rename(s)
			for i := range s.cases {
				c := &s.cases[i]
				c.Dates, c.Values = c.Dates[:110], c.Values[7:117]
				for k, v := range c.Values {
					c.Values[k] = math.Round(v*1e4) / 1e4
				}
			}
		}, []int{1, 3}},
		{"under another split", func(s *study) { s.with(func(c *pvu.Config) { c.TrainRatio = 0.95 }, s.peek) }, []int{1, 2, 4}},
		{"into another log", func(s *study) { s.run(pvu.RunOptions{OpenTest: true, Log: filepath.Join(s.t.TempDir(), "elsewhere")}) }, []int{1}},
		{"then the log deleted", func(s *study) { s.peek(); s.Remove(runLog) }, []int{1}},
		{"then the log rewritten, in a new clone", func(s *study) {
			s.peek()
			s.Commit()
			s.Write(runLog, "")
			s.Repo = s.colleague().Repo
		}, []int{1}},
		{"a rehearsal that reached into the test part", func(s *study) { rehearse(s, 0.75) }, []int{1, 2}},
		{"a rehearsal, then a split that tests on it", func(s *study) { rehearse(s, 0.7); s.cfg.TrainRatio = 0.69 }, []int{1, 2}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newStudy(t, 11)
			tc.before(s)
			if registration := s.register(); registration.Attainable != pvu.NoLevel {
				t.Errorf("the registration promises %v", registration.Attainable)
			}
			wantLeaks(t, s.run(s.registered()), tc.rules...)
		})
	}
}

func TestALookAfterRegisteringCostsTheLevel(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.register()
	all := s.cases
	s.cases = all[3:4]
	s.peek()
	s.cases = all
	s.Remove(runLog)
	outcome := s.run(s.registered())
	wantLeaks(t, outcome, 1, 3)
	if got := outcome.Leaks[0].Cases; !slices.Equal(got, []string{"ours-03"}) {
		t.Errorf("leaked cases %q", got)
	}
	if !strings.Contains(s.Read("reports/run-2/report.md"), "It concerns ours-03.") {
		t.Error("the report does not name the leaked case")
	}
	// The run put the evidence back into the log, so a clone agrees.
	other := s.colleague()
	wantLeaks(t, other.run(other.registered()), 1, 3)
}

func TestOnlyTheFirstForecastsCount(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	first := s.model
	wantClaim(t, s.final(), pvu.Bronze)

	s.model = s.oracle(offBy(0.0009))
	wantLeaks(t, s.run(s.registered()), 4)
	again := s.run(s.registered())
	if wantLeaks(t, again, 4); !again.Reproduction {
		t.Error("repeating the second run is no reproduction")
	}

	s.model = first
	s.peek() // a look after the result costs nothing
	wantClaim(t, s.run(s.registered()), pvu.Bronze)
}

type llmInDisguise struct{ forecast.SeriesForecaster }

func (llmInDisguise) Identity() pvu.Identity {
	return pvu.Identity{LLM: true, Settings: []pvu.Setting{{Name: "llm_cutoff", Value: "1949-12-31"}}}
}

func TestALanguageModelMayNotWalkForward(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.model, s.cfg.WalkForward = llmInDisguise{s.model}, 1
	outcome := s.final()
	wantLeaks(t, outcome, 5)
	if v := s.verify(outcome.Archive); !v.OK() || outcome.Consistency == nil {
		t.Errorf("an archive with five seeds: %v, %v", v.Differences, outcome.Consistency)
	}
}

// crashing fails, under the model's name, once it is shown more than limit points.
func crashing(model forecast.SeriesForecaster, limit int) forecast.SeriesForecaster {
	return forecast.Func(model.Name(), func(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
		if len(query.History.Values) > limit {
			return nil, errors.New("out of memory")
		}
		return model.Predict(ctx, query)
	})
}

func TestACrashCostsOnlyWhatItSaw(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name           string
		horizon, limit int
		registersAgain bool
		unfinished     int
		leaks          []int
	}{
		{name: "single origin", registersAgain: true},
		{name: "at the last origin before a test value", horizon: 2, limit: 83, registersAgain: true},
		{name: "on a test value, then the same registration", horizon: 2, limit: 84, unfinished: 1},
		{name: "on a test value, then a new registration", horizon: 2, limit: 84, registersAgain: true, leaks: []int{1}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newStudy(t, 10)
			working := s.model
			s.cfg.WalkForward, s.model = tc.horizon, crashing(working, tc.limit)
			s.register()
			_, err := s.try(s.registered())
			wantRefusal(t, err, "out of memory")

			if s.model = working; tc.registersAgain {
				s.Remove("registration.json")
				s.Write("model.go", "package model // repaired\n")
				s.register()
			}
			outcome := s.run(s.registered())
			if tc.leaks != nil {
				wantLeaks(t, outcome, tc.leaks...)
				return
			}
			wantClaim(t, outcome, pvu.Bronze)
			if again := s.run(s.registered()); outcome.UnfinishedAttempts != tc.unfinished || again.UnfinishedAttempts != tc.unfinished {
				t.Errorf("%d, then %d unfinished attempts, want %d", outcome.UnfinishedAttempts, again.UnfinishedAttempts, tc.unfinished)
			}
		})
	}
}

func TestOfSimultaneousRunsOneIsClean(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.register()
	levels := make([]pvu.Level, 3)
	var runs sync.WaitGroup
	for i := range levels {
		rival := *s
		rival.runs, rival.model = 10*i, s.oracle(offBy(0.001*float64(i+1)))
		runs.Go(func() {
			if outcome, err := rival.try(s.registered()); err != nil {
				t.Error(err)
			} else {
				levels[i] = outcome.Level
			}
		})
	}
	runs.Wait()
	if slices.Sort(levels); !slices.Equal(levels, []pvu.Level{pvu.NoLevel, pvu.NoLevel, pvu.Bronze}) {
		t.Errorf("levels %v", levels)
	}
}

func TestAnHonestUserKeepsTheLevel(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	// Last year's study opened what is now training data.
	whole := s.cases
	s.cases = slices.Clone(whole)
	for i := range s.cases {
		s.cases[i].Dates, s.cases[i].Values = whole[i].Dates[:84], whole[i].Values[:84]
	}
	s.peek()
	s.cases = whole
	for i := range 3 {
		s.model, s.cfg.ValRatio = s.oracle(offBy(0.01*float64(i))), 0.2
		s.run(pvu.RunOptions{})
	}
	if lines := strings.Count(s.Read(runLog), "\n"); lines != 2 {
		t.Errorf("one look and three rehearsals made %d lines of log, want 2", lines)
	}

	s.model, s.cases[2].License = s.oracle(nearlyPerfect), ""
	s.Write("model/model.go", "package model\n\nconst Offset = 0.001\n")
	s.register()
	s.cases[2].License, s.cases[5].Note = "CC0", "A mended note."
	opts := s.registered()
	opts.Out = s.Path("final")
	outcome := s.run(opts)
	wantClaim(t, outcome, pvu.Bronze)
	if !slices.Equal(outcome.Amendments, []string{"ours-02", "ours-05"}) || outcome.Reproduction {
		t.Errorf("amendments %q, reproduction %v", outcome.Amendments, outcome.Reproduction)
	}

	// The colleague has another path, CRLF line ends and other last bits.
	other := s.colleague("core.autocrlf=true")
	if !strings.Contains(other.Read("registration.json"), "\r\n") {
		t.Fatal("the clone has no CRLF")
	}
	other.model, other.cases[6].Note = s.oracle(offBy(0.001+3e-16)), "Mended after the run."
	opts = other.registered()
	opts.Out = other.Path("final")
	rerun := other.run(opts)
	wantClaim(t, rerun, pvu.Bronze)
	if changed := other.Git("status", "--porcelain"); !rerun.Reproduction || !rerun.Checked || changed != "" {
		t.Errorf("reproduction %v, checked %v, and it changed %q", rerun.Reproduction, rerun.Checked, changed)
	}
	if v := other.verify(opts.Out); !v.OK() || v.Level != pvu.Bronze || len(v.Warnings) != 1 || v.Warnings[0].Code != "metadata_amended" {
		t.Errorf("verification %+v", v)
	}
}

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
