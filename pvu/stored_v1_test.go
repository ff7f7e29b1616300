package pvu_test

import (
	"os"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

// The files in testdata/v1/pvu were written by the first release, and are never
// written again. A failure here means that users' own files would fail too.

func lastCycle() forecast.SeriesForecaster {
	return forecast.SeriesFunc("last_cycle", func(history []float64, steps int) []float64 {
		return history[len(history)-12:][:steps]
	})
}

const version1Study = "../testdata/v1/pvu"

// storedStudy commits the samples to a new repository.
func storedStudy(t *testing.T, dir string) *study {
	s := &study{Repo: testkit.NewRepo(t), t: t, model: lastCycle()}
	err := os.CopyFS(s.Dir, os.DirFS(dir))
	if err == nil {
		s.cases, _, err = casefmt.ReadCases(t.Context(), s.Path("cases"), casefmt.Options{})
	}
	if err == nil {
		s.cfg, err = pvu.ReadConfig(s.Path("archive/pvu.yaml"))
	}
	if err != nil {
		t.Fatal(err)
	}
	s.Commit()
	return s
}

func TestVersion1VerifiesAndReproduces(t *testing.T) {
	t.Parallel()
	s := storedStudy(t, version1Study)
	if s.cfg.Seed != 7 || s.cfg.WalkForward != 2 || s.cfg.Statistics.Alpha != 0.01 {
		t.Errorf("pvu.yaml gives %+v", s.cfg)
	}
	if v := s.verify(s.Path("archive")); !v.OK() || len(v.Warnings) > 0 || v.RunKind != pvu.RunRegistered {
		t.Errorf("a %s archive with differences %v and warnings %v", v.RunKind, v.Differences, v.Warnings)
	}
	log := s.Read(runLog)
	if outcome := s.run(s.registered()); !outcome.Reproduction || len(outcome.Leaks) > 0 || s.Read(runLog) != log {
		t.Errorf("reproduction %v, leaks %v, log %s", outcome.Reproduction, outcome.Leaks, s.Read(runLog))
	}
}

func TestVersion1LogStillRecognisesItsValues(t *testing.T) {
	t.Parallel()
	s := storedStudy(t, version1Study)
	rename(s)
	r, err := s.tryRegister(pvu.RegisterOptions{Out: s.Path("second.json")})
	if err != nil {
		t.Fatal(err)
	}
	for _, blocker := range r.Blockers {
		if blocker.Code == "clean" {
			return
		}
	}
	t.Errorf("renamed cases pass for new ones: %+v", r.Blockers)
}

func TestNewerVersionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	newer := strings.NewReplacer(`"format_version": 1`, `"format_version": 4`, `"format_version":1`, `"format_version":4`,
		"format_version: 1", "format_version: 4")
	for _, name := range []string{"registration.json", runLog, "archive/manifest.json", "archive/summary.json", "archive/pvu.yaml"} {
		s := storedStudy(t, version1Study)
		s.Write(name, newer.Replace(s.Read(name)))
		var err error
		switch name {
		case "registration.json", runLog:
			_, err = s.try(s.registered())
		case "archive/pvu.yaml":
			_, err = pvu.ReadConfig(s.Path(name))
		default:
			_, err = pvu.Verify(t.Context(), s.cases, s.Path("archive"), pvu.VerifyOptions{})
		}
		wantRefusal(t, err, strings.TrimPrefix(name, "archive/"), "version 4", "upgrade")
	}
}
