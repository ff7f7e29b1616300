// Package flaw is how the parsers say what is wrong with a piece of input.
// Their caller knows the file and the field, and adds them.
package flaw

import (
	"fmt"

	"github.com/holdout/holdout/internal/invalid"
)

// A Flaw is a cause with its remedy.
type Flaw struct {
	// Line is 0 where the parser does not know it.
	Line   int
	Cause  string
	Remedy string
}

// New returns a flaw with no line.
func New(cause, remedy string) error { return &Flaw{Cause: cause, Remedy: remedy} }

// At returns a flaw on a line.
func At(line int, cause, remedy string) error { return &Flaw{line, cause, remedy} }

// A Limit is a bound on input, with the names by which a user raises it.
type Limit struct {
	Max         int64
	Flag, Field string
}

// Exceeded returns the flaw for input past the limit. The cause has one %d, for the limit.
func (l Limit) Exceeded(line int, cause string) error {
	remedy := "check that this is the right file"
	if l.Flag != "" {
		remedy = fmt.Sprintf("if that is right, raise the limit with --%s (Limits.%s)", l.Flag, l.Field)
	}
	return At(line, fmt.Sprintf(cause, l.Max), remedy)
}

func (f *Flaw) Error() string {
	if f.Line > 0 {
		return fmt.Sprintf("line %d: %s: %s", f.Line, f.Cause, f.Remedy)
	}
	return f.Cause + ": " + f.Remedy
}

// Is makes every flaw match [invalid.Err].
func (f *Flaw) Is(target error) bool { return target == invalid.Err }
