package casefmt

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// timeUnits has the shortest length of each time_unit.
var timeUnits = map[string]time.Duration{"day": 24 * time.Hour, "week": 7 * 24 * time.Hour, "month": 28 * 24 * time.Hour}

// horizonBaseNames are the task ids that horizons count from, whichever names the round.
var horizonBaseNames = columnNames{"origin_date", "reference_date"}

// nameHubDates settles which task ids are the time and the origin. It reports whether the targets have dates.
func (l *layout) nameHubDates() bool {
	l.tasks = l.hub.tasks.forRows(l.Frame)
	if ids := l.tasks.keyless(); len(ids) > 1 {
		l.doubt("the forecasts may be of the targets %s, whose losses cannot be averaged: "+
			"keep the task ids of one with TableOptions.Where", wording.Quoted(ids))
	}
	for _, c := range l.free(func(c *frame.Column) bool { return !forecastNames.matches(c.Name) && allCells(c, isNull) }) {
		l.roles[c] = "not used by this target"
	}
	rounds := mapped(l.tasks, func(task modelTask) string { return task.round })
	origin := l.coalesce(l.opts.Origin, rounds, hasDate)
	if origin == nil {
		origin = l.coalesce("", originNames, func(c *frame.Column) bool { return hasDate(c) || holdsOrigins(c, nil) })
	}
	target := l.coalesce(l.opts.Time, l.hub.dateNames, func(c *frame.Column) bool { return c != origin })
	horizon, targets := l.coalesce("", horizonName, nil), l.tasks.targets()
	if len(targets) > 0 && !slices.ContainsFunc(targets, func(t targetMetadata) bool { return t.Stepped }) {
		horizon = nil
	}
	if origin != nil {
		l.opts.Origin = origin.Name
	}
	if origin != nil && horizon != nil && (target == nil || hasLabel(target, nullID)) {
		target = l.deriveDates(target, cmp.Or(l.coalesce("", horizonBaseNames, nil), origin), horizon)
	}
	if l.failed() {
		return false
	}
	if target != nil {
		l.opts.Time = target.Name
		return true
	}
	if horizon != nil {
		l.fail(0, horizon.Name, "", invalid.New("the forecasts have horizons, but no dates to count them from", "name their column with TableOptions.Origin"))
		return false
	}
	l.doubt("the target has no date, so that every round forecasts the same outcome: " +
		"if a column does hold the dates, name it with TableOptions.Time")
	if origin != nil {
		l.roles[origin] = "the round"
		l.extra = append(l.extra, origin.Groups())
	}
	return false
}

func hasDate(c *frame.Column) bool {
	return holdsDates(c) || !allCells(c, func(cell string) bool { return isNumber(cell) || !dates.Looks(cell) })
}

// coalesce returns the column that was named, or else the first with a usual name that suits.
// Its gaps are filled from the others, as rounds may have different names for one thing.
func (l *layout) coalesce(given string, usual columnNames, suits func(*frame.Column) bool) (first *frame.Column) {
	for _, name := range orNames(given, usual) {
		for _, c := range l.free(func(c *frame.Column) bool { return name != "" && columnNames{name}.matches(c.Name) }) {
			switch {
			case given == "" && suits != nil && !suits(c):
			case first == nil:
				first = c
			case c != first && hasLabel(first, nullID):
				*first = *mapRows(first.Name, []*frame.Column{first, c}, func(row int) string {
					if first.Cell(row) == nullID {
						return c.Cell(row)
					}
					return first.Cell(row)
				})
			}
		}
	}
	if first == nil && given != "" {
		l.failHeader(noColumn(given, namesOf(l.free(func(*frame.Column) bool { return true }))))
	}
	return first
}

// mapRows makes a column from others. It asks for the cell of one row of each combination of theirs.
func mapRows(name string, from []*frame.Column, cell func(row int) string) *frame.Column {
	parts := mapped(from, (*frame.Column).Groups)
	groups := frame.Cross(parts...)
	if groups.Codes == nil {
		groups = parts[0]
	}
	cells := mapped(groups.Firsts(), func(row int32) string { return cell(int(row)) })
	return frame.TextColumn(name, cells, groups)
}

// deriveDates gives each row without a target date the date origin + horizon × time_unit.
func (l *layout) deriveDates(target, origin, horizon *frame.Column) *frame.Column {
	unit := l.tasks.timeUnit()
	if timeUnits[unit] == 0 {
		l.fail(0, horizon.Name, "", invalid.New("a forecast has no target date, and tasks.json gives its horizon no one unit",
			"set the target's is_step_ahead and time_unit (day, week or month), or name the column of dates with TableOptions.Time"))
		return nil
	}
	if target == nil {
		names := slices.DeleteFunc(slices.Clone(l.hub.dateNames), columnNames{origin.Name}.matches)
		target = mapRows(names[0], []*frame.Column{origin}, func(int) string { return nullID })
		l.Columns = append(l.Columns, target)
	}
	origins, rounds := l.datesOf(origin)
	*target = *mapRows(target.Name, []*frame.Column{target, origin, horizon}, func(row int) string {
		from := origins[rounds.At(row)]
		if target.Cell(row) != nullID || from.IsZero() {
			return target.Cell(row)
		}
		steps, err := strconv.ParseInt(numbers.WholeText(horizon.Cell(row)), 10, 16)
		if err != nil {
			l.failCell(row, horizon, invalid.New("the horizon gives no date", "write a whole number of "+unit+"s"))
		}
		return addSteps(from, int(steps), unit).Format(time.DateOnly)
	})
	l.reading = append(slices.Clip(l.reading), fmt.Sprintf("%q, where a file has none: %q + %q %ss", target.Name, origin.Name, horizon.Name, unit))
	return target
}

// addSteps takes the end of a month to the end of another.
func addSteps(date time.Time, steps int, unit string) time.Time {
	if unit != "month" {
		return date.AddDate(0, 0, steps*int(timeUnits[unit]/timeUnits["day"]))
	}
	end := time.Date(date.Year(), date.Month()+time.Month(steps)+1, 0, 0, 0, 0, 0, time.UTC)
	if date.AddDate(0, 0, 1).Day() == 1 || date.Day() > end.Day() {
		return end
	}
	return date.AddDate(0, steps, 0)
}

// datesOf groups the rows by their dates. It gives the zero time for a gap, and for every row if there is no column.
func (l *layout) datesOf(c *frame.Column) ([]time.Time, frame.Groups) {
	if c == nil {
		return make([]time.Time, 1), frame.Groups{}
	}
	cells, groups := c.Labels()
	return l.times(cells, nil, func(i int, err error) bool {
		return numbers.Missing(cells[i]) || l.failCell(int(groups.Firsts()[i]), c, err)
	}), groups
}

// findHubSeries makes the series of the task ids that do not follow from the dates.
func (l *layout) findHubSeries() {
	if l.origin.Codes == nil {
		l.doubt("the hub's rounds have no dates: name the column of origins with TableOptions.Origin")
	}
	rounds := frame.Cross(slices.Concat([]frame.Groups{l.time, l.origin}, l.extra)...)
	isTaskID := func(c *frame.Column) bool { return !orNames(l.opts.Forecast, forecastNames).matches(c.Name) }
	for _, c := range l.free(isTaskID) {
		if l.tasks.require(c.Name) {
			l.refuseNull(c)
		}
		if groups := c.Groups(); groups.N > 1 && rounds.Determines(groups) {
			l.roles[c] = "a task id that follows from the dates"
		} else {
			l.addSeries(c)
		}
	}
}
