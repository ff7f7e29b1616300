package forecast

import (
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
	kind Design
	rows []row
	// periods has the stretch of each of the panel's periods, and over time unitOf has its unit.
	periods                []stretch
	unitOf                 []int32
	units, horizon, series int
	// filledPeriods counts those that have targets.
	filledPeriods int
	independence  string
	// obstacle completes "no winner can be named, as …". It is empty for a calibrated design.
	obstacle string
	// untested is set if not even uncalibrated p-values are given.
	untested bool
	warnings
}

// A stretch is the time from the earliest origin of some targets to their latest date.
type stretch struct {
	targets  int
	from, to float64
}

var noStretch = stretch{0, math.Inf(1), math.Inf(-1)}

func (s stretch) hasTargets() bool { return s.targets > 0 }

func (s *stretch) add(other stretch) {
	s.targets += other.targets
	if other.from < s.from {
		s.from = other.from
	}
	if other.to > s.to {
		s.to = other.to
	}
}

// stretches returns that of the rows in each period, and their number of series.
func (p *panel) stretches(rows []row) (periods []stretch, series int) {
	periods = slices.Repeat([]stretch{noStretch}, len(p.periods))
	for own := range runs(rows, bySeries) {
		series++
		for _, r := range own {
			periods[r.period].add(stretch{1, p.origin(r), p.date(r)})
		}
	}
	return periods, series
}

// chooseDesign looks only at the layout of the targets and never at the
// losses, so that the choice cannot favour a result.
func (p *panel) chooseDesign(rows []row) *design {
	d := &design{rows: rows}
	d.periods, d.series = p.stretches(rows)
	d.filledPeriods = count(d.periods, stretch.hasTargets)
	switch {
	case p.opts.IndependentSeries && d.series >= minUnits:
		d.acrossSeries()
		d.independence = fmt.Sprintf("The %d series are treated as independent, as declared. "+
			"Losses within a series may depend on each other in any way.", d.series)
	case p.opts.Relative && d.series >= minUnits:
		d.acrossSeries()
		d.obstacle = "the series are not declared independent (CompareOptions.IndependentSeries)"
	case p.opts.Relative:
		d.acrossSeries()
		d.obstacle = fmt.Sprintf("a test across series needs at least %d of them, not %d", minUnits, d.series)
	default:
		p.tryOverTime(d)
	}
	if p.unclear != "" {
		d.withhold(p.unclear)
	}
	return d
}

func (d *design) withhold(obstacle string) {
	d.obstacle, d.untested, d.independence, d.warnings = obstacle, true, "Nothing is tested.", nil
}

// testsOverTime reports whether the periods are units that can bear a verdict.
func (d *design) testsOverTime() bool { return d.kind == DesignOverTime && d.obstacle == "" }

func (d *design) acrossSeries() {
	d.kind, d.units, d.horizon = DesignAcrossSeries, d.series, 1
	d.independence = fmt.Sprintf("Nothing is known to be independent. "+
		"The p-values treat the %d series as if they were, and are too small if a shock moves several.", d.series)
}

func (p *panel) tryOverTime(d *design) {
	units := d.mergePeriods()
	d.kind, d.units, d.horizon = DesignOverTime, len(units), max(overlap(units), p.opts.Horizon)
	d.independence = p.aboutPooling(d)
	short, need := d.units/d.horizon < ampleHorizons, max(minUnits, minHorizons*d.horizon)
	// Series that each have one origin want more origins, more than a way to line up their steps.
	singlePaths := p.unaligned && p.hasOneOriginEach(d.rows)
	if unknown := p.unknownTiming(); unknown != "" && !singlePaths {
		d.withhold(unknown)
	} else if d.units < need || singlePaths {
		p.fallBack(d, need)
	}
	switch {
	case p.opts.IndependentSeries:
		d.warn("few_series", "a verdict across independent series needs at least %d of them, not %d", minUnits, d.series)
	case (short || d.untested) && d.series >= minUnits:
		d.warn("undeclared_series", "the backtest has %d series: if no shock moves several of them, "+
			"declare them independent to test across them (CompareOptions.IndependentSeries)", d.series)
	}
}

func (p *panel) aboutPooling(d *design) string {
	key := "date"
	if p.hasOrigins {
		key = "origin"
	}
	text := fmt.Sprintf("Losses are pooled by %s into %d periods, and only periods far apart are treated as independent.", key, d.units)
	if d.horizon > 1 {
		text += fmt.Sprintf(" Forecasts overlap across %d periods.", d.horizon)
	}
	if d.series > 1 {
		text += fmt.Sprintf(" The %d series may be correlated, and the result is about these series.", d.series)
	}
	if d.series > 1 && p.hasSteps(OwnSteps) {
		text += " Having no dates, they are lined up at their last origins."
	}
	return text
}

// fallBack leaves what can still be shown when there are too few periods.
func (p *panel) fallBack(d *design, need int) {
	if p.hasOneOriginEach(d.rows) {
		d.obstacle = "all forecasts come from one origin"
		if d.series > 1 {
			d.obstacle = "each series was forecast from one origin"
		}
		d.warn("single_origin", "a path forecast from one origin is in effect one observation, however long it is, "+
			"so equally good models often differ with a tiny p-value, under any variance estimator: forecast from more origins")
	} else {
		d.obstacle = "the backtest covers too few separate periods"
		d.warn("few_origins", "the backtest has %s and a forecast spans %d, so a test over time needs at least %d: forecast from more origins",
			wording.Count(d.units, "period"), d.horizon, need)
	}
	if d.series > 1 {
		d.acrossSeries()
		return
	}
	d.kind, d.units, d.horizon = DesignSinglePath, len(p.distinctDates(d.rows)), 1
	d.independence = "Nothing is known to be independent. The p-values treat the dates as if they were, and can be far too small."
}

func (p *panel) hasOneOriginEach(rows []row) bool {
	for i := 1; i < len(rows); i++ {
		if rows[i].series == rows[i-1].series && rows[i].period != rows[i-1].period {
			return false
		}
	}
	return p.hasOrigins
}

// mergePeriods makes the units, merging neighbouring periods up to about the size
// of the fullest. If a few dates held most of the rows, the many sparse ones
// would promise degrees of freedom that the mean does not have.
func (d *design) mergePeriods() []stretch {
	full := (len(d.rows) + maxPeriods - 1) / maxPeriods
	for _, period := range d.periods {
		full = max(full, period.targets)
	}
	units := append(make([]stretch, 0, min(len(d.periods), len(d.rows), maxPeriods)), noStretch)
	d.unitOf = make([]int32, len(d.periods))
	for i, period := range d.periods {
		if period.hasTargets() && 2*units[len(units)-1].targets+period.targets > 2*full {
			units = append(units, noStretch)
		}
		units[len(units)-1].add(period)
		d.unitOf[i] = int32(len(units) - 1)
	}
	return units
}

// overlap returns the least h such that no two units that are h or more apart
// have errors made over the same stretch of time.
func overlap(units []stretch) int {
	// earliest[u] is the earliest origin in unit u or any later one.
	earliest, horizon := make([]float64, len(units)+1), 1
	earliest[len(units)] = math.Inf(1)
	for u, unit := range slices.Backward(units) {
		earliest[u] = min(unit.from, earliest[u+1])
		if u+horizon < len(units) && earliest[u+horizon] < unit.to {
			horizon = sort.SearchFloat64s(earliest[u:], unit.to)
		}
	}
	return horizon
}
