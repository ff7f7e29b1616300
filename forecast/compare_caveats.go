package forecast

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

func (p *panel) tooFewShared() error {
	need := fmt.Sprintf("a ranking needs at least %d and a test at least %d", minShared, minUnits)
	if p.incomplete+p.unscored == 0 {
		return invalid.Errorf("only %s: %s", wording.Count(len(p.rows), "row"), need)
	}
	return invalid.Errorf("%d of %d rows have the actual value and every model's forecast (%s): %s, so fill the gaps or remove the models that have them",
		len(p.rows), len(p.targets), p.gaps(), need)
}

// gaps says why targets were left out.
func (p *panel) gaps() string {
	var causes []string
	for m, model := range p.losses {
		if missing := len(p.rows) + p.incomplete - p.scored[m]; missing > 0 {
			causes = append(causes, fmt.Sprintf("%q lacks %d", model.Name, missing))
		}
	}
	slices.Sort(causes)
	if p.unscored > 0 {
		causes = append(causes, fmt.Sprintf("%d with no actual value or no forecast at all", p.unscored))
	}
	return strings.Join(causes, "; ")
}

func (p *panel) warnings() []Warning {
	var warnings []Warning
	if left := p.incomplete + p.unscored; left > 0 {
		warnings = append(warnings, Warning{Code: "left_out", Message: fmt.Sprintf(
			"left out for every model: %d of %d targets (%s). A model that skipped hard targets looks better than it is: fill the gaps to compare on all",
			left, len(p.targets), p.gaps())})
	}
	if p.repeated > 0 {
		warnings = append(warnings, Warning{Code: "repeated_targets", Message: "left out as exact repeats: " + wording.Count(p.repeated, "target")})
	}
	if name, share := p.largestSeries(); p.series > 1 && share > max(0.5, 1.8/float64(p.series)) {
		warnings = append(warnings, Warning{Code: "dominant_series", Message: fmt.Sprintf(
			"series %q holds %.0f%% or more of every model's loss, so the ranking is mostly about it: put the series on one scale if each should count alike", name, 100*share)})
	}
	if first, second, found := p.similarSeries(); found {
		warnings = append(warnings, Warning{Code: "similar_series", Message: fmt.Sprintf(
			"%q and %q count as two series: spell them alike if they are one", first, second)})
	}
	return warnings
}

// similarSeries finds two ids that differ only by case, or by spaces or a stop at an end.
func (p *panel) similarSeries() (first, second string, found bool) {
	spellings := make(map[string]string, p.series)
	for series := range runs(p.rows, bySeries) {
		id := p.targets[series[0].index].Series
		key := strings.ToLower(strings.Trim(id, " ."))
		if earlier, seen := spellings[key]; seen {
			return earlier, id, true
		}
		spellings[key] = id
	}
	return "", "", false
}

// largestSeries finds the series that holds the most loss, going by the model
// for which its share is least.
func (p *panel) largestSeries() (name string, share float64) {
	totals := make([]float64, len(p.losses))
	for m, model := range p.losses {
		totals[m] = absoluteTotal(model.Values, p.rows)
	}
	for series := range runs(p.rows, bySeries) {
		least := 1.0
		for m, model := range p.losses {
			least = min(least, absoluteTotal(model.Values, series)/totals[m])
		}
		if least > share {
			name, share = p.targets[series[0].index].Series, least
		}
	}
	return name, share
}

func absoluteTotal(losses []float64, rows []row) (total float64) {
	for _, r := range rows {
		total += math.Abs(losses[r.index])
	}
	return total
}
