package stats

import "github.com/holdout/holdout/internal/invalid"

// ErrInvalid is matched, through [errors.Is], by every error that blames the
// data or options given to a call, in any package of this module.
var ErrInvalid = invalid.Err
