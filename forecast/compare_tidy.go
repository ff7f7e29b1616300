package forecast

import (
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
)

// longTables are those with several rows for each model.
func (c *Comparison) longTables() []safefile.File {
	tables := c.detail.tables(c.Baseline)
	if len(c.Breakdowns) > 0 {
		tables = append(tables, report.LongTable("breakdowns", "by,value,model,targets,mean_loss,relative_loss", func(add report.AddRow) {
			for _, b := range c.Breakdowns {
				for _, cell := range b.Cells {
					add([]string{b.By, cell.Value, cell.Model}, float64(cell.Targets), cell.MeanLoss, cell.RelativeLoss)
				}
			}
		}))
	}
	if c.shownPeriods() > 0 {
		tables = append(tables, report.LongTable("running", "model,period,running_difference", func(add report.AddRow) {
			for _, s := range c.Models {
				for k, total := range s.Running {
					add([]string{s.Name, c.periodLabel(k)}, total)
				}
			}
		}))
	}
	if c.hasQuantiles() {
		tables = append(tables, report.LongTable("calibration", "model,level,share_below", func(add report.AddRow) {
			for _, s := range c.Models {
				for k, share := range s.Quantiles.Below {
					add([]string{s.Name}, c.Levels[k], share)
				}
			}
		}))
	}
	return tables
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
	if m := s.Metrics; m != nil {
		t.Number("mae", m.MAE)
		t.Number("rmse", m.RMSE)
		t.Number("wape", m.WAPE)
		t.Number("smape", m.SMAPE)
		t.Number("mape", m.MAPE)
		t.Int("mape_undefined", m.MAPEUndefined)
		t.Number("mase", m.MASE)
		t.Int("mase_undefined", m.MASEUndefined)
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
	t.Number("charged_p", pair.ChargedP)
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
	t.Text("verdict", string(pair.Verdict))
}
