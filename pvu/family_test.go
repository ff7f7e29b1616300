package pvu_test

import (
	"strings"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
)

// variant registers another model of the study in NAME.json, without committing it.
func (s *study) variant(name string, forecastOf shape) (*study, pvu.RunOptions, *pvu.Registration) {
	s.t.Helper()
	other := *s
	other.model = forecast.Func(name, other.oracle(forecastOf).Predict)
	opts := pvu.RunOptions{Registration: s.Path(name + ".json"), Out: s.Path("reports/" + name)}
	registration, err := other.tryRegister(pvu.RegisterOptions{Out: opts.Registration})
	if err != nil {
		s.t.Fatal(err)
	}
	return &other, opts, registration
}

func TestAModelAndItsAblationShareAlphaAndLeakNothing(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	full, fullOpts, _ := s.variant("full", nearlyPerfect)
	ablation, ablationOpts, registration := s.variant("ablation", offBy(0.002))
	wantText(t, registration.Warnings, "alpha_shared", "full.json")
	elsewhere := *s
	elsewhere.cases = studyCases("theirs", 2, 120)
	elsewhere.variant("unrelated", nearlyPerfect)
	s.Commit()
	uncommitted, uncommittedOpts, _ := s.variant("uncommitted", offBy(0.003))

	first := full.run(fullOpts)
	s.Remove("full.json") // the first run has fixed the family
	s.Commit()
	s.Write(runLog, s.Read(runLog)+"\n")
	for _, outcome := range []*pvu.RunResult{first, ablation.run(ablationOpts)} {
		wantClaim(t, outcome, pvu.Bronze)
		if len(outcome.Family) != 2 || outcome.Config.Statistics.Alpha != 0.025 || outcome.Provenance.Dirty {
			t.Errorf("family %+v at α = %v, %+v", outcome.Family, outcome.Config.Statistics.Alpha, outcome.Provenance)
		}
		if v := s.verify(outcome.Archive); !v.OK() || v.Level != pvu.Bronze || len(v.Family) != 2 {
			t.Errorf("verification %+v", v)
		}
	}
	wantText(t, s.Read("reports/ablation/report.md"), "family of 2 registrations", "0.025", "full (", "ablation (")
	wantLeaks(t, uncommitted.run(uncommittedOpts), 1, 2)
	if again := ablation.run(ablationOpts); !again.Checked || again.Level != pvu.Bronze {
		t.Errorf("a reproduction has level %v", again.Level)
	}
}

func TestARegistrationAfterARunIsNoMember(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	if alone := s.final(); len(alone.Family) > 0 || alone.Config.Statistics.Alpha != 0.05 {
		t.Errorf("family %+v at α = %v", alone.Family, alone.Config.Statistics.Alpha)
	}
	late, opts, _ := s.variant("late", offBy(0.002))
	s.Commit()
	wantLeaks(t, late.run(opts), 1, 2)
}

func TestAShareOfAlphaCanCostTheLevel(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	alone, err := pvu.Evaluate(t.Context(), s.cases, s.model, s.cfg)
	if err != nil {
		t.Fatal(err)
	}
	// This α is enough for one model, and half of it is not.
	s.cfg.Statistics.Alpha = 1.5 * alone.Overall[pvu.Naive].P
	full, opts, _ := s.variant("full", nearlyPerfect)
	s.variant("ablation", offBy(0.002))
	s.Commit()
	outcome := full.run(opts)
	for _, c := range outcome.Criteria {
		if c.Code == "across_unit_test" && c.Level == pvu.Bronze && c.Met {
			t.Errorf("%+v", c)
		}
	}
	if v := s.verify(outcome.Archive); !v.OK() || v.Level != pvu.NoLevel {
		t.Errorf("verification %+v", v)
	}
}

func TestAnArchiveMustHaveTheFamilyThatTheLogHas(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	full, opts, _ := s.variant("full", nearlyPerfect)
	s.variant("ablation", offBy(0.002))
	s.Commit()
	full.run(opts)
	s.Remove(".git/holdout")
	s.Write(runLog, strings.Replace(s.Read(runLog), `"family"`, `"unknown"`, 1))
	wantDifference(t, s.verify(opts.Out), "its family")
}
