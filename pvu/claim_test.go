package pvu_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
)

// betterBy has the right shape, and an MAE that is lower than naive's by the given share.
func betterBy(share float64) shape {
	return func(_ int, actual []float64) []float64 {
		naive := 0.0
		for _, v := range actual {
			naive += math.Abs(v-0.5) / float64(len(actual))
		}
		return shifted(actual, (1-share)*naive)
	}
}

// perfectOn has F1 1 on the first n cases, and is naive, with F1 0, on the rest.
func perfectOn(n int) shape {
	return func(i int, actual []float64) []float64 {
		if i < n {
			return nearlyPerfect(i, actual)
		}
		return slices.Repeat([]float64{0.5}, len(actual))
	}
}

// replicator is someone else's study of the same model on n other cases.
func replicator(t *testing.T, n int) *study {
	s := newStudy(t, 0)
	s.cases, s.by = studyCases("theirs", n, 120), "second lab"
	return s
}

func TestLevelIsEarnedAndLostByEachNumberAlone(t *testing.T) {
	t.Parallel()
	replication := replicator(t, 20).final().Archive
	for _, tc := range []struct {
		name          string
		units, length int
		model         shape
		want          pvu.Level
		missed        string
	}{
		{"one unit short of bronze", 9, 120, nearlyPerfect, pvu.NoLevel, "units"},
		{"bronze", 10, 120, nearlyPerfect, pvu.Bronze, "units"},
		{"one unit short of silver", 19, 120, nearlyPerfect, pvu.Bronze, "units"},
		{"silver with F1 0.50", 20, 120, perfectOn(10), pvu.Silver, ""},
		{"one unit short of gold", 29, 120, nearlyPerfect, pvu.Silver, "units"},
		{"gold with F1 0.70", 30, 120, perfectOn(21), pvu.Gold, ""},
		{"two units gain", 10, 120, perfectOn(2), pvu.NoLevel, "across_unit_test"},
		{"no unit is significant", 10, 120, betterBy(0.011), pvu.NoLevel, "winning_units"},
		{"4.9% better", 20, 400, betterBy(0.049), pvu.Bronze, "relative_delta_mae"},
		{"9.9% better", 30, 400, betterBy(0.099), pvu.Silver, "relative_delta_mae"},
		{"F1 0.45", 20, 120, perfectOn(9), pvu.Bronze, "turning_point_f1"},
		{"F1 0.67", 30, 120, perfectOn(20), pvu.Silver, "turning_point_f1"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if testing.Short() && tc.length > 120 {
				t.Skip("its series are long")
			}
			s := newStudy(t, 0)
			s.cases, s.model = studyCases("ours", tc.units, tc.length), s.oracle(tc.model)
			s.register()
			opts := s.registered()
			if tc.units > 20 {
				opts.Replication = replication
			}
			result := s.run(opts)
			if wantClaim(t, result, tc.want, strings.Fields(tc.missed)...); tc.want != pvu.Gold {
				return
			}
			if v := s.verify(result.Archive); v.Level != pvu.Gold || len(v.Warnings) != 1 || v.Warnings[0].Code != "replication_unchecked" {
				t.Errorf("verified as %v, with the warnings %v", v.Level, v.Warnings)
			}
		})
	}
}

func TestBronzeIsLostByAHigherMAEAlone(t *testing.T) {
	t.Parallel()
	// One bad case outweighs the rest in MAE. Its wild training part keeps its gain small.
	s := newStudy(t, 10)
	for k := range 80 {
		s.cases[0].Values[k] = float64(k % 2)
	}
	s.model = s.oracle(func(i int, actual []float64) []float64 {
		if i == 0 {
			return shifted(actual, 0.4)
		}
		return betterBy(0.6)(i, actual)
	})
	wantClaim(t, s.final(), pvu.NoLevel, "relative_delta_mae")
}

func TestSilverIsLostToOneUnbeatenBaseline(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 20)
	rival := s.oracle(func(_ int, actual []float64) []float64 { return actual })
	s.cfg.ExtraBaselines = []forecast.SeriesForecaster{forecast.Func("rival", rival.Predict)}
	outcome := s.final()
	wantClaim(t, outcome, pvu.Bronze, "across_unit_test", "winning_units")
	if v := s.verify(outcome.Archive); !v.OK() {
		t.Errorf("an archive with an extra baseline: %v", v.Differences)
	}
}

func overlapWindows(s *study) { s.cases[1].Dates = s.cases[0].Dates }

func TestLevelIsLostByEachTermAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	for _, tc := range []struct {
		name   string
		change func(*study)
		missed string
	}{
		{"a synthetic source", func(s *study) { s.cases[3].Source = "Synthetic, made by a script" }, "real_data"},
		{"is_synthetic", func(s *study) { s.cases[3].Synthetic = true }, "real_data"},
		{"a sample's id", func(s *study) { s.cases[9].ID = "sample_case_001" }, "real_data"},
		{"no licence", func(s *study) { s.cases[3].License = "" }, "metadata"},
		{"no note field", func(s *study) { s.cases[3].Absent = []string{"note"} }, "metadata"},
		{"overlapping networks", func(s *study) { s.cases[0].Nodes, s.cases[1].Nodes = []string{"a", "b"}, []string{"b", "c"} }, "independent"},
		{"a shared shock", func(s *study) { s.cases[0].Shocks, s.cases[5].Shocks = []string{"flood"}, []string{"flood"} }, "independent"},
		{"overlapping windows", overlapWindows, "independent"},
		{"a loosened alpha", func(s *study) { s.cfg.Statistics.Alpha = 0.051 }, "strict_settings"},
		{"a shorter test part", func(s *study) { s.cfg.TrainRatio = 0.71 }, "strict_settings"},
		{"a wider tolerance", func(s *study) { s.cfg.TurningPoints.Tolerance = 4 }, "strict_settings"},
		{"a lower order", func(s *study) { s.cfg.TurningPoints.Order = 1 }, "strict_settings"},
		{"a lower prominence", func(s *study) { s.cfg.TurningPoints.MinProminence = 0.01 }, "strict_settings"},
		{"walk-forward from a file", func(s *study) { s.cfg.WalkForward, s.model = 1, s.table() }, "forecast_source"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newStudy(t, 10)
			tc.change(s)
			registration := s.register()
			if registration.Attainable != pvu.NoLevel || registration.Blockers[0].Code != tc.missed {
				t.Errorf("the registration foresaw %v, for %+v", registration.Attainable, registration.Blockers)
			}
			outcome := s.run(s.registered())
			wantClaim(t, outcome, pvu.NoLevel, tc.missed)
			if outcome.LevelByNumbers != pvu.Bronze {
				t.Errorf("level by the numbers %v, want bronze", outcome.LevelByNumbers)
			}
		})
	}
}

// table holds nearly perfect forecasts of the test parts.
func (s *study) table() forecast.SeriesForecaster {
	var rows []casefmt.ForecastRow
	for _, c := range s.cases {
		for k := 84; k < len(c.Values); k++ {
			rows = append(rows, casefmt.ForecastRow{CaseID: c.ID, Date: c.Dates[k], Value: c.Values[k] + 0.001})
		}
	}
	return pvu.Table("a table", rows)
}

func TestStatementAndStricterSettingsKeepTheLevel(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	overlapWindows(s)
	s.cfg.IndependenceStatement, s.cfg.Statistics.Alpha, s.cfg.TurningPoints.Tolerance = "Separate islands.", 0.01, 2
	s.register()
	s.cfg.IndependenceStatement = "" // the registration has it
	opts := s.registered()
	opts.Deviations = []string{"Ran a week late."}
	wantClaim(t, s.run(opts), pvu.Bronze)
	for _, text := range []string{"Separate islands", "Ran a week late"} {
		if !strings.Contains(s.Read("reports/run-1/report.md"), text) {
			t.Errorf("the report lacks %q", text)
		}
	}
}

func TestUnregisteredRunsEarnNothing(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	rehearsal, exploratory := s.run(pvu.RunOptions{}), s.run(pvu.RunOptions{OpenTest: true})
	wantClaim(t, rehearsal, pvu.NoLevel)
	wantClaim(t, exploratory, pvu.NoLevel, "registered")
	if rehearsal.RunKind != pvu.RunRehearsal || rehearsal.Cases[0].NTotal != 84 || exploratory.RunKind != pvu.RunExploratory {
		t.Errorf("a %s of %d points, then a %s", rehearsal.RunKind, rehearsal.Cases[0].NTotal, exploratory.RunKind)
	}
}

func TestGoldNeedsAReplicationThatCounts(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	s := newStudy(t, 30)
	first := s.final()
	wantClaim(t, first, pvu.Silver, "replicated")
	// A replication comes later, and is offered to a reproduction.
	offer := func(theirs *study, archive string) *pvu.RunResult {
		opts := s.registered()
		opts.Out, opts.Replication, opts.ReplicationCases = first.Archive, archive, theirs.cases
		return s.run(opts)
	}
	good := replicator(t, 20)
	archive := good.final().Archive
	outcome := offer(good, archive)
	wantClaim(t, outcome, pvu.Gold)
	if !outcome.Replication.Recomputed || len(outcome.Notices) != 1 {
		t.Errorf("replication %+v, notices %v", outcome.Replication, outcome.Notices)
	}
	good.cases[0].Values[100] += 0.01
	wantClaim(t, offer(good, archive), pvu.Silver, "replicated")

	for problem, change := range map[string]func(*study){
		"the same person": func(r *study) { r.by = " First  Lab" },
		"level is bronze": func(r *study) { r.cases = r.cases[:19] },
		"another model":   func(r *study) { r.model = forecast.Func("other", r.model.Predict) },
		"shares cases":    func(r *study) { r.cases[4].Values = s.cases[7].Values },
		"not clean":       (*study).peek,
	} {
		theirs := replicator(t, 20)
		change(theirs)
		outcome := offer(theirs, theirs.final().Archive)
		wantClaim(t, outcome, pvu.Silver, "replicated")
		if got := outcome.Replication.Problems; len(got) == 0 || !strings.Contains(got[0], problem) {
			t.Errorf("problems %q, want %q", got, problem)
		}
	}
}
