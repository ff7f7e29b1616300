package stats

import "github.com/holdout/holdout/internal/nulljson"

// MarshalJSON writes undefined and infinite figures as null.
func (r DMResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r ClusterResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r TTestResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r BootstrapResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r DayBlockedResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r IdentityResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// MarshalJSON writes undefined and infinite figures as null.
func (r CalibrationResult) MarshalJSON() ([]byte, error) { return nulljson.Marshal(r) }

// MarshalJSON writes undefined and infinite figures as null.
func (b CalibrationBin) MarshalJSON() ([]byte, error) { return nulljson.Marshal(b) }
