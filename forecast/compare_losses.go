package forecast

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/wording"
)

// A detail is what a comparison keeps for its report and leaves out of its JSON.
// It shares no memory with the table, which its owner may change.
type detail struct {
	rows []row
	// losses are in order of rank, by row of the table. The baseline's are nil unless the models have a skill.
	losses   []Column
	baseline []float64
	// periods are those of the panel, and series are the names of those among the rows.
	periods      []time.Time
	series       []string
	seriesColumn string
	inSteps      bool
	// targets has the series, time and origin of each row of the table, on request.
	targets  []*Factor[string]
	examples report.Figures
}

func (c *Comparison) keepDetail(p *panel) {
	d := &c.detail
	d.rows, d.seriesColumn, d.inSteps = p.rows, p.table.Series.Name, p.inSteps()
	for _, m := range p.models {
		losses := m.losses
		if p.table.Kind == ComputedLosses {
			losses = slices.Clone(losses)
		}
		if m == p.baseline && !p.hasNegativeLoss(p.rows) {
			d.baseline = losses
		}
		d.losses = append(d.losses, Column{m.name, losses})
	}
	for period := range p.periods {
		d.periods = append(d.periods, p.periodTime(period))
	}
	series := slices.Collect(runs(p.rows, bySeries))
	d.series = each(series, func(rows []row) string { return p.seriesName(rows[0]) })
	d.examples = c.examples(p, series)
	if p.opts.TargetLosses {
		times, origins := p.table.Time.texts(d.timeCell), p.table.Origin.texts(d.timeCell)
		if p.originsAsTimes {
			times, origins = origins, times
		}
		if !p.dated {
			times = &Factor[string]{Codes: each(p.to, func(step float64) int32 { return int32(step) })}
			for step := range slices.Max(times.Codes) + 1 {
				times.Values = append(times.Values, strconv.Itoa(int(step)))
			}
		}
		d.targets = []*Factor[string]{p.table.Series.texts(strings.Clone), times, origins}
	}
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

// tables has the losses by period and series, and by target on request.
func (d *detail) tables(baseline string) []safefile.File {
	if d.rows == nil {
		return nil
	}
	periods := make([][]row, len(d.periods))
	for _, r := range d.rows {
		periods[r.period] = append(periods[r.period], r)
	}
	tables := []safefile.File{
		d.meansTable("periods", "period", each(d.periods, d.timeCell), periods, baseline),
		d.meansTable("series", "series", d.series, slices.Collect(runs(d.rows, bySeries)), baseline),
	}
	if d.targets == nil {
		return tables
	}
	return append(tables, report.LongTable("targets", "model,series,time,origin,loss", func(add report.AddRow) {
		for _, model := range d.losses {
			for _, r := range d.rows {
				if i := int(r.index); !math.IsNaN(model.Values[i]) {
					add([]string{model.Name, d.targets[0].At(i), d.targets[1].At(i), d.targets[2].At(i)}, model.Values[i])
				}
			}
		}
	}))
}

func (d *detail) meansTable(name, column string, labels []string, groups [][]row, baseline string) safefile.File {
	return report.LongTable(name, "model,"+column+",targets,mean_loss,skill", func(add report.AddRow) {
		for _, model := range d.losses {
			for k, rows := range groups {
				all, skill := meansOf(rows, model.Values, model.Values), math.NaN()
				if d.baseline != nil && model.Name != baseline {
					both := meansOf(rows, model.Values, d.baseline)
					skill = 1 - both.own/both.other
				}
				if all.targets > 0 {
					add([]string{model.Name, labels[k]}, float64(all.targets), all.own, skill)
				}
			}
		}
	})
}
