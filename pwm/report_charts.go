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
		line.X, line.Y = append(line.X, chart.Time(c.Day)), append(line.Y, mean(c)*float64(c.Scored))
	}
	first, last := s.Cumulative[0], s.Cumulative[len(s.Cumulative)-1]
	return report.Figure{Name: prefix + "skill-" + strings.ToLower(baseline), Subject: s.String(),
		Caption: "It climbs on days that beat " + baseline + ".",
		Chart: chart.Chart{
			Title: "Cumulative skill over " + baseline,
			Description: "Running total of the bits that " + s.String() + " gains over " + baseline + ", from " + first.Day.Format(time.DateOnly) +
				" to " + last.Day.Format(time.DateOnly) + ". It ends at " + report.Signed(line.Y[len(line.Y)-1], 1) + " bits after " + wording.Count(last.Scored, "forecast") + ".",
			Drawing: chart.Plot{X: chart.Axis{Kind: chart.Dates, Tight: true}, Y: chart.Axis{Label: "Bits gained so far"}, Height: 170,
				Layers: []chart.Layer{chart.Rules{Style: chart.Style{Color: chart.Grey}, Y: []float64{0}}, line}},
		}}
}

func (s System) gateFigures(prefix string) report.Figures {
	var figures report.Figures
	if slices.ContainsFunc(s.Calibration.Bins, ReliabilityBin.drawable) {
		figures = append(figures, s.reliabilityFigure(prefix))
	}
	if len(s.Permutation.Null) > 0 {
		figures = append(figures, s.permutationFigure(prefix))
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
		points.X, points.Y = append(points.X, bin.MeanProbability), append(points.Y, bin.Frequency)
		if math.Abs(bin.Frequency-bin.MeanProbability) >= math.Abs(worst.Frequency-worst.MeanProbability) {
			worst = bin
		}
	}
	plot.Layers = []chart.Layer{bands, chart.Line{Style: chart.Style{Label: "perfect", Color: chart.Grey, Dash: chart.Dashed}, X: unit, Y: unit}, points}
	return report.Figure{Name: prefix + "reliability", Subject: s.String(),
		Caption: "Points below the diagonal came true less often than stated. A band is the uncertainty of its bin's share. A dash along the top is a withheld bin.",
		Chart: chart.Chart{Title: "Reliability", Drawing: plot,
			Description: "Stated probability against observed frequency for " + s.String() + ". The widest gap is where it stated " +
				report.Fixed(worst.MeanProbability, 2) + " and " + report.Fixed(worst.Frequency, 2) + " came true, over " + wording.Count(worst.Count, "answer") + "."}}
}

func (s System) permutationFigure(prefix string) report.Figure {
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
				report.Interval(p.Null[0].From, p.Null[len(p.Null)-1].To, 3) + " bits. The observed value is " + report.Signed(p.Statistic, 3) + ", with p = " + report.P(p.P, s.Alpha) + ".",
			Drawing: chart.Plot{X: chart.Axis{Label: "Better fit to own person, in bits"}, Y: chart.Axis{Label: "Permutations", Kind: chart.Counts, Tight: true},
				Height: 234, Layers: []chart.Layer{bars, observed}},
		}}
}
