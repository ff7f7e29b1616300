package pwm

import (
	"slices"
	"strconv"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// system gives the figures behind the gates of the ith system.
func (b reporter) system(i int) report.Section {
	system := b.Systems[i]
	s := report.Section{Title: system.String()}
	warnings := report.NewWarnings(system.Warnings)
	warnings.Take(verdictCaveats...) // they stand with the gates
	zeros, unmatched := warnings.Take(caveatZeroProbability), warnings.Take(caveatFewMatched)

	s.Add(system.scoreFacts(), zeros)
	if system.Scored == 0 {
		s.Add(unmatched, warnings.Rest())
		return s
	}
	prefix := "system-" + strconv.Itoa(i+1) + "-"
	s.Add(report.Heading("Skill, in bits a forecast"), system.Skill.table(), warnings.Rest(), system.cumulativeFigures(prefix))
	s.Add(report.Heading("Calibration and identity"), system.gateFacts(), unmatched, system.gateFigures(prefix), system.Calibration.table())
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
	f.Add("Tested at", "α = "+report.Exact(s.Alpha))
	return f
}

func (s Skill) allGains() []Gain { return append([]Gain{s.R1, s.R2}, s.Added...) }

func (s Skill) table() report.Table {
	level := report.Confidence(s.Confidence)
	t := report.Table{Labels: 1, Header: []string{"Against", "Skill", level + " interval, these people",
		level + " interval, people in general", "Standard error", "Its log score", "Instances"}}
	for i, g := range s.allGains() {
		name := g.Baseline
		if i < 2 {
			name += [...]string{" (population)", " (routine)"}[i]
		}
		t.Add(name, report.Signed(g.Bits, 3), report.Interval(g.Low, g.High, 3), report.Interval(g.GeneralLow, g.GeneralHigh, 3),
			report.Fine(g.StdErr, 4), report.Fixed(g.BaselineLogScoreBits, 3), wording.Int(g.Scored))
	}
	return t
}

func (s System) gateFacts() report.Facts {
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
	f.Add("Identity test", report.Signed(p.Statistic, 3)+" bits better on its own people than on others; p = "+report.P(p.P, s.Alpha)+" over "+draws)
	f.Add("Wrong-person skill", report.Signed(p.WrongPersonBits, 3)+" bits over R2, when forecasts are scored on other people's outcomes")
	f.Add("Shared part", report.Signed(p.SharedBits, 3)+" bits over R2, from the system's forecasts for other people alone; measured on "+
		report.Percent(p.CommonLabelShare)+" of the scored forecasts")
	f.Add("Matched", report.Percent(p.MatchedShare)+" of the scored forecasts had someone to swap with")
	return f
}

func (c Calibration) table() report.Table {
	t := report.Table{Title: "Reliability bins", Folded: true, Labels: 1,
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

func (b namedBreakdown) table() report.Table {
	t := report.Table{Title: "By " + b.by, Labels: 1,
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
