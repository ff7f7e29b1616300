package forecast

import (
	"time"

	"github.com/holdout/holdout/stats"
)

// A Design says what a comparison takes as its units of evidence.
type Design string

const (
	// DesignOverTime pools all losses with the same origin, or the same date if
	// origins are not known, into a period; sparse periods are merged. Series
	// may be correlated in any way, and so may periods whose forecasts overlap.
	// It is calibrated with at least 5 periods and 4 times [Comparison.Horizon].
	DesignOverTime Design = "over_time"
	// DesignAcrossSeries pools the losses of each series, which may depend on
	// each other in any way. It is calibrated only when the series are declared
	// independent and there are at least 5.
	DesignAcrossSeries Design = "across_series"
	// DesignSinglePath takes the dates of one series with too few origins. It
	// is never calibrated: its p-values are what a plain test would print.
	DesignSinglePath Design = "single_path"
)

// A Mode says how a comparison ranks its models.
type Mode string

// The modes: the default, and those of Pairwise and Relative in [CompareOptions].
const (
	ModeShared   Mode = "shared"
	ModePairwise Mode = "pairwise"
	ModeRelative Mode = "relative"
)

// A Verdict says how one model stands against another.
type Verdict string

const (
	// VerdictBetter means that the mean loss is lower, beyond doubt. No other verdict is fit for a gate.
	VerdictBetter Verdict = "better"
	// VerdictAhead means that in this backtest the loss was lower in the typical
	// period, more steadily than chance would explain. That may be a spell.
	VerdictAhead Verdict = "ahead"
	// VerdictNotShown does not mean that the two are equal.
	VerdictNotShown Verdict = "not_shown"
	// VerdictBehind and VerdictWorse mean that the other model is ahead, or better.
	VerdictBehind Verdict = "behind"
	VerdictWorse  Verdict = "worse"
)

// A Comparison answers three questions, each with the risk Alpha of a false
// answer: which model is best, which beat the baseline, and which pairs differ.
// The answers hold for one look at the data, unless it is Sequential. An undefined figure is NaN, and null in JSON.
type Comparison struct {
	FormatVersion int `json:"format_version"`
	// Summary says in one or two sentences who leads, by how much, and how sure that is.
	Summary string `json:"summary"`
	// Best is the leader if it has the lower loss, and a ChargedP under Alpha, against
	// every other model, and is otherwise empty. Picking the leader needs no
	// correction for the number of models (Gutmann and Maymin, 1987).
	Best string `json:"best"`
	// BeatsBaseline names the models whose [Standing.BeatsBaseline] is set, in order of rank.
	BeatsBaseline []string `json:"beats_baseline"`
	// Winner is the model whose every pair is Significant, or empty. It is stricter than Best.
	Winner string `json:"winner"`
	// Models are in order of rank.
	Models []Standing `json:"models"`
	// Pairs holds a test of each model against each one ranked below it.
	Pairs []PairTest `json:"pairs"`

	// Monitor is set by Sequential, and Pairs is then empty. DecidedAt counts the
	// periods up to the monitor's first verdict, and is nil without one.
	Monitor   *MonitorStatus `json:"monitor,omitempty"`
	DecidedAt *int           `json:"decided_at"`

	Mode   Mode   `json:"mode"`
	Design Design `json:"design"`
	// Calibrated is whether the design keeps its error rate on these data. If
	// not, no question is answered, no model is ahead, and there are no intervals.
	Calibrated bool `json:"calibrated"`
	// Independence states in words what is treated as independent.
	Independence string `json:"independence"`
	// Units is the number of periods, series or dates that the tests ran on.
	Units int `json:"units"`
	// Horizon is the distance, in units, from which forecasts no longer overlap.
	Horizon int `json:"horizon"`

	// PeriodName is what the spacing makes a period: "hour", "day", "week", "month", "quarter", "year" or "period".
	PeriodName string `json:"period_name,omitempty"`

	// Series is the number of series among the targets that were compared.
	Series int `json:"series"`
	// Targets is the number given: the sum of the four counts below.
	Targets int `json:"targets"`
	// Shared targets have a loss from every model. [ModeShared] compares only those.
	Shared int `json:"shared"`
	// Incomplete targets lack the loss of some model, and Unscored ones of all.
	Incomplete int `json:"incomplete"`
	Unscored   int `json:"unscored"`
	// Repeated targets are exact copies of another.
	Repeated int `json:"repeated"`

	// Periods are up to 200 of the origins, or else the dates, at which
	// [Standing.Running] is given. Steps stand in their place where the table has no dates.
	Periods []time.Time `json:"periods,omitempty"`
	Steps   []int64     `json:"steps,omitempty"`
	// Levels are those of [QuantileScores.Below].
	Levels     []float64   `json:"levels,omitempty"`
	Breakdowns []Breakdown `json:"breakdowns,omitempty"`

	// Name, Kind and Reading are the table's.
	Name    string   `json:"name,omitempty"`
	Kind    Kind     `json:"kind"`
	Reading []string `json:"reading,omitempty"`
	Loss    string   `json:"loss"`
	// Log says that every figure is of log(1 + x). Season is that of MASE, if there is one.
	Log    bool `json:"log,omitempty"`
	Season int  `json:"season,omitempty"`
	// Floor is that of the log score, if there is one.
	Floor float64 `json:"floor,omitempty"`
	// Baseline is empty if there is none. No model then has a skill.
	Baseline string  `json:"baseline"`
	Alpha    float64 `json:"alpha"`
	// Warnings say what was compared, or why there is no verdict or figure. Their codes are
	// "left_out", "unscored_models", "repeated_targets", "invalid_forecasts", "baseline_gaps",
	// "short_history", "undefined_loss", "unclear_rows",
	// "missing_series", "fair_crps", "dominant_series", "open_periods", "single_origin",
	// "few_origins", "few_series", "undeclared_series", "low_power", "little_overlap",
	// "serial_correlation", "persistent", "degenerate", "no_skill", "unbounded_skill",
	// "few_shared", "which_baseline", "gaps" and "uneven_loss".
	Warnings []Warning `json:"warnings,omitempty"`

	detail detail
}

// A Standing is one model's line in a [Comparison].
type Standing struct {
	Name string `json:"name"`
	// Rank starts at 1, and is shared by equal figures.
	Rank int `json:"rank"`
	// MeanLoss is over Targets targets: the shared ones in [ModeShared], and otherwise the model's own.
	MeanLoss float64 `json:"mean_loss"`
	Targets  int     `json:"targets"`
	// Coverage is the share that the model submitted of the targets that any model has a loss for.
	Coverage float64 `json:"coverage"`
	// Skipped counts the rest, from the model's own first period on.
	Skipped int `json:"skipped"`
	// RelativeLoss is 1 for the baseline. It is a ratio of mean losses, that of
	// [stats.PairwiseRelativeLoss] in [ModePairwise], and 1 − Skill in [ModeRelative].
	// Without a baseline it is θ itself in [ModePairwise], and otherwise NaN.
	RelativeLoss float64 `json:"relative_loss"`
	// Skill is 1 − the model's mean loss ÷ the baseline's, on the targets that the
	// two are compared on. It needs losses that are never negative. In [ModeRelative]
	// it, WinRate and Missing are those of [stats.RelativeSkill] over the series.
	Skill   float64 `json:"skill"`
	WinRate float64 `json:"win_rate"`
	Missing int     `json:"missing"`
	// SkillLow and SkillHigh exclude 0 just when the model's pair with the baseline
	// has a P under Alpha. They are NaN where the data give no bounds.
	SkillLow  float64 `json:"skill_low"`
	SkillHigh float64 `json:"skill_high"`
	// BaselineP is that pair's ChargedP after Holm's correction over the pairs with the baseline.
	// BeatsBaseline is set if it is under Alpha and the model has the lower loss, or if the model is Best.
	BaselineP     float64 `json:"baseline_p"`
	BeatsBaseline bool    `json:"beats_baseline"`
	// AgainstBaseline is empty for the baseline, and without one. Short of BeatsBaseline, it
	// rests on the pair's AheadP after Benjamini and Hochberg's correction over the pairs with the baseline.
	AgainstBaseline Verdict `json:"against_baseline,omitempty"`
	// AheadOf and Behind are the model's record: the numbers of rivals that it is ahead of, and behind.
	AheadOf int `json:"ahead_of"`
	Behind  int `json:"behind"`

	// Bias is the mean of forecast − actual. For quantiles and samples it is the mean [QuantileBias].
	Bias float64 `json:"bias"`
	// Metrics is set for points and medians.
	Metrics *PointMetrics `json:"metrics,omitempty"`
	// Quantiles is set for quantiles and samples.
	Quantiles *QuantileScores `json:"quantiles,omitempty"`
	// CORP is set for probabilities. Each category counts as an event of its own.
	CORP *stats.CORPResult `json:"corp,omitempty"`
	// Running is the total of the model's loss minus the baseline's, or without one the
	// leader's, up to each of [Comparison.Periods].
	Running []float64 `json:"running,omitempty"`
	// Replay is set by Sequential, except for the baseline.
	Replay *Replay `json:"replay,omitempty"`
	// Note says where most of the model's loss is, if that is in one series or a few targets.
	Note string `json:"note,omitempty"`
}

// PointMetrics are the usual figures of a model's points, on the targets of its mean loss. WAPE, SMAPE and MAPE are in percent.
type PointMetrics struct {
	MAE  float64 `json:"mae"`
	RMSE float64 `json:"rmse"`
	// WAPE is the total absolute error over the total size of the actual values.
	WAPE float64 `json:"wape"`
	// Bias is the mean of forecast − actual.
	Bias float64 `json:"bias"`
	// SMAPE is the mean [SymmetricPercentageError].
	SMAPE float64 `json:"smape"`
	// MAPE leaves out the MAPEUndefined targets whose actual value is 0.
	MAPE          float64 `json:"mape"`
	MAPEUndefined int     `json:"mape_undefined"`
	// MASE leaves out the MASEUndefined targets that have no scale: see [CompareOptions.Season].
	MASE          float64 `json:"mase"`
	MASEUndefined int     `json:"mase_undefined"`
}

// QuantileScores describe a model's quantiles, or those of its samples, on the
// targets of its mean loss. A figure is NaN without the levels that it needs.
type QuantileScores struct {
	// These are the means of the [WISParts]. They are NaN for samples.
	Dispersion      float64 `json:"dispersion"`
	Overprediction  float64 `json:"overprediction"`
	Underprediction float64 `json:"underprediction"`

	MedianAbsoluteError float64 `json:"median_absolute_error"`
	// Coverage50 and Coverage95 are the shares of actual values in those central intervals, ends included.
	Coverage50 float64 `json:"coverage_50"`
	Coverage95 float64 `json:"coverage_95"`
	// Below is the share of actual values at or below the quantile at each of [Comparison.Levels].
	Below []float64 `json:"below"`
}

// A PairTest is the two-sided test of [stats.ComparePairs] on the units. First is ranked above Second.
type PairTest struct {
	First  string `json:"first"`
	Second string `json:"second"`
	// Targets is the number that the two were compared on.
	Targets int `json:"targets"`
	// Difference is the mean loss of First minus that of Second on those targets,
	// and in [ModeRelative] the mean difference of their log ratios. Low and High bound
	// it, with no adjustment for the number of pairs, and are NaN for an untestable pair.
	Difference float64 `json:"difference"`
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	// PlainP is from the default Diebold–Mariano test, which across series is Student's t-test.
	PlainP float64 `json:"plain_p"`
	// CosineP allows for serial correlation. It is NaN except over time, and when
	// the differences are too persistent for any test.
	CosineP float64 `json:"cosine_p"`
	// SkewP allows for skewed differences.
	SkewP float64 `json:"skew_p"`
	// P is the largest of those, or NaN for an untestable pair.
	P float64 `json:"p"`
	// ChargedP is P, unless that is under Alpha and the model with the lower loss
	// skipped targets that the other forecast, from its own first period on. Skipped
	// then counts them, the test is repeated with as many more differences, equal to
	// that model's worst, and ChargedP is the larger p-value, or 1 if its lead is gone.
	ChargedP float64 `json:"charged_p"`
	Skipped  int     `json:"skipped"`
	// AdjustedP is ChargedP after Holm's correction over all pairs.
	AdjustedP float64 `json:"adjusted_p"`
	// Significant means that First is better: the comparison is calibrated, AdjustedP
	// is under Alpha, and Difference is negative. In [ModePairwise] a pair can go
	// against the ranking, and Reversed says in the same way that Second is better.
	Significant bool `json:"significant"`
	Reversed    bool `json:"reversed"`

	// First had the lower total loss in PeriodsWon of the Periods that the two share, and the
	// higher in PeriodsLost. The rest are ties. Periods is 0 unless the periods are the units.
	PeriodsWon  int `json:"periods_won"`
	PeriodsLost int `json:"periods_lost"`
	Periods     int `json:"periods"`
	// SeriesWon and SeriesLost count the Series that the two share in the same way.
	SeriesWon  int `json:"series_won"`
	SeriesLost int `json:"series_lost"`
	Series     int `json:"series"`
	// AheadP is the p-value of [stats.Ahead] on the periods, or NaN if there is no such test.
	// One under Alpha bears the charge for the Skipped targets, as ChargedP does.
	AheadP float64 `json:"ahead_p"`
	// Verdict is on First against Second. Better and worse are Significant and Reversed. Ahead and behind need
	// an AheadP under Alpha, with no correction for other pairs, or a win as the best model or against the baseline.
	Verdict Verdict `json:"verdict,omitempty"`
}

// A Breakdown ranks the models within each value of a column. It describes, and decides nothing.
type Breakdown struct {
	By    string          `json:"by"`
	Cells []BreakdownCell `json:"cells"`
}

// A BreakdownCell has the figures of a [Standing] for one model and one value of the column.
type BreakdownCell struct {
	Value        string  `json:"value"`
	Model        string  `json:"model"`
	Targets      int     `json:"targets"`
	MeanLoss     float64 `json:"mean_loss"`
	RelativeLoss float64 `json:"relative_loss"`
}
