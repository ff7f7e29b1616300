package pwm

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

// Each has 1,000 forecasts, which alone take half of the limit.
func TestFilesThatWouldTakeTooMuchMemoryAreRefused(t *testing.T) {
	for _, c := range []struct {
		name                string
		people, daysToClose int
		refused             bool
	}{{"few people and prompt outcomes", 1, 0, false}, {"many people", 100, 0, true}, {"late outcomes", 1, 500, true}} {
		var records recordSet
		for i := range 1000 {
			day, person := i/c.people, fmt.Sprint(i%c.people)
			o := outcomeOn(day, person, "tea")
			o.ResolutionTime = o.ResolutionTime.AddDate(0, 0, c.daysToClose)
			records.forecasts, records.outcomes = append(records.forecasts, forecastOn(day, person, "m", 0.5, 0.5)), append(records.outcomes, o)
		}
		var forecasts, outcomes strings.Builder
		if err := errors.Join(casefmt.WriteForecasts(&forecasts, records.forecasts), casefmt.WriteOutcomes(&outcomes, records.outcomes)); err != nil {
			t.Fatal(err)
		}
		files := Files{Forecasts: fileWith(t, "f.jsonl", forecasts.String()), Outcomes: fileWith(t, "o.jsonl", outcomes.String())}
		files.Format.Limits.MemoryBytes = 1_000_000
		_, err := EvaluateFiles(t.Context(), files, Options{})
		if refused := errors.Is(err, forecast.ErrInvalid) && strings.Contains(err.Error(), "Limits.MemoryBytes"); refused != c.refused || !refused && err != nil {
			t.Errorf("%s: error = %v", c.name, err)
		}
	}
}
