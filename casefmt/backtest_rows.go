package casefmt

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/wording"
)

func (l *layout) key(more ...frame.Groups) frame.Groups {
	return frame.Cross(slices.Concat([]frame.Groups{l.series, l.time, l.origin}, l.extra, more)...)
}

// findRows settles what tells the rows apart, or says what is left open.
func (l *layout) findRows() {
	t := l.result
	if l.actual != nil && t.Kind != forecast.CategoryProbabilities {
		l.actuals = l.values(l.actual)
		l.refuseCodes(l.actual, l.actuals)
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
	divisions := map[*frame.Column]int{}
	distinct := known.Len()
	for _, c := range candidates {
		if divisions[c] = frame.Cross(known, c.Groups()).Len(); divisions[c] == l.Rows && l.repeats(c) {
			distinct = l.Rows
		}
	}
	if distinct < l.Rows {
		distinct = l.countDistinct(known)
	}
	if distinct > known.Len() {
		l.findSeries(known, slices.DeleteFunc(candidates, func(c *frame.Column) bool { return divisions[c] < distinct }), texts)
	}
}

// countDistinct counts the rows that differ in more than an id, since exact repeats are no sign of another series.
func (l *layout) countDistinct(known frame.Groups) int {
	isNoRowID := func(c *frame.Column) bool {
		return !isUnnamed(c.Name) && c.Groups().N < l.Rows || !c.IsText && !c.IsWhole()
	}
	for _, c := range l.free(isNoRowID) {
		known = frame.Cross(known, c.Groups())
	}
	return known.Len()
}

// areOutcomes reports whether all known values are 0 or 1.
func areOutcomes(values []float64) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(y float64) bool { return y != 0 && y != 1 && !math.IsNaN(y) })
}

// repeats reports whether a column's values stand on two rows each, on average.
func (l *layout) repeats(c *frame.Column) bool { return 2*c.Groups().N <= l.Rows }

func (l *layout) mayNameSeries(c *frame.Column) bool {
	holdsValues := l.model != nil && slices.Concat(forecastNames, columnNames{l.opts.Forecast, l.opts.Score}).matches(c.Name)
	if holdsValues {
		return false
	}
	if holdsIDs := mayHoldText(c) || c.IsWhole() && l.repeats(c); !holdsIDs {
		return false
	}
	groups := c.Groups()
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

// findSeries chooses among the columns that divide the known groups of rows into all the distinct rows.
func (l *layout) findSeries(known frame.Groups, candidates, texts []*frame.Column) {
	largest := int(slices.Max(known.Sizes(l.Rows)))
	var found []*frame.Column
	for _, c := range candidates {
		groups := c.Groups()
		same := func(other *frame.Column) bool {
			return groups.N == other.Groups().N && groups.Determines(other.Groups())
		}
		tooMany := !l.repeats(c) && groups.N > largest || !isText(c) && groups.N > 2*largest
		if namesTargets := l.time.N > 1 && groups.Determines(l.time); tooMany || namesTargets {
			continue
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
			"name it with TableOptions.Model, TableOptions.Fold or TableOptions.Series, or rename it horizon and count from 1", found[0].Name)
	case len(found) == 1 && l.series.Codes == nil && !holdsDates(found[0]):
		l.addSeries(found[0])
		return
	case len(found) > 0:
		l.doubt("times repeat, and %s could tell the rows apart: name the series with TableOptions.Series", wording.Quoted(namesOf(found)))
	case len(texts) > 0:
		row, first, _ := frame.Repeat(l.Rows, known, frame.Groups{})
		l.doubt("%s has the time of %s, and no one column tells such rows apart: "+
			"name those that do with TableOptions.Series, once for each of %s",
			l.place(row), l.place(first), wording.Quoted(namesOf(texts)))
	}
	if l.result.Unclear != "" {
		l.tellApart(slices.Concat(found, texts))
	}
}

// hasOneActual reports whether the actual value is the same on all rows of a time, as it would not be for several series.
func (l *layout) hasOneActual() bool {
	if l.actuals == nil {
		return l.actual != nil && frame.Cross(l.series, l.time).Determines(l.actual.Groups())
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

// tellApart pairs up the models' rows by those of the columns that are needed, the finest first, and then by their order.
func (l *layout) tellApart(columns []*frame.Column) {
	if l.model == nil {
		return
	}
	known := l.key(l.models, l.items)
	finestFirst := func(a, b *frame.Column) int {
		return cmp.Or(b.Groups().N-a.Groups().N, strings.Compare(a.Name, b.Name))
	}
	for _, c := range slices.SortedFunc(slices.Values(columns), finestFirst) {
		groups := c.Groups()
		finer := frame.Cross(known, groups)
		if groups.N < l.Rows && finer.Len() > known.Len() {
			l.roles[c] = "what tells the rows apart"
			l.extra, known = append(l.extra, groups), finer
		}
	}
	order := known.Occurrences(l.Rows)
	l.extra = append(l.extra, order)
}

var (
	trainingLabel = regexp.MustCompile(`(?i)^(train(ing)?|fit(ted)?|in.?sample)$`)
	testLabel     = regexp.MustCompile(`(?i)^(test(ing)?|val(id(ation)?)?|eval(uation)?|dev|hold.?out|out.?of.?sample|forecast|predict(ed|ion)?)$`)
	splitName     = regexp.MustCompile(`(?i)^(is.?|in.?)?(train(ing)?|test|in.?sample|hold.?out)$`)
)

// doubtTrainingRows gives no verdict if a column says that the models were fitted to some of the rows.
func (l *layout) doubtTrainingRows() {
	for _, c := range l.Columns {
		isNoSplit := l.roles[c] == ignoredRole || c == l.model || c == l.actual || c == l.item && l.hub != nil
		if isNoSplit || !mayHoldText(c) && !splitName.MatchString(c.Name) {
			continue
		}
		cells, _ := c.Labels()
		ofSplit := func(cell string) bool {
			return trainingLabel.MatchString(cell) || testLabel.MatchString(cell) || numbers.Missing(cell)
		}
		// A series may be called train, beside one called bus.
		hasTraining := slices.ContainsFunc(cells, trainingLabel.MatchString) && (l.roles[c] == "" || allCells(c, ofSplit))
		isFlag := splitName.MatchString(c.Name) && len(cells) == 2
		if isFlag || hasTraining && (len(cells) > 1 || !l.isFiltered(c)) {
			l.doubt("%q says that some rows are training rows: keep the others with TableOptions.Where, or TableOptions.Ignore it", c.Name)
		}
	}
}
