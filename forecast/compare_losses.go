package forecast

import (
	"math"
	"strconv"
	"time"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// A detail is what a comparison keeps for its report and leaves out of its JSON.
// It shares no memory with the table, which its owner may change.
type detail struct {
	// models are in order of rank.
	models             []string
	byPeriod, bySeries grouping
	// periodTimes are those of byPeriod's groups, and seriesNames those of bySeries'.
	periodTimes  []time.Time
	seriesNames  []string
	seriesColumn string
	inSteps      bool
	// hasSkill is whether there is a baseline, and no negative loss.
	hasSkill bool
	// targets and their losses, a row of them for each model, are kept on request.
	targets  []Target
	losses   [][]float64
	examples []example
}

// A grouping holds a total for each model and each group of targets.
type grouping [][]lossTotal

// A lossTotal sums a model's losses on some targets. Own and rival sum its losses
// and those of [panel.rival] on the targets that both forecast.
type lossTotal struct {
	targets          int
	loss, own, rival float64
}

// rival returns the model that another is set against: the baseline, or else the
// leader. That model itself is set against the best of the rest.
func (p *panel) rival(model int) int {
	reference := p.baseline
	if reference < 0 {
		reference = p.ranking[0]
	}
	for _, m := range p.ranking {
		if model == reference && m != model {
			return m
		}
	}
	return reference
}

func (p *panel) detail() detail {
	models := len(p.ranking)
	d := detail{byPeriod: make(grouping, models), bySeries: make(grouping, models), inSteps: p.inSteps()}
	d.seriesColumn = p.table.Series.Name
	d.hasSkill = p.baseline >= 0 && !p.hasNegativeLoss(p.rows)
	for _, m := range p.ranking {
		d.models = append(d.models, p.losses[m].Name)
	}
	for period := range p.periods {
		d.periodTimes = append(d.periodTimes, p.periodTime(period))
	}
	rivals := make([][]float64, models)
	for i, m := range p.ranking {
		d.byPeriod[i], rivals[i] = make([]lossTotal, len(p.periods)), p.losses[p.rival(m)].Values
	}
	// The models are the inner loop, so that the rows are read from memory once.
	var series [][]row
	for rows := range runs(p.rows, bySeries) {
		series = append(series, rows)
		d.seriesNames = append(d.seriesNames, p.table.Series.At(int(rows[0].index)))
		for i, m := range p.ranking {
			d.bySeries[i] = append(d.bySeries[i], addLosses(d.byPeriod[i], rows, p.losses[m].Values, rivals[i]))
		}
	}
	d.examples = p.examples(series, d.bySeries[0])
	if p.opts.TargetLosses {
		d.targets, d.losses = p.targetLosses()
	}
	return d
}

// addLosses adds each row's losses to its period's total, and returns the total of all the rows.
func addLosses(periods []lossTotal, rows []row, own, rival []float64) (total lossTotal) {
	for i := range rows {
		r := &rows[i]
		one := lossTotal{1, own[r.index], own[r.index], rival[r.index]}
		if math.IsNaN(one.loss) {
			continue
		}
		if math.IsNaN(one.rival) {
			one.own, one.rival = 0, 0
		}
		periods[r.period], total = periods[r.period].plus(one), total.plus(one)
	}
	return total
}

func (a lossTotal) plus(b lossTotal) lossTotal {
	return lossTotal{a.targets + b.targets, a.loss + b.loss, a.own + b.own, a.rival + b.rival}
}

// running returns the [Standing.Running] of the ith model, up to each of the periods in ends.
func (c *Comparison) running(i int, ends []int) []float64 {
	running := make([]float64, len(ends))
	if reference, _ := c.reference(); i == reference {
		return running
	}
	var difference float64
	next := 0
	for k, end := range ends {
		for ; next <= end; next++ {
			difference += c.detail.byPeriod[i][next].own - c.detail.byPeriod[i][next].rival
		}
		running[k] = difference
	}
	return running
}

func (p *panel) targetLosses() (targets []Target, losses [][]float64) {
	targets = make([]Target, len(p.rows))
	for i, r := range p.rows {
		targets[i] = p.target(r)
	}
	for _, m := range p.ranking {
		values := make([]float64, len(p.rows))
		for i, r := range p.rows {
			values[i] = p.losses[m].Values[r.index]
		}
		losses = append(losses, values)
	}
	return targets, losses
}

// target returns a row's target as it was given. An undated one gets its step.
func (p *panel) target(r row) Target {
	target := p.table.Target(int(r.index))
	if p.originsAsTimes {
		target.Time, target.Origin = target.Origin, target.Time
	}
	if !p.dated {
		target.Time = Step(int64(r.to))
	}
	return target
}

func (d *detail) timeCell(when time.Time) string {
	switch {
	case when.IsZero():
		return ""
	case d.inSteps:
		return strconv.FormatInt(when.Unix(), 10)
	}
	return wording.Date(when.UTC())
}

// A lossRow names a row of a tidy table by the indices of its model, and of its group or target.
type lossRow struct{ model, at int32 }

func (d *detail) tidyTables(baseline string) []report.TidyTable {
	if len(d.models) == 0 {
		return nil
	}
	periods := make([]string, len(d.periodTimes))
	for i, when := range d.periodTimes {
		periods[i] = d.timeCell(when)
	}
	tables := []report.TidyTable{
		d.tidyTotals("periods", "period", periods, d.byPeriod, baseline),
		d.tidyTotals("series", "series", d.seriesNames, d.bySeries, baseline),
	}
	if d.targets != nil {
		tables = append(tables, d.tidyTargets())
	}
	return tables
}

func (d *detail) tidyTotals(name, column string, labels []string, totals grouping, baseline string) report.TidyTable {
	var rows []lossRow
	for m := range totals {
		for at, total := range totals[m] {
			if total.targets > 0 {
				rows = append(rows, lossRow{int32(m), int32(at)})
			}
		}
	}
	return report.NewTidy[report.TidyTable](name, rows, func(t *report.Tidy, row lossRow) {
		total, skill := totals[row.model][row.at], math.NaN()
		if d.hasSkill && d.models[row.model] != baseline {
			skill = 1 - total.own/total.rival
		}
		t.Text("model", d.models[row.model])
		t.Text(column, labels[row.at])
		t.Int("targets", total.targets)
		t.Number("mean_loss", total.loss/float64(total.targets))
		t.Number("skill", skill)
	})
}

func (d *detail) tidyTargets() report.TidyTable {
	var rows []lossRow
	for m := range d.losses {
		for at, loss := range d.losses[m] {
			if !math.IsNaN(loss) {
				rows = append(rows, lossRow{int32(m), int32(at)})
			}
		}
	}
	// Millions of rows share a few times.
	cells := map[time.Time]string{}
	cell := func(when time.Time) string {
		text, known := cells[when]
		if !known {
			text = d.timeCell(when)
			cells[when] = text
		}
		return text
	}
	return report.NewTidy[report.TidyTable]("targets", rows, func(t *report.Tidy, row lossRow) {
		target := d.targets[row.at]
		t.Text("model", d.models[row.model])
		t.Text("series", target.Series)
		t.Text("time", cell(target.Time))
		t.Text("origin", cell(target.Origin))
		t.Number("loss", d.losses[row.model][row.at])
	})
}
