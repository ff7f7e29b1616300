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
	return strictjson.Unmarshal(data, (*resultFields)(r))
}

// MarshalJSON writes undefined figures as null.
func (c Calibration) MarshalJSON() ([]byte, error) { return nulljson.Marshal(c) }

// UnmarshalJSON reads a null figure as NaN.
func (c *Calibration) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, c) }

// MarshalJSON writes undefined figures as null.
func (c Cell) MarshalJSON() ([]byte, error) { return nulljson.Marshal(c) }

// UnmarshalJSON reads a null figure as NaN.
func (c *Cell) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, c) }

// MarshalJSON writes undefined figures as null.
func (c Counts) MarshalJSON() ([]byte, error) { return nulljson.Marshal(c) }

// UnmarshalJSON reads a null figure as NaN.
func (c *Counts) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, c) }

// MarshalJSON writes undefined figures as null.
func (c CumulativeSkill) MarshalJSON() ([]byte, error) { return nulljson.Marshal(c) }

// UnmarshalJSON reads a null figure as NaN.
func (c *CumulativeSkill) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, c) }

// MarshalJSON writes undefined figures as null.
func (d Difference) MarshalJSON() ([]byte, error) { return nulljson.Marshal(d) }

// UnmarshalJSON reads a null figure as NaN.
func (d *Difference) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, d) }

// MarshalJSON writes undefined figures as null.
func (g Gain) MarshalJSON() ([]byte, error) { return nulljson.Marshal(g) }

// UnmarshalJSON reads a null figure as NaN.
func (g *Gain) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, g) }

// MarshalJSON writes undefined figures as null.
func (i Interval) MarshalJSON() ([]byte, error) { return nulljson.Marshal(i) }

// UnmarshalJSON reads a null figure as NaN.
func (i *Interval) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, i) }

// MarshalJSON writes undefined figures as null.
func (l Leaderboard) MarshalJSON() ([]byte, error) { return nulljson.Marshal(l) }

// UnmarshalJSON reads a null figure as NaN.
func (l *Leaderboard) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, l) }

// MarshalJSON writes undefined figures as null.
func (n NullBin) MarshalJSON() ([]byte, error) { return nulljson.Marshal(n) }

// UnmarshalJSON reads a null figure as NaN.
func (n *NullBin) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, n) }

// MarshalJSON writes undefined figures as null.
func (p Permutation) MarshalJSON() ([]byte, error) { return nulljson.Marshal(p) }

// UnmarshalJSON reads a null figure as NaN.
func (p *Permutation) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, p) }

// MarshalJSON writes undefined figures as null.
func (r ReliabilityBin) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// UnmarshalJSON reads a null figure as NaN.
func (r *ReliabilityBin) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, r) }

// MarshalJSON writes undefined figures as null.
func (s Score) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }

// UnmarshalJSON reads a null figure as NaN.
func (s *Score) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, s) }

// MarshalJSON writes undefined figures as null.
func (s Skill) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }

// UnmarshalJSON reads a null figure as NaN.
func (s *Skill) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, s) }

// MarshalJSON writes undefined figures as null.
func (s Standing) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }

// UnmarshalJSON reads a null figure as NaN.
func (s *Standing) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, s) }

// MarshalJSON writes undefined figures as null.
func (s System) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }

// UnmarshalJSON reads a null figure as NaN.
func (s *System) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, s) }
