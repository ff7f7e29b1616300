package pvu

import (
	"cmp"

	"github.com/holdout/holdout/internal/strictjson"
)

// A summaryJSON is a Result without its JSON methods, so that a large one is encoded only once.
type summaryJSON Result

// MarshalJSON returns summary.json, with null for each NaN.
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
	return strictjson.MarshalFields(r)
}

// UnmarshalJSON reads what MarshalJSON wrote, or a summary.json.
func (r *RunResult) UnmarshalJSON(data []byte) error {
	if err := strictjson.CheckVersion(data, summaryName, resultVersion); err != nil {
		return err
	}
	r.Result = cmp.Or(r.Result, new(Result))
	return strictjson.UnmarshalFields(data, r)
}

// A case, and each part of a result that holds a p-value, write an undefined or
// infinite figure as null, and read null as NaN.

func (c CaseResult) MarshalJSON() ([]byte, error)       { return strictjson.MarshalFields(c) }
func (e ErrorCorrelation) MarshalJSON() ([]byte, error) { return strictjson.MarshalFields(e) }
func (t OneSidedTest) MarshalJSON() ([]byte, error)     { return strictjson.MarshalFields(t) }
func (o Overall) MarshalJSON() ([]byte, error)          { return strictjson.MarshalFields(o) }
func (t Test) MarshalJSON() ([]byte, error)             { return strictjson.MarshalFields(t) }

func (c *CaseResult) UnmarshalJSON(b []byte) error       { return strictjson.UnmarshalFields(b, c) }
func (e *ErrorCorrelation) UnmarshalJSON(b []byte) error { return strictjson.UnmarshalFields(b, e) }
func (t *OneSidedTest) UnmarshalJSON(b []byte) error     { return strictjson.UnmarshalFields(b, t) }
func (o *Overall) UnmarshalJSON(b []byte) error          { return strictjson.UnmarshalFields(b, o) }
func (t *Test) UnmarshalJSON(data []byte) error          { return strictjson.UnmarshalFields(data, t) }
