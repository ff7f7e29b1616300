package forecast

import (
	"math"

	"github.com/holdout/holdout/internal/strictjson"
)

// These types, with all that they hold, write an undefined or infinite figure as null, and read null as NaN.

func (s Standing) MarshalJSON() ([]byte, error)          { return strictjson.MarshalFields(s) }
func (t PairTest) MarshalJSON() ([]byte, error)          { return strictjson.MarshalFields(t) }
func (c BreakdownCell) MarshalJSON() ([]byte, error)     { return strictjson.MarshalFields(c) }
func (s DirectionScore) MarshalJSON() ([]byte, error)    { return strictjson.MarshalFields(s) }
func (s TurningPointScore) MarshalJSON() ([]byte, error) { return strictjson.MarshalFields(s) }
func (t Table) MarshalJSON() ([]byte, error)             { return strictjson.MarshalFields(t) }

func (s *Standing) UnmarshalJSON(data []byte) error       { return strictjson.UnmarshalFields(data, s) }
func (c *BreakdownCell) UnmarshalJSON(data []byte) error  { return strictjson.UnmarshalFields(data, c) }
func (s *DirectionScore) UnmarshalJSON(b []byte) error    { return strictjson.UnmarshalFields(b, s) }
func (s *TurningPointScore) UnmarshalJSON(b []byte) error { return strictjson.UnmarshalFields(b, s) }
func (t *Table) UnmarshalJSON(b []byte) error             { return strictjson.UnmarshalFields(b, t) }

// UnmarshalJSON gives a pair that was stored without a Verdict the strict one, with no charge and no AheadP.
func (t *PairTest) UnmarshalJSON(data []byte) error {
	if err := strictjson.UnmarshalFields(data, t); err != nil {
		return err
	}
	if t.Verdict == "" {
		t.Verdict, t.ChargedP, t.AheadP = t.verdictAt(false), t.P, math.NaN()
	}
	return nil
}
