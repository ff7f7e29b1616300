package pvu

import "github.com/holdout/holdout/forecast"

// The names of the mandatory baselines B1 to B4 (§5), as keys of a result's maps.
const (
	Naive         = "naive"
	MovingAverage = "moving_average"
	AR1           = "ar1"
	RandomRegime  = "random_regime"
)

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
	// Config holds the settings used, without paths, workers and extra baselines.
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
	// mends every finding but overlapping windows.
	SuggestedClusters [][]string `json:"suggested_clusters"`
	// ErrorCorrelation is nil when fewer than 8 units share test dates.
	ErrorCorrelation *ErrorCorrelation `json:"error_correlation,omitempty"`
}

// Violated reports whether any finding is a violation.
func (in Independence) Violated() bool {
	for _, f := range in.Findings {
		if f.Violation {
			return true
		}
	}
	return false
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
	OverlappingWindows DependenceKind = "overlapping_windows"
)

// ErrorCorrelation tests whether forecast errors move together across units,
// as they do under a common factor that no metadata declares.
type ErrorCorrelation struct {
	// Units is the number of units that share test dates with another.
	Units int `json:"units"`
	// Mean is the mean correlation of two such units' error innovations.
	Mean float64 `json:"mean"`
	// P is one-sided. The run gets a warning when it is below 0.01.
	P float64 `json:"p"`
}
