package forecast

import "github.com/holdout/holdout/internal/nulljson"

// These types write an undefined or infinite figure as null.

func (s Standing) MarshalJSON() ([]byte, error)          { return nulljson.Marshal(s) }
func (t PairTest) MarshalJSON() ([]byte, error)          { return nulljson.Marshal(t) }
func (s DirectionScore) MarshalJSON() ([]byte, error)    { return nulljson.Marshal(s) }
func (s TurningPointScore) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }
func (c Column) MarshalJSON() ([]byte, error)            { return nulljson.Marshal(c) }
func (q QuantileScores) MarshalJSON() ([]byte, error)    { return nulljson.Marshal(q) }
func (c BreakdownCell) MarshalJSON() ([]byte, error)     { return nulljson.Marshal(c) }
func (r Replay) MarshalJSON() ([]byte, error)            { return nulljson.Marshal(r) }

// And they read a null figure as NaN.

func (s *Standing) UnmarshalJSON(data []byte) error          { return nulljson.Unmarshal(data, s) }
func (t *PairTest) UnmarshalJSON(data []byte) error          { return nulljson.Unmarshal(data, t) }
func (s *DirectionScore) UnmarshalJSON(data []byte) error    { return nulljson.Unmarshal(data, s) }
func (s *TurningPointScore) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, s) }
func (c *Column) UnmarshalJSON(data []byte) error            { return nulljson.Unmarshal(data, c) }
func (q *QuantileScores) UnmarshalJSON(data []byte) error    { return nulljson.Unmarshal(data, q) }
func (c *BreakdownCell) UnmarshalJSON(data []byte) error     { return nulljson.Unmarshal(data, c) }
func (r *Replay) UnmarshalJSON(data []byte) error            { return nulljson.Unmarshal(data, r) }
