package pvu

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// errorDecimals suits errors of an index that lies in [0, 1].
const errorDecimals = 4

func (b reporter) comparison() report.Section {
	s := report.Section{Title: "Against the baselines"}
	tests := report.Table{Labels: 1, Header: []string{"Baseline", "Relative ΔMAE", "Mean gain", "Across-unit p", "Wins", "Losses", "Ties", "Untestable", "Beaten"}}
	effects := report.Table{Labels: 1, Header: []string{"Baseline", "ΔMAE", "95% bootstrap interval", "ΔRMSE", "Directional lift",
		report.Confidence(1-b.alpha()) + " interval of the mean gain", "t", "df"}}
	for _, name := range b.Baselines {
		o := b.Overall[name]
		tests.Add(name, report.SignedPercent(o.RelativeDeltaMAE), report.Signed(o.MeanGain, 3), report.P(o.P, b.alpha()),
			wording.Int(o.Wins), wording.Int(o.Losses), wording.Int(o.Ties), wording.Int(o.Untestable), report.YesNo(o.Beaten))
		effects.Add(name, report.Signed(o.DeltaMAE, errorDecimals), report.Interval(o.DeltaMAELow, o.DeltaMAEHigh, errorDecimals),
			report.Signed(o.DeltaRMSE, errorDecimals), report.Signed(o.DirectionalLift, 3),
			report.Interval(o.GainLow, o.GainHigh, 3), report.Fixed(o.Statistic, 2), report.Fixed(o.DF, 0))
	}
	s.Add(report.Paragraph("Positive figures favour the model. A unit's gain is its ΔMAE divided by the mean step of its training part. " +
		"The across-unit test, a two-sided t-test of those gains, is holdout's addition to the protocol. " +
		"Wins and losses count the units' own Diebold–Mariano tests after Holm's correction."))
	s.Summarize(tests, b.warnings.Take(warnSingleOrigin))
	if len(b.Units) > 0 {
		s.Add(report.Figures{b.gainsFigure()})
	}
	s.Add(report.Heading("Effect sizes"), effects)
	return s
}

func (b reporter) accuracy() report.Section {
	s := report.Section{Title: "Accuracy"}
	errs := report.Table{Labels: 1, Header: append([]string{"Forecaster"}, metricsHeader...)}
	errs.Add(b.Metrics.cells(b.Model.Name + " (the model)")...)
	for _, name := range b.Baselines {
		errs.Add(b.BaselineMetrics[name].cells(name)...)
	}
	s.Add(report.Paragraph("Means over units, on the "+b.heldOut()+"."), errs, b.warnings.Take(warnClipped))
	if skipped := b.Metrics.MAPESkipped; skipped > 0 {
		s.Add(report.Caveats{"MAPE leaves out " + wording.Count(skipped, "point") + " whose true value is under 0.001."})
	}
	s.Add(report.Caveats{"Naive never moves, so its direction is right only where a series is flat. A fairer mark is always guessing each case's commonest direction, which scores " +
		report.Percent(b.CommonestDirection) + "."})

	tp := b.TurningPoints
	var f report.Facts
	f.Add("F1", report.Fixed(tp.F1, 3)+", beside "+report.Fixed(tp.NaiveF1, 3)+" for naive and "+report.Fixed(tp.ChanceF1, 3)+" by chance")
	f.Add("Precision and recall", report.Fixed(tp.Precision, 3)+" and "+report.Fixed(tp.Recall, 3))
	f.Add("Points", wording.Int(tp.NTrue)+" true, "+wording.Int(tp.NPredicted)+" predicted, "+wording.Int(tp.NMatched)+" matched")
	f.Add("Mean timing error, in steps", report.Fixed(tp.MeanTimingError, 2))
	s.Add(report.Heading("Turning points"), f)
	return s
}

var metricsHeader = []string{"MAE", "RMSE", "MAPE, %", "Right direction", "Clipped"}

func (m Metrics) cells(labels ...string) []string {
	return append(labels, report.Fine(m.MAE, errorDecimals), report.Fine(m.RMSE, errorDecimals), report.Fixed(m.MAPE, 1),
		report.Percent(m.DirectionalAccuracy), wording.Int(m.Clipped))
}

func (b reporter) consistency() report.Section {
	s := report.Section{Title: "Consistency"}
	if b.Consistency == nil {
		return s
	}
	check := report.Check{Name: "Variation over five seeds", Status: report.Met, Word: "met", Needed: "CV of the MAE at most 0.15",
		Found: report.Against(b.Consistency.CV, 0.15, 3) + ", from MAEs of " + b.Consistency.list()}
	if b.Consistency.Flagged {
		check.Status, check.Word = report.Missed, "flagged"
		check.Remedy = "Publish this flag with the result. To steady the model, lower its temperature or average several draws within it."
	}
	cases := report.Table{Title: "Each case", Labels: 2, Header: []string{"Case", "MAE under each seed", "CV", "Flagged"}}
	for i := range b.Cases {
		if c := b.Cases[i].Consistency; c != nil {
			cases.Add(b.Cases[i].ID, c.list(), report.Against(c.CV, 0.15, 3), report.YesNo(c.Flagged))
		}
	}
	s.Add(report.Checks{check}, report.Paragraph("The first seed was fixed in advance, and is the one evaluated."), cases)
	return s
}

func (c *Consistency) list() string {
	maes := make([]string, len(c.MAEs))
	for i, mae := range c.MAEs {
		maes[i] = report.Fine(mae, errorDecimals)
	}
	return strings.Join(maes, ", ")
}

func (b reporter) independence() report.Section {
	const listed = 20
	s := report.Section{Title: "Independence"}
	in := b.Independence
	b.warnings.Take(warnDependent) // the findings say it in full
	var findings, clusters report.List
	for _, f := range in.Findings {
		if f.Violation {
			findings = append(findings, "Violation: "+f.Message+".")
		} else {
			findings = append(findings, report.Sentence(f.Message))
		}
	}
	if len(findings) == 0 {
		s.Add(report.Paragraph("The checks that could be made found nothing shared between units."))
	}
	s.Add(findings.First(listed))
	var f report.Facts
	f.Add("The user's statement", in.Statement)
	if e := in.ErrorCorrelation; e != nil {
		f.Add("Correlation of errors", report.Signed(e.Mean, 3)+" on average among the "+wording.Count(e.Units, "unit")+
			" that share dates; one-sided p = "+report.P(e.P, 0.01))
	}
	s.Add(f)
	for _, ids := range in.SuggestedClusters {
		clusters = append(clusters, wording.Join(ids, 40))
	}
	if len(clusters) > 0 {
		s.Add(report.Paragraph("Give each of these groups one cluster_id:"), clusters.First(listed))
	}
	if len(in.Unchecked) > 0 {
		s.Add(report.Caveats{strings.Join(in.Unchecked, " ")})
	}
	return s
}

func (b reporter) method() report.Section {
	s := report.Section{Title: "Model and settings"}
	cfg, model := b.Config, b.Model
	var f report.Facts
	f.Add("Model", model.Name+" ("+model.Kind.inWords()+")")
	f.Add("Version", model.Version)
	for _, setting := range model.Settings {
		f.Add("Model setting "+setting.Name, setting.Value)
	}
	f.Add("Prompt", strings.Join(strings.Fields(model.Prompt), " "))
	split := "the first " + report.Confidence(cfg.TrainRatio) + " of each series is the training part"
	if cfg.Rehearsal {
		split += ", and its last " + report.Confidence(cmp.Or(cfg.ValRatio, defaultValRatio)) + " is scored"
	}
	f.Add("Split", split)
	if cfg.WalkForward > 0 {
		f.Add("Forecasts", "walk-forward, each made "+wording.Count(cfg.WalkForward, "step")+" ahead")
	} else {
		f.Add("Forecasts", "single origin: one forecast of the whole "+b.heldOut())
	}
	f.Add("Tests", "two-sided Diebold–Mariano on squared loss with h = "+wording.Int(b.Horizon)+"; Holm's correction over "+
		wording.Count(b.FamilySize, "test")+"; α = "+report.Exact(b.alpha()))
	if share := cfg.Statistics.WinShare; share > 0 {
		f.Add("Share of units that must win", report.Confidence(share))
	}
	f.Add("Turning points", "order "+wording.Int(cfg.TurningPoints.Order)+"; least prominence "+report.Exact(cfg.TurningPoints.MinProminence)+
		"; tolerance of "+wording.Count(cfg.TurningPoints.Tolerance, "step"))
	f.Add("Randomness", "seed "+strconv.FormatUint(cfg.Seed, 10)+"; "+wording.Count(cfg.Statistics.BootstrapDraws, "bootstrap draw"))
	s.Add(f, report.Paragraph("A unit is a cluster, or a case without one. ΔMAE and ΔRMSE are the baseline's error minus the model's. "+
		report.Undefined+" marks a figure that the data leave undefined."))
	return s
}

func (k ModelKind) inWords() string {
	switch k {
	case KindCommand:
		return "an external command"
	case KindLLM:
		return "a language model"
	case KindTable:
		return "a table of forecasts"
	}
	return "Go code"
}
