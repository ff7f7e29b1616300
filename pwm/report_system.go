package pwm

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// system gives the figures behind the gates of the ith system.
func (b reporter) system(i int) report.Section {
	system := b.Systems[i]
	s := report.Section{Title: system.String()}
	warnings := report.NewWarnings(system.Warnings)
	warnings.Take(verdictCaveats...) // shown with the gates

	s.Add(system.scoreFacts(), warnings.Take(caveatZeroProbability))
	if system.Scored == 0 {
		s.Add(warnings.Rest())
		return s
	}
	prefix := "system-" + strconv.Itoa(i+1) + "-"
	s.Add(report.Heading("Skill, in bits a forecast"), system.Skill.table(), warnings.Rest(), system.cumulativeFigures(prefix))
	alpha := b.Settings.Alpha
	s.Add(report.Heading("Calibration and identity"), system.gateFacts(alpha), system.gateFigures(prefix, alpha), system.Calibration.table())
	s.Add(report.Heading("Breakdowns"))
	withheld := slices.ContainsFunc(system.Calibration.Bins, func(bin ReliabilityBin) bool { return bin.Withheld })
	for _, by := range system.Breakdowns.named() {
		if slices.ContainsFunc(by.cells, func(c Cell) bool { return !c.Withheld }) {
			s.Add(by.table())
		}
		withheld = withheld || slices.ContainsFunc(by.cells, func(c Cell) bool { return c.Withheld })
	}
	if withheld {
		s.Add(report.Caveats{"A row, bin or day with fewer than " + wording.Count(b.Settings.MinCellPeople, "person") +
			" is withheld from the tables and charts, and so is any that would give one away by subtraction."})
	}
	return s
}

func (s System) scoreFacts() report.Facts {
	var f report.Facts
	f.Add("Forecasts", wording.Int(s.Forecasts)+" made, "+wording.Int(s.Resolved)+" resolved")
	f.Add("Log score", report.Fixed(s.LogScoreBits, 3)+" bits over the resolved forecasts; lower is better")
	f.Add("Brier score", report.Fixed(s.Brier, 3))
	f.Add("Outcomes given probability 0", wording.Int(s.ZeroProbability))
	f.Add("Scored after the warm-up", wording.Count(s.Scored, "forecast")+" for "+wording.Count(s.People, "person")+" on "+wording.Count(s.Days, "day"))
	f.Add("Skill tested at", "α = "+strconv.FormatFloat(s.Alpha, 'g', 3, 64))
	return f
}

func (s Skill) table() report.Tabular {
	level := report.Confidence(s.Confidence)
	t := report.Tabular{Labels: 1, Header: []string{"Against", "Skill", level + " interval, these people",
		level + " interval, people in general", "Standard error", "Its log score", "Instances"}}
	s.R1.Baseline += " (population)"
	s.R2.Baseline += " (routine)"
	for _, g := range s.allGains() {
		t.Add(g.Baseline, report.Signed(g.Bits, 3), report.Interval(g.Low, g.High, 3), report.Interval(g.GeneralLow, g.GeneralHigh, 3),
			report.Fine(g.StdErr, 4), report.Fixed(g.BaselineLogScoreBits, 3), wording.Int(g.Scored))
	}
	return t
}

func (s System) gateFacts(alpha float64) report.Facts {
	c, p := s.Calibration, s.Permutation
	draws := wording.Count(p.Draws, "random permutation")
	if p.Exact {
		draws = "all " + wording.Count(p.Draws, "permutation")
	}
	var f report.Facts
	f.Add("Calibration error", report.Fixed(c.Error, 3)+"; debiased "+report.Fixed(c.Debiased, 3)+
		"; lower bound "+report.Fixed(c.Low, 3)+", upper bound "+report.Fixed(c.High, 3))
	if p.Draws == 0 {
		f.Add("Identity test", "not run: no forecast has another person's to be swapped with")
		return f
	}
	f.Add("Identity test", report.Signed(p.Statistic, 3)+" bits better on its own people than on others; p = "+report.P(p.P, alpha)+" over "+draws)
	f.Add("When people are swapped", p.survival())
	f.Add("Matched", report.Percent(p.MatchedShare)+" of the scored forecasts had someone to swap with")
	return f
}

func (c Calibration) table() report.Tabular {
	t := report.Tabular{Title: "Reliability bins", Folded: true, Labels: 1,
		Header: []string{"Probability", "Answers", "Mean stated", "Came true", "Band, low", "Band, high"}}
	if !slices.ContainsFunc(c.Bins, ReliabilityBin.drawable) {
		return t
	}
	for _, bin := range c.Bins {
		name := report.Fixed(bin.From, 1) + " to " + report.Fixed(bin.To, 1)
		if bin.Withheld {
			t.Add(name, "withheld", "", "", "", "")
			continue
		}
		t.Add(name, wording.Int(bin.Count), report.Fixed(bin.MeanProbability, 3), report.Fixed(bin.Frequency, 3),
			report.Fixed(bin.Low, 3), report.Fixed(bin.High, 3))
	}
	return t
}

type namedBreakdown struct {
	by    string
	cells []Cell
}

func (b Breakdowns) named() []namedBreakdown {
	return []namedBreakdown{{"task", b.Task}, {"horizon", b.Horizon}, {"week", b.Week}}
}

func (b namedBreakdown) table() report.Tabular {
	t := report.Tabular{Title: "By " + b.by, Labels: 1,
		Header: []string{report.Capital(b.by), "People", "Scored", "Log score", "Skill over R1", "Skill over R2"}}
	for _, c := range b.cells {
		if c.Withheld {
			t.Add(c.Name, "withheld", "", "", "", "")
			continue
		}
		t.Add(c.Name, wording.Int(c.People), wording.Int(c.Scored), report.Fixed(c.LogScoreBits, 3),
			report.Signed(c.R1Bits, 3), report.Signed(c.R2Bits, 3))
	}
	return t
}

// Charts are drawn from a Result alone, whose small cells are already withheld.

func (l Leaderboard) figure() report.Figure {
	ranking := chart.Ranking{Label: "Skill over R2, in bits a forecast"}
	var phrases []string
	for _, s := range l.Standings {
		ranking.Rows = append(ranking.Rows, chart.Row{Name: s.String(), Value: s.R2.Bits, Low: s.R2.Low, High: s.R2.High,
			Style: chart.Style{Color: chart.Blue, Shape: chart.Circle}})
		phrases = append(phrases, s.String()+" "+report.Signed(s.R2.Bits, 3)+" ("+report.Interval(s.R2.Low, s.R2.High, 3)+")")
	}
	caption := "Right of 0 beats the routine. Whiskers are " + report.Confidence(l.Confidence) + " intervals. " +
		wording.Count(l.Scored, "instance") + ", " + wording.Count(l.People, "person") + ", " + wording.Count(l.Days, "day")
	if len(l.Standings) > 1 {
		caption += ": only what every system forecast"
	}
	return report.Figure{Name: "leaderboard", Caption: caption + ".", Chart: chart.Chart{
		Title:       "Skill over each person's own routine (R2)",
		Description: "Skill over R2 in bits a forecast, with intervals, best first: " + strings.Join(phrases, "; ") + ".",
		Drawing:     ranking,
	}}
}

func (s System) cumulativeFigures(prefix string) report.Figures {
	if len(s.Cumulative) == 0 {
		return nil
	}
	return report.Figures{
		s.cumulativeFigure(prefix, "R2", func(c CumulativeSkill) float64 { return c.R2Bits }),
		s.cumulativeFigure(prefix, "R1", func(c CumulativeSkill) float64 { return c.R1Bits }),
	}
}

func (s System) cumulativeFigure(prefix, baseline string, mean func(CumulativeSkill) float64) report.Figure {
	line := chart.Line{Style: chart.Style{Color: chart.Blue, Width: 2}}
	for _, c := range s.Cumulative {
		line.X = append(line.X, chart.Time(c.Day))
		line.Y = append(line.Y, mean(c)*float64(c.Scored))
	}
	first, last := s.Cumulative[0], s.Cumulative[len(s.Cumulative)-1]
	return report.Figure{Name: prefix + "skill-" + strings.ToLower(baseline), Subject: s.String(),
		Caption: "It climbs on days that beat " + baseline + ".",
		Chart: chart.Chart{
			Title: "Cumulative skill over " + baseline,
			Description: "Running total of the bits that " + s.String() + " gains over " + baseline + ", from " + first.Day.Format(time.DateOnly) +
				" to " + last.Day.Format(time.DateOnly) + ". It ends at " +
				report.Signed(line.Y[len(line.Y)-1], 1) + " bits after " + wording.Count(last.Scored, "forecast") + ".",
			Drawing: chart.Plot{X: chart.Axis{Kind: chart.Dates, Tight: true}, Y: chart.Axis{Label: "Bits gained so far"}, Height: 170,
				Layers: []chart.Layer{chart.Rules{Style: chart.Style{Color: chart.Grey}, Y: []float64{0}}, line}},
		}}
}

func (s System) gateFigures(prefix string, alpha float64) report.Figures {
	var figures report.Figures
	if slices.ContainsFunc(s.Calibration.Bins, ReliabilityBin.drawable) {
		figures = append(figures, s.reliabilityFigure(prefix))
	}
	if len(s.Permutation.Null) > 0 {
		figures = append(figures, s.permutationFigure(prefix, alpha))
	}
	return figures
}

func (b ReliabilityBin) drawable() bool { return !b.Withheld && b.Count > 0 }

func (b ReliabilityBin) countLabel() string {
	switch n := float64(b.Count); {
	case b.Withheld:
		return "–"
	case n >= 999_500:
		return report.Fixed(n/1e6, 0) + "M"
	case n >= 9_950:
		return report.Fixed(n/1e3, 0) + "k"
	case n >= 1000:
		return report.Fixed(n/1e3, 1) + "k"
	}
	return strconv.Itoa(b.Count)
}

func (s System) reliabilityFigure(prefix string) report.Figure {
	unit := []float64{0, 1}
	plot := chart.Plot{Height: 220,
		X: chart.Axis{Label: "Stated probability", Tight: true},
		Y: chart.Axis{Label: "Share that came true (top: answers a bin)", Tight: true}}
	bands := chart.Boxes{Style: chart.Style{Label: "band", Color: chart.Blue}, Pale: true}
	points := chart.Points{Style: chart.Style{Label: "observed", Color: chart.Blue, Shape: chart.Circle}}
	var worst ReliabilityBin
	for _, bin := range s.Calibration.Bins {
		plot.Header = append(plot.Header, chart.Annotation{X: (bin.From + bin.To) / 2, Text: bin.countLabel()})
		if !bin.drawable() {
			continue
		}
		bands.Boxes = append(bands.Boxes, chart.Box{Left: bin.From + 0.005, Right: bin.To - 0.005, Bottom: max(bin.Low, 0), Top: min(bin.High, 1)})
		points.X = append(points.X, bin.MeanProbability)
		points.Y = append(points.Y, bin.Frequency)
		if math.Abs(bin.Frequency-bin.MeanProbability) >= math.Abs(worst.Frequency-worst.MeanProbability) {
			worst = bin
		}
	}
	plot.Layers = []chart.Layer{bands, chart.Line{Style: chart.Style{Label: "perfect", Color: chart.Grey, Dash: chart.Dashed}, X: unit, Y: unit}, points}
	return report.Figure{Name: prefix + "reliability", Subject: s.String(),
		Caption: "Points below the diagonal came true less often than stated. " +
			"A band is the uncertainty of its bin's share. A dash along the top is a withheld bin.",
		Chart: chart.Chart{Title: "Reliability", Drawing: plot,
			Description: "Stated probability against observed frequency for " + s.String() + ". The widest gap is where it stated " +
				report.Fixed(worst.MeanProbability, 2) + " and " + report.Fixed(worst.Frequency, 2) + " came true, over " +
				wording.Count(worst.Count, "answer") + "."}}
}

func (s System) permutationFigure(prefix string, alpha float64) report.Figure {
	p := s.Permutation
	bars := chart.Boxes{Style: chart.Style{Label: "people swapped", Color: chart.Grey}}
	for _, bin := range p.Null {
		if bin.Count > 0 {
			bars.Boxes = append(bars.Boxes, chart.Box{Left: bin.From, Right: bin.To, Top: float64(bin.Count)})
		}
	}
	observed := chart.Rules{Style: chart.Style{Label: "observed", Color: chart.Red, Width: 2, Dash: chart.Dashed}, X: []float64{p.Statistic}}
	caption := "Forecasts belong to their own people when the dashed line lies to the right of the bars."
	if len(p.Null) == 1 {
		caption = "Every permutation gives the same value: these forecasts do not tell people apart."
	}
	return report.Figure{Name: prefix + "permutation", Subject: s.String(), Caption: caption,
		Chart: chart.Chart{
			Title: "Identity permutation",
			Description: "Histogram of the permutation statistic of " + s.String() + " over " + wording.Count(p.Draws, "permutation") + ", which ran from " +
				report.Interval(p.Null[0].From, p.Null[len(p.Null)-1].To, 3) + " bits. " +
				"The observed value is " + report.Signed(p.Statistic, 3) + ", with p = " + report.P(p.P, alpha) + ".",
			Drawing: chart.Plot{X: chart.Axis{Label: "Better fit to own person, in bits"},
				Y:      chart.Axis{Label: "Permutations", Kind: chart.Counts, Tight: true},
				Height: 234, Layers: []chart.Layer{bars, observed}},
		}}
}
