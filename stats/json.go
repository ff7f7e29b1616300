package stats

import "github.com/holdout/holdout/internal/nulljson"

// MarshalJSON writes undefined and infinite figures as null.
func (r DMResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// UnmarshalJSON reads a null figure as NaN.
func (r *DMResult) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r ClusterResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// UnmarshalJSON reads a null figure as NaN.
func (r *ClusterResult) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r TTestResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// UnmarshalJSON reads a null figure as NaN.
func (r *TTestResult) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r BootstrapResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// UnmarshalJSON reads a null figure as NaN.
func (r *BootstrapResult) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r DayBlockedResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// UnmarshalJSON reads a null figure as NaN.
func (r *DayBlockedResult) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r IdentityResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// UnmarshalJSON reads a null figure as NaN.
func (r *IdentityResult) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r CalibrationResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// UnmarshalJSON reads a null figure as NaN.
func (r *CalibrationResult) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, r) }

// MarshalJSON writes undefined and infinite figures as null.
func (b CalibrationBin) MarshalJSON() ([]byte, error) { return nulljson.Marshal(b) }

// UnmarshalJSON reads a null figure as NaN.
func (b *CalibrationBin) UnmarshalJSON(data []byte) error { return nulljson.Unmarshal(data, b) }
