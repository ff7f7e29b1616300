package pwm

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/holdout/holdout/forecast"
)

// A RefusedError says that a ledger took none of a batch, and lists every record
// that it objects to. It matches [forecast.ErrInvalid].
type RefusedError struct {
	// Refusals are in the order of the batch.
	Refusals []Refusal
}

// A Refusal is a ledger's objection to one record.
type Refusal struct {
	// Index is the record's place in the batch, from 0, and Ref its forecast_ref.
	Index int
	Ref   string
	// Code is "malformed", "not_on_roster", "revision", "late", "has_outcome",
	// "after_end", "future", or "conflict" for any other clash with what the
	// ledger holds. Message gives the record's place, the cause and the remedy.
	Code    string
	Message string
}

// Error lists the first ten refusals.
func (e *RefusedError) Error() string {
	const shown = 10
	lines := []string{"refused, and nothing was added to the ledger:"}
	for _, refusal := range e.Refusals[:min(shown, len(e.Refusals))] {
		lines = append(lines, refusal.Message)
	}
	if more := len(e.Refusals) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns [forecast.ErrInvalid].
func (e *RefusedError) Unwrap() error { return forecast.ErrInvalid }

// A breach is the cause of a refusal that has a code of its own.
type breach struct {
	cause error
	code  string
}

func (b breach) Error() string { return b.cause.Error() }

func breachf(code, format string, args ...any) error {
	return breach{fmt.Errorf(format, args...), code}
}

// A batchPlace says where a record that is about to be written came from.
type batchPlace struct {
	index    int
	ref      string
	position forecast.Position
}

func (p batchPlace) refusal(cause error) Refusal {
	place, code := cmp.Or(p.position.String(), fmt.Sprint("record ", p.index+1)), "conflict"
	if known, ok := errors.AsType[breach](cause); ok {
		code = known.code
	}
	return Refusal{p.index, p.ref, code, fmt.Sprintf("%s (%s): %v", place, p.ref, cause)}
}
