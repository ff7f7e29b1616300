package forecast

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
)

// WriteText writes the summary, a row for each model and the warnings for a
// terminal, with the pairs if there are up to five models. Control characters in
// names are written as escapes.
func (c *Comparison) WriteText(w io.Writer) error { return c.write(w, report.Document.WriteText) }

// WriteHTML writes the whole report as one page that needs no other file.
func (c *Comparison) WriteHTML(w io.Writer) error { return c.write(w, report.Document.WriteHTML) }

func (c *Comparison) write(w io.Writer, render func(report.Document, io.Writer) error) error {
	if err := c.check(); err != nil {
		return err
	}
	return render(c.document(), w)
}

// WriteDir writes comparison.json, report.html and report.md into dir, with the
// charts and the tidy tables. It replaces an earlier comparison there, and no other file.
// JSON does not carry the losses by period, series and target, nor the forecasts that are drawn.
func (c *Comparison) WriteDir(dir string) error {
	if err := c.check(); err != nil {
		return err
	}
	files, err := report.Files(c.document(), []report.TidyTable{
		report.NewTidy[report.TidyTable]("models", c.Models, tidyStanding),
		report.NewTidy[report.TidyTable]("pairs", c.Pairs, tidyPair),
	})
	if err != nil {
		return err
	}
	files = append(files, safefile.File{Name: "comparison.json", Stream: func(w io.Writer) error { return strictjson.Write(w, c) }})
	return safefile.Comparison.Write(dir, append(files, c.longTables()...))
}

// check guards against a value that no comparison made, such as the zero value.
func (c *Comparison) check() error {
	if c == nil {
		return errNotWhole
	}
	n, periods := len(c.Models), c.shownPeriods()
	replayed := c.Monitor != nil && len(c.Pairs) == 0 && c.Baseline != ""
	whole := n >= 1 && (replayed || len(c.Pairs) == n*(n-1)/2) && (len(c.Periods) == 0 || len(c.Steps) == 0)
	named := map[string]bool{}
	for _, s := range c.Models {
		whole = whole && !named[s.Name]
		named[s.Name] = true
		whole = whole && len(s.Running) == periods
		if r := s.Replay; r != nil {
			whole = whole && replayed && len(r.Mean) == periods && len(r.Low) == periods && len(r.High) == periods
		}
		if q := s.Quantiles; q != nil {
			whole = whole && len(q.Below) == len(c.Levels)
		}
	}
	if !whole {
		return errNotWhole
	}
	return nil
}

var errNotWhole = invalid.Errorf("the comparison is not whole: write one that Compare returned")

// fewModels is the most for which a terminal shows more than the ranking.
const fewModels = 5

func (c *Comparison) document() report.Document {
	breakdowns := report.Section{Title: "Breakdowns"}
	for i, b := range c.Breakdowns {
		x := cross(b)
		breakdowns.Add(c.breakdownFigure(i+1, x))
		breakdowns.Summarize(c.breakdownTable(x))
	}
	examples := report.Section{Title: "Forecasts"}
	for _, example := range c.detail.examples {
		examples.Add(report.Figures{example})
	}
	warnings := report.NewWarnings(c.Warnings)
	verdict := report.Verdict{Status: report.Undecided, Headline: c.Summary, Details: []string{c.scope()}}
	method := report.Section{Title: "Method"}
	method.Add(c.method())
	if len(c.Reading) > 0 {
		method.Add(report.Heading("How the table was read"), report.List(c.Reading))
	}
	// The title begins with the words by which an earlier report is known, and so replaced.
	title := "Comparison of forecasters: " + cmp.Or(strings.TrimSpace(c.Name), wording.Count(len(c.Models), "model"))
	if len(c.Models) == 1 {
		metrics := report.Section{Title: "Metrics"}
		metrics.Summarize(c.companionTable(), warnings.Rest())
		metrics.Add(c.calibrationFigures())
		return report.Document{Title: title, Verdict: verdict, Sections: []report.Section{metrics, examples, breakdowns, method}}
	}
	if c.Best != "" || len(c.BeatsBaseline) > 0 {
		verdict.Status = report.Met
	}
	// Taken first, so that with many models a terminal leaves them out.
	aboutPairs := warnings.Take("serial_correlation", "persistent", "low_power", "little_overlap")
	ranking := report.Section{Title: "Ranking"}
	ranking.Add(c.rankingFigure(), c.periodsFigure())
	ranking.Summarize(c.rankingTable(), warnings.Rest())

	forecasts := report.Section{Title: "Beside the loss"}
	pairs := report.Section{Title: "Pairs"}
	if c.Monitor != nil {
		pairs.Title = "Steps"
	}
	pairs.Add(c.pairFigure())
	if len(c.Models) <= fewModels || c.hasMetrics() {
		forecasts.Summarize(c.companionTable())
	} else {
		forecasts.Add(c.companionTable())
	}
	if len(c.Models) <= fewModels {
		pairs.Summarize(c.pairTable(), aboutPairs, report.Paragraph(c.Independence))
	} else {
		pairs.Add(c.pairTable(), aboutPairs, report.Paragraph(c.Independence))
	}
	forecasts.Add(c.calibrationFigures())

	overTime := report.Section{Title: "Over time"}
	overTime.Add(c.replayFigures(), c.runningFigure())
	sections := []report.Section{ranking, examples, breakdowns, overTime, pairs, forecasts, method}
	return report.Document{Title: title, Verdict: verdict, Sections: sections}
}

func (c *Comparison) lossName() string {
	switch c.Loss {
	case WeightedIntervalScore{}.Name():
		return "WIS"
	case CRPS{}.Name():
		return "CRPS"
	case CRPS{Fair: true}.Name():
		return "fair CRPS"
	case EventBrier{}.Name():
		return "Brier score"
	}
	return strings.ReplaceAll(c.Loss, "_", " ")
}

func (c *Comparison) scope() string {
	used := c.Shared
	if c.Mode == ModePairwise || c.Mode == ModeRelative {
		used += c.Incomplete
	}
	scope := fmt.Sprintf("Compared on %s of %s in %s.", wording.Int(used), wording.Count(c.Targets, "target"), wording.Count(c.Series, "series"))
	if c.Log {
		scope += " Forecasts and actual values are scored as log(1 + x), in every figure."
	}
	if c.Floor > 0 {
		scope += " The log score has a floor: " + report.Exact(c.Floor) + " of each forecast is spread evenly over the outcomes."
	}
	if c.Season > 0 && c.Loss == "MASE" && !c.hasMetrics() {
		scope += " MASE has a season of " + wording.Count(c.Season, "step") + "."
	}
	switch {
	case c.Calibrated && c.Monitor != nil:
		scope += " The verdict holds however often this is repeated as the data grow."
	case c.Calibrated:
		scope += " The verdict holds for one look at the data."
	case slices.ContainsFunc(c.Pairs, func(t PairTest) bool { return !math.IsNaN(t.PlainP) }):
		scope += " The p-values are not calibrated, and decide nothing."
	}
	return scope
}

func (c *Comparison) method() (facts report.Facts) {
	switch pairwise := "Each two models' mean " + c.lossName() + " is compared on the targets that both forecast. "; {
	case len(c.Models) == 1:
		return nil
	case c.Mode == ModePairwise && c.Baseline == "":
		facts.Add("Ranking", pairwise+"The relative loss is the geometric mean of a model's ratios, and its mean loss is on its own targets.")
	case c.Mode == ModePairwise:
		facts.Add("Ranking", pairwise+"The relative loss is the geometric mean of a model's ratios, divided by the baseline's. "+
			"Skill is 1 minus its ratio to the baseline alone, and its mean loss is on its own targets.")
	case c.Baseline == "":
		facts.Add("Ranking", "By the mean "+c.lossName()+" on the targets that all models forecast.")
	case c.Mode == ModeRelative:
		facts.Add("Ranking", "On each series, a model's "+c.lossName()+" is divided by the baseline's and clipped to between 0.01 and 100. "+
			"Skill is 1 minus the geometric mean, and the tests are of the logarithms. "+
			"The win rate is the share of series and other models that it beats.")
	default:
		facts.Add("Ranking", "By the mean "+c.lossName()+" on the targets that all models forecast. Skill is 1 minus its ratio to the baseline's.")
	}
	alpha := report.Exact(c.Alpha)
	facts.Add("Baseline", cmp.Or(c.Baseline, "None was named, so no model has a skill."))
	if c.hasSkips() {
		facts.Add("Charge for gaps", "A model that skipped targets after its first period must also win with as many more differences, equal to its worst.")
	}
	if c.Monitor != nil {
		facts.Add("Verdict", "The first period at which a model's interval for its mean gain over the baseline excluded 0. "+
			"The intervals hold at all looks together, and the models share the risk of "+alpha+".")
		facts.Add("Limits", "The intervals are approximate, and assume a stable mean and fading memory. A verdict is kept, even if the lead changes later.")
		return facts
	}
	facts.Add("A pair's p", "The largest of the Diebold–Mariano p-value, Hall's correction of it for skewness, "+
		"and over time the cosine test's, which allows for serial correlation.")
	facts.Add("Best", "The leader, if it has the lower loss and p under "+alpha+" against every other model.")
	if c.Baseline != "" {
		facts.Add("Beats the baseline", "The best model, and any with the lower loss and p under "+alpha+
			" after Holm's correction over the pairs with the baseline.")
	}
	facts.Add("Better in a pair", "The lower loss, and p under "+alpha+" after Holm's correction over all pairs. \"Not shown\" does not mean equal.")
	if hasPeriodCounts(c.Pairs) {
		facts.Add("Ahead", "The lower loss in the typical period, more steadily than chance would explain, and also in total and in the costliest periods. "+
			"That may be a spell. Only against the baseline is it corrected for the number of models, by Benjamini and Hochberg's method.")
	}
	facts.Add("Limits", "No test can allow for a rare loss that has not yet happened, or for a change slower than the data are long. "+
		"Repeating the comparison as the data grow makes a false win likelier.")
	return facts
}

// hasPeriodCounts reports whether the periods won were counted for any of the pairs.
func hasPeriodCounts(pairs []PairTest) bool {
	return slices.ContainsFunc(pairs, func(t PairTest) bool { return t.Periods > 0 })
}

func (c *Comparison) hasSkips() bool {
	return slices.ContainsFunc(c.Models, func(s Standing) bool { return s.Skipped > 0 })
}
