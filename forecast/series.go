package forecast

import (
	"context"
	"time"

	"github.com/holdout/holdout/internal/lifecycle"
)

// A Series is a run of dated values, with whatever else was known on those dates.
type Series struct {
	// Dates ascend strictly, one for each value. Steps are observations, not
	// days: the spacing may be irregular. [WalkForward] and [SingleOrigin] also
	// take a series without dates.
	Dates  []time.Time
	Values []float64
	// Steps says that the Dates are step numbers, each made by [Step].
	Steps bool
	// Columns are further numeric measurements, such as activity volume.
	Columns []Column
	// Interventions are in date order.
	Interventions []Intervention
}

// A Column is a named run of numbers: a measurement for each date of a [Series],
// or one model's forecast or loss for each [Target]. NaN marks a gap.
type Column struct {
	Name   string
	Values []float64
}

// An Intervention is a dated event that may have moved a series.
type Intervention struct {
	Date   time.Time
	Label  string
	Source string
	// Announced is when the event became known. The zero time stands for its Date.
	Announced time.Time
}

// KnownBy reports whether a forecaster whose origin is t may be told of the event.
func (i Intervention) KnownBy(t time.Time) bool {
	if i.Announced.IsZero() {
		return !i.Date.After(t)
	}
	return !i.Announced.After(t)
}

// An Edge is a tie between two nodes of a network. Whether it has a direction is for the model to say.
type Edge struct {
	Source, Target string
	// Weight may be negative. It is 1 where the file has no weights.
	Weight float64
}

// A SeriesQuery asks for the values that follow a history.
type SeriesQuery struct {
	// These are the fields of the [Case] that tell no outcome.
	CaseID     string
	Domain     string
	Population string
	Platform   string
	// Nodes and Edges are the case's network. A forecaster's queries on one case share one copy.
	Nodes []string
	Edges []Edge
	// History ends at the forecast origin, though an announced intervention may lie ahead. It is empty for a [Learner].
	History Series
	// Targets are the dates wanted: the next steps after the origin, in order.
	Targets []time.Time
	// Known holds the columns of [RollingOptions.Known], with a value for each target.
	Known []Column
	// Levels are those of [RollingOptions.Levels]. If there are any, return the first
	// target's quantiles, then the second's, and so on. A forecaster may still
	// return points, each of which then stands for all its quantiles.
	Levels []float64
	// Seed is where a stochastic forecaster takes its randomness from. It
	// derives from the run's seed, the case id and the origin.
	Seed uint64
}

// A SeriesForecaster returns one value for each target of its query.
type SeriesForecaster = Forecaster[SeriesQuery, []float64]

// SeriesFunc makes a forecaster of a function that returns the given number of
// steps after history.
func SeriesFunc(name string, predict func(history []float64, steps int) []float64) SeriesForecaster {
	return seriesFunc{name: name, predict: predict}
}

type seriesFunc struct {
	lifecycle.ValuesOnly
	name    string
	predict func([]float64, int) []float64
}

func (f seriesFunc) Name() string { return f.name }

func (f seriesFunc) Predict(_ context.Context, query SeriesQuery) ([]float64, error) {
	return f.predict(query.History.Values, len(query.Targets)), nil
}

// A Case is one series with its metadata: a case folder of PVU-BS §9.
type Case struct {
	ID string
	Series

	Domain  string
	Source  string
	License string
	// Note is free text. No forecaster sees it, as it tends to tell how the story ended.
	Note string
	// Synthetic is the is_synthetic field of meta.json.
	Synthetic bool

	// ClusterID groups cases that are not independent. It is empty for a case that stands alone.
	ClusterID string
	// Population, Platform, Shocks and Nodes are optional, and let independence be checked.
	Population string
	Platform   string
	Shocks     []string
	// Nodes are the members of the case's network.
	Nodes []string
	// Edges join the Nodes. Models get them, so they must be as they were known by the end of the training part.
	Edges []Edge

	// Absent lists the required fields that the case's meta.json did not have.
	Absent []string
	// Extra keeps the fields of meta.json that have no meaning here.
	Extra []Field
}

// A Field is a member of a JSON object, kept as it was read.
type Field struct {
	Name string
	// JSON is the value as compact JSON text.
	JSON string
}
