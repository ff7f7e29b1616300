package pvu

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/wording"
)

// A queryJSON is a query as an external command or an LLM sees it.
type queryJSON struct {
	CaseID        string               `json:"case_id"`
	Domain        string               `json:"domain"`
	Dates         []string             `json:"dates"`
	Values        []float64            `json:"values"`
	Columns       map[string][]float64 `json:"columns"`
	Interventions []interventionJSON   `json:"interventions"`
	Targets       []string             `json:"targets"`
}

type interventionJSON struct {
	Date   string `json:"date"`
	Label  string `json:"label"`
	Source string `json:"source"`
}

func newQueryJSON(query forecast.SeriesQuery) queryJSON {
	history := query.History
	q := queryJSON{
		CaseID: query.CaseID, Domain: query.Domain, Dates: formatDates(history.Dates), Values: history.Values,
		Columns: make(map[string][]float64, len(history.Columns)), Targets: formatDates(query.Targets),
	}
	for _, column := range history.Columns {
		q.Columns[column.Name] = column.Values
	}
	for _, event := range history.Interventions {
		q.Interventions = append(q.Interventions, interventionJSON{wording.Date(event.Date.UTC()), event.Label, event.Source})
	}
	return q
}

func formatDates(dates []time.Time) []string {
	texts := make([]string, len(dates))
	for i, date := range dates {
		texts[i] = wording.Date(date.UTC())
	}
	return texts
}

// portableSeed fits the 32-bit signed integer that R, NumPy and chat servers all accept.
func portableSeed(seed uint64) int32 { return int32(seed >> 33) }

// checkReply refuses forecasts that are not one number for each target.
func checkReply(values []float64, targets int) error {
	if len(values) != targets {
		return fmt.Errorf(`the reply has %d values for %d targets: it must be {"forecast": […]} with one number for each`, len(values), targets)
	}
	if i := slices.IndexFunc(values, math.IsNaN); i >= 0 {
		return fmt.Errorf("value %d of the reply is null: it must be a number", i+1)
	}
	return nil
}
