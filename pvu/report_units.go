package pvu

import (
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

var (
	effectsHeader  = []string{"ΔMAE", "ΔRMSE", "Directional lift", "Gain", "DM", "df", "Raw p"}
	turningsHeader = []string{"True turns", "Predicted", "F1", "Naive F1", "Chance F1"}
)

// cells gives the figures of effectsHeader after the labels.
func (t Test) cells(alpha float64, labels ...string) []string {
	row := append(make([]string, 0, len(labels)+len(effectsHeader)+2), labels...)
	return append(row, report.Signed(t.DeltaMAE, errorDecimals), report.Signed(t.DeltaRMSE, errorDecimals), report.Signed(t.DirectionalLift, 2),
		report.Signed(t.Gain, 2), report.Fixed(t.Statistic, 2), report.Fixed(t.DF, 0), report.P(t.P, alpha))
}

func (tp TurningPointSkill) cells(labels ...string) []string {
	return append(labels, wording.Int(tp.NTrue), wording.Int(tp.NPredicted), report.Fixed(tp.F1, 2), report.Fixed(tp.NaiveF1, 2), report.Fixed(tp.ChanceF1, 2))
}

func headerOf(labels []string, figures ...string) []string { return append(labels, figures...) }

func (b reporter) units() report.Section {
	s := report.Section{Title: "Units"}
	s.Add(report.Paragraph("Each unit has one test for each baseline. DM is negative when the model's squared error is the lower. " +
		"A win needs an adjusted p under " + report.Exact(b.alpha()) + ", a lower squared error and a lower MAE."))
	s.Add(b.warnings.Take(warnSerialLoss, warnShortTest))
	for _, name := range b.Baselines {
		t := report.Table{Title: "Against " + name, Folded: name != Naive, Labels: 1,
			Header: append(headerOf([]string{"Unit"}, effectsHeader...), "Holm p", "Result")}
		for i := range b.Units {
			test := b.Units[i].Tests[name]
			t.Add(append(test.cells(b.alpha(), b.Units[i].ID), report.P(test.AdjustedP, b.alpha()), string(test.Result))...)
		}
		s.Add(t)
	}
	clusters := report.Table{Title: "Clusters", Labels: 1, Header: []string{"Cluster", "Cases", "Points scored", "Effective n", "MAE", "RMSE", "F1"}}
	for i := range b.Units {
		if u := &b.Units[i]; len(u.Cases) > 1 {
			clusters.Add(u.ID, wording.Int(len(u.Cases)), wording.Int(u.NTest), report.Fixed(u.EffectiveN, 1),
				report.Fine(u.Model.MAE, errorDecimals), report.Fine(u.Model.RMSE, errorDecimals), report.Fixed(u.TurningPoints.F1, 2))
		}
	}
	s.Add(clusters)
	return s
}

func (b reporter) cases() report.Section {
	s := report.Section{Title: "Cases"}
	b.warnings.Take(warnSkipped) // the table lists them
	skipped := report.Table{Title: "Left out as too short, by a fixed rule", Labels: 2, Header: []string{"Case", "Reason"}}
	errs := report.Table{Title: "The model's errors", Labels: 1,
		Header: append(headerOf([]string{"Case", "Training points", "Points scored"}, metricsHeader...), "Commonest direction")}
	turns := report.Table{Title: "Turning points", Folded: true, Labels: 1, Header: headerOf([]string{"Case"}, turningsHeader...)}
	members := report.Table{Title: "Members of clusters: supplementary tests, not adjusted", Folded: true, Labels: 3,
		Header: headerOf([]string{"Case", "Cluster", "Baseline"}, effectsHeader...)}
	signals := report.Table{Title: "Early-warning signals in the training part: trends that decide nothing", Folded: true, Labels: 1,
		Header: []string{"Case", "Window", "Kendall's τ of variance", "Kendall's τ of lag-1 autocorrelation"}}
	for i := range b.Cases {
		c := &b.Cases[i]
		if c.Skipped {
			skipped.Add(c.ID, c.Reason)
			continue
		}
		errs.Add(append(c.Model.cells(c.ID, wording.Int(c.NTrain), wording.Int(c.NTest)), report.Percent(c.CommonestDirection))...)
		turns.Add(c.TurningPoints.cells(c.ID)...)
		signals.Add(c.ID, wording.Int(c.EarlyWarning.Window), report.Fixed(c.EarlyWarning.VarianceTau, 2), report.Fixed(c.EarlyWarning.AutocorrelationTau, 2))
		for _, name := range b.Baselines {
			if test := c.Tests[name]; test.Supplementary {
				members.Add(test.cells(b.alpha(), c.ID, c.Unit, name)...)
			}
		}
	}
	s.Add(report.Paragraph(wording.Count(b.ScoredCases, "case")+" scored, "+wording.Int(b.SkippedCases)+" left out."),
		b.warnings.Take(warnUnusedForecasts), skipped, errs, turns, members, signals)
	return s
}
