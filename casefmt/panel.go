package casefmt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// ReadPanel reads observed series from a long table, such as one with the columns unique_id, ds and y, ready
// for [forecast.RollingOrigin]. They come in order of id, each in time order, with NaN for a gap. Further
// numeric columns become their Columns.
//
// Of the options it uses only Options, Actual, Time, Series, Missing and Stdin, so that those of a backtest will do.
func ReadPanel(ctx context.Context, path string, opts TableOptions) ([]forecast.Case, []forecast.Warning, error) {
	opts = TableOptions{Options: opts.Options, Actual: opts.Actual, Time: opts.Time, Series: opts.Series, Missing: opts.Missing, Stdin: opts.Stdin}
	return readSource(ctx, path, opts, func(s *tableSource, f *frame.Frame) []forecast.Case { return s.newLayout(f).panel(ctx) })
}

func (l *layout) panel(ctx context.Context) (cases []forecast.Case) {
	if !l.run(ctx, l.findValues, l.findTimes, l.findRows, l.checkPanel) {
		return nil
	}
	var columns []forecast.Column
	for _, c := range l.Columns {
		if numeric, texts := c.Count(); l.roles[c] == "" && !isUnnamed(c.Name) && numeric > 0 && texts == 0 {
			columns = append(columns, forecast.Column{Name: c.Name, Values: l.values(c)})
		}
	}
	for _, rows := range l.series.Rows(l.Rows) {
		c := forecast.Case{ID: l.seriesName(rows[0])}
		if l.time.Codes != nil {
			rows = l.inTimeOrder(rows)
			c.Dates, c.Steps = frame.Pick(l.result.Time.Values, frame.Pick(l.time.Codes, rows)), l.result.Steps != ""
		}
		c.Values = frame.Pick(l.actuals, rows)
		for _, column := range columns {
			c.Columns = append(c.Columns, forecast.Column{Name: column.Name, Values: frame.Pick(column.Values, rows)})
		}
		cases = append(cases, c)
	}
	slices.SortFunc(cases, func(a, b forecast.Case) int { return strings.Compare(a.ID, b.ID) })
	return cases
}

func (l *layout) checkPanel() {
	switch {
	case l.actuals == nil:
		l.failHeader(invalid.New("no column holds the observed values", "name it with TableOptions.Actual"))
	case l.result.Unclear != "" && (l.time.Codes == nil || l.guessedTime || l.key().Len() < l.Rows):
		l.report(invalid.Errorf("it is not known what the rows are, as %s", l.result.Unclear))
	}
}

// inTimeOrder sorts the rows of one series. Two of one time count once if they agree, and are a problem if not.
func (l *layout) inTimeOrder(rows []int32) []int32 {
	slices.SortStableFunc(rows, func(a, b int32) int { return l.timeAt(int(a)).Compare(l.timeAt(int(b))) })
	return slices.CompactFunc(rows, func(a, b int32) bool {
		sameTime := l.time.Codes[a] == l.time.Codes[b]
		if sameTime && cmp.Compare(l.actuals[a], l.actuals[b]) != 0 {
			l.failCell(int(max(a, b)), l.actual, invalid.New(fmt.Sprintf("%s has another value for the same time", l.place(int(min(a, b)))),
				"keep one, or tell the rows apart with TableOptions.Series"))
		}
		return sameTime
	})
}
