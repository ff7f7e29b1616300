package pvu

import "github.com/holdout/holdout/internal/strictjson"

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
