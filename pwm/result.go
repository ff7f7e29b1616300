package pwm

import (
	"math"
	"time"

	"github.com/holdout/holdout/forecast"
)

// A Result is the evaluation of every system in a set of records, and the
// contents of metrics.json. It is aggregate only: it holds no participant id,
// question, answer label or file name, and its small cells are already
// withheld. An undefined or withheld figure is NaN.
type Result struct {
	FormatVersion int    `json:"format_version"`
	Protocol      string `json:"protocol"`
	// Sealed means that the records came from verified ledgers. Any other
	// result is retrospective: nothing shows that the forecasts came first.
	Sealed bool `json:"sealed"`
	// Study is nil unless the result is sealed.
	Study *StudySummary `json:"study"`
	// Systems are in order of model, then tier.
	Systems     []System    `json:"systems"`
	Leaderboard Leaderboard `json:"leaderboard"`
	Counts      Counts      `json:"counts"`
	Settings    Settings    `json:"settings"`
	// Warnings concern the records as a whole. Each system has its own too.
	Warnings []forecast.Warning `json:"warnings"`
}

// Counts say what became of the records. Instances = Resolved + Unresolved + Pending.
type Counts struct {
	People    int `json:"people"`
	Tasks     int `json:"tasks"`
	Forecasts int `json:"forecasts"`
	Instances int `json:"instances"`
	Resolved  int `json:"resolved"`
	// Unresolved instances closed without an answer. Pending ones have no outcome yet.
	Unresolved int `json:"unresolved"`
	Pending    int `json:"pending"`
	// History counts the resolved instances without a forecast, from which
	// only the baselines learn.
	History int `json:"history"`
	// Repeats counts the records that repeated another, and were counted once.
	Repeats int `json:"repeats"`
	// NewLabelShare is the share of the warmed-up outcomes whose answer was first
	// offered to the person in the last 14 days. R2 knows little of such labels.
	NewLabelShare float64 `json:"new_label_share"`
}

// A SystemID names a system: a model with the evidence that it may use.
type SystemID struct {
	Model        string `json:"model"`
	EvidenceTier string `json:"evidence_tier"`
}

// String returns "model (tier)".
func (id SystemID) String() string {
	if id.EvidenceTier == "" {
		return id.Model
	}
	return id.Model + " (" + id.EvidenceTier + ")"
}

// A System is the evaluation of one system. The log score and Brier score cover
// all its resolved forecasts. Everything else covers the scored ones: those
// that are also past the person's warm-up.
type System struct {
	SystemID
	// Verdict is the verdict by the numbers, and Reason gives its grounds in a sentence.
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"`
	// PersonalSkillBits is the claim: the skill against R2 of an entrant that
	// passes a sealed, final study. Otherwise it is NaN, and Obstacles says why.
	// With the warning claim_reduced it is less than Skill.R2.Bits.
	PersonalSkillBits float64  `json:"personal_skill_bits"`
	Obstacles         []string `json:"obstacles"`
	// Alpha is the level that this system was tested at.
	Alpha float64 `json:"alpha"`

	Forecasts    int     `json:"n_forecasts"`
	Resolved     int     `json:"n_resolved"`
	LogScoreBits float64 `json:"log_score_bits"`
	Brier        float64 `json:"brier"`
	// ZeroProbability counts the resolved forecasts that gave the outcome 0.
	ZeroProbability int `json:"n_zero_probability"`

	Scored int `json:"n_scored"`
	Days   int `json:"n_days"`
	People int `json:"n_people"`
	// Coverage is the share that the system forecast of the resolved, warmed-up
	// instances of its tasks, from its first day on. CoverageGate never fails.
	Coverage     float64 `json:"coverage"`
	CoverageGate Gate    `json:"coverage_gate"`

	Skill       Skill       `json:"skill"`
	Calibration Calibration `json:"calibration"`
	Permutation Permutation `json:"permutation"`

	Breakdowns Breakdowns `json:"breakdowns"`
	// Cumulative has a point a day, except that days are joined until they hold
	// enough people. It is empty when the whole panel is too small.
	Cumulative []CumulativeSkill  `json:"cumulative"`
	Warnings   []forecast.Warning `json:"warnings"`
}

// Claims reports whether the system has earned Personal Skill.
func (s System) Claims() bool { return !math.IsNaN(s.PersonalSkillBits) }

// Breakdowns split a system's scored forecasts in three ways.
type Breakdowns struct {
	Task    []Cell `json:"task"`
	Horizon []Cell `json:"horizon"`
	Week    []Cell `json:"week"`
}

// A Cell is one row of a breakdown.
type Cell struct {
	// Name is the task, the horizon ("24h"), or the date of the week's Monday.
	Name string `json:"name"`
	// Withheld means that the cell has too few people, or would give away one
	// that has. Its counts are then 0 and its figures NaN.
	Withheld     bool    `json:"withheld"`
	People       int     `json:"n_people"`
	Scored       int     `json:"n_scored"`
	LogScoreBits float64 `json:"log_score_bits"`
	R1Bits       float64 `json:"r1_bits"`
	R2Bits       float64 `json:"r2_bits"`
}

// CumulativeSkill is the skill of the forecasts scored up to and including a day.
type CumulativeSkill struct {
	// Day is the date, as midnight UTC.
	Day    time.Time `json:"day"`
	Scored int       `json:"n_scored"`
	// R1Bits and R2Bits are means. Times Scored, they are running totals.
	R1Bits float64 `json:"r1_bits"`
	R2Bits float64 `json:"r2_bits"`
}

// A Leaderboard compares systems only on scored instances that they share.
type Leaderboard struct {
	// Scored, Days and People describe the instances that all systems share.
	Scored int `json:"n_scored"`
	Days   int `json:"n_days"`
	People int `json:"n_people"`
	// Confidence is the coverage of each standing's interval, and of all the
	// differences' intervals at once. Each of those has PairConfidence.
	Confidence     float64 `json:"confidence"`
	PairConfidence float64 `json:"pair_confidence"`
	// Standings are best first, and empty when no instance is shared by all.
	Standings []Standing `json:"standings"`
	// Differences has each pair of systems that share an instance, on all that
	// the two share.
	Differences []Difference `json:"differences"`
}

// A Standing is one system's place on the leaderboard.
type Standing struct {
	SystemID
	// Rank starts at 1. Equal log scores share a rank.
	Rank         int     `json:"rank"`
	LogScoreBits float64 `json:"log_score_bits"`
	// R2 is the skill against R2.
	R2 Interval `json:"r2"`
}

// A Difference is the bits a forecast that First gains over Second, never negative.
type Difference struct {
	First  SystemID `json:"first"`
	Second SystemID `json:"second"`
	Interval
	// Clear means that there are enough days and the interval lies above 0.
	// It allows for the number of pairs.
	Clear bool `json:"clear"`
}
