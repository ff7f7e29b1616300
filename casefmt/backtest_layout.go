package casefmt

import (
	"cmp"
	"context"
	"fmt"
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
	horizonNames  = columnNames{"horizon", "forecast_horizon", "fh", "h", "lead", "lead_time"}
	modelNames    = columnNames{"model_id", "model", "model_name", "method", "forecaster"}
	forecastNames = slices.Concat(predictionNames, columnNames{"value"})
	quantileNames = columnNames{"quantile_level", "quantile"}
	sampleNames   = columnNames{"sample_id", "sample", "draw"}
	categoryNames = columnNames{"predicted_label"}

	targetNames     = columnNames{"target", "target_type", "target_variable"}
	metricNames     = columnNames{"metric", "metric_name", "measure", "scoring_rule"}
	scaleNames      = columnNames{"scale", "transformation"}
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
	sourceFacts
	// tasks are those of a hub that the rows belong to.
	tasks modelTasks
	// roles says how each column is read. One without is still free.
	roles  map[*frame.Column]string
	result *forecast.Table

	// model and item are nil in a table with a column for each model. An item is a level, a sample or a category.
	actual, model, item *frame.Column
	actuals             []float64
	seriesColumns       []*frame.Column
	// These group the frame's rows, and index the values of the result's factors. With a column
	// for each model, models groups the rows of files that have the same columns.
	series, time, origin, models, items frame.Groups
	// extra tells apart rows whose roles do not: the events of one time, or those of an unclear table.
	extra []frame.Groups
	// guessedTime is set if neither an option nor a usual name gave the time.
	guessedTime bool
	// metric is the one value of the column of metrics, if there is one.
	metric string
}

func (s *tableSource) newLayout(f *frame.Frame) *layout {
	return &layout{
		sheet: &sheet{inputFile: s.inputFile, Frame: f}, sourceFacts: s.sourceFacts,
		roles: map[*frame.Column]string{}, result: &forecast.Table{Kind: forecast.Points},
	}
}

// build returns nothing of use after a problem, or once the context has ended.
func (l *layout) build(ctx context.Context) *forecast.Table {
	l.run(ctx, l.findValues, l.findTimes, l.findRows, l.doubtRepeats, l.doubtTrainingRows, l.fill, l.checkSpellings, l.account)
	return l.result
}

// run stops at the first step that finds a problem, and reports whether none did.
func (l *layout) run(ctx context.Context, steps ...func()) bool {
	for _, step := range steps {
		if !l.failed() && ctx.Err() == nil {
			step()
		}
	}
	return !l.failed() && ctx.Err() == nil
}

func (l *layout) free(keep func(*frame.Column) bool) []*frame.Column {
	return slices.DeleteFunc(slices.Clone(l.Columns), func(c *frame.Column) bool { return l.roles[c] != "" || !keep(c) })
}

func namesOf(columns []*frame.Column) []string {
	return mapped(columns, func(c *frame.Column) string { return c.Name })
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

// findValues finds the columns that say what a row's numbers are.
func (l *layout) findValues() {
	o := l.opts
	var absent []string
	for _, name := range o.Ignore {
		if columnNamed(l.Frame, name) == nil {
			absent = append(absent, name)
		} else if c := l.take(ignoredRole, name, nil, nil); c != nil {
			l.idColumns = append(l.idColumns, c)
		}
	}
	for _, name := range o.Series {
		l.addSeries(l.take("the series", name, nil, nil))
	}
	if len(o.Series) == 0 {
		l.addSeries(l.take("the series", "", seriesNames, nil))
	}
	for _, c := range l.Columns {
		if l.roles[c] == "" && !outputTypeNames.matches(c.Name) {
			l.refuseSummaryRow(c)
		}
	}
	nextTarget := func() *frame.Column { return l.take("the target", "", l.hub.targetNames(), isText) }
	for target := nextTarget(); target != nil; target = nextTarget() {
		l.result.Name = strings.TrimSpace(l.result.Name + " " + target.Cell(0))
	}
	l.take("the scale", "", scaleNames, isText)
	if c := l.take("the metric", "", metricNames, isText); c != nil {
		l.metric = c.Cell(0)
	}
	if l.hub == nil && !o.Losses {
		l.actual = l.take("the actual values", o.Actual, actualNames, nil)
	}
	l.model = l.take("the model", o.Model, modelNames, func(c *frame.Column) bool { return l.hub != nil || l.namesModels(c) })
	if l.model != nil && l.dropRowsOfNoModel(absent) {
		l.findValues()
		return
	}
	if len(absent) > 0 && l.hub == nil {
		l.failHeader(invalid.New(fmt.Sprintf("no column or model is named %s, among the columns %s",
			wording.Quoted(absent), wording.Quoted(namesOf(l.Columns))), "check its spelling in TableOptions.Ignore"))
	}
	if l.model == nil {
		l.models = l.groupByHeader()
		if l.actual == nil && (o.Losses || l.metric != "") {
			l.result.Kind = forecast.ComputedLosses
		} else if l.actual == nil {
			cause := "no column holds the actual values or names several models, among " + wording.Quoted(namesOf(l.Columns))
			l.failHeader(invalid.New(cause, nameActual))
		}
		return
	}
	l.result.Kind, l.item = l.findItems()
	if l.item != nil {
		l.items = l.item.Groups()
	}
	_, l.models = l.ids(l.model)
	if l.actual == nil && l.hub == nil || o.Score != "" {
		l.result.Kind = forecast.ComputedLosses
	}
}

// dropRowsOfNoModel starts afresh without the rows of ignored models, and those that hold only
// an observation. It reports whether there were any.
func (l *layout) dropRowsOfNoModel(ignored []string) bool {
	names, models := l.model.Labels()
	isIgnored := func(cell string) bool {
		return slices.ContainsFunc(ignored, func(name string) bool { return sameLabel(name, cell) })
	}
	dropped := mapped(names, isIgnored)
	values := columnNamed(l.Frame, orNames(cmp.Or(l.opts.Score, l.opts.Forecast), forecastNames)...)
	hasHistory := values != nil && slices.ContainsFunc(names, numbers.Missing)
	if !hasHistory && !slices.Contains(dropped, true) {
		return false
	}
	kept := l.Select(func(row int) bool {
		isHistory := hasHistory && numbers.Missing(names[models.At(row)]) && numbers.Missing(values.Cell(row))
		return !isHistory && !dropped[models.At(row)]
	})
	if kept.Rows == 0 {
		l.report(invalid.New("no model's forecasts are left", "check the column of models, and TableOptions.Ignore"))
	}
	if kept.Rows == 0 || kept.Rows == l.Rows {
		return false
	}
	source := tableSource{inputFile: l.inputFile, sourceFacts: l.sourceFacts}
	source.opts.Model = l.model.Name
	source.opts.Ignore = slices.DeleteFunc(slices.Clone(l.opts.Ignore), func(name string) bool {
		return slices.Contains(ignored, name) && slices.ContainsFunc(names, func(cell string) bool { return sameLabel(name, cell) })
	})
	source.reading = append(slices.Clip(l.reading), wording.Count(l.Rows-kept.Rows, "row")+": left out, as of an ignored model or of none")
	*l = *source.newLayout(kept)
	return true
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
	// Some models may be named by numbers.
	if numeric, texts := c.Count(); texts == 0 || numeric > 0 && !l.repeats(c) {
		return false
	}
	times := orNames(l.opts.Time, timeNames).in(namesOf(l.Columns))
	mayBeModels := l.free(func(other *frame.Column) bool {
		return other != c && !l.opts.holdsLabels(other.Name) && !isUnnamed(other.Name) && hasNumbers(other)
	})
	if c.Groups().N == 1 {
		hasLevels := slices.ContainsFunc(mayBeModels, func(other *frame.Column) bool { return other.Name == "0.5" })
		return itemNames.in(namesOf(l.Columns)) != nil || hasLevels || l.opts.Score != "" || len(mayBeModels) == 1
	}
	if l.actual == nil || times == nil || len(mayBeModels) == 1 {
		return true
	}
	targets := []frame.Groups{l.series, l.Columns[times[0]].Groups()}
	for _, origin := range orNames(l.opts.Origin, originNames).in(namesOf(l.Columns)) {
		targets = append(targets, l.Columns[origin].Groups())
	}
	return frame.Cross(targets...).Len() < l.Rows
}

const nameActual = "say which column holds the actual values with TableOptions.Actual, or name it y; " +
	"if each model has a column of losses, set TableOptions.Losses"

func (l *layout) addSeries(c *frame.Column) {
	if c != nil {
		_, groups := l.ids(c)
		l.roles[c] = "the series"
		l.seriesColumns = append(l.seriesColumns, c)
		l.series = frame.Cross(l.series, groups)
	}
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

const (
	ignoredRole  = "ignored"
	rowIndexRole = "left out, as a row index"
)

func (l *layout) leaveOut(c *frame.Column, holds string) string {
	l.warn(skippedColumn, fmt.Sprintf("%q holds %s", shorten(c.Name), holds))
	l.roles[c] = "left out, as " + holds
	return l.roles[c]
}
