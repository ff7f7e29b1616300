package pvu

import "github.com/holdout/holdout/forecast"

// The names of the mandatory baselines B1 to B4 (§5), as keys of a result's maps.
const (
	Naive         = "naive"
	MovingAverage = "moving_average"
	AR1           = "ar1"
	RandomRegime  = "random_regime"
)

var standardBaselines = []string{Naive, MovingAverage, AR1, RandomRegime}

// A Result is the outcome of one evaluation. Its JSON form is summary.json,
// and that of its Cases is metrics.json. An undefined figure is NaN.
type Result struct {
	FormatVersion int `json:"format_version"`
	Claim
	// LevelByNumbers is the highest level whose Criteria are all met. It is no
	// claim: it says nothing of registration, leakage or independence.
	LevelByNumbers Level `json:"level_by_numbers"`
	// Criteria are the numeric conditions of each level, Bronze first.
	Criteria []Criterion `json:"criteria"`
	// LevelIfMajority and LevelIfAll are what LevelByNumbers would be if more
	// than half of the units, or all of them, had to win.
	LevelIfMajority Level              `json:"level_if_majority"`
	LevelIfAll      Level              `json:"level_if_all"`
	Warnings        []forecast.Warning `json:"warnings"`

	Model Identity `json:"model"`
	// Provenance is complete only in the result of a [Run].
	Provenance Provenance `json:"-"`
	// Config holds the settings used, without paths, workers, scorers and extra baselines.
	Config Config `json:"config"`
	// Baselines are the keys of the maps by baseline: B1 to B4, then the extra ones.
	Baselines []string `json:"baselines"`
	// Horizon is the h of the Diebold–Mariano tests.
	Horizon int `json:"horizon"`
	// FamilySize is the number of tests that Holm's correction ran over: baselines × units.
	FamilySize int `json:"family_size"`
	// ScoredCases, SkippedCases and SyntheticCases count the Cases. The last
	// counts scored ones only.
	ScoredCases    int `json:"n_scored"`
	SkippedCases   int `json:"n_skipped"`
	SyntheticCases int `json:"n_synthetic"`

	// Metrics, BaselineMetrics and TurningPoints are means over the units that
	// have the figure. Their counts are sums.
	Metrics         Metrics            `json:"metrics"`
	BaselineMetrics map[string]Metrics `json:"baseline_metrics"`
	TurningPoints   TurningPointSkill  `json:"turning_points"`
	// CommonestDirection is the directional accuracy of always guessing each
	// case's commonest direction.
	CommonestDirection float64 `json:"commonest_direction"`
	// Overall compares the model with each baseline across the units.
	Overall map[string]Overall `json:"overall"`
	// SharedBet tests the units' gains over naive moved by the model's own mean
	// move in the other units. It is nil if no test windows overlap.
	SharedBet *OneSidedTest `json:"shared_bet,omitempty"`
	// RealTurns tests whether the series turn the way that the forecasts do.
	RealTurns OneSidedTest `json:"real_turns"`
	// Scores has an element for each of [Config.Scorers]: the mean over units.
	Scores []Score `json:"scores,omitempty"`
	// Consistency is nil unless the model was run with five seeds.
	Consistency  *Consistency `json:"consistency,omitempty"`
	Independence Independence `json:"independence"`

	// Units and Cases are sorted by id. Cases includes the skipped ones.
	Units []UnitResult `json:"units"`
	Cases []CaseResult `json:"-"`
}

// Overall compares the model with one baseline across the units. Positive
// differences favour the model.
type Overall struct {
	// DeltaMAE is the mean over units of baseline MAE − model MAE, with a 95%
	// bootstrap interval over units.
	DeltaMAE     float64 `json:"delta_mae"`
	DeltaMAELow  float64 `json:"delta_mae_low"`
	DeltaMAEHigh float64 `json:"delta_mae_high"`
	// RelativeDeltaMAE is 1 − model MAE / baseline MAE, each a mean over units.
	RelativeDeltaMAE float64 `json:"relative_delta_mae"`
	DeltaRMSE        float64 `json:"delta_rmse"`
	DirectionalLift  float64 `json:"directional_lift"`

	// MeanGain is the mean of the units' gains, with its t interval at
	// confidence 1 − α. Statistic, DF and P are those of the across-unit test,
	// a two-sided t-test of the gains that holdout adds to the protocol.
	MeanGain  float64 `json:"mean_gain"`
	GainLow   float64 `json:"gain_low"`
	GainHigh  float64 `json:"gain_high"`
	Statistic float64 `json:"statistic"`
	DF        float64 `json:"df"`
	P         float64 `json:"p"`

	// Wins, Losses, Ties and Untestable count the units by their test's result.
	Wins       int `json:"wins"`
	Losses     int `json:"losses"`
	Ties       int `json:"ties"`
	Untestable int `json:"untestable"`
	// WinsNeeded follows from the configured win share.
	WinsNeeded int `json:"wins_needed"`
	// Beaten is true when MeanGain > 0, P < α and Wins ≥ WinsNeeded.
	Beaten bool `json:"beaten"`
}

// A OneSidedTest is a t-test of whether a figure of each unit, in its cases' scales, has a mean above 0.
type OneSidedTest struct {
	Mean float64 `json:"mean"`
	P    float64 `json:"p"`
}

// A Score is the mean loss of each forecaster under one of [Config.Scorers].
// Lower is better. It decides nothing, and [Verify] does not recompute it.
type Score struct {
	Scorer    string             `json:"scorer"`
	Model     float64            `json:"model"`
	Baselines map[string]float64 `json:"baselines"`
}

// Consistency is the check of §6: the MAE under five seeds, the evaluated one first.
type Consistency struct {
	MAEs []float64 `json:"maes"`
	// CV is their sample standard deviation over their mean.
	CV float64 `json:"cv"`
	// Flagged is true when CV is above 0.15.
	Flagged bool `json:"flagged"`
}

// Independence is what the checks of §2.1 and §2.2 found.
type Independence struct {
	Findings []Dependence `json:"findings"`
	// Statement is the user's reason why overlapping test windows do no harm.
	Statement string `json:"statement,omitempty"`
	// Unchecked says, in sentences, what could not be checked and why.
	Unchecked []string `json:"unchecked"`
	// SuggestedClusters are sets of case ids. Giving each set one cluster_id
	// mends every finding but overlapping windows and correlated errors.
	SuggestedClusters [][]string `json:"suggested_clusters"`
	// ErrorCorrelation is nil when fewer than 8 units share test dates.
	ErrorCorrelation *ErrorCorrelation `json:"error_correlation,omitempty"`
}

// Violated reports whether any finding is a violation.
func (in Independence) Violated() bool { return len(in.violations()) > 0 }

func (in Independence) violations() []Dependence {
	return where(in.Findings, func(f Dependence) bool { return f.Violation })
}

// A Dependence is something that cases in different units have in common.
type Dependence struct {
	Kind DependenceKind `json:"kind"`
	// Cases are the ids of the cases that it links, sorted.
	Cases []string `json:"cases"`
	// Violation is false only for overlapping windows that a statement accounts for.
	Violation bool   `json:"violation"`
	Message   string `json:"message"`
}

// DependenceKind names what cases have in common.
type DependenceKind string

// The kinds of dependence.
const (
	SharedNetwork      DependenceKind = "shared_network"
	SharedShock        DependenceKind = "shared_shock"
	SharedPlatform     DependenceKind = "shared_platform"
	IdenticalSeries    DependenceKind = "identical_series"
	SharedValues       DependenceKind = "shared_values"
	CorrelatedErrors   DependenceKind = "correlated_errors"
	OverlappingWindows DependenceKind = "overlapping_windows"
)

// ErrorCorrelation tests whether forecast errors move together across units,
// as they do under a common factor that no metadata declares.
type ErrorCorrelation struct {
	// Units is the number of units that share test dates with another.
	Units int `json:"units"`
	// Mean is the mean correlation of two such units' error innovations.
	Mean float64 `json:"mean"`
	// P is one-sided. Below 0.01 it leads to a finding of [CorrelatedErrors].
	P float64 `json:"p"`
}

// A CaseResult holds the figures of one case: an element of metrics.json.
// For a skipped case every figure is NaN and the maps are empty.
type CaseResult struct {
	ID string `json:"case"`
	// ClusterID is empty for a case that stands alone, and null in metrics.json.
	ClusterID string `json:"cluster_id"`
	// Unit is the id of the unit that the case belongs to; empty if it was skipped.
	Unit      string `json:"unit"`
	Synthetic bool   `json:"synthetic"`
	// In a rehearsal, NTotal is the length of the training part and NTest that of
	// the validation share.
	NTotal int `json:"n_total"`
	NTrain int `json:"n_train"`
	NTest  int `json:"n_test"`
	// Skipped is true for a case too short to test. Reason says by which rule.
	Skipped bool   `json:"skipped"`
	Reason  string `json:"reason"`

	Model     Metrics            `json:"model"`
	Baselines map[string]Metrics `json:"baselines"`
	// CommonestDirection is the directional accuracy of always guessing the commonest direction.
	CommonestDirection float64 `json:"commonest_direction"`
	// Tests are the unit's own for a case that is a unit. Those of a cluster's
	// member are supplementary and not adjusted.
	Tests         map[string]Test   `json:"dm_tests"`
	TurningPoints TurningPointSkill `json:"turning_points"`
	// Scale turns ΔMAE into a gain. It is the training part's mean |ΔP|.
	Scale        float64      `json:"scale"`
	EarlyWarning EarlyWarning `json:"early_warning"`
	Consistency  *Consistency `json:"consistency,omitempty"`
	Scores       []Score      `json:"scores,omitempty"`

	// Series has NTotal points, so that of a rehearsal holds no test value. It
	// shares memory with the input.
	Series forecast.Series `json:"-"`
	// Forecast and BaselineForecasts are clipped to [0, 1], and belong to Series.Dates[NTrain:].
	Forecast          []float64            `json:"-"`
	BaselineForecasts map[string][]float64 `json:"-"`
	// TrueTurns and PredictedTurns are the turning points, as indices into Forecast.
	TrueTurns      []int `json:"-"`
	PredictedTurns []int `json:"-"`
}

// A UnitResult holds the figures of a cluster, or of a case without one. They
// are means weighted by NTest over the members that have the figure.
type UnitResult struct {
	// ID is the cluster's or the case's.
	ID    string   `json:"id"`
	Cases []string `json:"cases"`
	NTest int      `json:"n_test"`
	// EffectiveN is the effective sample size of the test against naive.
	EffectiveN float64 `json:"n_effective"`

	Model         Metrics            `json:"model"`
	Baselines     map[string]Metrics `json:"baselines"`
	Tests         map[string]Test    `json:"dm_tests"`
	TurningPoints TurningPointSkill  `json:"turning_points"`
	// CommonestDirection is the directional accuracy of always guessing the commonest direction.
	CommonestDirection float64 `json:"commonest_direction"`
	Scores             []Score `json:"scores,omitempty"`
}

// Metrics are the errors of one forecaster.
type Metrics struct {
	MAE  float64 `json:"mae"`
	RMSE float64 `json:"rmse"`
	// MAPE is in percent. It leaves out the MAPESkipped points with |actual| < 0.001.
	MAPE                float64 `json:"mape"`
	MAPESkipped         int     `json:"mape_skipped"`
	DirectionalAccuracy float64 `json:"directional_accuracy"`
	// Clipped counts the forecasts that lay outside [0, 1].
	Clipped int `json:"clipped"`
}

// A Test is a two-sided Diebold–Mariano test of the model against one baseline
// under squared loss, with its effect sizes.
type Test struct {
	// Statistic is negative when the model's loss is the lower.
	Statistic float64 `json:"statistic"`
	DF        float64 `json:"df"`
	P         float64 `json:"p_raw"`
	// AdjustedP is Holm's, over baselines × units. It is NaN in a supplementary test.
	AdjustedP float64 `json:"p_adj_holm"`
	// Significant is AdjustedP < α, whichever side is the better.
	Significant bool        `json:"significant"`
	Result      TestVerdict `json:"result"`
	// Supplementary marks the test of a cluster's member. It is outside the
	// family, so it is never significant, a win or a loss.
	Supplementary bool `json:"supplementary"`

	// DeltaMSE, DeltaMAE and DeltaRMSE are baseline − model, and
	// DirectionalLift is model − baseline: positive favours the model.
	DeltaMSE        float64 `json:"delta_mse"`
	DeltaMAE        float64 `json:"delta_mae"`
	DeltaRMSE       float64 `json:"delta_rmse"`
	DirectionalLift float64 `json:"directional_lift"`
	// Gain is DeltaMAE in units of the case's Scale.
	Gain float64 `json:"gain"`
}

// TestVerdict is how a test ended for the model.
type TestVerdict string

// A Win needs significance, a lower squared loss and a lower MAE; a Loss needs
// significance and a higher squared loss. A test is Untestable when the loss
// difference does not vary.
const (
	Win        TestVerdict = "win"
	Loss       TestVerdict = "loss"
	Tie        TestVerdict = "tie"
	Untestable TestVerdict = "untestable"
)

// TurningPointSkill says how well the model's forecasts turn where the series does.
type TurningPointSkill struct {
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	// MeanTimingError is the mean distance of the matched points, in steps.
	MeanTimingError float64 `json:"mean_timing_error"`
	NTrue           int     `json:"n_true"`
	NPredicted      int     `json:"n_pred"`
	NMatched        int     `json:"n_matched"`
	// NaiveF1 is the F1 of the naive baseline. Walking forward it is high, as naive repeats each turn.
	NaiveF1 float64 `json:"naive_f1"`
}

// EarlyWarning holds the trends, as Kendall's τ, of the rolling variance and
// lag-1 autocorrelation of the detrended training part (§10). It decides nothing.
type EarlyWarning struct {
	// Window is the length of the rolling window; 0 if the training part is too short.
	Window             int     `json:"window"`
	VarianceTau        float64 `json:"variance_tau"`
	AutocorrelationTau float64 `json:"autocorrelation_tau"`
}
