package pvu_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
)

func TestRegistrationSaysWhatIsAttainable(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 12)
	for i := range 4 {
		s.cases[i].ClusterID = "north"
	}
	r := s.register()
	if r.Attainable != pvu.NoLevel || len(r.Blockers) != 1 || r.Blockers[0].Found != "9, from 12 cases" {
		t.Errorf("attainable %v, blockers %+v", r.Attainable, r.Blockers)
	}
	text := s.Read("registration.json")
	for _, value := range s.cases[0].Values[84:] {
		if strings.Contains(text, fmt.Sprint(value)) {
			t.Errorf("the registration shows the test value %v", value)
		}
	}
	s.cases = studyCases("ours", 30, 120)
	if r := s.register(); r.Attainable != pvu.Gold || len(r.Blockers) != 0 {
		t.Errorf("attainable %v, blockers %+v", r.Attainable, r.Blockers)
	}
}

func TestARunThatIsNotTheRegisteredOneIsRefused(t *testing.T) {
	t.Parallel()
	base := newStudy(t, 10)
	base.Write("model/model.go", "package model\n")
	base.register()
	edit := func(s *study, old, new string) {
		s.Write("registration.json", strings.Replace(s.Read("registration.json"), old, new, 1))
	}
	for _, tc := range []struct {
		want   string
		change func(*study)
	}{
		{"is not committed", func(s *study) {
			s.Git("rm", "--quiet", "--cached", "registration.json")
			s.Git("commit", "--quiet", "--message", "Forget it")
			s.Git("add", "registration.json")
		}},
		{"has changed since it was committed", func(s *study) { edit(s, "first lab", "no lab") }},
		{"format version 4", func(s *study) { edit(s, `"format_version": 3`, `"format_version": 4`) }},
		{"no file of the work tree", func(s *study) { edit(s, `"pvu-runs.jsonl"`, `"../log"`); s.Commit() }},
		{"setting statistics.alpha: registered 0.05, now 0.01", func(s *study) { s.cfg.Statistics.Alpha = 0.01 }},
		{"setting seed: registered 42, now 18446744073709551615", func(s *study) { s.cfg.Seed = 1<<64 - 1 }},
		{"setting train_ratio", func(s *study) { s.cfg.TrainRatio = 0.6 }},
		{"setting independence_statement", func(s *study) { s.cfg.IndependenceStatement = "An afterthought." }},
		{"extra baselines", func(s *study) { s.cfg.ExtraBaselines = []forecast.SeriesForecaster{s.model} }},
		{"case ours-00: it is missing", func(s *study) { s.cases = s.cases[1:] }},
		{"case ours-10: it has been added", func(s *study) { s.cases = studyCases("ours", 11, 120) }},
		{"case ours-04: its test part", func(s *study) { s.cases[4].Values[119] += 1e-6 }},
		{"case ours-04: its training part", func(s *study) { s.cases[4].Values[0] += 1e-6 }},
		{"case ours-05: its training part", func(s *study) {
			s.cases[5].Interventions = []forecast.Intervention{{Date: s.cases[5].Dates[83], Label: "a hint"}}
		}},
		{"case ours-04: its grouping", func(s *study) { s.cases[4].ClusterID = "north" }},
		{`model name: registered "oracle", now "tuned"`, func(s *study) { s.model = forecast.Func("tuned", s.model.Predict) }},
		{"model files[model/model.go]: the file has changed", func(s *study) { s.Write("model/model.go", "package tuned\n"); s.Commit() }},
		{"model files[model/tweak.go]", func(s *study) { s.Write("model/tweak.go", "package model\n") }},
	} {
		t.Run(tc.want, func(t *testing.T) {
			s := &study{Repo: base.Clone(), t: t, cases: studyCases("ours", 10, 120), cfg: base.cfg}
			s.model = forecast.SeriesFunc("oracle", func([]float64, int) []float64 { t.Error("the model was called"); return nil })
			tc.change(s)
			_, err := s.try(s.registered())
			wantRefusal(t, err, tc.want)
			if _, statErr := os.Stat(s.Path(runLog)); statErr == nil || !errors.Is(err, forecast.ErrInvalid) {
				t.Errorf("the refusal was logged, or is not ErrInvalid: %v", err)
			}
			if unreadable := tc.want == "format version 4"; errors.Is(err, pvu.ErrRefused) == unreadable {
				t.Errorf("%v should match ErrRefused: %v", err, !unreadable)
			}
		})
	}
}

func TestARegistrationThatCouldNeverRunIsRefused(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 1)
	s.cfg.ExtraBaselines = []forecast.SeriesForecaster{forecast.Func(pvu.Naive, s.model.Predict), nil}
	_, err := s.tryRegister(pvu.RegisterOptions{})
	wantRefusal(t, err, `cannot be named "naive"`, "extra baseline 2 is nil")
}

func TestSourcesMustBeCommittedAndMayBeNarrowed(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.Write("model/model.go", "package model\n")
	if _, err := s.tryRegister(pvu.RegisterOptions{Sources: []string{s.Path("model")}}); err != nil {
		t.Fatal(err)
	}
	s.Git("add", "registration.json")
	s.Git("commit", "--quiet", "--message", "Register")
	_, err := s.try(s.registered())
	wantRefusal(t, err, "sources are not committed", "model/model.go")

	s.Commit()
	s.Write("main.go", "package main\n")
	s.Write("model/README", "not code\n")
	wantClaim(t, s.run(s.registered()), pvu.Bronze)

	_, err = s.tryRegister(pvu.RegisterOptions{Sources: []string{s.Path("modle")}})
	wantRefusal(t, err, "modle", "check the path")
}

func TestTheRegisteredLogIsTheOnlyOne(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	ours := s.cases
	s.cases = studyCases("pilot", 2, 120)
	s.peek()
	s.cases = ours
	s.Write(".gitignore", runLog+"\n")
	s.register()

	opts := s.registered()
	opts.Log = s.Path("fresh.jsonl")
	_, err := s.try(opts)
	wantRefusal(t, err, "pins the run log")

	other := s.colleague()
	_, err = other.try(other.registered())
	wantRefusal(t, err, "has lost or changed 1 of the 1 entries")
	wantClaim(t, s.run(s.registered()), pvu.Bronze)
}

func TestRegisterReplacesOnlyAnUnusedRegistration(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.Write("notes.txt", "mine")
	for want, opts := range map[string]pvu.RegisterOptions{
		"is not from an earlier registration": {Out: s.Path("notes.txt")},
		"not in a git work tree":              {Out: filepath.Join(t.TempDir(), "registration.json")},
		"outside the work tree":               {Log: filepath.Join(t.TempDir(), "log")},
	} {
		_, err := s.tryRegister(opts)
		wantRefusal(t, err, want)
	}
	first := s.register()
	s.cfg.Seed++
	if second := s.register(); second.ID == first.ID || len(second.Warnings) > 0 {
		t.Errorf("second registration %s, warnings %v", second.ID, second.Warnings)
	}
	s.run(s.registered())
	_, err := s.tryRegister(pvu.RegisterOptions{})
	wantRefusal(t, err, "has been run")
}
