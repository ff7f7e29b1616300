package forecast

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/holdout/holdout/internal/wording"
)

const (
	// minUnits and minHorizons are the least evidence for a calibrated test:
	// so many units, and so many times the span of one forecast.
	minUnits    = 5
	minHorizons = 4
	// With fewer spans than ampleHorizons, a test over time has little power.
	ampleHorizons = 20
	// maxPeriods bounds the cost of the cosine variance.
	// Merging periods beyond it loses no power to speak of.
	maxPeriods = 10_000
)

// A design divides rows into the units that are tested.
type design struct {
	design Design
	rows   []row
	// unitOf holds the unit of each row.
	unitOf                 []int32
	units, horizon, series int
	independence           string
	// obstacle completes "no winner can be named, as …". It is empty for a calibrated design.
	obstacle string
	// untested is set if not even uncalibrated p-values are given.
	untested bool
	warnings []Warning
}

// pool returns a model's loss in each unit. A unit's total is divided by the mean
// size of a unit and not by its own, so that the mean over units is the mean over
// targets: the tests are about the figure that the models are ranked by.
func (d *design) pool(losses []float64) []float64 {
	totals, meanSize := make([]float64, d.units), float64(len(d.rows))/float64(d.units)
	for i, r := range d.rows {
		totals[d.unitOf[i]] += losses[r.index] / meanSize
	}
	return totals
}

// chooseDesign looks only at the layout of the targets and never at the
// losses, so that the choice cannot favour a result.
func (p *panel) chooseDesign(rows []row) design {
	d := p.divide(rows)
	if p.unclear != "" {
		d.withhold(p.unclear)
	}
	return d
}

// preferPairwise leaves the shared targets if they are under half of all and too few for
// a verdict, while all would allow one. A ranking on such a remnant says little about the rest.
func (p *panel) preferPairwise() {
	if p.opts.Sequential || len(p.losses) < 3 || p.shared >= p.incomplete {
		return
	}
	if p.shared > 0 && p.chooseDesign(p.rows).obstacle == "" {
		return
	}
	wide := *p
	wide.rows, wide.opts.Pairwise = p.offered, true
	if wide.chooseDesign(wide.rows).obstacle != "" || wide.checkRatios() != nil {
		return
	}
	figures, _ := wide.figures(wide.rows)
	if slices.ContainsFunc(figures, func(s Standing) bool { return math.IsNaN(s.RelativeLoss) }) {
		return
	}
	*p = wide
	for i := range p.rows {
		p.rows[i].leftOut = false
	}
	p.warnings = append(p.warnings, Warning{Code: "few_shared", Message: fmt.Sprintf(
		"only %s of %s have a forecast from every model, so each pair is compared on those that the two share, as with CompareOptions.Pairwise",
		wording.Int(p.shared), wording.Count(len(p.rows), "target"))})
}

func (d *design) withhold(obstacle string) {
	d.obstacle, d.untested, d.independence, d.warnings = obstacle, true, "Nothing is tested.", nil
}

func (p *panel) divide(rows []row) design {
	across := byRuns(DesignAcrossSeries, rows, bySeries)
	series := across.units
	across.series = series
	across.independence = fmt.Sprintf("The %d series are treated as independent, as declared. "+
		"Losses within a series may depend on each other in any way.", series)
	if p.opts.IndependentSeries && series >= minUnits {
		return across
	}
	across.independence = fmt.Sprintf("Nothing is known to be independent. "+
		"The p-values treat the %d series as if they were, and are too small if a shock moves several.", series)
	if p.opts.Relative {
		across.obstacle = "the series are not declared independent (CompareOptions.IndependentSeries)"
		if series < minUnits {
			across.obstacle = fmt.Sprintf("a test across series needs at least %d of them, not %d", minUnits, series)
		}
		return across
	}
	d := p.overTime(rows, across.unitOf, series)
	short := d.units/d.horizon < ampleHorizons
	need := max(minUnits, minHorizons*d.horizon)
	// Series that each have one origin want more origins, more than a way to line up their steps.
	singlePaths := p.unaligned && p.hasOrigins && hasOneOriginEach(rows)
	if unknown := p.unknownTiming(); unknown != "" && !singlePaths {
		d.withhold(unknown)
	} else if d.units < need || singlePaths {
		d = p.uncalibrated(d, need, across.independence)
	}
	switch {
	case p.opts.IndependentSeries:
		d.warnings = append(d.warnings, Warning{Code: "few_series", Message: fmt.Sprintf(
			"a verdict across independent series needs at least %d of them, not %d", minUnits, series)})
	case (short || d.untested) && series >= minUnits:
		d.warnings = append(d.warnings, Warning{Code: "undeclared_series", Message: fmt.Sprintf(
			"the backtest has %d series: if no shock moves several of them, "+
				"declare them independent to test across them (CompareOptions.IndependentSeries)", series)})
	}
	return d
}

// byRuns makes a unit of each stretch of rows with the same key.
func byRuns(kind Design, rows []row, key func(row) float64) design {
	d := design{design: kind, rows: rows, unitOf: make([]int32, 0, len(rows)), horizon: 1}
	for run := range runs(rows, key) {
		for range run {
			d.unitOf = append(d.unitOf, int32(d.units))
		}
		d.units++
	}
	return d
}

// overTime overwrites unitOf.
func (p *panel) overTime(rows []row, unitOf []int32, series int) design {
	d := design{design: DesignOverTime, rows: rows, unitOf: unitOf, series: series}
	d.mergePeriods(len(p.periods))
	d.horizon = max(d.overlap(), p.opts.Horizon)
	keyName := "date"
	if p.hasOrigins {
		keyName = "origin"
	}
	d.independence = fmt.Sprintf("Losses are pooled by %s into %d periods, and only periods far apart are treated as independent.", keyName, d.units)
	if d.horizon > 1 {
		d.independence += fmt.Sprintf(" Forecasts overlap across %d periods.", d.horizon)
	}
	if series > 1 {
		d.independence += fmt.Sprintf(" The %d series may be correlated, and the result is about these series.", series)
	}
	if series > 1 && cmp.Or(p.opts.Steps, p.table.Steps) == OwnSteps {
		d.independence += " Having no dates, they are lined up at their last origins."
	}
	return d
}

// uncalibrated is what can still be shown when there are too few periods.
func (p *panel) uncalibrated(short design, need int, acrossSeries string) design {
	d := byRuns(DesignSinglePath, short.rows, byDate)
	d.independence = "Nothing is known to be independent. The p-values treat the dates as if they were, and can be far too small."
	oneOrigin := "all forecasts come from one origin"
	if short.series > 1 {
		d = byRuns(DesignAcrossSeries, short.rows, bySeries)
		d.independence, oneOrigin = acrossSeries, "each series was forecast from one origin"
	}
	d.series = short.series
	if p.hasOrigins && hasOneOriginEach(d.rows) {
		d.obstacle = oneOrigin
		d.warnings = []Warning{{Code: "single_origin",
			Message: "a path forecast from one origin is in effect one observation, however long it is, " +
				"so equally good models often differ with a tiny p-value, under any variance estimator: forecast from more origins"}}
		return d
	}
	d.obstacle = "the backtest covers too few separate periods"
	d.warnings = []Warning{{Code: "few_origins", Message: fmt.Sprintf(
		"the backtest has %s and a forecast spans %d, so a test over time needs at least %d: forecast from more origins",
		wording.Count(short.units, "period"), short.horizon, need)}}
	return d
}

func hasOneOriginEach(rows []row) bool {
	for series := range runs(rows, bySeries) {
		if slices.ContainsFunc(series, func(r row) bool { return r.from != series[0].from }) {
			return false
		}
	}
	return true
}

// mergePeriods makes the units, merging neighbouring periods up to about the size
// of the fullest. If a few dates held most of the rows, the many sparse ones
// would promise degrees of freedom that the mean does not have.
func (d *design) mergePeriods(periods int) {
	sizes := make([]int, periods)
	for _, r := range d.rows {
		sizes[r.period]++
	}
	full := max(slices.Max(sizes), (len(d.rows)+maxPeriods-1)/maxPeriods)
	units, held := make([]int32, periods), 0
	d.units = 1
	for period, size := range sizes {
		if size > 0 && 2*held+size > 2*full {
			d.units++
			held = 0
		}
		held += size
		units[period] = int32(d.units - 1)
	}
	for i, r := range d.rows {
		d.unitOf[i] = units[r.period]
	}
}

// overlap returns the least h such that no two units that are h or more apart
// have errors made over the same stretch of time.
func (d *design) overlap() int {
	earliest, latest := slices.Repeat([]float64{math.Inf(1)}, d.units+1), slices.Repeat([]float64{math.Inf(-1)}, d.units)
	for i, r := range d.rows {
		u := d.unitOf[i]
		earliest[u], latest[u] = min(earliest[u], r.from), max(latest[u], r.to)
	}
	horizon := 1
	for u := d.units - 1; u >= 0; u-- {
		earliest[u] = min(earliest[u], earliest[u+1]) // now the earliest origin in unit u or any later one
		if u+horizon < d.units && earliest[u+horizon] < latest[u] {
			horizon = sort.SearchFloat64s(earliest[u:], latest[u])
		}
	}
	return horizon
}
