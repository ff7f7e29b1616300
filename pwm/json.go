package pwm

import (
	"math"

	"github.com/holdout/holdout/internal/strictjson"
)

// MarshalJSON gives the contents of metrics.json, with null for each NaN.
func (r Result) MarshalJSON() ([]byte, error) { return strictjson.MarshalFields(r) }

// UnmarshalJSON reads metrics.json. A null figure becomes NaN, so that a
// withheld claim is not read as a claim of 0.
func (r *Result) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if err := strictjson.CheckVersion(data, "metrics.json", metricsVersion); err != nil {
		return err
	}
	return strictjson.UnmarshalFields(data, r)
}

// A Permutation holds a p-value, so it keeps null and NaN apart from 0 outside a Result too.

func (p Permutation) MarshalJSON() ([]byte, error) { return strictjson.MarshalFields(p) }

func (p *Permutation) UnmarshalJSON(data []byte) error {
	p.SurvivingShare = math.NaN()
	return strictjson.UnmarshalFields(data, p)
}
