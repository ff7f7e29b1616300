package forecast

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

func (p *panel) tooFewShared() error {
	need := fmt.Sprintf("a ranking needs at least %d and a test at least %d", minShared, minUnits)
	if p.incomplete+p.unscored == 0 {
		return invalid.Errorf("only %s: %s", wording.Count(len(p.rows), "row"), need)
	}
	remedy := "so fill the gaps"
	if p.incomplete > 0 && p.opts.mode() == ModeShared {
		remedy += ", remove the models that have them, or compare each pair on its own targets with CompareOptions.Pairwise"
	}
	return invalid.Errorf("%d of %d rows have the actual value and every model's forecast (%s): %s, %s", p.shared, p.table.Len(), p.gaps(), need, remedy)
}

// gaps says why targets were left out, beginning with the models that lack most.
func (p *panel) gaps() string {
	var lacking []int
	for m, n := range p.scored {
		if n < p.shared+p.incomplete && p.opts.mode() == ModeShared {
			lacking = append(lacking, m)
		}
	}
	slices.SortFunc(lacking, func(a, b int) int {
		if p.scored[a] != p.scored[b] {
			return p.scored[a] - p.scored[b]
		}
		return strings.Compare(p.losses[a].Name, p.losses[b].Name)
	})
	var causes []string
	for _, m := range lacking {
		causes = append(causes, fmt.Sprintf("%q lacks %d", p.losses[m].Name, p.shared+p.incomplete-p.scored[m]))
	}
	if len(causes) > 3 {
		causes = []string{wording.List(causes, "; ", 3)}
	}
	if p.unscored > 0 {
		causes = append(causes, fmt.Sprintf("%d that no model forecast, or whose actual value is not known", p.unscored))
	}
	return strings.Join(causes, "; ")
}

// rowWarnings are about which targets are compared.
func (p *panel) rowWarnings() (warnings []Warning) {
	add := func(code, format string, args ...any) {
		warnings = append(warnings, Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	scored := p.shared + p.incomplete
	if left := p.table.Len() - p.repeated - len(p.rows); left > 0 {
		remedy := ""
		if 10*(scored-len(p.rows)) > scored {
			remedy = ". To compare each pair on all the targets that those two share, use CompareOptions.Pairwise"
		} else if scored > len(p.rows) {
			remedy = ". A model that skipped hard targets looks better than it is: fill the gaps to compare on all"
		}
		add("left_out", "left out for every model: %d of %d targets (%s)%s", left, p.table.Len(), p.gaps(), remedy)
	}
	if p.repeated > 0 {
		add("repeated_targets", "left out as exact repeats: %s", wording.Count(p.repeated, "target"))
	}
	if lacks := scored - p.scored[p.baseline]; lacks > 0 && p.opts.mode() != ModeShared {
		add("baseline_gaps", "the baseline lacks %s, and no model is measured against it there: "+
			"fill the gaps, or choose another with CompareOptions.Baseline", wording.Count(lacks, "target"))
	}
	spellings := map[string]string{}
	for series := range runs(p.rows, bySeries) {
		id := p.table.Series.At(int(series[0].index))
		key := strings.ToLower(strings.Trim(id, " ."))
		if earlier, seen := spellings[key]; seen {
			add("similar_series", "%q and %q count as two series: spell them alike if they are one", earlier, id)
			break
		}
		spellings[key] = id
	}
	return warnings
}

// warnAboutSkipping names the models on whose skipped targets the other models'
// mean loss is over a fifth higher than on the rest, and Student's t over 3.
// The rows that were left out are given, since p.rows lacks them.
func (p *panel) warnAboutSkipping(leftOut []row) {
	if p.incomplete == 0 {
		return
	}
	rows := slices.Concat(p.rows, leftOut)
	totals, counts := make([]float64, len(rows)), make([]float64, len(rows))
	for _, model := range p.losses {
		for i, r := range rows {
			if loss := model.Values[r.index]; !math.IsNaN(loss) {
				totals[i] += loss
				counts[i]++
			}
		}
	}
	var names []string
	for _, model := range p.losses {
		var skipped, given []float64
		for i, r := range rows {
			if loss := model.Values[r.index]; math.IsNaN(loss) {
				skipped = append(skipped, totals[i]/counts[i])
			} else if counts[i] > 1 {
				given = append(given, (totals[i]-loss)/(counts[i]-1))
			}
		}
		hard, hardVariance := stat.PopMeanVariance(skipped, nil)
		rest, restVariance := stat.PopMeanVariance(given, nil)
		m, n := float64(len(skipped)), float64(len(given))
		stdErr := math.Sqrt((m*hardVariance + n*restVariance) / (m + n - 2) * (1/m + 1/n))
		if m >= 5 && hard-rest > 0.2*math.Abs(rest) && hard-rest > 3*stdErr {
			names = append(names, model.Name)
		}
	}
	if len(names) > 0 {
		slices.Sort(names)
		p.warnings = append(p.warnings, Warning{Code: "skipped_hard_targets", Message: "the other models' losses are clearly higher on the targets skipped by " +
			wording.Join(names, 3) + ", and skipping hard targets can flatter a model"})
	}
}

// warnAboutLosses points out a mean loss that rests on one series or a few targets.
func (c *Comparison) warnAboutLosses(p *panel) {
	if c.Mode == ModeRelative {
		var names []string
		for _, model := range c.Models {
			if model.Missing > 0 {
				names = append(names, fmt.Sprintf("%s (%d)", model.Name, model.Missing))
			}
		}
		if len(names) > 0 {
			c.Warnings = append(c.Warnings, Warning{Code: "missing_series",
				Message: "series without a loss count as equal to the baseline: " + wording.Join(names, 3)})
		}
		return
	}
	// One series stands out if it holds over half, and far more than its due.
	bar := max(0.5, 1.8/float64(c.Series))
	var names []string
	least, ofAll := 1.0, map[string]int{}
	spreads := make([]spread, len(p.losses))
	p.eachModel(p.rows, func(m int) { spreads[m] = p.spreadOf(m) })
	for i := range c.Models {
		model, spread := &c.Models[i], spreads[p.ranking[i]]
		switch {
		case c.Series > 1 && spread.seriesShare > bar:
			model.Note = fmt.Sprintf("series %q holds %.0f%% of its loss: see CompareOptions.Relative", spread.series, 100*spread.seriesShare)
			least = min(least, spread.seriesShare)
			ofAll[spread.series]++
		case model.Targets >= 20 && spread.topShare > 0.5:
			model.Note = fmt.Sprintf("%.0f%% of its loss is on %s", 100*spread.topShare, wording.Count(spread.top, "target"))
		default:
			continue
		}
		names = append(names, model.Name)
		if ofAll[spread.series] == len(c.Models) {
			c.Warnings = append(c.Warnings, Warning{Code: "dominant_series", Message: fmt.Sprintf(
				"series %q holds at least %.0f%% of every model's loss, so the ranking is mostly about it: "+
					"to let each series count alike, use CompareOptions.Relative", spread.series, math.Floor(100*least))})
			for i := range c.Models {
				c.Models[i].Note = ""
			}
			return
		}
	}
	if len(names) > 0 {
		c.Warnings = append(c.Warnings, Warning{Code: "concentrated_loss", Message: "one series or a few targets hold most of the loss of " +
			wording.Join(names, 3) + ", so its mean may be far from the long-run one"})
	}
}

// A spread gives the shares of a model's loss that lie in its worst series and its top few targets.
type spread struct {
	series                string
	seriesShare, topShare float64
	top                   int
}

func (p *panel) spreadOf(model int) (s spread) {
	s.top = min(max(p.scored[model]/50, 1), 5)
	largest := make([]float64, s.top) // in ascending order
	var total float64
	for series := range runs(p.rows, bySeries) {
		var own float64
		for _, r := range series {
			loss := math.Abs(p.losses[model].Values[r.index])
			if math.IsNaN(loss) {
				continue
			}
			own += loss
			if loss > largest[0] {
				largest[0] = loss
				slices.Sort(largest)
			}
		}
		total += own
		if own > s.seriesShare {
			s.series, s.seriesShare = p.table.Series.At(int(series[0].index)), own
		}
	}
	s.seriesShare, s.topShare = s.seriesShare/total, sum(largest)/total
	return s
}
