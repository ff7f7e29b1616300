package forecast

import "github.com/holdout/holdout/stats"

// ErrInvalid is matched, through [errors.Is], by every error that blames the
// data or options given to a call. It is the same value in every package.
var ErrInvalid = stats.ErrInvalid

// A Warning qualifies a result or an input. It is the same type in every package.
type Warning = stats.Warning
