package pvu

import (
	"cmp"

	"github.com/holdout/holdout/internal/nulljson"
	"github.com/holdout/holdout/internal/strictjson"
)

// A summaryJSON is a Result without its JSON methods.
type summaryJSON Result

// MarshalJSON returns what [Result.WriteSummary] writes, with null for each NaN.
func (r Result) MarshalJSON() ([]byte, error) { return strictjson.Marshal((*summaryJSON)(&r)) }

// UnmarshalJSON reads a summary.json, which has no Cases. A null figure becomes NaN.
func (r *Result) UnmarshalJSON(data []byte) error {
	if err := strictjson.CheckVersion(data, summaryName, resultVersion); err != nil {
		return err
	}
	return strictjson.Unmarshal(data, (*summaryJSON)(r))
}

// MarshalJSON writes the fields of the run beside those of its result.
func (r RunResult) MarshalJSON() ([]byte, error) {
	r.Result = cmp.Or(r.Result, new(Result))
	return nulljson.Marshal(r)
}

// UnmarshalJSON reads what MarshalJSON wrote, or a summary.json.
func (r *RunResult) UnmarshalJSON(data []byte) error {
	if err := strictjson.CheckVersion(data, summaryName, resultVersion); err != nil {
		return err
	}
	r.Result = cmp.Or(r.Result, new(Result))
	return nulljson.Unmarshal(data, r)
}

// MarshalJSON writes undefined figures as null.
func (s Score) MarshalJSON() ([]byte, error) { return strictjson.Marshal(scoreJSON(s)) }

// UnmarshalJSON reads a null figure as NaN.
func (s *Score) UnmarshalJSON(data []byte) error { return strictjson.Unmarshal(data, (*scoreJSON)(s)) }

// A scoreJSON is a Score without its JSON methods. It needs strictjson, as nulljson does not look into maps.
type scoreJSON Score

// These types write an undefined or infinite figure as null.

func (c CaseResult) MarshalJSON() ([]byte, error)        { return nulljson.Marshal(c) }
func (c Consistency) MarshalJSON() ([]byte, error)       { return nulljson.Marshal(c) }
func (e EarlyWarning) MarshalJSON() ([]byte, error)      { return nulljson.Marshal(e) }
func (e ErrorCorrelation) MarshalJSON() ([]byte, error)  { return nulljson.Marshal(e) }
func (m Metrics) MarshalJSON() ([]byte, error)           { return nulljson.Marshal(m) }
func (o Overall) MarshalJSON() ([]byte, error)           { return nulljson.Marshal(o) }
func (t Test) MarshalJSON() ([]byte, error)              { return nulljson.Marshal(t) }
func (t TurningPointSkill) MarshalJSON() ([]byte, error) { return nulljson.Marshal(t) }
func (u UnitResult) MarshalJSON() ([]byte, error)        { return nulljson.Marshal(u) }

// And they read a null figure as NaN.

func (c *CaseResult) UnmarshalJSON(data []byte) error        { return nulljson.Unmarshal(data, c) }
func (c *Consistency) UnmarshalJSON(data []byte) error       { return nulljson.Unmarshal(data, c) }
func (e *EarlyWarning) UnmarshalJSON(data []byte) error      { return nulljson.Unmarshal(data, e) }
func (e *ErrorCorrelation) UnmarshalJSON(data []byte) error  { return nulljson.Unmarshal(data, e) }
func (m *Metrics) UnmarshalJSON(data []byte) error           { return nulljson.Unmarshal(data, m) }
func (o *Overall) UnmarshalJSON(data []byte) error           { return nulljson.Unmarshal(data, o) }
func (t *Test) UnmarshalJSON(data []byte) error              { return nulljson.Unmarshal(data, t) }
func (t *TurningPointSkill) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, t) }
func (u *UnitResult) UnmarshalJSON(data []byte) error        { return nulljson.Unmarshal(data, u) }
