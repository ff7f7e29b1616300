package dates

import (
	"fmt"
	"time"

	"github.com/holdout/holdout/internal/invalid"
)

// An Order says which number of a date such as 01/02/03 is which.
type Order string

// The orders. With Unstated, the column must settle it.
const (
	Unstated   Order = ""
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
	YearFirst  Order = "ymd"
)

var (
	errAmbiguous = invalid.New("the day and the month could be either way round, and no other date here settles it",
		"set Options.DateOrder to dmy or mdy, or "+writeISO)
	errYearFirst = invalid.New("the dates are in order only if the year comes first",
		"set Options.DateOrder to ymd, dmy or mdy, or "+writeISO)
	errCentury = invalid.New("a two-digit year lies more than 50 years from the row above, so its century is unclear",
		"write years with four digits")
)

// Column reads the cells of one column, and passes each one's stamp or error
// to each, in order, until that returns false. An error of the whole column is
// passed once and ends the reading.
func Column(cells []string, order Order, each func(i int, stamp Stamp, err error) bool) {
	var previous Stamp
	var settled, hasPrevious bool
	for i, cell := range cells {
		w, err := parse(cell)
		if w.isOpen && order == Unstated && !settled {
			var at int
			if order, at, err = settle(cells[i:]); err != nil {
				each(i+at, Stamp{}, err)
				return
			}
			settled = true
		}
		if w.isOpen {
			w.stamp, err = w.inOrder(order)
		}
		if err == nil && w.shortYear {
			if gap := w.stamp.wall.Year() - previous.wall.Year(); hasPrevious && max(gap, -gap) > 50 {
				err = errCentury
			}
			previous, hasPrevious = w.stamp, true
		}
		if !each(i, w.stamp, err) {
			return
		}
	}
}

// settle finds the order that the cells prove. With an error, it says at which cell.
func settle(cells []string) (order Order, at int, err error) {
	dayFirst, monthFirst, differs := -1, -1, -1
	inOrder := map[Order]*trend{DayFirst: {}, MonthFirst: {}, YearFirst: {}}
	for i, cell := range cells {
		w, _ := parse(cell)
		if !w.isOpen {
			continue
		}
		first, second := w.open[0], w.open[1]
		switch {
		case first > 12 && second <= 12 && dayFirst < 0:
			dayFirst = i
		case second > 12 && first <= 12 && monthFirst < 0:
			monthFirst = i
		case first != second && max(first, second) <= 12 && differs < 0:
			differs = i
		}
		for order, t := range inOrder {
			t.add(w.inOrder(order))
		}
	}
	order = DayFirst
	switch {
	case dayFirst >= 0 && monthFirst >= 0:
		cause := fmt.Sprintf("the column has both day-first dates (%s) and month-first dates (%s)", cells[dayFirst], cells[monthFirst])
		return Unstated, max(dayFirst, monthFirst), invalid.New(cause, writeISO)
	case monthFirst >= 0:
		order = MonthFirst
	case dayFirst < 0 && differs >= 0:
		return Unstated, differs, errAmbiguous
	}
	if inOrder[YearFirst].steady() && !inOrder[order].steady() {
		return Unstated, 0, errYearFirst
	}
	return order, 0, nil
}

// A trend records whether a reading of a column keeps to one direction.
type trend struct {
	last                    time.Time
	seen, rose, fell, broke bool
}

func (t *trend) add(stamp Stamp, err error) {
	t.broke = t.broke || err != nil
	t.rose = t.rose || t.seen && stamp.wall.After(t.last)
	t.fell = t.fell || t.seen && stamp.wall.Before(t.last)
	t.last, t.seen = stamp.wall, true
}

func (t *trend) steady() bool { return !t.broke && !(t.rose && t.fell) }

func (w written) inOrder(order Order) (Stamp, error) {
	day, month, year := w.open[0], w.open[1], w.open[2]
	switch order {
	case MonthFirst:
		day, month = month, day
	case YearFirst:
		day, year = year, day
	}
	date, err := civil(fullYear(year, w.shortYear), month, day)
	if err != nil {
		return Stamp{}, invalid.New("there is no such date in the order "+string(order), "correct it, or "+writeISO)
	}
	return withClock(date, w.clock)
}
