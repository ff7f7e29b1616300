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

// A Problem is what a parser found wrong with a piece of input. Its caller
// knows the file and the field, and adds them.
type Problem struct {
	// Line is 0 where the parser does not know it.
	Line   int
	Cause  string
	Remedy string
}

// New returns a [Problem] with no line.
func New(cause, remedy string) error { return &Problem{Cause: cause, Remedy: remedy} }

// At returns a [Problem] on a line.
func At(line int, cause, remedy string) error { return &Problem{line, cause, remedy} }

func (p *Problem) Error() string {
	if p.Line > 0 {
		return fmt.Sprintf("line %d: %s: %s", p.Line, p.Cause, p.Remedy)
	}
	return p.Cause + ": " + p.Remedy
}

// Is makes every problem match [Err].
func (p *Problem) Is(target error) bool { return target == Err }

// A Limit is a bound on input.
type Limit struct {
	Max int64
	// Field is the field of casefmt.Limits that raises it, if one does.
	Field string
}

// Exceeded returns the problem of input past the limit. The cause has one %d, for the limit.
func (l Limit) Exceeded(line int, cause string) error {
	remedy := "check that this is the right file"
	if l.Field != "" {
		remedy = "if that is right, raise Limits." + l.Field
	}
	return At(line, fmt.Sprintf(cause, l.Max), remedy)
}
