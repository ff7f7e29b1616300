package pvu

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pvu/internal/texthash"
)

// storedSettings are the part of a [Config] that can change a result, as
// pvu.yaml, a registration and the run log's digest hold it. The digest is of
// its JSON, so the fields keep their order, and a new one must be omitzero.
type storedSettings struct {
	Seed             seedValue `json:"seed" yaml:"seed"`
	TrainRatio       realValue `json:"train_ratio" yaml:"train_ratio"`
	ValRatio         realValue `json:"val_ratio" yaml:"val_ratio"`
	Rehearsal        boolValue `json:"rehearsal" yaml:"rehearsal"`
	WalkForward      intValue  `json:"walk_forward" yaml:"walk_forward"`
	ConsistencyCheck boolValue `json:"consistency_check" yaml:"consistency_check"`
	Statement        string    `json:"independence_statement,omitempty" yaml:"independence_statement"`
	TurningPoints    struct {
		Order         intValue  `json:"order" yaml:"turning_points.order"`
		MinProminence realValue `json:"min_prominence" yaml:"turning_points.min_prominence"`
		Tolerance     intValue  `json:"tolerance" yaml:"turning_points.tolerance"`
	} `json:"turning_points" yaml:",inline"`
	Statistics struct {
		Alpha          realValue `json:"alpha" yaml:"statistics.alpha"`
		DMHorizon      intValue  `json:"dm_horizon" yaml:"statistics.dm_horizon"`
		WinShare       realValue `json:"win_share" yaml:"statistics.win_share"`
		BootstrapDraws intValue  `json:"bootstrap_draws" yaml:"statistics.bootstrap_draws"`
	} `json:"statistics" yaml:",inline"`
}

func (c Config) stored() (s storedSettings) {
	s.Seed = seedValue(c.Seed)
	s.TrainRatio = realValue(c.TrainRatio)
	s.ValRatio = realValue(c.ValRatio)
	s.Rehearsal = boolValue(c.Rehearsal)
	s.WalkForward = intValue(c.WalkForward)
	s.ConsistencyCheck = boolValue(c.ConsistencyCheck)
	s.Statement = c.IndependenceStatement
	s.TurningPoints.Order = intValue(c.TurningPoints.Order)
	s.TurningPoints.MinProminence = realValue(c.TurningPoints.MinProminence)
	s.TurningPoints.Tolerance = intValue(c.TurningPoints.Tolerance)
	s.Statistics.Alpha = realValue(c.Statistics.Alpha)
	s.Statistics.DMHorizon = intValue(c.Statistics.DMHorizon)
	s.Statistics.WinShare = realValue(c.Statistics.WinShare)
	s.Statistics.BootstrapDraws = intValue(c.Statistics.BootstrapDraws)
	return s
}

// config has the default for whatever is not stored.
func (s storedSettings) config() Config {
	c := DefaultConfig()
	c.Seed = uint64(s.Seed)
	c.TrainRatio = float64(s.TrainRatio)
	c.ValRatio = float64(s.ValRatio)
	c.Rehearsal = bool(s.Rehearsal)
	c.WalkForward = int(s.WalkForward)
	c.ConsistencyCheck = bool(s.ConsistencyCheck)
	c.IndependenceStatement = s.Statement
	c.TurningPoints.Order = int(s.TurningPoints.Order)
	c.TurningPoints.MinProminence = float64(s.TurningPoints.MinProminence)
	c.TurningPoints.Tolerance = int(s.TurningPoints.Tolerance)
	c.Statistics.Alpha = float64(s.Statistics.Alpha)
	c.Statistics.DMHorizon = int(s.Statistics.DMHorizon)
	c.Statistics.WinShare = float64(s.Statistics.WinShare)
	c.Statistics.BootstrapDraws = int(s.Statistics.BootstrapDraws)
	return c
}

// digest identifies the settings in the run log. The statement changes no figure, so it is left out.
func (s storedSettings) digest() string {
	s.Statement = ""
	data, _ := strictjson.MarshalLine(s) // valid settings are all finite
	return texthash.Sum(data)
}

// yaml returns the pvu.yaml of an archive.
func (s storedSettings) yaml() []byte {
	text := fmt.Appendf(nil, "format_version: %d\nseed: %v\ntrain_ratio: %v\nval_ratio: %v\n", configVersion, s.Seed, s.TrainRatio, s.ValRatio)
	text = fmt.Appendf(text, "rehearsal: %v\nwalk_forward: %v\nconsistency_check: %v\n", s.Rehearsal, s.WalkForward, s.ConsistencyCheck)
	if s.Statement != "" {
		// Go's escapes are all YAML's too.
		text = fmt.Appendf(text, "independence_statement: %q\n", strings.ToValidUTF8(s.Statement, "\uFFFD"))
	}
	tp, st := s.TurningPoints, s.Statistics
	text = fmt.Appendf(text, "turning_points:\n  order: %v\n  min_prominence: %v\n  tolerance: %v\n", tp.Order, tp.MinProminence, tp.Tolerance)
	return fmt.Appendf(text, "statistics:\n  alpha: %v\n  dm_horizon: %v\n  win_share: %v\n  bootstrap_draws: %v\n",
		st.Alpha, st.DMHorizon, st.WinShare, st.BootstrapDraws)
}

func (x realValue) String() string { return strconv.FormatFloat(float64(x), 'f', -1, 64) }
