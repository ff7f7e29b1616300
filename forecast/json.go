package forecast

import "github.com/holdout/holdout/internal/nulljson"

// MarshalJSON writes undefined figures as null.
func (s Standing) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }

// UnmarshalJSON reads a null figure as NaN.
func (s *Standing) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, s) }

// MarshalJSON writes undefined figures as null.
func (t PairTest) MarshalJSON() ([]byte, error) { return nulljson.Marshal(t) }

// UnmarshalJSON reads a null figure as NaN.
func (t *PairTest) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, t) }

// MarshalJSON writes undefined figures as null.
func (s DirectionScore) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }

// UnmarshalJSON reads a null figure as NaN.
func (s *DirectionScore) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, s) }

// MarshalJSON writes undefined figures as null.
func (s TurningPointScore) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }

// UnmarshalJSON reads a null figure as NaN.
func (s *TurningPointScore) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, s) }

// MarshalJSON writes gaps as null.
func (c Column) MarshalJSON() ([]byte, error) { return nulljson.Marshal(c) }

// UnmarshalJSON reads null as NaN.
func (c *Column) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, c) }

// MarshalJSON writes gaps as null.
func (b Backtest) MarshalJSON() ([]byte, error) { return nulljson.Marshal(b) }

// UnmarshalJSON reads null as NaN.
func (b *Backtest) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, b) }
