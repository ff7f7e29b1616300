package stats

import "github.com/holdout/holdout/internal/strictjson"

// These results write an undefined or infinite figure as null, and read null as NaN.

func (r AheadResult) MarshalJSON() ([]byte, error)       { return strictjson.MarshalFields(r) }
func (r DMResult) MarshalJSON() ([]byte, error)          { return strictjson.MarshalFields(r) }
func (r ClusterResult) MarshalJSON() ([]byte, error)     { return strictjson.MarshalFields(r) }
func (r PairResult) MarshalJSON() ([]byte, error)        { return strictjson.MarshalFields(r) }
func (r TTestResult) MarshalJSON() ([]byte, error)       { return strictjson.MarshalFields(r) }
func (r BootstrapResult) MarshalJSON() ([]byte, error)   { return strictjson.MarshalFields(r) }
func (r DayBlockedResult) MarshalJSON() ([]byte, error)  { return strictjson.MarshalFields(r) }
func (r IdentityResult) MarshalJSON() ([]byte, error)    { return strictjson.MarshalFields(r) }
func (r CalibrationResult) MarshalJSON() ([]byte, error) { return strictjson.MarshalFields(r) }
func (r MonitorResult) MarshalJSON() ([]byte, error)     { return strictjson.MarshalFields(r) }

func (r *AheadResult) UnmarshalJSON(data []byte) error   { return strictjson.UnmarshalFields(data, r) }
func (r *DMResult) UnmarshalJSON(data []byte) error      { return strictjson.UnmarshalFields(data, r) }
func (r *ClusterResult) UnmarshalJSON(data []byte) error { return strictjson.UnmarshalFields(data, r) }
func (r *PairResult) UnmarshalJSON(data []byte) error    { return strictjson.UnmarshalFields(data, r) }
func (r *TTestResult) UnmarshalJSON(data []byte) error   { return strictjson.UnmarshalFields(data, r) }
func (r *BootstrapResult) UnmarshalJSON(data []byte) error {
	return strictjson.UnmarshalFields(data, r)
}
func (r *DayBlockedResult) UnmarshalJSON(data []byte) error {
	return strictjson.UnmarshalFields(data, r)
}
func (r *IdentityResult) UnmarshalJSON(data []byte) error { return strictjson.UnmarshalFields(data, r) }
func (r *CalibrationResult) UnmarshalJSON(data []byte) error {
	return strictjson.UnmarshalFields(data, r)
}
func (r *MonitorResult) UnmarshalJSON(data []byte) error { return strictjson.UnmarshalFields(data, r) }
