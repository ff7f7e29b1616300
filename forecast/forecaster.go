package forecast

import "context"

// A Forecaster answers a query Q with a prediction P. Users meet it as
// [SeriesForecaster] or [ChoiceForecaster], and most make one from a function
// with [SeriesFunc], [ChoiceFunc] or [Func].
//
// The query is the forecaster's own memory: it has never held a later value,
// and writing to it changes no score. A forecaster may also implement
// [Learner], [Renewer] and [Concurrent].
type Forecaster[Q, P any] interface {
	Name() string
	Predict(ctx context.Context, query Q) (P, error)
}

// A Baseline is the forecaster to beat. Any forecaster can stand as one.
type Baseline[Q, P any] = Forecaster[Q, P]

// A Learner is a forecaster that learns online. It is handed each piece of
// evidence once, in time order, before the first query that may use it; its
// queries then carry no history. E is [Series] for a [SeriesForecaster] and
// [Observation] for a [ChoiceForecaster].
type Learner[E any] interface {
	Observe(ctx context.Context, evidence E) error
}

// A Renewer is a forecaster with state. Fresh is called once for each case or
// study, and returns a forecaster that has seen nothing, so that what one case
// taught cannot reach another. If that forecaster is an [io.Closer], it is
// closed after its last query. A series [Learner] must come from a Renewer.
type Renewer[Q, P any] interface {
	Fresh() Forecaster[Q, P]
}

// Concurrent is how a forecaster opts in to being run on several cases at
// once. Every other forecaster is called serially, so a closure with a scratch
// buffer is safe.
type Concurrent interface {
	Concurrent() bool
}

// Func makes a forecaster of a function that needs the whole query or can fail.
func Func[Q, P any](name string, predict func(ctx context.Context, query Q) (P, error)) Forecaster[Q, P] {
	return funcForecaster[Q, P]{name, predict}
}

type funcForecaster[Q, P any] struct {
	name    string
	predict func(context.Context, Q) (P, error)
}

func (f funcForecaster[Q, P]) Name() string { return f.name }

func (f funcForecaster[Q, P]) Predict(ctx context.Context, query Q) (P, error) {
	return f.predict(ctx, query)
}
