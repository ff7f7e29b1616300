package stats

import "github.com/holdout/holdout/internal/nulljson"

// These types write an undefined or infinite figure as null.

func (r DMResult) MarshalJSON() ([]byte, error)          { return nulljson.Marshal(r) }
func (r ClusterResult) MarshalJSON() ([]byte, error)     { return nulljson.Marshal(r) }
func (r PairResult) MarshalJSON() ([]byte, error)        { return nulljson.Marshal(r) }
func (r TTestResult) MarshalJSON() ([]byte, error)       { return nulljson.Marshal(r) }
func (r BootstrapResult) MarshalJSON() ([]byte, error)   { return nulljson.Marshal(r) }
func (r DayBlockedResult) MarshalJSON() ([]byte, error)  { return nulljson.Marshal(r) }
func (r IdentityResult) MarshalJSON() ([]byte, error)    { return nulljson.Marshal(r) }
func (r CalibrationResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }
func (b CalibrationBin) MarshalJSON() ([]byte, error)    { return nulljson.Marshal(b) }
func (r MonitorResult) MarshalJSON() ([]byte, error)     { return nulljson.Marshal(r) }

// And they read a null figure as NaN.

func (r *DMResult) UnmarshalJSON(data []byte) error          { return nulljson.Unmarshal(data, r) }
func (r *ClusterResult) UnmarshalJSON(data []byte) error     { return nulljson.Unmarshal(data, r) }
func (r *PairResult) UnmarshalJSON(data []byte) error        { return nulljson.Unmarshal(data, r) }
func (r *TTestResult) UnmarshalJSON(data []byte) error       { return nulljson.Unmarshal(data, r) }
func (r *BootstrapResult) UnmarshalJSON(data []byte) error   { return nulljson.Unmarshal(data, r) }
func (r *DayBlockedResult) UnmarshalJSON(data []byte) error  { return nulljson.Unmarshal(data, r) }
func (r *IdentityResult) UnmarshalJSON(data []byte) error    { return nulljson.Unmarshal(data, r) }
func (r *CalibrationResult) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, r) }
func (b *CalibrationBin) UnmarshalJSON(data []byte) error    { return nulljson.Unmarshal(data, b) }
func (r *MonitorResult) UnmarshalJSON(data []byte) error     { return nulljson.Unmarshal(data, r) }
