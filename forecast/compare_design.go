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
	// maxPeriods bounds the cost of the cosine variance and the bootstrap.
	// Merging periods beyond it loses no power to speak of.
	maxPeriods = 10_000
)

// A design divides the shared targets into the units that are tested.
type design struct {
	design       Design
	units        [][]row
	horizon      int
	independence string
	// obstacle completes "no winner can be named, as …". It is empty for a calibrated design.
	obstacle string
	warnings []Warning
}

// chooseDesign looks only at the layout of the targets and never at the
// losses, so that the choice cannot favour a result.
func chooseDesign(p *panel, opts CompareOptions) design {
	if opts.IndependentSeries && p.series >= minUnits {
		return acrossSeries(p)
	}
	d := overTime(p, opts)
	short := len(d.units)/d.horizon < ampleHorizons
	if need := max(minUnits, minHorizons*min(d.horizon, math.MaxInt32/minHorizons)); len(d.units) < need {
		d = uncalibrated(p, d, need)
	}
	switch {
	case opts.IndependentSeries:
		d.warnings = append(d.warnings, Warning{Code: "few_series", Message: fmt.Sprintf(
			"a verdict across independent series needs at least %d of them, not %d", minUnits, p.series)})
	case short && p.series >= minUnits:
		d.warnings = append(d.warnings, Warning{Code: "undeclared_series", Message: fmt.Sprintf(
			"the backtest is short but has %d series: if no shock moves several of them, declare them independent to test across them (CompareOptions.IndependentSeries)", p.series)})
	}
	return d
}

func acrossSeries(p *panel) design {
	return design{
		design: DesignAcrossSeries, units: slices.Collect(runs(p.rows, bySeries)), horizon: 1,
		independence: fmt.Sprintf("The %d series are treated as independent, as declared. Losses within a series may depend on each other in any way.", p.series),
	}
}

func overTime(p *panel, opts CompareOptions) design {
	key, keyName := byDate, "date"
	if p.hasOrigins {
		key, keyName = byOrigin, "origin"
	}
	d := design{design: DesignOverTime, units: periods(sortedBy(p.rows, key), key)}
	d.horizon = max(overlap(d.units), opts.Horizon)
	d.independence = fmt.Sprintf("Losses are pooled by %s into %d periods, and only periods far apart are treated as independent.", keyName, len(d.units))
	if d.horizon > 1 {
		d.independence += fmt.Sprintf(" Forecasts overlap across %d periods.", d.horizon)
	}
	if p.series > 1 {
		d.independence += fmt.Sprintf(" The %d series may be correlated, and the result is about these series.", p.series)
	}
	if p.series > 1 && p.targets[0].Time.IsZero() {
		d.independence += " Having no dates, they are taken to start together."
	}
	if !p.hasOrigins && opts.Horizon == 0 {
		d.warnings = append(d.warnings, Warning{Code: "assumed_horizon", Message: "each forecast was taken to be one step ahead, from its own origin: " +
			"if that is not so, give the cutoffs or the horizon, or declare a single origin (CompareOptions.Horizon, CompareOptions.SingleOrigin)"})
	}
	return d
}

// uncalibrated is what can still be shown when there are too few periods.
func uncalibrated(p *panel, short design, need int) design {
	var d design
	if p.series > 1 {
		d = acrossSeries(p)
		d.independence = fmt.Sprintf("Nothing is known to be independent. The p-values treat the %d series as if they were, and are too small if a shock moves several.", p.series)
	} else {
		d = design{design: DesignSinglePath, units: slices.Collect(runs(p.rows, byDate)), horizon: 1}
		d.independence = "Nothing is known to be independent. The p-values treat the dates as if they were, and can be far too small."
	}
	if p.hasOrigins && p.hasOneOriginEach() {
		d.obstacle = "all forecasts come from one origin"
		if p.series > 1 {
			d.obstacle = "each series was forecast from one origin"
		}
		d.warnings = []Warning{{Code: "single_origin", Message: "a path forecast from one origin is in effect one observation, however long it is, " +
			"so equally good models often differ with a tiny p-value, under any variance estimator: forecast from more origins"}}
		return d
	}
	d.obstacle = "the backtest covers too few separate periods"
	d.warnings = []Warning{{Code: "few_origins", Message: fmt.Sprintf(
		"the backtest has %s and a forecast spans %d, so a test over time needs at least %d: forecast from more origins",
		wording.Count(len(short.units), "period"), short.horizon, need)}}
	return d
}

func (p *panel) hasOneOriginEach() bool {
	for series := range runs(p.rows, bySeries) {
		if slices.ContainsFunc(series, func(r row) bool { return r.from != series[0].from }) {
			return false
		}
	}
	return true
}

func sortedBy(rows []row, key func(row) float64) []row {
	sorted := slices.Clone(rows)
	slices.SortFunc(sorted, func(a, b row) int {
		if order := cmp.Compare(key(a), key(b)); order != 0 {
			return order
		}
		return cmp.Or(a.series-b.series, cmp.Compare(a.to, b.to), cmp.Compare(a.from, b.from), a.index-b.index)
	})
	return sorted
}

// periods cuts sorted rows where the key changes, merging neighbours up to
// about the size of the fullest. If a few dates held most of the rows, the
// many sparse ones would promise degrees of freedom that the mean does not have.
func periods(rows []row, key func(row) float64) [][]row {
	full := (len(rows) + maxPeriods - 1) / maxPeriods
	for run := range runs(rows, key) {
		full = max(full, len(run))
	}
	var units [][]row
	start, end := 0, 0
	for run := range runs(rows, key) {
		if 2*(end-start)+len(run) > 2*full {
			units, start = append(units, rows[start:end]), end
		}
		end += len(run)
	}
	return append(units, rows[start:end])
}

// overlap returns the least h such that no two units that are h or more apart
// have errors made over the same stretch of time.
func overlap(units [][]row) int {
	// earliest[u] is the earliest origin in unit u or any later one.
	earliest := make([]float64, len(units))
	horizon, from := 1, math.Inf(1)
	for u, unit := range slices.Backward(units) {
		to := math.Inf(-1)
		for _, r := range unit {
			from, to = min(from, r.from), max(to, r.to)
		}
		earliest[u] = from
		horizon = max(horizon, sort.SearchFloat64s(earliest[u:], to))
	}
	return horizon
}
