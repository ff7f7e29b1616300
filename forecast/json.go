package forecast

import "github.com/holdout/holdout/internal/nulljson"

// MarshalJSON writes undefined figures as null.
func (s Standing) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }

// MarshalJSON writes undefined figures as null.
func (t PairTest) MarshalJSON() ([]byte, error) { return nulljson.Marshal(t) }

// MarshalJSON writes undefined figures as null.
func (s DirectionScore) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }

// MarshalJSON writes undefined figures as null.
func (s TurningPointScore) MarshalJSON() ([]byte, error) { return nulljson.Marshal(s) }
