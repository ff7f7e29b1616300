package forecast

import (
	"math"
	"slices"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// PointMetrics are the usual figures of a model's points, on the targets of its mean loss. WAPE, SMAPE and MAPE are in percent.
type PointMetrics struct {
	MAE  float64 `json:"mae"`
	RMSE float64 `json:"rmse"`
	// WAPE is the total absolute error over the total size of the actual values.
	WAPE float64 `json:"wape"`
	// Bias is the mean of forecast − actual.
	Bias float64 `json:"bias"`
	// SMAPE is the mean [SymmetricPercentageError].
	SMAPE float64 `json:"smape"`
	// MAPE leaves out the MAPEUndefined targets whose actual value is 0.
	MAPE          float64 `json:"mape"`
	MAPEUndefined int     `json:"mape_undefined"`
	// MASE leaves out the MASEUndefined targets that have no scale: see [CompareOptions.Season].
	MASE          float64 `json:"mase"`
	MASEUndefined int     `json:"mase_undefined"`
}

func (p *panel) pointMetrics(m *entrant, targets int) *PointMetrics {
	var signed, absolute, squared, sizes, symmetric, relative, scaled float64
	var nonzero, withScale int
	losses, forecasts, actuals := m.losses, p.table.Models[m.column].Values, p.table.Actual
	for _, r := range p.rows {
		if math.IsNaN(losses[r.index]) {
			continue
		}
		predicted, y := forecasts[r.index], actuals[r.index]
		miss, size := math.Abs(predicted-y), math.Abs(y)
		signed += predicted - y
		absolute += miss
		squared += miss * miss
		sizes += size
		if miss > 0 {
			symmetric += miss / (math.Abs(predicted) + size)
		}
		if size > 0 {
			relative += miss / size
			nonzero++
		}
		if p.scales != nil && p.scales[r.index] > 0 {
			scaled += miss / p.scales[r.index]
			withScale++
		}
	}
	n := float64(targets)
	return &PointMetrics{
		MAE: absolute / n, RMSE: math.Sqrt(squared / n), WAPE: 100 * ratio(absolute, sizes), Bias: signed / n, SMAPE: 200 * symmetric / n,
		MAPE: 100 * ratio(relative, float64(nonzero)), MAPEUndefined: targets - nonzero,
		MASE: ratio(scaled, float64(withScale)), MASEUndefined: targets - withScale,
	}
}

func (m *PointMetrics) tidy(t *report.Tidy) {
	t.Number("mae", m.MAE)
	t.Number("rmse", m.RMSE)
	t.Number("wape", m.WAPE)
	t.Number("smape", m.SMAPE)
	t.Number("mape", m.MAPE)
	t.Int("mape_undefined", m.MAPEUndefined)
	t.Number("mase", m.MASE)
	t.Int("mase_undefined", m.MASEUndefined)
}

func (c *Comparison) hasMetrics() bool {
	return !slices.ContainsFunc(c.Models, func(s Standing) bool { return s.Metrics == nil })
}

func (c *Comparison) hasQuantiles() bool {
	return !slices.ContainsFunc(c.Models, func(s Standing) bool { return s.Quantiles == nil })
}

// aboutScoring says what was done to the forecasts and the losses, in sentences that each start with a space.
func (c *Comparison) aboutScoring() (text string) {
	if c.Log {
		text += " Forecasts and actual values are scored as log(1 + x), in every figure."
	}
	if c.Floor > 0 {
		text += " The log score has a floor: " + report.Exact(c.Floor) + " of each forecast is spread evenly over the outcomes."
	}
	if c.Season > 0 && c.Loss == "MASE" && !c.hasMetrics() {
		text += " MASE has a season of " + wording.Count(c.Season, "step") + "."
	}
	return text
}

// documentAlone is the report on one model.
func (c *Comparison) documentAlone(examples, breakdowns report.Section) report.Document {
	metrics := report.Section{Title: "Metrics"}
	metrics.Summarize(c.companionTable(), report.NewWarnings(c.Warnings).Rest())
	metrics.Add(c.calibrationFigures())
	return report.Document{
		Title:    c.title(),
		Verdict:  report.Verdict{Status: report.Undecided, Headline: c.Summary, Details: []string{c.scope()}},
		Sections: []report.Section{metrics, examples, breakdowns, c.withReading(report.Section{Title: "Method"}, nil)},
	}
}

// metricFields are the columns of a table of points, with the notes that they need.
func (c *Comparison) metricFields() (fields []field, notes []string) {
	fields = []field{
		{"MAE", func(s Standing) string { return digits(s.Metrics.MAE, 4) }},
		{"RMSE", func(s Standing) string { return digits(s.Metrics.RMSE, 4) }},
		{"WAPE", func(s Standing) string { return report.Percent(s.Metrics.WAPE / 100) }},
	}
	if c.Mode != ModeShared && c.Incomplete > 0 {
		notes = append(notes, "Each model's figures are on its own targets.")
	}
	if c.Season == 0 {
		return fields, notes
	}
	fields = append(fields,
		field{"sMAPE", func(s Standing) string { return report.Fixed(s.Metrics.SMAPE, 3) }},
		field{"MASE", func(s Standing) string { return report.Fixed(s.Metrics.MASE, 3) }})
	notes = append(notes, "MASE is scaled by the changes over "+wording.Count(c.Season, "step")+", up to each forecast's origin.")
	undefined := 0
	for _, s := range c.Models {
		undefined = max(undefined, s.Metrics.MASEUndefined)
	}
	if undefined > 0 {
		notes = append(notes, "It leaves out up to "+wording.Count(undefined, "target")+" with no such change.")
	}
	return fields, notes
}

// companionTable has the figures that stand beside the loss. It is empty for computed losses.
func (c *Comparison) companionTable() report.Tabular {
	figure := func(name string, of func(Standing) float64) field {
		return field{name, func(s Standing) string { return digits(of(s), 4) }}
	}
	fields := []field{modelField}
	share := func(name string, of func(*QuantileScores) float64) {
		if !math.IsNaN(of(c.Models[0].Quantiles)) {
			fields = append(fields, field{name, func(s Standing) string { return report.Percent(of(s.Quantiles)) }})
		}
	}
	var notes []string
	switch {
	case c.hasMetrics():
		fields, notes = c.metricFields()
		fields = slices.Insert(fields, 0, modelField)
	case c.hasQuantiles():
		if !math.IsNaN(c.Models[0].Quantiles.Dispersion) {
			fields = append(fields,
				figure("dispersion", func(s Standing) float64 { return s.Quantiles.Dispersion }),
				figure("over", func(s Standing) float64 { return s.Quantiles.Overprediction }),
				figure("under", func(s Standing) float64 { return s.Quantiles.Underprediction }))
		}
		fields = append(fields, figure("median's error", func(s Standing) float64 { return s.Quantiles.MedianAbsoluteError }))
		share("50% coverage", func(q *QuantileScores) float64 { return q.Coverage50 })
		share("95% coverage", func(q *QuantileScores) float64 { return q.Coverage95 })
	case !slices.ContainsFunc(c.Models, func(s Standing) bool { return s.CORP == nil }):
		fields = append(fields,
			figure("miscalibration", func(s Standing) float64 { return s.CORP.Miscalibration }),
			figure("discrimination", func(s Standing) float64 { return s.CORP.Discrimination }),
			figure("uncertainty", func(s Standing) float64 { return s.CORP.Uncertainty }))
	}
	if !math.IsNaN(c.Models[0].Bias) {
		fields = append(fields, field{"bias", func(s Standing) string { return digits(s.Bias, 3) }})
	}
	if len(fields) == 1 {
		return report.Tabular{}
	}
	table := c.modelTable(1, fields)
	table.Notes = notes
	if len(c.Models) > mostCharted {
		table.Title = "Each model"
	}
	return table
}
