package pwm

import (
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/report"
)

// Tables returns the result's figures in tidy form, with a row for each:
//
//	systems           system
//	gates             system and gate
//	skill             system and baseline
//	leaderboard       ranked system
//	differences       pair of systems
//	reliability       system and bin
//	permutation_null  system and bin
//	cumulative_skill  system and day
//	breakdowns        system and task, horizon or week
//	scores            system and added scorer
//
// "scores", "tiers" and "other_tasks" are there only when they have rows. Every other
// table is always there, with the same columns. Each is as aggregate as the result.
func (r *Result) Tables() []casefmt.TidyTable {
	tables := []casefmt.TidyTable{
		report.NewTidy[casefmt.TidyTable]("systems", r.Systems, tidySystem),
		tidyBySystem(r, "gates", System.gates),
		tidyBySystem(r, "skill", func(s System) []Gain { return s.Skill.allGains() }),
		report.NewTidy[casefmt.TidyTable]("leaderboard", r.Leaderboard.Standings, func(t *report.Tidy, s Standing) {
			s.tidyID(t, "")
			t.Int("rank", s.Rank)
			t.Number("log_score_bits", s.LogScoreBits)
			s.R2.tidy(t)
		}),
		report.NewTidy[casefmt.TidyTable]("differences", r.Leaderboard.Differences, func(t *report.Tidy, d Difference) {
			d.First.tidyID(t, "first_")
			d.Second.tidyID(t, "second_")
			d.Interval.tidy(t)
			t.Bool("clear", d.Clear)
		}),
		tidyBySystem(r, "reliability", func(s System) []ReliabilityBin { return s.Calibration.Bins }),
		tidyBySystem(r, "permutation_null", func(s System) []NullBin { return s.Permutation.Null }),
		tidyBySystem(r, "cumulative_skill", func(s System) []CumulativeSkill { return s.Cumulative }),
		tidyBySystem(r, "breakdowns", System.breakdownRows),
	}
	if slices.ContainsFunc(r.Systems, func(s System) bool { return len(s.Scores) > 0 }) {
		tables = append(tables, tidyBySystem(r, "scores", func(s System) []Score { return s.Scores }))
	}
	if len(r.Leaderboard.Tiers) > 0 {
		tables = append(tables, report.NewTidy[casefmt.TidyTable]("tiers", r.Leaderboard.Tiers, tidyTier))
	}
	if slices.ContainsFunc(r.Systems, func(s System) bool { return len(s.OtherTasks) > 0 }) {
		tables = append(tables, tidyBySystem(r, "other_tasks", func(s System) []TaskSkill { return s.OtherTasks }))
	}
	return tables
}

// tidyBySystem stacks the rows of every system, each after the system's name.
func tidyBySystem[Row interface{ tidy(*report.Tidy) }](r *Result, name string, rowsOf func(System) []Row) casefmt.TidyTable {
	type systemRow struct {
		id  SystemID
		row Row
	}
	var rows []systemRow
	for _, s := range r.Systems {
		for _, row := range rowsOf(s) {
			rows = append(rows, systemRow{s.SystemID, row})
		}
	}
	return report.NewTidy[casefmt.TidyTable](name, rows, func(t *report.Tidy, s systemRow) {
		s.id.tidyID(t, "")
		s.row.tidy(t)
	})
}

func (id SystemID) tidyID(t *report.Tidy, prefix string) {
	t.Text(prefix+"model", id.Model)
	t.Text(prefix+"evidence_tier", id.EvidenceTier)
}

func tidySystem(t *report.Tidy, s System) {
	s.tidyID(t, "")
	t.Text("verdict", string(s.Verdict))
	t.Number("personal_skill_bits", s.PersonalSkillBits)
	t.Number("alpha", s.Alpha)
	t.Int("n_forecasts", s.Forecasts)
	t.Int("n_resolved", s.Resolved)
	t.Int("n_zero_probability", s.ZeroProbability)
	t.Int("n_scored", s.Scored)
	t.Int("n_days", s.Days)
	t.Int("n_people", s.People)
	t.Number("coverage", s.Coverage)
	t.Number("log_score_bits", s.LogScoreBits)
	t.Number("brier", s.Brier)
	t.Number("margin_bits", s.Skill.MarginBits)
	t.Number("calibration_error", s.Calibration.Error)
	t.Number("calibration_debiased", s.Calibration.Debiased)
	t.Number("calibration_low", s.Calibration.Low)
	t.Number("calibration_high", s.Calibration.High)
	t.Number("permutation_statistic", s.Permutation.Statistic)
	t.Number("permutation_p", s.Permutation.P)
	t.Number("surviving_share", s.Permutation.SurvivingShare)
	t.Number("matched_share", s.Permutation.MatchedShare)
}

func (g namedGate) tidy(t *report.Tidy) {
	t.Text("gate", g.key)
	t.Text("verdict", string(g.Verdict))
	t.Text("needed", g.Needed)
	t.Text("found", g.Found)
	t.Text("advice", g.Advice)
	t.Int("more_days", g.More.Days)
	t.Int("more_forecasts", g.More.Forecasts)
	t.Int("more_people", g.More.People)
}

func (i Interval) tidy(t *report.Tidy) {
	t.Number("bits", i.Bits)
	t.Number("se", i.StdErr)
	t.Number("low", i.Low)
	t.Number("high", i.High)
	t.Int("n_scored", i.Scored)
	t.Int("n_days", i.Days)
}

func (i Interval) tidyEnds(t *report.Tidy, prefix string) {
	t.Number(prefix+"bits", i.Bits)
	t.Number(prefix+"low", i.Low)
	t.Number(prefix+"high", i.High)
}

func (g Gain) tidy(t *report.Tidy) {
	t.Text("baseline", g.Baseline)
	g.Interval.tidy(t)
	t.Number("general_low", g.GeneralLow)
	t.Number("general_high", g.GeneralHigh)
	t.Number("baseline_log_score_bits", g.BaselineLogScoreBits)
}

func (s Score) tidy(t *report.Tidy) {
	t.Text("scorer", s.Scorer)
	t.Number("mean", s.Mean)
	t.Number("r1", s.R1)
	t.Number("r2", s.R2)
}

// publishedCount keeps a withheld count from being read as 0.
func publishedCount(n int, withheld bool) float64 {
	if withheld {
		return math.NaN()
	}
	return float64(n)
}

func (b ReliabilityBin) tidy(t *report.Tidy) {
	t.Number("bin_from", b.From)
	t.Number("bin_to", b.To)
	t.Bool("withheld", b.Withheld)
	t.Number("n", publishedCount(b.Count, b.Withheld))
	t.Number("mean_probability", b.MeanProbability)
	t.Number("frequency", b.Frequency)
	t.Number("low", b.Low)
	t.Number("high", b.High)
}

func (b NullBin) tidy(t *report.Tidy) {
	t.Number("bin_from", b.From)
	t.Number("bin_to", b.To)
	t.Int("n", b.Count)
}

func (c CumulativeSkill) tidy(t *report.Tidy) {
	t.Text("day", c.Day.Format(time.DateOnly))
	t.Int("n_scored", c.Scored)
	t.Number("r1_bits", c.R1Bits)
	t.Number("r2_bits", c.R2Bits)
}

type breakdownRow struct {
	by string
	Cell
}

func (s System) breakdownRows() []breakdownRow {
	var rows []breakdownRow
	for _, b := range s.Breakdowns.named() {
		for _, c := range b.cells {
			rows = append(rows, breakdownRow{b.by, c})
		}
	}
	return rows
}

func (c breakdownRow) tidy(t *report.Tidy) {
	t.Text("by", c.by)
	t.Text("name", c.Name)
	t.Bool("withheld", c.Withheld)
	t.Number("n_people", publishedCount(c.People, c.Withheld))
	t.Number("n_scored", publishedCount(c.Scored, c.Withheld))
	t.Number("log_score_bits", c.LogScoreBits)
	t.Number("r1_bits", c.R1Bits)
	t.Number("r2_bits", c.R2Bits)
}
