package pwm

import (
	"github.com/holdout/holdout/internal/nulljson"
	"github.com/holdout/holdout/internal/strictjson"
)

// resultFields is a Result without its methods, which would call themselves.
type resultFields Result

// MarshalJSON gives the contents of metrics.json, with null for each NaN.
func (r Result) MarshalJSON() ([]byte, error) { return strictjson.MarshalLine(resultFields(r)) }

// UnmarshalJSON reads metrics.json. A null figure becomes NaN, so that a
// withheld claim is not read as a claim of 0.
func (r *Result) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if err := strictjson.CheckVersion(data, "metrics.json", metricsVersion); err != nil {
		return err
	}
	r.Settings.Method = 0
	err := strictjson.Unmarshal(data, (*resultFields)(r))
	r.Settings = r.Settings.asStored()
	return err
}

// These types write an undefined or infinite figure as null.

func (a Anchoring) MarshalJSON() ([]byte, error)       { return nulljson.Marshal(a) }
func (c Calibration) MarshalJSON() ([]byte, error)     { return nulljson.Marshal(c) }
func (c Cell) MarshalJSON() ([]byte, error)            { return nulljson.Marshal(c) }
func (c Counts) MarshalJSON() ([]byte, error)          { return nulljson.Marshal(c) }
func (c CumulativeSkill) MarshalJSON() ([]byte, error) { return nulljson.Marshal(c) }
func (d Difference) MarshalJSON() ([]byte, error)      { return nulljson.Marshal(d) }
func (g Gain) MarshalJSON() ([]byte, error)            { return nulljson.Marshal(g) }
func (i Interval) MarshalJSON() ([]byte, error)        { return nulljson.Marshal(i) }
func (l Leaderboard) MarshalJSON() ([]byte, error)     { return nulljson.Marshal(l) }
func (n NullBin) MarshalJSON() ([]byte, error)         { return nulljson.Marshal(n) }
func (p Permutation) MarshalJSON() ([]byte, error)     { return nulljson.Marshal(p) }
func (r ReliabilityBin) MarshalJSON() ([]byte, error)  { return nulljson.Marshal(r) }
func (s Score) MarshalJSON() ([]byte, error)           { return nulljson.Marshal(s) }
func (s Skill) MarshalJSON() ([]byte, error)           { return nulljson.Marshal(s) }
func (s Standing) MarshalJSON() ([]byte, error)        { return nulljson.Marshal(s) }
func (s System) MarshalJSON() ([]byte, error)          { return nulljson.Marshal(s) }

// And they read a null figure as NaN.

func (a *Anchoring) UnmarshalJSON(data []byte) error       { return nulljson.Unmarshal(data, a) }
func (c *Calibration) UnmarshalJSON(data []byte) error     { return nulljson.Unmarshal(data, c) }
func (c *Cell) UnmarshalJSON(data []byte) error            { return nulljson.Unmarshal(data, c) }
func (c *Counts) UnmarshalJSON(data []byte) error          { return nulljson.Unmarshal(data, c) }
func (c *CumulativeSkill) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, c) }
func (d *Difference) UnmarshalJSON(data []byte) error      { return nulljson.Unmarshal(data, d) }
func (g *Gain) UnmarshalJSON(data []byte) error            { return nulljson.Unmarshal(data, g) }
func (i *Interval) UnmarshalJSON(data []byte) error        { return nulljson.Unmarshal(data, i) }
func (l *Leaderboard) UnmarshalJSON(data []byte) error     { return nulljson.Unmarshal(data, l) }
func (n *NullBin) UnmarshalJSON(data []byte) error         { return nulljson.Unmarshal(data, n) }
func (p *Permutation) UnmarshalJSON(data []byte) error     { return nulljson.Unmarshal(data, p) }
func (r *ReliabilityBin) UnmarshalJSON(data []byte) error  { return nulljson.Unmarshal(data, r) }
func (s *Score) UnmarshalJSON(data []byte) error           { return nulljson.Unmarshal(data, s) }
func (s *Skill) UnmarshalJSON(data []byte) error           { return nulljson.Unmarshal(data, s) }
func (s *Standing) UnmarshalJSON(data []byte) error        { return nulljson.Unmarshal(data, s) }
func (s *System) UnmarshalJSON(data []byte) error          { return nulljson.Unmarshal(data, s) }
