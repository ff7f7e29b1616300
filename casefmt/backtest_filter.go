package casefmt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A Filter keeps the rows that have one of the values in a column.
type Filter struct {
	Column string
	Values []string
	// Operator is "=" if empty. With "!=" the rows that have none of the values are kept.
	// "<", "<=", ">" and ">=" take one number or date, and keep no row with a gap.
	Operator string
}

// orderOperators give the signs of cell − value that each operator keeps.
var orderOperators = map[string][]int{"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

// rowFilters returns the filters for a frame with this header. Once that is read,
// check reports the values that no row had, since they are probably misspelt.
func (s *tableSource) rowFilters(filters []Filter, header []string) (all []frame.Filter, check func()) {
	var unseen []*Filter
	for _, filter := range filters {
		found := columnNames{filter.Column}.in(header)
		if found == nil {
			s.report(noColumn(filter.Column, header))
			continue
		}
		operator := cmp.Or(filter.Operator, "=")
		var keep func(cell string) bool
		switch {
		case operator == "=" || operator == "!=":
			waiting := &Filter{Column: filter.Column, Values: slices.Clone(filter.Values)}
			unseen = append(unseen, waiting)
			keep = func(cell string) bool {
				isCell := func(value string) bool {
					return sameLabel(s.hub.spell(filter.Column, value), s.hub.spell(filter.Column, cell))
				}
				waiting.Values = slices.DeleteFunc(waiting.Values, isCell)
				return slices.ContainsFunc(filter.Values, isCell) == (operator == "=")
			}
		case orderOperators[operator] != nil && len(filter.Values) == 1:
			keep = s.orderFilter(filter)
		default:
			s.report(invalid.New(fmt.Sprintf("the filter of %q has the operator %q and %s", filter.Column, operator, wording.Count(len(filter.Values), "value")),
				"give = or != with any values, or <, <=, > or >= with one"))
		}
		// The horizons that a filter drops also show how they are counted.
		isHorizon := horizonNames.matches(filter.Column)
		all = append(all, frame.Filter{Column: found[0], Keep: func(cell string) bool {
			s.horizonsFromZero = s.horizonsFromZero || isHorizon && sameLabel(cell, "0")
			return keep(cell)
		}})
		s.reading = append(s.reading, fmt.Sprintf("%q: only %s", header[found[0]], strings.TrimPrefix(operator+" ", "= ")+wording.Quoted(filter.Values)))
	}
	return all, func() {
		for _, filter := range unseen {
			if len(filter.Values) > 0 && !s.failed() {
				cause := fmt.Sprintf("no row has %s in the column %q", wording.Quoted(filter.Values), filter.Column)
				s.report(invalid.New(cause, "check its spelling in TableOptions.Where"))
			}
		}
	}
}

// orderFilter compares cells with the filter's value as numbers, or else as dates.
func (s *tableSource) orderFilter(filter Filter) func(cell string) bool {
	value, signs := filter.Values[0], orderOperators[filter.Operator]
	fail := func(text string, err error) bool { return s.fail(0, filter.Column, text, err) }
	timeOf := func(text string) time.Time {
		return s.times([]string{text}, nil, func(_ int, err error) bool { return fail(text, err) })[0]
	}
	bound, _, notNumber := numbers.Parse(value, numbers.Point)
	return func(cell string) bool {
		if numbers.Missing(cell) || s.failed() {
			return false
		}
		if notNumber != nil || !isNumber(cell) {
			return slices.Contains(signs, timeOf(cell).Compare(timeOf(value)))
		}
		x, _, err := numbers.Parse(cell, s.decimal)
		if err == numbers.ErrAmbiguous && !strings.Contains(cell, ",") {
			x, _, err = numbers.Parse(cell, numbers.Point)
		}
		if err != nil {
			fail(cell, err)
		}
		return slices.Contains(signs, cmp.Compare(x, bound))
	}
}

// sameLabel also takes 1.0 for 1.
func sameLabel(a, b string) bool { return numbers.WholeText(label(a)) == numbers.WholeText(label(b)) }
