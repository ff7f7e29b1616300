// Package invalid makes the errors that blame a caller's data or options.
package invalid

import (
	"errors"
	"fmt"
)

// Err is published as stats.ErrInvalid and forecast.ErrInvalid.
var Err = errors.New("invalid input")

// Errorf is [fmt.Errorf] for an error that also matches [Err], without
// spending words of the message on saying so.
func Errorf(format string, args ...any) error {
	return inputError{fmt.Errorf(format, args...)}
}

type inputError struct{ error }

func (e inputError) Unwrap() error        { return e.error }
func (e inputError) Is(target error) bool { return target == Err }
