package forecast

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
)

// RollingOptions configure [RollingOrigin]. All lengths count points of a series,
// gaps included. Set at least one of Windows, Train and History.
type RollingOptions struct {
	// Horizon is the number of steps forecast from each origin; 0 means 1.
	Horizon int
	// Gap is the number of steps between the history and the first target. A model
	// is asked for those too, and they are not kept.
	Gap int
	// Step is the distance between origins; 0 means 1.
	Step int
	// Windows is the number of origins in each series, placed so that the last
	// forecast is of its last point. With 0 they start after Train points and go
	// on while a whole horizon fits, so that new data only add windows.
	Windows int
	// Train is the fewest points up to the first origin; 0 means History if
	// Windows is 0, and otherwise 1.
	Train int
	// History makes the history slide: a model sees at most so many points.
	// With 0 it expands from the start of the series.
	History int
	// SkipShort leaves out the series that are too short for the windows, and lists
	// them in [Table.Reading]. Without it they are an error.
	SkipShort bool
	// Known names the columns whose values are known in advance, such as holidays.
	// Models get them for the target dates, in [SeriesQuery.Known].
	Known []string
	// Levels, in ascending order, ask for quantiles: see [SeriesQuery.Levels].
	Levels []float64
	// Seed is what the seed of each query derives from.
	Seed uint64
	// Workers is the number of series that a [Concurrent] model runs on at
	// once; 0 means one for each core.
	Workers  int
	Progress Progress
}

// RollingOrigin backtests each model on each series. A model is called once for
// each origin of a series, and every step is kept. The table has a row for each
// series, origin and target, in that order, and is ready for [CompareTable] and
// casefmt.WriteTable.
//
// As with [SingleOrigin], a model is handed copies that hold nothing dated after
// the origin, other than the Known columns. Series are taken one by one, so a
// model with state must be a [Renewer]. A [Learner] is renewed at each origin if
// the history slides. Series without dates get step numbers from 1.
//
// A value of NaN is a gap. It is left out of every history, with its date, so a
// seasonal model should go by dates and not by position. As a target it keeps its
// row, which a comparison skips and counts, as it does the rows of an origin
// whose history is all gaps.
func RollingOrigin(ctx context.Context, series []Case, models []SeriesForecaster, opts RollingOptions) (*Table, error) {
	opts, err := opts.resolve()
	if err != nil {
		return nil, err
	}
	t := &Table{Kind: Points, Series: Factor[string]{Name: "series"}}
	if len(opts.Levels) > 0 {
		t.Kind, t.Levels = Quantiles, slices.Clone(opts.Levels)
	}
	if err := checkRollingInput(series, models); err != nil {
		return nil, err
	}
	if series[0].inSteps() {
		t.Steps = UndeclaredSteps
		if opts.Windows > 0 {
			t.Steps = OwnSteps
		}
	}
	plans, err := t.layOut(series, opts)
	if err != nil {
		return nil, err
	}
	done := parallel.NewCounter(opts.Progress, "backtesting", len(models)*len(plans))
	for _, model := range models {
		workers := 1
		if c, ok := model.(Concurrent); ok && c.Concurrent() {
			workers = opts.Workers
		}
		forecasts := gaps(t.Len() * t.width())
		err := parallel.For(ctx, len(plans), workers, func(_, i int) error {
			defer done.Add(1)
			return plans[i].run(ctx, model, opts, forecasts[plans[i].firstRow*t.width():])
		})
		if err != nil {
			return nil, err
		}
		t.Models = append(t.Models, Column{model.Name(), forecasts})
	}
	return t, nil
}

func (o RollingOptions) resolve() (RollingOptions, error) {
	if min(o.Horizon, o.Gap, o.Step, o.Windows, o.Train, o.History) < 0 {
		return o, invalid.Errorf("RollingOptions has Horizon %d, Gap %d, Step %d, Windows %d, Train %d and History %d: none may be negative",
			o.Horizon, o.Gap, o.Step, o.Windows, o.Train, o.History)
	}
	if o.Windows == 0 {
		if o.Train = cmp.Or(o.Train, o.History); o.Train == 0 {
			return o, invalid.Errorf("it is not known where the origins start: set RollingOptions.Windows or RollingOptions.Train")
		}
	}
	o.Horizon, o.Step, o.Train = cmp.Or(o.Horizon, 1), cmp.Or(o.Step, 1), cmp.Or(o.Train, 1)
	for i, level := range o.Levels {
		if !(level > 0 && level < 1) || i > 0 && level <= o.Levels[i-1] {
			return o, invalid.Errorf("RollingOptions.Levels are %v: they must ascend within (0, 1), as 0.1, 0.5, 0.9 do", o.Levels)
		}
	}
	return o, nil
}

func checkRollingInput(series []Case, models []SeriesForecaster) error {
	if len(series) == 0 || len(models) == 0 || slices.Contains(models, nil) {
		return invalid.Errorf("a backtest needs at least one series and one model, and no model may be nil")
	}
	names, ids := each(models, SeriesForecaster.Name), each(series, func(c Case) string { return c.ID })
	if _, repeated := firstRepeat(names); repeated || slices.Contains(names, "") {
		return invalid.Errorf("the models are named %q: give each its own name", names)
	}
	for i := range series {
		if series[i].inSteps() != series[0].inSteps() {
			return invalid.Errorf("only one of the series %q and %q has dates: give them for every series or for none", ids[0], ids[i])
		}
	}
	if id, repeated := firstRepeat(ids); repeated {
		return invalid.Errorf("two series have the id %q: give each its own", id)
	}
	return nil
}

// A rollingPlan says where one series is forecast from.
type rollingPlan struct {
	c *Case
	// origins holds the number of points up to each origin.
	origins  []int
	advance  []Column
	gaps     int
	firstRow int
	tooShort bool
}

// layOut adds the rows of every series to the table.
func (t *Table) layOut(series []Case, opts RollingOptions) ([]rollingPlan, error) {
	var plans []rollingPlan
	var short []string
	times, origins := map[time.Time]int32{}, map[time.Time]int32{}
	gapCount := 0
	for i := range series {
		c := &series[i]
		p, err := newRollingPlan(c, opts)
		if p.tooShort && opts.SkipShort {
			short = append(short, strconv.Quote(c.ID))
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("series %q: %w", c.ID, err)
		}
		p.firstRow = t.Len()
		plans = append(plans, p)
		gapCount += p.gaps
		t.Series.Values = append(t.Series.Values, c.ID)
		for _, known := range p.origins {
			for k := known + opts.Gap; k < known+opts.Gap+opts.Horizon; k++ {
				t.Series.Codes = append(t.Series.Codes, int32(len(plans)-1))
				t.Origin.add(c.dateOrStep(known-1), origins)
				t.Time.add(c.dateOrStep(k), times)
				t.Actual = append(t.Actual, c.Values[k])
			}
		}
	}
	if gapCount > 0 {
		t.Reading = []string{fmt.Sprintf("skipped in histories and as targets: %s in the observed values", wording.Count(gapCount, "gap"))}
	}
	if len(plans) == 0 {
		return nil, invalid.Errorf("every series is too short: lower RollingOptions.Windows or RollingOptions.Train")
	}
	if len(short) > 0 {
		t.Reading = append(t.Reading, "left out as too short: "+strings.Join(short, ", "))
	}
	return plans, nil
}

func (s *Series) inSteps() bool { return s.Steps || len(s.Dates) == 0 }

func (s *Series) dateOrStep(i int) time.Time {
	if len(s.Dates) == 0 {
		return Step(int64(i + 1))
	}
	return s.Dates[i].UTC()
}

func newRollingPlan(c *Case, opts RollingOptions) (rollingPlan, error) {
	p, filled := rollingPlan{c: c}, c.Series
	filled.Values = slices.Clone(c.Values)
	for i, value := range c.Values {
		if math.IsNaN(value) {
			filled.Values[i] = 0
			p.gaps++
		}
	}
	if err := filled.check(false); err != nil {
		return p, err
	}
	for _, name := range opts.Known {
		i := slices.IndexFunc(c.Columns, func(column Column) bool { return column.Name == name })
		if i < 0 {
			return p, invalid.Errorf("it has no column %q: add it, or take it out of RollingOptions.Known", name)
		}
		p.advance = append(p.advance, c.Columns[i])
	}
	last, fit := max(0, len(c.Values)-opts.Horizon)-opts.Gap, 0
	if last >= opts.Train {
		fit = (last-opts.Train)/opts.Step + 1
	}
	if fit < max(1, opts.Windows) {
		p.tooShort = true
		return p, invalid.Errorf("its %s leave room for %s of %s after %d to train on: "+
			"set RollingOptions.SkipShort, or lower RollingOptions.Windows or RollingOptions.Train",
			wording.Count(len(c.Values), "point"), wording.Count(fit, "window"), wording.Count(opts.Horizon, "step"), opts.Train)
	}
	first := opts.Train
	if opts.Windows > 0 {
		first = last - (opts.Windows-1)*opts.Step
	}
	for i := range cmp.Or(opts.Windows, fit) {
		p.origins = append(p.origins, first+i*opts.Step)
	}
	return p, nil
}

// run writes the model's forecasts of the series to the start of forecasts.
func (p *rollingPlan) run(ctx context.Context, model SeriesForecaster, opts RollingOptions, forecasts []float64) error {
	w := newWalker(p.c, opts.Seed)
	w.history, w.advance, w.levels, w.hasGaps = opts.History, p.advance, opts.Levels, p.gaps > 0
	size, next := opts.Horizon*max(1, len(opts.Levels)), 0
	walk := func() error {
		for next < len(p.origins) {
			path, err := w.predict(ctx, p.origins[next], opts.Gap+opts.Horizon)
			if err != nil {
				return err
			}
			copy(forecasts[next*size:], path[max(0, len(path)-size):])
			next++
			if w.history > 0 && w.learner != nil { // it cannot forget
				break
			}
		}
		return nil
	}
	for next < len(p.origins) {
		if err := w.run(model, walk); err != nil {
			return err
		}
	}
	return nil
}
