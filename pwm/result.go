package pwm

import (
	"cmp"
	"math"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm/internal/protocol"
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
	// PrimaryTasks, if there are any, are the tasks that the leaderboard and
	// every figure of a system but OtherTasks are about.
	PrimaryTasks []string `json:"primary_tasks,omitempty"`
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
}

// A SystemID names a system: a model with the evidence that it may use.
type SystemID struct {
	Model        string `json:"model"`
	EvidenceTier string `json:"evidence_tier"`
}

func systemOf(f *forecast.Forecast) SystemID {
	return SystemID{Model: f.Model, EvidenceTier: f.EvidenceTier}
}

// String returns "model (tier)".
func (id SystemID) String() string { return protocol.SystemName(id.Model, id.EvidenceTier) }

func (id SystemID) compare(other SystemID) int {
	return cmp.Or(cmp.Compare(id.Model, other.Model), cmp.Compare(id.EvidenceTier, other.EvidenceTier))
}

// A System is the evaluation of one system. The log score and Brier score cover
// all its resolved forecasts. Everything else covers the scored ones: those
// whose answers are also past their warm-up.
type System struct {
	SystemID
	// Verdict is the verdict by the numbers, and Reason gives its grounds in a sentence.
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"`
	// PersonalSkillBits is the claim of an entrant that passes a sealed, final
	// study: the lesser of its skills against R2 and the habit baseline, and less
	// still with the warning claim_reduced. Otherwise it is NaN, and Obstacles says why.
	PersonalSkillBits float64  `json:"personal_skill_bits"`
	Obstacles         []string `json:"obstacles"`
	// Alpha is the level of the system's skill gate, which entrants share.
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
	// instances of its tasks, from its first day on. CoverageGate never fails. In a
	// sealed result all days count, and the rest are scored as the habit baseline's.
	Coverage     float64 `json:"coverage"`
	CoverageGate Gate    `json:"coverage_gate"`

	Skill       Skill       `json:"skill"`
	Calibration Calibration `json:"calibration"`
	Permutation Permutation `json:"permutation"`
	// Scores has one element for each of [Options.Scorers], in their order.
	Scores []Score `json:"scores,omitempty"`
	// OtherTasks has the skill on each task that is not primary.
	OtherTasks []TaskSkill `json:"other_tasks,omitempty"`

	Breakdowns Breakdowns `json:"breakdowns"`
	// Cumulative has a point a day, except that days are joined until they hold
	// enough people. It is empty when the whole panel is too small.
	Cumulative []CumulativeSkill  `json:"cumulative"`
	Warnings   []forecast.Warning `json:"warnings"`
}

// Claims reports whether the system has earned Personal Skill.
func (s System) Claims() bool { return !math.IsNaN(s.PersonalSkillBits) }

// A Score is the mean loss under an added scorer of a system, and of R1 and R2,
// over the system's scored forecasts. With none of those it is NaN. An infinite
// mean is null in JSON.
type Score struct {
	Scorer string  `json:"scorer"`
	Mean   float64 `json:"mean"`
	R1     float64 `json:"r1"`
	R2     float64 `json:"r2"`
}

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
	// Tiers has each of L0 to L5 that some ranked system is of, if there are two
	// or more.
	Tiers []TierSkill `json:"tiers,omitempty"`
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

// A Verdict is the outcome of one gate, or of all of them together.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// A Gate is a decision with its grounds in words. The wording may change.
type Gate struct {
	Verdict Verdict `json:"gate"`
	// Needed and Found are phrases: what passing takes, and what was measured.
	Needed string `json:"needed"`
	Found  string `json:"found"`
	// Advice says in whole sentences what to do about a miss, More included.
	// It is empty for a pass.
	Advice string `json:"advice"`
	// More is the further data that an undecided gate needs.
	More Shortfall `json:"more"`
}

// A Shortfall is an amount of further data. Days and Forecasts are the same
// amount, at the study's pace so far. It is zero when more data would not help.
type Shortfall struct {
	Days      int `json:"days"`
	Forecasts int `json:"forecasts"`
	People    int `json:"people"`
	// Projected means that the amount is no fixed minimum but an estimate,
	// which supposes that the figures so far hold.
	Projected bool `json:"projected"`
}

// An Interval is a mean gain in bits a forecast, with its day-blocked interval.
// An end that is infinite or undefined is NaN.
type Interval struct {
	Bits   float64 `json:"bits"`
	StdErr float64 `json:"se"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	Scored int     `json:"n_scored"`
	Days   int     `json:"n_days"`
	// Run is the number of consecutive days that were resampled together.
	Run int `json:"run_days"`
}

// A Gain is the skill against one baseline: its log score less the system's.
type Gain struct {
	// Baseline is "R1", "R2", "habit" or the name of an added baseline.
	Baseline string `json:"baseline"`
	// Interval is about the people in the study.
	Interval
	// GeneralLow and GeneralHigh bound the skill for people in general.
	GeneralLow  float64 `json:"general_low"`
	GeneralHigh float64 `json:"general_high"`
	// BaselineLogScoreBits is the baseline's log score on the same instances.
	BaselineLogScoreBits float64 `json:"baseline_log_score_bits"`
}

const habitName = "habit"

// name is the baseline's in a sentence.
func (g Gain) name() string {
	if g.Baseline == habitName {
		return "the habit baseline"
	}
	return g.Baseline
}

// Skill is the gate that asks whether the system beats every baseline.
type Skill struct {
	Gate
	// Confidence is the coverage of the intervals.
	Confidence float64 `json:"confidence"`
	// R1 is the population's prior, and R2 the person's own routine.
	R1 Gain `json:"r1"`
	R2 Gain `json:"r2"`
	// Habit is the skill against baselines.Habit. It is nil in a stored result that lacks it.
	Habit *Gain  `json:"habit,omitempty"`
	Added []Gain `json:"added"`
	// MarginBits is what the habit baseline pays to learn a frequency, and so what a
	// luckier counter of past answers can gain. The interval of Habit must lie above it.
	MarginBits float64 `json:"margin_bits"`
}

func (s Skill) allGains() []Gain {
	gains := []Gain{s.R1, s.R2}
	if s.Habit != nil {
		gains = append(gains, *s.Habit)
	}
	return append(gains, s.Added...)
}

// lesser is the gain that a claim is about.
func (s Skill) lesser() Gain {
	if s.Habit != nil && s.Habit.Bits < s.R2.Bits {
		return *s.Habit
	}
	return s.R2
}

// Calibration is the gate that asks whether stated probabilities come true
// that often. stats.BinnedCalibration defines its figures, except that
// High is its margin above Debiased, and not above Error.
type Calibration struct {
	Gate
	Error    float64 `json:"error"`
	Debiased float64 `json:"debiased"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
	// Bins are those of the reliability diagram: tenths, joined until each has
	// enough people. There are none if nothing is scored.
	Bins []ReliabilityBin `json:"bins"`
}

// A ReliabilityBin holds the (forecast, answer) pairs whose probability lies
// between From and To. An empty bin's figures are NaN.
type ReliabilityBin struct {
	From            float64 `json:"from"`
	To              float64 `json:"to"`
	Count           int     `json:"count"`
	MeanProbability float64 `json:"mean_probability"`
	// Frequency is the share of the pairs that came true. Low and High are its band.
	Frequency float64 `json:"frequency"`
	Low       float64 `json:"low"`
	High      float64 `json:"high"`
	// Withheld is as for a [Cell]: the count is 0 and the figures are NaN.
	Withheld bool `json:"withheld"`
}

// Permutation is the gate that asks whether the skill belongs to the right people.
type Permutation struct {
	Gate
	// Statistic is how many bits better forecasts fit their own person than
	// the other people of the same slot.
	Statistic float64 `json:"statistic"`
	P         float64 `json:"p"`
	// Draws is the number of permutations tried; Exact means that is all of them.
	Draws int  `json:"draws"`
	Exact bool `json:"exact"`
	// SurvivingShare is the share of the gain over the habit baseline that is left when
	// people are swapped: about 0 for knowledge of each person, and 1 for knowledge of
	// what everyone does. It is NaN if no gain shows, and in a stored result that lacks it.
	SurvivingShare float64 `json:"surviving_share"`
	// MatchedShare is the share of scored forecasts that had someone to swap with.
	MatchedShare float64 `json:"matched_share"`
	// Null is the histogram of the statistic over the permutations, in bins of
	// equal width. It is one bin of no width when they all give the same.
	Null []NullBin `json:"null"`
}

// A NullBin counts the permutations whose statistic lies between From and To.
type NullBin struct {
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Count int     `json:"count"`
}
