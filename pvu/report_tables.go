package pvu

import (
	"cmp"
	"math"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/report"
)

// Tables returns the result's figures in tidy form, with a row for each:
//
//	criteria      level and criterion
//	overall       baseline
//	units         unit
//	unit_tests    unit and baseline
//	cases         case, skipped ones too
//	case_metrics  case and forecaster
//	case_tests    member of a cluster and baseline
//	scores        scorer and forecaster: overall, by unit and by case
//
// "scores" is there only for a result with [Result.Scores]. Every other table is
// always there, with the same columns. A case that is a unit by itself has its
// tests in "unit_tests".
func (r *Result) Tables() []casefmt.TidyTable {
	var caseTests []testRow
	unitTests := make([]testRow, 0, len(r.Units)*len(r.Baselines))
	metrics := make([]metricsRow, 0, len(r.Cases)*(1+len(r.Baselines)))
	for i := range r.Units {
		for _, name := range r.Baselines {
			unitTests = append(unitTests, testRow{"", r.Units[i].ID, name, r.Units[i].Tests[name]})
		}
	}
	for i := range r.Cases {
		c := &r.Cases[i]
		if c.Skipped {
			continue
		}
		metrics = append(metrics, metricsRow{c.ID, "model", r.Model.Name, c.Model})
		for _, name := range r.Baselines {
			metrics = append(metrics, metricsRow{c.ID, "baseline", name, c.Baselines[name]})
			if test := c.Tests[name]; test.Supplementary {
				caseTests = append(caseTests, testRow{c.ID, c.Unit, name, test})
			}
		}
	}
	tables := []casefmt.TidyTable{
		report.NewTidy[casefmt.TidyTable]("criteria", r.Criteria, tidyCriterion),
		report.NewTidy[casefmt.TidyTable]("overall", r.Baselines, r.tidyOverall),
		report.NewTidy[casefmt.TidyTable]("units", r.Units, tidyUnit),
		report.NewTidy[casefmt.TidyTable]("unit_tests", unitTests, tidyUnitTest),
		report.NewTidy[casefmt.TidyTable]("cases", r.Cases, tidyCase),
		report.NewTidy[casefmt.TidyTable]("case_metrics", metrics, func(t *report.Tidy, row metricsRow) {
			t.Text("case", row.id)
			t.Text("role", row.role)
			t.Text("forecaster", row.name)
			row.tidy(t)
		}),
		report.NewTidy[casefmt.TidyTable]("case_tests", caseTests, func(t *report.Tidy, row testRow) {
			t.Text("case", row.id)
			row.tidy(t)
		}),
	}
	if len(r.Scores) > 0 {
		tables = append(tables, r.scoresTable())
	}
	return tables
}

func (r *Result) scoresTable() casefmt.TidyTable {
	type row struct {
		scope, id, scorer, role, name string
		loss                          float64
	}
	var rows []row
	add := func(scope, id string, scores []Score) {
		for _, s := range scores {
			rows = append(rows, row{scope, id, s.Scorer, "model", r.Model.Name, s.Model})
			for _, name := range r.Baselines {
				rows = append(rows, row{scope, id, s.Scorer, "baseline", name, s.Baselines[name]})
			}
		}
	}
	add("overall", "", r.Scores)
	for i := range r.Units {
		add("unit", r.Units[i].ID, r.Units[i].Scores)
	}
	for i := range r.Cases {
		add("case", r.Cases[i].ID, r.Cases[i].Scores)
	}
	return report.NewTidy[casefmt.TidyTable]("scores", rows, func(t *report.Tidy, row row) {
		t.Text("scope", row.scope)
		t.Text("id", row.id)
		t.Text("scorer", row.scorer)
		t.Text("role", row.role)
		t.Text("forecaster", row.name)
		t.Number("loss", row.loss)
	})
}

type testRow struct {
	id, unit, baseline string
	Test
}

type metricsRow struct {
	id, role, name string
	Metrics
}

func tidyCriterion(t *report.Tidy, c Criterion) {
	t.Text("level", c.Level.String())
	t.Text("criterion", c.Code)
	t.Bool("met", c.Met)
	t.Text("needed", c.Needed)
	t.Text("found", c.Found)
	t.Text("remedy", c.Remedy)
}

func (r *Result) tidyOverall(t *report.Tidy, baseline string) {
	o := r.Overall[baseline]
	t.Text("baseline", baseline)
	t.Bool("beaten", o.Beaten)
	t.Number("relative_delta_mae", o.RelativeDeltaMAE)
	t.Number("delta_mae", o.DeltaMAE)
	t.Number("delta_mae_low", o.DeltaMAELow)
	t.Number("delta_mae_high", o.DeltaMAEHigh)
	t.Number("delta_rmse", o.DeltaRMSE)
	t.Number("directional_lift", o.DirectionalLift)
	t.Number("mean_gain", o.MeanGain)
	t.Number("gain_low", o.GainLow)
	t.Number("gain_high", o.GainHigh)
	t.Number("statistic", o.Statistic)
	t.Number("df", o.DF)
	t.Number("p", o.P)
	t.Int("wins", o.Wins)
	t.Int("losses", o.Losses)
	t.Int("ties", o.Ties)
	t.Int("untestable", o.Untestable)
}

func tidyUnit(t *report.Tidy, u UnitResult) {
	t.Text("unit", u.ID)
	t.Int("n_cases", len(u.Cases))
	t.Int("n_test", u.NTest)
	t.Number("n_effective", u.EffectiveN)
	u.Model.tidy(t)
	t.Number("commonest_direction", u.CommonestDirection)
	u.TurningPoints.tidy(t)
}

func tidyUnitTest(t *report.Tidy, row testRow) {
	row.tidy(t)
	t.Number("p_adj_holm", row.AdjustedP)
	t.Text("result", string(row.Result))
}

func (row testRow) tidy(t *report.Tidy) {
	t.Text("unit", row.unit)
	t.Text("baseline", row.baseline)
	t.Number("delta_mae", row.DeltaMAE)
	t.Number("delta_rmse", row.DeltaRMSE)
	t.Number("directional_lift", row.DirectionalLift)
	t.Number("gain", row.Gain)
	t.Number("statistic", row.Statistic)
	t.Number("df", row.DF)
	t.Number("p_raw", row.P)
}

func tidyCase(t *report.Tidy, c CaseResult) {
	t.Text("case", c.ID)
	t.Text("unit", c.Unit)
	t.Bool("synthetic", c.Synthetic)
	t.Bool("skipped", c.Skipped)
	t.Text("reason", c.Reason)
	t.Int("n_train", c.NTrain)
	t.Int("n_test", c.NTest)
	t.Number("scale", c.Scale)
	t.Number("commonest_direction", c.CommonestDirection)
	c.TurningPoints.tidy(t)
	t.Number("variance_tau", c.EarlyWarning.VarianceTau)
	t.Number("autocorrelation_tau", c.EarlyWarning.AutocorrelationTau)
	t.Number("consistency_cv", cmp.Or(c.Consistency, &Consistency{CV: math.NaN()}).CV)
}

func (m Metrics) tidy(t *report.Tidy) {
	t.Number("mae", m.MAE)
	t.Number("rmse", m.RMSE)
	t.Number("mape", m.MAPE)
	t.Int("mape_skipped", m.MAPESkipped)
	t.Number("directional_accuracy", m.DirectionalAccuracy)
	t.Int("clipped", m.Clipped)
}

func (tp TurningPointSkill) tidy(t *report.Tidy) {
	t.Int("n_true_turns", tp.NTrue)
	t.Int("n_predicted_turns", tp.NPredicted)
	t.Number("precision", tp.Precision)
	t.Number("recall", tp.Recall)
	t.Number("f1", tp.F1)
	t.Number("naive_f1", tp.NaiveF1)
	t.Number("mean_timing_error", tp.MeanTimingError)
}
