package forecast

import (
	"cmp"

	"github.com/holdout/holdout/internal/report"
)

func (c *Comparison) tidyTables() []report.TidyTable {
	type breakdownRow struct {
		by string
		BreakdownCell
	}
	// A point is a model's figure at the kth period or level.
	type point struct {
		model string
		k     int
		value float64
	}
	var cells []breakdownRow
	var running, below []point
	for _, b := range c.Breakdowns {
		for _, cell := range b.Cells {
			cells = append(cells, breakdownRow{b.By, cell})
		}
	}
	for _, s := range c.Models {
		for k, total := range s.Running {
			running = append(running, point{s.Name, k, total})
		}
		for k, share := range cmp.Or(s.Quantiles, new(QuantileScores)).Below {
			below = append(below, point{s.Name, k, share})
		}
	}
	tables := []report.TidyTable{
		report.NewTidy[report.TidyTable]("models", c.Models, tidyStanding),
		report.NewTidy[report.TidyTable]("pairs", c.Pairs, tidyPair),
	}
	if len(cells) > 0 {
		tables = append(tables, report.NewTidy[report.TidyTable]("breakdowns", cells, func(t *report.Tidy, row breakdownRow) {
			t.Text("by", row.by)
			t.Text("value", row.Value)
			t.Text("model", row.Model)
			t.Int("targets", row.Targets)
			t.Number("mean_loss", row.MeanLoss)
			t.Number("relative_loss", row.RelativeLoss)
		}))
	}
	if len(running) > 0 {
		tables = append(tables, report.NewTidy[report.TidyTable]("running", running, func(t *report.Tidy, row point) {
			t.Text("model", row.model)
			t.Text("period", c.periodLabel(row.k))
			t.Number("running_difference", row.value)
		}))
	}
	if len(below) > 0 {
		tables = append(tables, report.NewTidy[report.TidyTable]("calibration", below, func(t *report.Tidy, row point) {
			t.Text("model", row.model)
			t.Number("level", c.Levels[row.k])
			t.Number("share_below", row.value)
		}))
	}
	return append(tables, c.detail.tidyTables(c.Baseline)...)
}

func tidyStanding(t *report.Tidy, s Standing) {
	t.Text("model", s.Name)
	t.Int("rank", s.Rank)
	t.Int("targets", s.Targets)
	t.Number("submitted", s.Coverage)
	t.Int("skipped", s.Skipped)
	t.Number("mean_loss", s.MeanLoss)
	t.Number("relative_loss", s.RelativeLoss)
	t.Number("skill", s.Skill)
	t.Number("skill_low", s.SkillLow)
	t.Number("skill_high", s.SkillHigh)
	t.Number("win_rate", s.WinRate)
	t.Number("baseline_p", s.BaselineP)
	t.Bool("beats_baseline", s.BeatsBaseline)
	t.Text("against_baseline", string(s.AgainstBaseline))
	t.Int("ahead_of", s.AheadOf)
	t.Int("behind", s.Behind)
	t.Number("bias", s.Bias)
	if s.Metrics != nil {
		s.Metrics.tidy(t)
	}
	if q := s.Quantiles; q != nil {
		t.Number("dispersion", q.Dispersion)
		t.Number("overprediction", q.Overprediction)
		t.Number("underprediction", q.Underprediction)
		t.Number("median_absolute_error", q.MedianAbsoluteError)
		t.Number("coverage_50", q.Coverage50)
		t.Number("coverage_95", q.Coverage95)
	}
	if corp := s.CORP; corp != nil {
		t.Number("miscalibration", corp.Miscalibration)
		t.Number("discrimination", corp.Discrimination)
		t.Number("uncertainty", corp.Uncertainty)
	}
}

func tidyPair(t *report.Tidy, pair PairTest) {
	t.Text("first", pair.First)
	t.Text("second", pair.Second)
	t.Int("targets", pair.Targets)
	t.Number("difference", pair.Difference)
	t.Number("low", pair.Low)
	t.Number("high", pair.High)
	t.Number("p", pair.P)
	t.Int("skipped", pair.Skipped)
	t.Number("charged_p", pair.decidingP())
	t.Number("adjusted_p", pair.AdjustedP)
	t.Bool("significant", pair.Significant)
	t.Bool("reversed", pair.Reversed)
	t.Int("periods_won", pair.PeriodsWon)
	t.Int("periods_lost", pair.PeriodsLost)
	t.Int("periods", pair.Periods)
	t.Int("series_won", pair.SeriesWon)
	t.Int("series_lost", pair.SeriesLost)
	t.Int("series", pair.Series)
	t.Number("ahead_p", pair.AheadP)
	t.Text("verdict", string(pair.drawnVerdict()))
}
