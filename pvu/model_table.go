package pvu

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// Table returns a model that answers with forecasts made elsewhere, such as the
// rows from [casefmt.ReadForecastTable]. They must cover every test date of
// every case. Other rows are counted in a warning.
func Table(name string, rows []casefmt.ForecastRow) forecast.SeriesForecaster {
	t := &tableModel{name: name, values: make(map[tableKey]float64, len(rows))}
	for _, row := range rows {
		key := tableKey{row.CaseID, instantOf(row.Date)}
		earlier, repeated := t.values[key]
		switch {
		case t.err != nil:
		case math.IsNaN(row.Value) || math.IsInf(row.Value, 0):
			t.err = invalid.Errorf("the forecast of case %q for %s is %v: give a finite number", row.CaseID, wording.Date(row.Date.UTC()), row.Value)
		case repeated && earlier != row.Value:
			t.err = invalid.Errorf("case %q has two forecasts for %s, %v and %v: keep one", row.CaseID, wording.Date(row.Date.UTC()), earlier, row.Value)
		}
		t.values[key] = row.Value
	}
	return t
}

type tableKey struct {
	caseID string
	date   instant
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
	for _, key := range slices.SortedFunc(maps.Keys(t.values), compareTableKeys) {
		fmt.Fprintf(hash, "%q %d.%09d %x\n", key.caseID, key.date.seconds, key.date.nanoseconds, math.Float64bits(t.values[key]))
	}
	return Identity{Name: t.name, Kind: KindTable, Settings: []Setting{{"forecasts_sha256", hex.EncodeToString(hash.Sum(nil))}}}
}

func compareTableKeys(a, b tableKey) int {
	return cmp.Or(cmp.Compare(a.caseID, b.caseID), cmp.Compare(a.date.seconds, b.date.seconds), cmp.Compare(a.date.nanoseconds, b.date.nanoseconds))
}

func (t *tableModel) Predict(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
	if t.err != nil {
		return nil, t.err
	}
	return t.lookUp(query.CaseID, query.Targets)
}

func (t *tableModel) lookUp(caseID string, dates []time.Time) ([]float64, error) {
	values := make([]float64, len(dates))
	var missing []time.Time
	for i, date := range dates {
		var found bool
		if values[i], found = t.values[tableKey{caseID, instantOf(date)}]; !found {
			missing = append(missing, date)
		}
	}
	if len(missing) > 0 {
		return nil, invalid.Errorf("case %q has no forecast for %d of its %d dates from %s to %s, the first being %s: add those rows, or check the split",
			caseID, len(missing), len(dates), wording.Date(dates[0].UTC()), wording.Date(dates[len(dates)-1].UTC()), wording.Date(missing[0].UTC()))
	}
	return values, nil
}

// fill looks up each test part at once. A walk would also ask for the steps
// between its first origins and the test part, which a table does not hold.
func (t *tableModel) fill(p *plan, f *predictions) error {
	if t.err != nil {
		return t.err
	}
	if p.cfg.ConsistencyCheck {
		return invalid.Errorf("a table of forecasts cannot be run with five seeds: turn consistency_check off")
	}
	unused, failures := len(t.values), make([]error, len(p.cases))
	for _, i := range p.scored() {
		c := &p.cases[i]
		f.cases[i].model, failures[i] = t.lookUp(c.ID, c.Dates[c.nTrain:])
		unused -= c.nTest()
	}
	if unused > 0 {
		f.warnings = append(f.warnings, forecast.Warning{Code: warnUnusedForecasts, Message: fmt.Sprintf(
			"%s of the table went unused, being for other cases or for dates outside the test parts: check that the table was made for these cases and this split", wording.Count(unused, "row"))})
	}
	return p.failedCases(t.name, failures, false)
}
