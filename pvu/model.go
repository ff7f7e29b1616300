package pvu

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/wording"
)

// An Identity is what a registration freezes about a model.
type Identity struct {
	Name string    `json:"name"`
	Kind ModelKind `json:"kind"`
	// Version is whatever the model's author declares.
	Version string `json:"version,omitempty"`
	// Settings are everything else that can change a forecast, in a fixed order.
	// They hold no secret.
	Settings []Setting `json:"settings,omitempty"`
	// Prompt is the instruction given to an LLM.
	Prompt string `json:"prompt,omitempty"`
	// Files are the paths of the model's code and weights. A registration holds their hashes.
	Files []string `json:"files,omitempty"`
	// LLM is true for a model that shows its queries to a language model.
	LLM bool `json:"llm"`
	// Stochastic asks for the five-seed consistency check of §6.
	Stochastic bool `json:"stochastic"`
}

// A Setting is one named parameter of a model.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ModelKind says where a model's forecasts come from.
type ModelKind string

// The kinds of model.
const (
	KindGo      ModelKind = "go"
	KindCommand ModelKind = "command"
	KindLLM     ModelKind = "llm"
	KindTable   ModelKind = "table"
)

// An Identifier is a model that says more about itself than its name.
type Identifier interface {
	Identity() Identity
}

// identify returns a model's identity. A model that declares none is Go code with a name.
func identify(model forecast.SeriesForecaster) Identity {
	var id Identity
	if m, ok := model.(Identifier); ok {
		id = m.Identity()
	}
	if id.Name == "" {
		id.Name = model.Name()
	}
	if id.Kind == "" {
		id.Kind = KindGo
	}
	return id
}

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
