package pvu

import "github.com/holdout/holdout/forecast"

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
	// NaiveF1 is the F1 of the naive baseline, and ChanceF1 the mean F1 over
	// circular shifts of the predicted points. F1 means little unless it is above both.
	NaiveF1  float64 `json:"naive_f1"`
	ChanceF1 float64 `json:"chance_f1"`
}

// EarlyWarning holds the trends, as Kendall's τ, of the rolling variance and
// lag-1 autocorrelation of the detrended training part (§10). It decides nothing.
type EarlyWarning struct {
	// Window is the length of the rolling window; 0 if the training part is too short.
	Window             int     `json:"window"`
	VarianceTau        float64 `json:"variance_tau"`
	AutocorrelationTau float64 `json:"autocorrelation_tau"`
	// Variance and Autocorrelation have one value for each position of the window.
	Variance        []float64 `json:"-"`
	Autocorrelation []float64 `json:"-"`
}
