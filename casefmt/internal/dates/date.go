package dates

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
)

const writeISO = "write dates like 2023-01-31"

// ErrNotDate is for text that has none of the known forms.
var ErrNotDate = invalid.New("not a date", writeISO+", and delete any row of totals, units or notes")

var (
	errEmpty     = invalid.New("the date is missing", "fill it in, or delete the row if it holds totals, units or notes")
	errNoSuchDay = invalid.New("there is no such date", "correct it")
	errSerial    = invalid.New("a number, perhaps a spreadsheet's serial date, whose origin differs between programs",
		"format the column as dates like 2023-01-31 and export again")
	errEpoch     = invalid.New("a number, perhaps a Unix time", `write ISO 8601 (in pandas, date_format="iso")`)
	errShortYear = invalid.New("the number could be a day or a year", writeISO)
)

// A written date is one cell, read as far as it can be without its column.
type written struct {
	stamp Stamp
	// open holds the numbers of a date such as 01/02/2023, whose order is not yet known.
	open      [3]int
	isOpen    bool
	shortYear bool
	clock     string
}

var (
	weekday  = regexp.MustCompile(`^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +`)
	yearLast = regexp.MustCompile(`^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)$`)
	// dayForms are the forms that mean one thing. A month's name is English, and may be cut short.
	dayForms = regexp.MustCompile(fieldPatterns.Replace(`^(?:` + strings.Join([]string{
		`YEAR[-/.年] ?MONTH[-/.月] ?DAY[.日]?`,
		`YEAR(?P<month>\d\d)(?P<day>\d\d)`,
		`(?P<year>[12]\d\d\d)`,
		`YEAR(?:[-/年]|-?m)MONTH月?`,
		`MONTH[-/]YEAR`,
		`YEAR[-/ ]?QUARTER|QUARTER[-/ ]?YEAR`,
		`YEAR[- ]?w(?P<week>\d\d?)(?:-?(?P<day>[1-7]))?`,
		`DAY(?:st|nd|rd|th|\.)?[-/ ]?NAME\.?,?[-/ ]?ANYYEAR`,
		`NAME\.?[-/ ]+DAY(?:st|nd|rd|th)?(?:, *|[-/ ])ANYYEAR`,
		`YEAR[-/ ]NAME(?:[-/ ]DAY)?`,
		`NAME\.?,?[-/ ]?ANYYEAR`,
	}, "|") + `)$`))
	fieldPatterns = strings.NewReplacer("ANYYEAR", `(?P<year>\d{4}|\d\d)`, "YEAR", `(?P<year>\d{4})`, "QUARTER", `q(?P<quarter>[1-4])`,
		"MONTH", `(?P<month>\d\d?)`, "NAME", `(?P<name>[a-z]{3,9})`, "DAY", `(?P<day>\d\d?)`)

	respell = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "–", "-", "‑", "-", "−", "-")
)

func parse(text string) (written, error) {
	if stamp, ok := parseISO(text); ok {
		return written{stamp: stamp}, nil
	}
	return parseAny(text)
}

func parseAny(text string) (written, error) {
	if numbers.Missing(text) || text == "NaT" {
		return written{}, errEmpty
	}
	const longestDate = 80
	if len(text) > longestDate {
		return written{}, ErrNotDate
	}
	date, clock := cutClock(strings.ToLower(respell.Replace(width.Fold.String(text))))
	date = numbers.WholeText(date[len(weekday.FindString(date)):])
	if m := yearLast.FindStringSubmatch(date); m != nil {
		open := [3]int{atoi(m[1]), atoi(m[2]), atoi(m[3])}
		return written{open: open, isOpen: true, shortYear: len(m[3]) == 2, clock: clock}, nil
	}
	day, shortYear, err := parseDay(date)
	if err != nil {
		return written{}, err
	}
	stamp, err := withClock(day, clock)
	return written{stamp: stamp, shortYear: shortYear}, err
}

func parseDay(date string) (day time.Time, shortYear bool, err error) {
	m := dayForms.FindStringSubmatch(date)
	if m == nil {
		return day, false, whyNot(date)
	}
	field := map[string]string{}
	for i, name := range dayForms.SubexpNames() {
		if m[i] != "" {
			field[name] = m[i]
		}
	}
	shortYear = len(field["year"]) == 2
	year, month, number := fullYear(atoi(field["year"]), shortYear), atoi(cmp.Or(field["month"], "1")), atoi(cmp.Or(field["day"], "1"))
	switch {
	case field["week"] != "":
		day, err = weekDay(year, atoi(field["week"]), number)
		return day, false, err
	case field["quarter"] != "":
		month = 3*atoi(field["quarter"]) - 2
	case field["name"] != "":
		if month = monthNumber(field["name"]); month == 0 {
			return day, false, ErrNotDate
		}
	}
	if shortYear && field["day"] == "" {
		return day, false, errShortYear
	}
	day, err = civil(year, month, number)
	return day, shortYear, err
}

func whyNot(date string) error {
	whole, _, _ := strings.Cut(date, ".")
	switch {
	case !numbers.AllDigits(whole):
	case len(whole) >= 9:
		return errEpoch
	case len(whole) == 4 && whole == date, len(whole) == 5:
		return errSerial
	}
	return ErrNotDate
}

// monthNumber returns the month whose English name starts with name, or 0.
func monthNumber(name string) int {
	for month := time.January; month <= time.December; month++ {
		if strings.HasPrefix(strings.ToLower(month.String()), name) {
			return int(month)
		}
	}
	return 0
}

// fullYear puts a two-digit year between 1950 and 2049.
func fullYear(year int, short bool) int {
	if !short {
		return year
	}
	return 1950 + (year+50)%100
}

func civil(year, month, day int) (time.Time, error) {
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if t.Month() != time.Month(month) || t.Day() != day {
		return time.Time{}, errNoSuchDay
	}
	return t, nil
}

// weekDay returns a day of an ISO 8601 week. Week 1 is the one with 4 January.
func weekDay(year, week, day int) (time.Time, error) {
	fourth := time.Date(year, time.January, 4, 0, 0, 0, 0, time.UTC)
	t := fourth.AddDate(0, 0, 7*(week-1)+day-1-(int(fourth.Weekday())+6)%7)
	if y, w := t.ISOWeek(); y != year || w != week {
		return time.Time{}, errNoSuchDay
	}
	return t, nil
}

// Looks reports whether text has the form of a date.
func Looks(text string) bool {
	_, err := parse(text)
	return err == nil
}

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
	var hasPrevious bool
	for i, cell := range cells {
		w, err := parse(cell)
		if w.isOpen && order == Unstated {
			var at int
			if order, at, err = settle(cells[i:]); err != nil {
				each(i+at, Stamp{}, err)
				return
			}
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
	var open []written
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
		open = append(open, w)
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
	if steady(open, YearFirst) && !steady(open, order) {
		return Unstated, 0, errYearFirst
	}
	return order, 0, nil
}

// steady reports whether the dates all exist in an order, and then keep to one direction.
func steady(dates []written, order Order) bool {
	var times []time.Time
	for _, w := range dates {
		stamp, err := w.inOrder(order)
		if err != nil {
			return false
		}
		times = append(times, stamp.wall)
	}
	latestFirst := func(a, b time.Time) int { return b.Compare(a) }
	return slices.IsSortedFunc(times, time.Time.Compare) || slices.IsSortedFunc(times, latestFirst)
}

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
