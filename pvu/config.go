package pvu

import (
	"cmp"
	"errors"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// Config holds the settings of an evaluation. Start from [DefaultConfig] or
// [ReadConfig]. The JSON names are the keys of pvu.yaml.
type Config struct {
	// CasesDir and OutputDir are for programs that read pvu.yaml. Evaluation ignores them.
	CasesDir  string `json:"cases_dir,omitempty"`
	OutputDir string `json:"output_dir,omitempty"`

	// A setting that can change a result is registered and archived only once storedSettings has it.

	Seed uint64 `json:"seed"`
	// TrainRatio is the share of each series, rounded down, that precedes the test part.
	TrainRatio float64 `json:"train_ratio"`
	// ValRatio is the share of the training part, at its end, that a rehearsal
	// is scored on. 0 means 0.3.
	ValRatio float64 `json:"val_ratio"`
	// Rehearsal scores the validation share and leaves the test part unread.
	Rehearsal bool `json:"rehearsal"`
	// WalkForward is the horizon h with which point i is forecast from the
	// points up to i−h. 0 means one forecast of the whole test part.
	WalkForward int `json:"walk_forward"`
	// ConsistencyCheck runs the model with five seeds (§6). A model that
	// declares itself stochastic or an LLM is checked in any case.
	ConsistencyCheck bool `json:"consistency_check"`
	// IndependenceStatement says why the units are independent although their
	// test windows overlap (§2.2).
	IndependenceStatement string `json:"independence_statement,omitempty"`

	TurningPoints forecast.TurningPointOptions `json:"turning_points"`
	Statistics    StatisticsConfig             `json:"statistics"`

	// ExtraBaselines join B1 to B4 in the Holm family, and must be beaten for Silver and Gold.
	ExtraBaselines []forecast.Baseline[forecast.SeriesQuery, []float64] `json:"-"`
	// Scorers are your own losses, reported as [Result.Scores]. They decide
	// nothing and are not registered. They get the clipped forecasts, one call at a time.
	Scorers []forecast.Scorer[float64, float64] `json:"-"`
	// Workers is the number of goroutines; 0 means all cores. It never changes a result.
	Workers  int               `json:"-"`
	Progress forecast.Progress `json:"-"`
}

// StatisticsConfig holds the settings of the tests.
type StatisticsConfig struct {
	Alpha float64 `json:"alpha"`
	// DMHorizon is the h of the Diebold–Mariano tests with a single origin.
	// Walk-forward tests use the walk's own horizon.
	DMHorizon int `json:"dm_horizon"`
	// WinShare is the share of units that must win for a baseline to be
	// beaten. 0 asks for one unit.
	WinShare float64 `json:"win_share"`
	// BootstrapDraws is the number of draws behind the interval of the overall
	// ΔMAE, which decides nothing. 0 leaves the interval out.
	BootstrapDraws int `json:"bootstrap_draws"`
}

const (
	defaultValRatio   = 0.3
	minBootstrapDraws = 100
	maxBootstrapDraws = 10_000_000
	// maxSteps bounds the settings counted in steps, so that sums of them cannot overflow.
	maxSteps = 1_000_000
)

// DefaultConfig returns the protocol's settings: a 70/30 split, a single
// origin, α = 0.05 and seed 42.
func DefaultConfig() Config {
	return Config{
		Seed:          42,
		TrainRatio:    0.7,
		TurningPoints: forecast.DefaultTurningPointOptions(),
		Statistics:    StatisticsConfig{Alpha: 0.05, DMHorizon: 1, BootstrapDraws: 2000},
	}
}

// Validate reports every setting that is out of range, by its key in pvu.yaml.
func (c Config) Validate() error {
	if c.TrainRatio == 0 && c.Statistics == (StatisticsConfig{}) {
		return invalid.Errorf("the configuration is empty: start from pvu.DefaultConfig()")
	}
	var problems []error
	c.checkRanges(func(_ string, fault error) { problems = append(problems, fault) })
	taken := append([]string{"", "model"}, standardBaselines...)
	for i, baseline := range c.ExtraBaselines {
		switch {
		case baseline == nil:
			problems = append(problems, invalid.Errorf("extra baseline %d is nil: remove it", i+1))
		case slices.Contains(taken, baseline.Name()):
			problems = append(problems, invalid.Errorf("an extra baseline cannot be named %q, which is empty or taken: give it a name of its own", baseline.Name()))
		default:
			taken = append(taken, baseline.Name())
		}
	}
	for i, scorer := range c.Scorers {
		sameName := func(other forecast.Scorer[float64, float64]) bool {
			return other != nil && other.Name() == scorer.Name()
		}
		if scorer == nil || scorer.Name() == "" || slices.ContainsFunc(c.Scorers[:i], sameName) {
			problems = append(problems, invalid.Errorf("Config.Scorers[%d] is nil, or its name is empty or taken: give each scorer a name of its own", i))
		}
	}
	return errors.Join(problems...)
}

// horizon is the h of the run's Diebold–Mariano tests.
func (c Config) horizon() int { return cmp.Or(c.WalkForward, c.Statistics.DMHorizon) }

// heldOut names the points that a run is scored on.
func (c Config) heldOut() string {
	if c.Rehearsal {
		return "validation part"
	}
	return "test part"
}

// checkRanges reports each setting that is out of range, with its key in pvu.yaml.
func (c Config) checkRanges(report func(key string, fault error)) {
	check := func(key string, value any, inRange bool, want string) {
		if !inRange {
			report(key, invalid.Errorf("%s is %v: it must be %s", key, value, want))
		}
	}
	steps := func(key string, n, least int, want string) {
		check(key, n, n >= least && n <= maxSteps, want+", and at most a million")
	}
	share := func(key string, x float64) { check(key, x, x >= 0 && x <= 1, "between 0 and 1") }
	alpha, draws := c.Statistics.Alpha, c.Statistics.BootstrapDraws
	enoughDraws := draws >= minBootstrapDraws && draws <= maxBootstrapDraws
	check("train_ratio", c.TrainRatio, c.TrainRatio > 0 && c.TrainRatio < 1, "above 0 and below 1, such as 0.7")
	check("val_ratio", c.ValRatio, c.ValRatio >= 0 && c.ValRatio < 1, "at least 0 and below 1, such as 0.3")
	steps("walk_forward", c.WalkForward, 0, "a horizon in steps, or 0 for a single origin")
	steps("turning_points.order", c.TurningPoints.Order, 1, "at least 1")
	share("turning_points.min_prominence", c.TurningPoints.MinProminence)
	steps("turning_points.tolerance", c.TurningPoints.Tolerance, 0, "at least 0")
	check("statistics.alpha", alpha, alpha > 0 && alpha < 1, "above 0 and below 1, such as 0.05")
	steps("statistics.dm_horizon", c.Statistics.DMHorizon, 1, "at least 1")
	share("statistics.win_share", c.Statistics.WinShare)
	check("statistics.bootstrap_draws", draws, draws == 0 || enoughDraws, "between 100 and ten million, or 0 for no interval")
}
