package casefmt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

// manyForecasts returns enough lines for several chunks. Each one's participant is its line number.
func manyForecasts(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = strings.Replace(forecastLine, "p-1", strconv.Itoa(i+1), 1)
	}
	return lines
}

func TestRecordsComeInOrderWithTheirLines(t *testing.T) {
	lines := manyForecasts(2500)
	for _, text := range []string{strings.Join(lines, "\r\n"), "[" + strings.Join(lines, ",\n") + "]"} {
		for _, workers := range []int{1, 8} {
			got, _, err := decodeForecasts(t, text, casefmt.Options{Workers: workers})
			wantSame(t, len(got), len(lines), err)
			for i, f := range got {
				if f.ParticipantID != strconv.Itoa(i+1) || f.Position.Line != i+1 || f.Probabilities[1] != 0.74 || f.Answers[2] != "home" {
					t.Fatalf("record %d is %+v", i+1, f)
				}
			}
		}
	}
}

func TestCallbackProblemsJoinTheReadersInOrder(t *testing.T) {
	lines := manyForecasts(3000)
	lines[9], lines[2999] = lines[9][:50], edited(lines[2999], "24h", "soon")
	errRevised := fmt.Errorf("a revision: %w", forecast.ErrInvalid)
	_, err := casefmt.DecodeForecasts(t.Context(), strings.NewReader(strings.Join(lines, "\n")), "f", casefmt.Options{}, func(f forecast.Forecast) error {
		if f.Position.Line == 9 || f.Position.Line == 11 {
			return fmt.Errorf("%s: %w", f.Position, errRevised)
		}
		return nil
	})
	var at []int
	for _, p := range wantRefusal(t, err, "\n  f:11: a revision").Problems {
		at = append(at, p.Line)
	}
	wantSame(t, at, []int{9, 10, 11, 3000}, nil)
	wantSame(t, errors.Is(err, errRevised), true, nil)
}

func TestReadingStops(t *testing.T) {
	text := strings.Join(manyForecasts(2500), "\n")
	run := func(ctx context.Context, r io.Reader, reply func() error) (calls int, err error) {
		_, err = casefmt.DecodeForecasts(ctx, r, "f", casefmt.Options{Limits: casefmt.Limits{Problems: 3}}, func(forecast.Forecast) error { calls++; return reply() })
		return calls, err
	}
	if calls, err := run(t.Context(), strings.NewReader(text), func() error { return io.ErrShortWrite }); calls != 1 || err != io.ErrShortWrite {
		t.Errorf("after the callback's own failure: %d calls, %v", calls, err)
	}
	calls, err := run(t.Context(), strings.NewReader(text), func() error { return forecast.ErrInvalid })
	if refusal := wantRefusal(t, err); calls != 4 || len(refusal.Problems) != 3 || !refusal.Truncated {
		t.Errorf("past the cap: %d calls, %v", calls, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if calls, err := run(ctx, strings.NewReader(text), func() error { cancel(); return nil }); calls == 2500 || !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %d calls, %v", calls, err)
	}
	failing := io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrClosedPipe))
	if _, err := run(t.Context(), failing, func() error { return nil }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("when the reader fails: %v", err)
	}
}
