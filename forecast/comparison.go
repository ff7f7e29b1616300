package forecast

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

// A Comparison is the result of [Compare]. An undefined figure is NaN, and null in JSON.
type Comparison struct {
	FormatVersion int `json:"format_version"`
	// Summary says in a sentence who is better.
	Summary string `json:"summary"`
	// Winner is the model that beat every other, or empty if none did.
	Winner string `json:"winner"`
	// Models are in order of mean loss, the best first.
	Models []Standing `json:"models"`
	// Pairs holds a test of each model against each one ranked below it.
	Pairs []PairTest `json:"pairs"`

	Design Design `json:"design"`
	// Calibrated is whether the design keeps its error rate on these data. If
	// not, no pair is significant, no model leaves the set, and there are no intervals.
	Calibrated bool `json:"calibrated"`
	// Independence states in words what is treated as independent.
	Independence string `json:"independence"`
	// Units is the number of periods, series or dates that the tests ran on.
	Units int `json:"units"`
	// Horizon is the distance, in units, from which forecasts no longer overlap.
	Horizon int `json:"horizon"`

	// Series is the number of series among the shared targets.
	Series int `json:"series"`
	// Targets is the number given: the sum of the four counts below.
	Targets int `json:"targets"`
	// Shared targets have a loss from every model. Only they are compared.
	Shared int `json:"shared"`
	// Incomplete targets lack the loss of some model, and Unscored ones of all.
	Incomplete int `json:"incomplete"`
	Unscored   int `json:"unscored"`
	// Repeated targets are exact copies of another.
	Repeated int `json:"repeated"`

	Loss     string  `json:"loss"`
	Baseline string  `json:"baseline"`
	Alpha    float64 `json:"alpha"`
	Seed     uint64  `json:"seed"`
	// Warnings have the codes "left_out", "repeated_targets", "dominant_series",
	// "similar_series", "flat_forecast", "assumed_horizon", "single_origin",
	// "few_origins", "few_series", "undeclared_series", "low_power",
	// "serial_correlation", "persistent", "degenerate", "no_skill" and
	// "unbounded_skill".
	Warnings []Warning `json:"warnings,omitempty"`
}

// A Standing is one model's line in a [Comparison].
type Standing struct {
	Name string `json:"name"`
	// Rank starts at 1, and is shared by equal mean losses.
	Rank     int     `json:"rank"`
	MeanLoss float64 `json:"mean_loss"`
	// Coverage is the model's share of the targets that any model has a loss for.
	Coverage float64 `json:"coverage"`
	// Skill is 1 − MeanLoss/(the baseline's). It needs losses that are never negative.
	Skill float64 `json:"skill"`
	// SkillLow and SkillHigh bound it by Fieller's method, with no adjustment
	// for the number of models. They are NaN where the data give no bounds.
	SkillLow  float64 `json:"skill_low"`
	SkillHigh float64 `json:"skill_high"`
	// SetP is the p-value of [stats.ModelConfidenceSet] on the units.
	SetP float64 `json:"set_p"`
	// InSet is whether the model may be the best. It is false when SetP is
	// under Alpha and the model also lost a pair: with few or correlated units,
	// the bootstrap alone drops a best model too often.
	InSet bool `json:"in_set"`

	_ [0]func()
}

// A PairTest is a two-sided test of equal expected loss. First is ranked above Second.
type PairTest struct {
	First  string `json:"first"`
	Second string `json:"second"`
	// Difference is the mean loss of First minus that of Second. Low and High
	// bound it, with no adjustment for the number of pairs.
	Difference float64 `json:"difference"`
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	// PlainP is from the default Diebold–Mariano test on the units, which
	// across series is Student's t-test.
	PlainP float64 `json:"plain_p"`
	// CosineP is from the test with the cosine variance, which allows for
	// serial correlation. It is NaN except over time, and when the differences
	// are too persistent for any test.
	CosineP float64 `json:"cosine_p"`
	// P is the larger of the two over time, and PlainP otherwise.
	P float64 `json:"p"`
	// AdjustedP is P after Holm's correction over all pairs.
	AdjustedP float64 `json:"adjusted_p"`
	// Significant means that First is better: the comparison is calibrated,
	// and AdjustedP is under Alpha.
	Significant bool `json:"significant"`

	_ [0]func()
}
