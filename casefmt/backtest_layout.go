package casefmt

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// The usual names of columns in Nixtla's libraries, scoringutils, fev and the hubverse.
var (
	actualNames   = columnNames{"y", "actual", "actuals", "observed", "observation", "true_value", "truth", "y_true", "oracle_value"}
	seriesNames   = columnNames{"unique_id"}
	timeNames     = columnNames{"target_end_date", "target_date", "ds", "date", "datetime", "timestamp", "time"}
	originNames   = columnNames{"cutoff", "reference_date", "origin_date", "forecast_date", "cutoff_date", "forecast_origin", "origin"}
	foldNames     = columnNames{"fold", "fold_id", "cv_fold", "window"}
	horizonNames  = columnNames{"horizon", "h", "lead", "lead_time"}
	modelNames    = columnNames{"model_id", "model", "model_name", "method", "forecaster"}
	forecastNames = slices.Concat(predictionNames, columnNames{"value"})
	quantileNames = columnNames{"quantile_level", "quantile"}
	sampleNames   = columnNames{"sample_id", "sample", "draw"}
	categoryNames = columnNames{"predicted_label"}

	targetNames     = columnNames{"target", "target_type", "target_variable"}
	outputTypeNames = columnNames{"output_type"}
	outputIDNames   = columnNames{"output_type_id"}

	// likelySeriesNames count as the series if nothing else tells the rows apart.
	likelySeriesNames = columnNames{"series", "series_id", "item_id", "location", "task", "task_name", "dataset", "dataset_name"}
	calendarNames     = columnNames{"day", "week", "month", "quarter", "year"}
	stepNames         = slices.Concat(columnNames{"step", "period", "t", "time_idx"}, calendarNames)
	counterNames      = columnNames{"id", "index", "level_0", "__index_level_0__", "row", "row_id"}

	// ambiguousNames suit a model as well as a role.
	ambiguousNames = columnNames{"origin", "window", "h", "lead", "t"}

	// These leave no doubt, where the other names of their roles do.
	cutoffName        = columnNames{"cutoff"}
	referenceDateName = columnNames{"reference_date"}
	horizonName       = columnNames{"horizon"}
	itemNames         = columnNames{"quantile_level", "sample_id", "output_type_id"}
	predictionNames   = columnNames{"predicted", "prediction", "forecast", "yhat", "y_pred", "pred", "probability"}

	outputKinds = map[string]forecast.Kind{
		"quantile": forecast.Quantiles, "sample": forecast.Samples, "pmf": forecast.CategoryProbabilities,
		"mean": forecast.Points, "median": forecast.Medians,
	}

	foldLabel = regexp.MustCompile(`(?i)^(fold|split|window|cv)[-_ ]?\d+$`)
)

// A layout works out what the columns and the rows of a frame are.
type layout struct {
	*sheet
	opts    TableOptions
	hub     *hub
	reading []string
	// tasks are those of a hub that the rows belong to.
	tasks modelTasks
	// roles says how each column is read. One without is still free.
	roles  map[*frame.Column]string
	result *forecast.Table

	// model and item are nil in a table with a column for each model. An item is a level, a sample or a category.
	actual, model, item *frame.Column
	actuals             []float64
	seriesColumns       []*frame.Column
	// These group the frame's rows, and index the values of the result's factors.
	series, time, origin, models, items frame.Groups
	// extra tells apart rows whose roles do not: the events of one time, or those of an unclear table.
	extra []frame.Groups
	// guessedTime is set if neither an option nor a usual name gave the time.
	guessedTime bool
}

func (s *tableSource) newLayout(f *frame.Frame) *layout {
	return &layout{
		sheet: &sheet{inputFile: s.inputFile, Frame: f}, opts: s.opts, hub: s.hub, reading: s.reading,
		roles: map[*frame.Column]string{}, result: &forecast.Table{Kind: forecast.Points},
	}
}

// build returns nothing of use after a problem.
func (l *layout) build() *forecast.Table {
	for _, step := range []func(){l.findValues, l.findTimes, l.findRows, l.doubtRepeats, l.fill, l.account} {
		step()
		if l.failed() {
			break
		}
	}
	return l.result
}

func (l *layout) free(keep func(*frame.Column) bool) []*frame.Column {
	return slices.DeleteFunc(slices.Clone(l.Columns), func(c *frame.Column) bool { return l.roles[c] != "" || !keep(c) })
}

func namesOf(columns []*frame.Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// take gives a role to the column that was named, or else to a free one with a usual name that suits.
func (l *layout) take(role, given string, usual columnNames, suits func(*frame.Column) bool) *frame.Column {
	o := l.opts
	named := slices.Concat(columnNames{o.Actual, o.Time, o.Origin, o.Fold, o.Model, o.Forecast, o.Quantile, o.Sample, o.Score}, o.Series)
	candidates := l.free(func(c *frame.Column) bool {
		isUsual := usual.matches(c.Name) && !named.matches(c.Name)
		return given != "" || isUsual && (suits == nil || suits(c))
	})
	switch found := orNames(given, usual).in(namesOf(candidates)); {
	case len(found) > 1:
		l.failSameName(candidates[found[0]], candidates[found[1]])
	case len(found) == 1:
		l.roles[candidates[found[0]]] = role
		return candidates[found[0]]
	case given != "":
		l.failHeader(noColumn(given, namesOf(candidates)))
	}
	return nil
}

func (l *layout) failHeader(err error) { l.fail(l.HeaderLine, "", "", err) }

func (l *layout) failSameName(a, b *frame.Column) {
	l.fail(l.HeaderLine, b.Name, "", sameName(slices.Index(l.Columns, a), slices.Index(l.Columns, b)))
}

// doubt records the first reason for giving no verdict.
func (l *layout) doubt(format string, args ...any) {
	l.result.Unclear = cmp.Or(l.result.Unclear, fmt.Sprintf(format, args...))
}

func groupsOf(c *frame.Column) frame.Groups {
	_, groups := c.Labels()
	return groups
}

// findValues finds the columns that say what a row's numbers are.
func (l *layout) findValues() {
	o := l.opts
	for _, name := range o.Ignore {
		if l.hub == nil {
			l.take("ignored", name, nil, nil)
		}
	}
	for _, name := range o.Series {
		l.addSeries(l.take("the series", name, nil, nil))
	}
	if len(o.Series) == 0 {
		l.addSeries(l.take("the series", "", seriesNames, nil))
	}
	for _, c := range l.Columns {
		if l.roles[c] == "" {
			l.refuseSummaryRow(c)
		}
	}
	nextTarget := func() *frame.Column { return l.take("the target", "", l.hub.targetNames(), isText) }
	for target := nextTarget(); target != nil; target = nextTarget() {
		l.result.Name = strings.TrimSpace(l.result.Name + " " + target.Cell(0))
	}
	if l.hub == nil {
		l.actual = l.take("the actual values", o.Actual, actualNames, nil)
	}
	l.model = l.take("the model", o.Model, modelNames, func(c *frame.Column) bool { return l.hub != nil || l.namesModels(c) })
	if l.actual == nil && l.model == nil {
		cause := "no column holds the actual values or names several models, among " + wording.Quoted(namesOf(l.Columns))
		l.failHeader(invalid.New(cause, nameActual))
	}
	if l.model == nil {
		return
	}
	l.result.Kind, l.item = l.findItems()
	if l.item != nil {
		l.items = groupsOf(l.item)
	}
	_, l.models = l.ids(l.model)
	if l.actual == nil && l.hub == nil || o.Score != "" {
		l.result.Kind = forecast.ComputedLosses
	}
}

// findItems returns the kind of the forecasts in a table with a row for each model, and the column of their items.
func (l *layout) findItems() (forecast.Kind, *frame.Column) {
	if outputType := l.take("the output type", "", outputTypeNames, nil); outputType != nil {
		kind := outputKinds[strings.ToLower(outputType.Cell(0))]
		item := l.take("the level, sample or category", "", outputIDNames, nil)
		switch {
		case kind == forecast.Points, kind == forecast.Medians:
			return kind, nil
		case kind == "":
			l.failCell(0, outputType, invalid.New("this output type cannot be scored",
				"choose quantile, sample, pmf, mean or median with TableOptions.Where"))
		case item == nil:
			l.failHeader(noColumn("output_type_id", namesOf(l.Columns)))
		}
		return kind, item
	}
	if item := l.take("the quantile level", l.opts.Quantile, quantileNames, nil); item != nil {
		return forecast.Quantiles, item
	}
	if item := l.take("the sample", l.opts.Sample, sampleNames, nil); item != nil {
		return forecast.Samples, item
	}
	if item := l.take("the category", "", categoryNames, nil); item != nil {
		return forecast.CategoryProbabilities, item
	}
	return forecast.Points, nil
}

// namesModels is false for text that only describes the rows of a table with a column for each model.
func (l *layout) namesModels(c *frame.Column) bool {
	if !isText(c) {
		return false
	}
	if groupsOf(c).N == 1 {
		return itemNames.in(namesOf(l.Columns)) != nil
	}
	times := orNames(l.opts.Time, timeNames).in(namesOf(l.Columns))
	if l.actual == nil || times == nil {
		return true
	}
	targets := []frame.Groups{l.series, groupsOf(l.Columns[times[0]])}
	for _, origin := range orNames(l.opts.Origin, originNames).in(namesOf(l.Columns)) {
		targets = append(targets, groupsOf(l.Columns[origin]))
	}
	combinations := 1.0
	for _, groups := range targets {
		combinations *= float64(groups.Len())
	}
	return combinations < float64(l.Rows) || frame.Cross(targets...).Len() < l.Rows
}

const nameActual = "say which column holds the actual values with TableOptions.Actual, or name it y"

func (l *layout) addSeries(c *frame.Column) {
	if c != nil {
		_, groups := l.ids(c)
		l.roles[c] = "the series"
		l.seriesColumns = append(l.seriesColumns, c)
		l.series = frame.Cross(l.series, groups)
	}
}

func (l *layout) key(more ...frame.Groups) frame.Groups {
	return frame.Cross(slices.Concat([]frame.Groups{l.series, l.time, l.origin}, l.extra, more)...)
}

// findRows settles what tells the rows apart, or says what is left open.
func (l *layout) findRows() {
	t := l.result
	if l.actual != nil && t.Kind != forecast.CategoryProbabilities {
		l.actuals = l.numbers(l.actual)
	}
	if l.hub != nil {
		l.findHubSeries()
		return
	}
	candidates := l.free(l.mayNameSeries)
	t.Events = l.opts.Events
	if l.time.Codes == nil {
		l.findUndatedSeries(candidates)
		return
	}
	mayBeEvents := areOutcomes(l.actuals) && l.series.Codes == nil && l.origin.Codes == nil
	if len(candidates) == 0 && !mayBeEvents && !t.Events {
		return
	}
	known := l.key(l.models, l.items)
	if known.Len() == l.Rows {
		return
	}
	texts := slices.DeleteFunc(slices.Clone(candidates), func(c *frame.Column) bool { return !isText(c) })
	if t.Events || mayBeEvents {
		t.Events = true
		l.tellApart(texts)
		return
	}
	// Exact repeats of a row are no sign of another series.
	dividesAll := func(c *frame.Column) bool { return l.repeats(c) && frame.Cross(known, groupsOf(c)).Len() == l.Rows }
	if slices.ContainsFunc(candidates, dividesAll) {
		l.findSeries(known, l.Rows, candidates, texts)
		return
	}
	distinct := known
	isNoRowID := func(c *frame.Column) bool {
		return !isUnnamed(c.Name) && groupsOf(c).N < l.Rows || !c.IsText && !holdsWholeNumbers(c)
	}
	for _, c := range l.free(isNoRowID) {
		distinct = frame.Cross(distinct, groupsOf(c))
	}
	if distinct.Len() > known.Len() {
		l.findSeries(known, distinct.Len(), candidates, texts)
	}
}

// areOutcomes reports whether all known values are 0 or 1.
func areOutcomes(values []float64) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(y float64) bool { return y != 0 && y != 1 && !math.IsNaN(y) })
}

// repeats reports whether a column's values stand on two rows each, on average.
func (l *layout) repeats(c *frame.Column) bool { return 2*groupsOf(c).N <= l.Rows }

func (l *layout) mayNameSeries(c *frame.Column) bool {
	holdsValues := l.model != nil && slices.Concat(forecastNames, columnNames{l.opts.Forecast, l.opts.Score}).matches(c.Name)
	holdsIDs := mayHoldText(c) || holdsWholeNumbers(c) && l.repeats(c)
	if holdsValues || !holdsIDs {
		return false
	}
	groups := groupsOf(c)
	if groups.N <= 1 || l.model != nil && l.models.Determines(groups) {
		return false
	}
	_, texts := c.Count()
	return texts > 0 || likelySeriesNames.matches(c.Name) || l.time.Codes != nil || l.counts(c) && !stepNames.matches(c.Name)
}

// mayHoldText allows for a gap in the first row, by which a column is held as numbers.
func mayHoldText(c *frame.Column) bool { return c.IsText || numbers.Missing(c.Cell(0)) && isText(c) }

// doubtRepeats gives no verdict if a column that was only taken for the time leaves rows alike, as months of several years are.
func (l *layout) doubtRepeats() {
	if l.guessedTime && l.hub == nil && !l.result.Events && l.key(l.models, l.items).Len() < l.Rows {
		l.doubt("%q may be the time, but repeats: "+
			"say what the rows are with TableOptions.Time and TableOptions.Series, or TableOptions.Ignore it", l.result.Time.Name)
		l.tellApart(nil)
	}
}

// findSeries looks for the one column that divides the known groups of rows into all the distinct rows.
func (l *layout) findSeries(known frame.Groups, distinct int, candidates, texts []*frame.Column) {
	_, sizes := known.Occurrences(l.Rows)
	largest := int(slices.Max(sizes))
	var found []*frame.Column
	for _, c := range candidates {
		groups := groupsOf(c)
		same := func(other *frame.Column) bool {
			return groups.N == groupsOf(other).N && groups.Determines(groupsOf(other))
		}
		tooMany := !l.repeats(c) && groups.N > largest || !isText(c) && groups.N > 2*largest
		if tooMany || frame.Cross(known, groups).Len() < distinct {
			continue
		}
		if l.time.N > 1 && groups.Determines(l.time) {
			continue // an id of the targets
		}
		if slices.ContainsFunc(found, same) {
			l.roles[c] = "another name for the series"
		} else {
			found = append(found, c)
		}
	}
	switch {
	case len(found) == 1 && l.hasOneActual():
		l.doubt("the rows of one time differ in %q but have the same actual value: "+
			"name it with TableOptions.Model, TableOptions.Fold or TableOptions.Series", found[0].Name)
	case len(found) == 1 && l.series.Codes == nil && !holdsDates(found[0]):
		l.addSeries(found[0])
		return
	case len(found) > 0:
		l.doubt("times repeat, and %s could tell the rows apart: name the series with TableOptions.Series", wording.Quoted(namesOf(found)))
	case len(texts) > 0:
		for row, first := range frame.Repeats(l.Rows, known, frame.Groups{}) {
			l.doubt("%s has the time of %s, and no one column tells such rows apart: "+
				"name those that do with TableOptions.Series, once for each of %s",
				l.place(row), l.place(first), wording.Quoted(namesOf(texts)))
			break
		}
	}
	if l.result.Unclear != "" {
		l.tellApart(slices.Concat(found, texts))
	}
}

// hasOneActual reports whether the actual value is the same on all rows of a time, as it would not be for several series.
func (l *layout) hasOneActual() bool {
	if l.actuals == nil {
		return l.actual != nil && frame.Cross(l.series, l.time).Determines(groupsOf(l.actual))
	}
	targets := frame.Cross(l.series, l.time)
	firsts := targets.Firsts()
	for row, y := range l.actuals {
		if cmp.Compare(y, l.actuals[firsts[targets.At(row)]]) != 0 {
			return false
		}
	}
	return true
}

func (l *layout) findUndatedSeries(candidates []*frame.Column) {
	candidates = slices.DeleteFunc(candidates, func(c *frame.Column) bool {
		namesRows := l.model == nil && !l.repeats(c) && !likelySeriesNames.matches(c.Name)
		return namesRows || holdsDates(c)
	})
	named := likelySeriesNames.in(namesOf(candidates))
	switch {
	case l.series.Codes != nil || l.result.Events || len(candidates) == 0:
	case named != nil:
		l.addSeries(candidates[named[0]])
	case len(candidates) == 1 && l.result.Kind == forecast.ComputedLosses:
		l.addSeries(candidates[0])
	default:
		l.doubt("there are no times, and %s may name series: say so with TableOptions.Series, or TableOptions.Ignore it",
			wording.Quoted(namesOf(candidates)))
	}
	l.tellApart(slices.DeleteFunc(candidates, func(c *frame.Column) bool { return l.roles[c] != "" }))
}

// tellApart pairs up the models' rows by some further columns, and then by their order.
func (l *layout) tellApart(columns []*frame.Column) {
	if l.model == nil {
		return
	}
	for _, c := range columns {
		if groups := groupsOf(c); groups.N < l.Rows {
			l.extra = append(l.extra, groups)
		}
	}
	order, _ := l.key(l.models, l.items).Occurrences(l.Rows)
	l.extra = append(l.extra, order)
}

// account says how each column was read, and warns of those that were left out.
func (l *layout) account() {
	var roles []string
	names := map[string][]string{}
	for i, c := range l.Columns {
		role := l.roles[c]
		switch {
		case role != "":
		case l.isFiltered(c):
			continue
		case columnNames(l.opts.By).matches(c.Name):
			role = "a breakdown"
		case isUnnamed(c.Name):
			role = rowIndexRole
		default:
			role = l.leaveOut(c, "nothing that the comparison uses")
		}
		if names[role] == nil {
			roles = append(roles, role)
		}
		names[role] = append(names[role], cmp.Or(shorten(c.Name), "column "+strconv.Itoa(i+1)))
	}
	for _, role := range roles {
		l.result.Reading = append(l.result.Reading, wording.Quoted(names[role])+": "+role)
	}
	if l.result.Events {
		l.result.Reading = append(l.result.Reading, "rows that share a time: separate events of one period")
	}
	l.result.Reading = append(l.result.Reading, l.reading...)
}

func (l *layout) isFiltered(c *frame.Column) bool {
	return slices.ContainsFunc(l.opts.Where, func(f Filter) bool { return columnNames{f.Column}.matches(c.Name) })
}

// wasChosen reports whether a column may have had other values than in these rows.
func (l *layout) wasChosen(c *frame.Column) bool {
	return l.isFiltered(c) && l.Filtered > 0 || columnNames(l.opts.By).matches(c.Name)
}

const rowIndexRole = "left out, as a row index"

func (l *layout) leaveOut(c *frame.Column, holds string) string {
	l.warn(skippedColumn, fmt.Sprintf("%q holds %s", shorten(c.Name), holds))
	l.roles[c] = "left out, as " + holds
	return l.roles[c]
}
