package pvu

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A Level is a grade of §4.4. Levels are ordered, so they compare with < and >=.
type Level int

// The levels, lowest first.
const (
	NoLevel Level = iota
	Bronze
	Silver
	Gold
)

var levelNames = [...]string{"none", "bronze", "silver", "gold"}

// String returns "none", "bronze", "silver" or "gold".
func (l Level) String() string {
	if l < NoLevel || l > Gold {
		return fmt.Sprintf("Level(%d)", int(l))
	}
	return levelNames[l]
}

// MarshalText returns the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a level's name in any case.
func (l *Level) UnmarshalText(text []byte) error {
	i := slices.Index(levelNames[:], strings.ToLower(string(text)))
	if i < 0 {
		return invalid.Errorf("%q is not a level: use none, bronze, silver or gold", text)
	}
	*l = Level(i)
	return nil
}

// A Criterion is one condition of a level, with what the run showed.
type Criterion struct {
	Level Level `json:"level"`
	// Code is a stable snake_case name for programs to match on.
	Code string `json:"code"`
	// Name, Needed and Found are for people: "Units", "at least 10", "9".
	Name   string `json:"name"`
	Needed string `json:"needed"`
	Found  string `json:"found"`
	Met    bool   `json:"met"`
	// Remedy says what to do about a miss. It is empty when the criterion is met.
	Remedy string `json:"remedy,omitempty"`
}

// missedCriteria returns the criteria that stand in the way of a level.
func missedCriteria(criteria []Criterion, level Level) []Criterion {
	return where(criteria, func(c Criterion) bool { return !c.Met && c.Level <= level })
}

// neededFrom gives each criterion at least the level, and takes the remedy from those that are met.
func neededFrom(level Level, criteria []Criterion) []Criterion {
	return mapped(criteria, func(c Criterion) Criterion {
		c.Level = max(c.Level, level)
		if c.Met {
			c.Remedy = ""
		}
		return c
	})
}

// A levelRule is a row of the table in §4.4.
type levelRule struct {
	units int
	// relativeDeltaMAE must be exceeded, and f1 reached.
	relativeDeltaMAE, f1 float64
}

var levelRules = [...]levelRule{
	Bronze: {10, 0.01, 0}, // the protocol's 0 would reward a move of a millionth
	Silver: {20, 0.05, 0.5},
	Gold:   {30, 0.10, 0.7},
}

// levelForUnits returns the highest level that so many units allow.
func levelForUnits(units int) Level {
	level := Gold
	for units < levelRules[level].units {
		level--
	}
	return level
}

// grade sets the criteria and the levels from the figures.
func (r *Result) grade() {
	r.Criteria, r.LevelByNumbers = r.gradeWith(r.Overall[Naive].WinsNeeded)
	_, r.LevelIfMajority = r.gradeWith(len(r.Units)/2 + 1)
	_, r.LevelIfAll = r.gradeWith(len(r.Units))
}

func (r *Result) gradeWith(winsNeeded int) (all []Criterion, reached Level) {
	for level := Bronze; level <= Gold; level++ {
		criteria := neededFrom(level, r.criteriaOf(level, winsNeeded))
		if len(missedCriteria(criteria, level)) == 0 {
			reached = level
		}
		all = append(all, criteria...)
	}
	return all, reached
}

const (
	codeWins      = "winning_units"
	codeRealTurns = "real_turns"
)

func (r *Result) criteriaOf(level Level, winsNeeded int) []Criterion {
	b, alpha, baselines, against := levelRules[level], r.Config.Statistics.Alpha, r.Baselines, "every baseline"
	if level == Bronze {
		baselines, against = []string{Naive}, Naive
	}
	winners := len(where(r.Units, func(u UnitResult) bool {
		return !slices.ContainsFunc(baselines, func(name string) bool { return u.Tests[name].Result != Win })
	}))
	criteria := []Criterion{
		{
			Code: "units", Name: "Units", Needed: fmt.Sprintf("at least %d", b.units), Found: fmt.Sprint(len(r.Units)), Met: len(r.Units) >= b.units,
			Remedy: fmt.Sprintf("Add %s. A cluster counts as one, however many cases it has.", wording.Count(b.units-len(r.Units), "independent unit")),
		},
		r.acrossUnitCriterion(baselines, against),
		{
			Code: codeWins, Name: "Units that beat " + against, Met: winners >= winsNeeded,
			Needed: fmt.Sprintf("at least %d with Holm-adjusted p < %g", winsNeeded, alpha),
			Found:  fmt.Sprintf("%d of %d", winners, len(r.Units)),
			Remedy: "A unit wins with a significantly lower squared error and a lower MAE. That takes a larger gain or longer test parts.",
		},
		r.effectCriterion(b),
		r.sharedBetCriterion(),
	}
	if level > Bronze {
		criteria = append(criteria, r.turningPointCriterion(b), r.realTurnsCriterion())
	}
	return criteria
}

// acrossUnitCriterion reports the baseline that the model is furthest from beating.
func (r *Result) acrossUnitCriterion(baselines []string, against string) Criterion {
	byWeakness := func(a, b string) int { return cmp.Compare(r.Overall[a].weakness(), r.Overall[b].weakness()) }
	hardest := slices.MaxFunc(baselines, byWeakness)
	o, alpha := r.Overall[hardest], r.Config.Statistics.Alpha
	c := Criterion{
		Code: "across_unit_test", Name: "Across-unit test against " + against, Met: o.gains(alpha),
		Needed: fmt.Sprintf("mean gain > 0 with p < %g", alpha),
		Found:  fmt.Sprintf("gain %.3g, p %s", o.MeanGain, formatDefined("= %.2g", o.P)),
	}
	if len(baselines) > 1 {
		c.Found += " against " + hardest + ", the hardest"
	}
	switch {
	case math.IsNaN(o.P):
		c.Remedy = "The test needs at least two units whose gains differ."
	case o.MeanGain <= 0:
		c.Remedy = fmt.Sprintf("On average the model is no better than %s. Improve it in rehearsals, then test it on new cases.", hardest)
	case !c.Met:
		// The statistic grows with the root of the number of units.
		critical := (o.GainHigh - o.MeanGain) * o.Statistic / o.MeanGain
		units := math.Ceil(float64(len(r.Units)) * math.Pow(critical/o.Statistic, 2))
		c.Remedy = fmt.Sprintf("The gain over %s could be chance. "+
			"If it is real, a new study would need about %.0f units for an even chance of showing it.", hardest, units)
	}
	return c
}

// weakness orders across-unit tests from the clearest gain to the clearest loss, and then the undefined.
func (o Overall) weakness() float64 {
	switch {
	case math.IsNaN(o.P):
		return 3
	case o.MeanGain <= 0:
		return 2 - o.P
	}
	return o.P
}

func (r *Result) effectCriterion(b levelRule) Criterion {
	found := r.Overall[Naive].RelativeDeltaMAE
	c := Criterion{
		Code: "relative_delta_mae", Name: "Relative ΔMAE against naive", Met: found > b.relativeDeltaMAE+negligible,
		Needed: fmt.Sprintf("above %.0f%%", 100*b.relativeDeltaMAE), Found: formatDefined("%.2f%%", 100*found),
		Remedy: fmt.Sprintf("The model's MAE must fall from %.4g to below %.4g.", r.Metrics.MAE, (1-b.relativeDeltaMAE)*r.BaselineMetrics[Naive].MAE),
	}
	if math.IsNaN(found) {
		c.Remedy = "Naive makes no error on these test parts. Use series that move."
	}
	return c
}

func (r *Result) turningPointCriterion(b levelRule) Criterion {
	skill := r.TurningPoints
	c := Criterion{
		Code: "turning_point_f1", Name: "Turning-point F1", Met: skill.F1 >= b.f1-negligible,
		Needed: fmt.Sprintf("at least %.2f", b.f1), Found: formatDefined("%.3f", skill.F1),
		Remedy: fmt.Sprintf("The forecasts must turn where the series do. They match %d of %s, and have %d false ones.",
			skill.NMatched, wording.Count(skill.NTrue, "turning point"), skill.NPredicted-skill.NMatched),
	}
	if skill.NTrue == 0 {
		c.Remedy = "No test part has a turning point. Use longer series, or ones that turn."
	}
	return c
}

func (r *Result) sharedBetCriterion() Criterion {
	c := Criterion{Needed: "where test windows overlap", Found: "none overlap", Met: true}
	if r.SharedBet != nil {
		c = r.SharedBet.criterion("gain", r.Config.Statistics.Alpha)
	}
	c.Code, c.Name = "shared_bet", "Beats the shared bet"
	c.Remedy = "Naive moved by the model's own mean move in the other units does as well, so the gain may be one bet on a common trend. " +
		"Forecast how the cases differ, or test on periods that do not overlap."
	return c
}

func (r *Result) realTurnsCriterion() Criterion {
	c := r.RealTurns.criterion("turn", r.Config.Statistics.Alpha)
	c.Code, c.Name = codeRealTurns, "Real turns"
	c.Remedy = "Where a forecast turns, its series must turn the same way more than by chance. On a rough series any wiggle gets a high F1."
	return c
}

func (t OneSidedTest) criterion(figure string, alpha float64) Criterion {
	return Criterion{
		Needed: fmt.Sprintf("mean %s > 0 with one-sided p < %g", figure, alpha),
		Found:  fmt.Sprintf("%s %.3g, p %s", figure, t.Mean, formatDefined("= %.2g", t.P)),
		Met:    t.Mean > 0 && t.P < alpha,
	}
}

// formatDefined formats x, unless it is NaN.
func formatDefined(format string, x float64) string {
	if math.IsNaN(x) {
		return "undefined"
	}
	return fmt.Sprintf(format, x)
}
