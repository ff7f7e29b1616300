package pvu

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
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
	// LLM is true for a model that shows its queries to a language model. Unless it is a blind [LLM],
	// a level needs a setting "llm_cutoff", such as "2024-06-30": see [LLMOptions.Cutoff].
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

// A Wrapper is a model that calls another, to rename, log or adjust it. It takes
// on the [Identity] of that model, under its own name. Only the wrapper is
// asked for forecasts, and it must pass its context on.
type Wrapper interface {
	Unwrap() forecast.SeriesForecaster
}

// layers returns model and the models that it wraps, outermost first.
func layers(model forecast.SeriesForecaster) (all []forecast.SeriesForecaster) {
	const maxDepth = 100 // an Unwrap may return its own receiver
	for model != nil && len(all) < maxDepth {
		all = append(all, model)
		wrapper, ok := model.(Wrapper)
		if !ok {
			break
		}
		model = wrapper.Unwrap()
	}
	return all
}

// findLayer returns the outermost layer of model that implements T.
func findLayer[T any](model forecast.SeriesForecaster) (found T, ok bool) {
	for _, layer := range layers(model) {
		if m, ok := layer.(T); ok {
			return m, true
		}
	}
	return found, false
}

// identify merges the identities of a model's layers, so that a wrapper can add
// to an identity but hide none of it. A model that declares none is Go code with a name.
func identify(model forecast.SeriesForecaster) Identity {
	var id Identity
	if m, ok := model.(Identifier); ok {
		id = m.Identity()
	}
	for _, layer := range layers(model)[1:] {
		if m, ok := layer.(Identifier); ok {
			inner := m.Identity()
			if inner.Kind != KindGo {
				id.Kind = cmp.Or(inner.Kind, id.Kind)
			}
			id.Version = joinDistinct(id.Version, inner.Version)
			id.Prompt = joinDistinct(id.Prompt, inner.Prompt)
			id.Settings = slices.Concat(id.Settings, without(inner.Settings, id.Settings))
			id.Files = slices.Concat(id.Files, without(inner.Files, id.Files))
			id.LLM = id.LLM || inner.LLM
			id.Stochastic = id.Stochastic || inner.Stochastic
		}
	}
	id.Name = cmp.Or(id.Name, model.Name())
	id.Kind = cmp.Or(id.Kind, KindGo)
	return id
}

func joinDistinct(a, b string) string {
	return strings.Join(without(slices.Compact([]string{a, b}), []string{""}), "; ")
}

// includes reports whether id declares all that can change the forecasts of inner.
func (id Identity) includes(inner Identity) bool {
	hasKind := id.Kind == KindTable || inner.Kind != KindTable
	hasLLM := id.LLM || !inner.LLM
	hasSeeds := id.LLM || id.Stochastic || !inner.Stochastic
	hasLists := len(without(inner.Settings, id.Settings)) == 0 && len(without(inner.Files, id.Files)) == 0
	hasTexts := strings.Contains(id.Prompt, inner.Prompt) && strings.Contains(id.Version, inner.Version)
	return hasKind && hasLLM && hasSeeds && hasLists && hasTexts
}

// A caseScope is the state of forecasting one case. It travels in the context, so
// it reaches a [Table], [Command] or [LLM] through any wrapper.
type caseScope struct {
	*watch
	// hashSeed is the PYTHONHASHSEED of a command.
	hashSeed string
	// testStart is the first date that is scored.
	testStart time.Time
	// processes maps each *commandModel to its *commandRun for the case.
	processes sync.Map
}

type caseScopeKey struct{}

// scopeOf returns nil outside an evaluation.
func scopeOf(ctx context.Context) *caseScope {
	scope, _ := ctx.Value(caseScopeKey{}).(*caseScope)
	return scope
}

// checkCall is the first step of each adapter's Predict. It warns, once for
// each adapter, if the model calls one that its identity leaves out.
func checkCall(ctx context.Context, adapter Identifier) error {
	s := scopeOf(ctx)
	if s == nil || s.declared == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err, done := s.checked[adapter]; done {
		return err
	}
	s.checked[adapter] = nil
	if inner := adapter.Identity(); !s.declared.includes(inner) {
		warn(&s.warnings, warnUndeclaredModel, "the model calls %s, %q, that its identity leaves out, so it is reported as Go code alone: %s",
			inner.Kind.inWords(), inner.Name, addUnwrap)
		if s.onUndeclared != nil {
			s.checked[adapter] = s.onUndeclared(inner)
		}
	}
	return s.checked[adapter]
}

const addUnwrap = "give the model a method Unwrap() forecast.SeriesForecaster that returns it"

func (s *caseScope) close() (err error) {
	for _, run := range s.processes.Range {
		err = errors.Join(err, run.(*commandRun).Close())
	}
	return err
}

// A queryJSON is a query as an external command, or an LLM that is not blind, sees it.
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
	Date      string `json:"date"`
	Label     string `json:"label"`
	Source    string `json:"source"`
	Announced string `json:"announced,omitempty"`
}

func newQueryJSON(query forecast.SeriesQuery) queryJSON {
	history := query.History
	q := queryJSON{
		CaseID: query.CaseID, Domain: query.Domain, Dates: mapped(history.Dates, formatDate), Values: history.Values,
		Columns: make(map[string][]float64, len(history.Columns)), Targets: mapped(query.Targets, formatDate),
	}
	for _, column := range history.Columns {
		q.Columns[column.Name] = column.Values
	}
	for _, event := range history.Interventions {
		told := interventionJSON{Date: formatDate(event.Date), Label: event.Label, Source: event.Source}
		if !event.Announced.IsZero() {
			told.Announced = formatDate(event.Announced)
		}
		q.Interventions = append(q.Interventions, told)
	}
	return q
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

// Table returns a model that answers with forecasts made elsewhere, such as the
// rows from [casefmt.ReadForecastTable]. They must cover every test date of
// every case. Other rows are counted in a warning.
func Table(name string, rows []casefmt.ForecastRow) forecast.SeriesForecaster {
	t := &tableModel{name: name, values: make(map[tableKey]float64, len(rows))}
	for _, row := range rows {
		key := tableKey{row.CaseID, row.Date.UTC()}
		earlier, repeated := t.values[key]
		switch {
		case t.err != nil:
		case !isFinite(row.Value):
			t.err = invalid.Errorf("the forecast of case %q for %s is %v: give a finite number", row.CaseID, formatDate(row.Date), row.Value)
		case repeated && earlier != row.Value:
			t.err = invalid.Errorf("case %q has two forecasts for %s, %v and %v: keep one", row.CaseID, formatDate(row.Date), earlier, row.Value)
		}
		t.values[key] = row.Value
	}
	return t
}

type tableKey struct {
	caseID string
	date   time.Time // in UTC, so that equal times are equal keys
}

type tableModel struct {
	name   string
	values map[tableKey]float64
	// err is the first fault in the rows.
	err error
}

func (t *tableModel) Name() string     { return t.name }
func (t *tableModel) Concurrent() bool { return true }

// Identity holds a hash of the forecasts, which does not depend on the order of the rows.
func (t *tableModel) Identity() Identity {
	hash := sha256.New()
	inOrder := func(a, b tableKey) int { return cmp.Or(cmp.Compare(a.caseID, b.caseID), a.date.Compare(b.date)) }
	for _, key := range slices.SortedFunc(maps.Keys(t.values), inOrder) {
		fmt.Fprintf(hash, "%q %d.%09d %x\n", key.caseID, key.date.Unix(), key.date.Nanosecond(), math.Float64bits(t.values[key]))
	}
	digest := Setting{Name: "forecasts_sha256", Value: hex.EncodeToString(hash.Sum(nil))}
	return Identity{Name: t.name, Kind: KindTable, Settings: []Setting{digest}}
}

func (t *tableModel) Predict(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
	if err := checkCall(ctx, t); err != nil {
		return nil, err
	}
	// The first origins of a walk-forward also ask for steps before the test part.
	// Those are not scored and a table lacks them, so they get the first test date's value.
	dates := slices.Clone(query.Targets)
	if scope := scopeOf(ctx); scope != nil {
		firstScored := slices.IndexFunc(dates, func(date time.Time) bool { return !date.Before(scope.testStart) })
		for i := range firstScored {
			dates[i] = scope.testStart
		}
	}
	return t.lookUp(query.CaseID, dates)
}

func (t *tableModel) lookUp(caseID string, dates []time.Time) ([]float64, error) {
	if t.err != nil {
		return nil, t.err
	}
	values := make([]float64, len(dates))
	var missing []time.Time
	for i, date := range dates {
		value, found := t.values[tableKey{caseID, date.UTC()}]
		values[i] = value
		if !found {
			missing = append(missing, date)
		}
	}
	if len(missing) > 0 {
		return nil, invalid.Errorf("case %q has no forecast for %d of its %d dates from %s to %s, the first being %s: "+
			"add those rows, or check the split. A rehearsal scores the end of the training part, and any other run the test part",
			caseID, len(missing), len(dates), formatDate(dates[0]), formatDate(dates[len(dates)-1]), formatDate(missing[0]))
	}
	return values, nil
}

func (p *plan) warnOfUnusedRows(table *tableModel, list *[]forecast.Warning) {
	unused := len(table.values)
	for _, u := range p.units {
		unused -= u.nTest
	}
	if unused > 0 {
		warn(list, warnUnusedForecasts, "%s of the table went unused, being for other cases or for dates outside the %ss: "+
			"check that the table was made for these cases and this split", wording.Count(unused, "row"), p.cfg.heldOut())
	}
}
