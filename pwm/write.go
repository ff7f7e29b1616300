package pwm

import (
	"io"

	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
)

// WriteJSON writes the result as metrics.json, with null for each NaN.
func (r *Result) WriteJSON(w io.Writer) error { return strictjson.Write(w, r) }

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

// WriteDir writes metrics.json and the reports, with their charts and tables,
// into dir, which it makes if need be. Each file appears whole or not at all,
// and other files in dir are left alone.
func (r *Result) WriteDir(dir string) error {
	metrics, err := strictjson.Marshal(r)
	if err != nil {
		return err
	}
	files, err := r.reportFiles()
	if err != nil {
		return err
	}
	return safefile.WriteDir(dir, append(files, safefile.File{Name: "metrics.json", Data: metrics}))
}
