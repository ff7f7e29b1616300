package dates

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/holdout/holdout/internal/wording"
)

// readColumn returns the cells, which | separates, as RFC 3339 or the first flaw.
func readColumn(cells string, order Order) (string, error) {
	var read []string
	var failure error
	Column(strings.Split(cells, "|"), order, func(_ int, stamp Stamp, err error) bool {
		instant, _ := stamp.In(time.UTC)
		read, failure = append(read, strings.TrimSuffix(instant.Format(time.RFC3339Nano), "T00:00:00Z")), err
		return err == nil
	})
	return strings.Join(read, "|"), failure
}

func TestForms(t *testing.T) {
	for want, forms := range map[string][]string{
		"2023-01-31": {"2023-01-31", "2023/1/31", "2023.01.31", "20230131", "20230131.0", "31 Jan 2023", "31-JAN-23", "31jan2023", "Jan 31, 2023",
			"January 31st 2023", "Tuesday, 31 January 2023", "2023-Jan-31", "2023年1月31日", "2023-W05-2", "31/01/2023", "1/31/23", "31. 1. 2023", "２０２３-01-31", "2023-01-30 24:00"},
		"2019-09-30":                  {"2019-W40", "2019W40"},
		"2019-12-30":                  {"2020-W01"},
		"2020-12-28":                  {"2020-W53"},
		"2023-10-01":                  {"2023-10", "2023/10", "2023M10", "10/2023", "Oct 2023", "2023 Oct", "2023-Q4", "2023Q4", "Q4 2023"},
		"1987-01-01":                  {"1987", "1987.0", "1/1/87"},
		"2023-01-31T14:05:00Z":        {"2023-01-31T14:05", "2023-01-31 14:05:00 UTC", "1/31/2023 2:05 PM", "20230131T140500Z", "Tue, 31 Jan 2023 14:05:00 GMT"},
		"2023-01-31T00:05:00Z":        {"Jan 31, 2023, 12:05\u202fAM"},
		"2023-01-31T14:05:00.5-03:30": {"2023-01-31t14:05:00,5-0330", "2023-01-31 14:05:00.500000 -03:30"},
	} {
		for _, form := range forms {
			if got, err := readColumn(form, Unstated); got != want || err != nil {
				t.Errorf("%q is %s, %v; want %s", form, got, err, want)
			}
		}
	}
}

func TestTheColumnOrTheUserSettlesTheOrder(t *testing.T) {
	for _, c := range []struct {
		cells string
		order Order
		want  string
	}{
		{"01/02/2023|13/02/2023", Unstated, "2023-02-01|2023-02-13"},
		{"01/02/2023|01/13/2023", Unstated, "2023-01-02|2023-01-13"},
		{"1/1/99|1/1/00", Unstated, "1999-01-01|2000-01-01"},
		{"01.02.2023", DayFirst, "2023-02-01"},
		{"01/02/03", MonthFirst, "2003-01-02"},
		{"01/02/03", YearFirst, "2001-02-03"},
	} {
		if got, err := readColumn(c.cells, c.order); got != c.want || err != nil {
			t.Errorf("%q in order %q is %s, %v; want %s", c.cells, c.order, got, err, c.want)
		}
	}
	if got, err := readColumn("1/31/2023", DayFirst); err == nil {
		t.Errorf("a date against the stated order is read as %s", got)
	}
}

func TestRefusals(t *testing.T) {
	for want, columns := range map[string][]string{
		"either way round": {"01/02/2023|01/03/2023", "2023-01-31|01.02.2023"},
		"both day-first":   {"13/01/2023|01/14/2023"},
		"year comes first": {"23/01/30|23/01/31|23/02/01"},
		"century":          {"1/1/49|1/1/50"},
		"no such date":     {"2023-02-29", "2023-13", "2019-W53", "2019-40", "20231301", "31/04/2023", "0/0/2023"},
		"serial":           {"44957", "44957.5", "9000"},
		"Unix":             {"1675123200000"},
		"day or a year":    {"Jan-23"},
		"zone":             {"2023-01-31 08:00 EST", "2023-01-31 25:00", "2023-01-31T08:00+01:60", "2023-01-31 13:00 pm"},
		"missing":          {"", "NA", "NaT"},
		"not a date":       {"Total", "202301", "31 Foo 2023", "2023.5", "12"},
	} {
		for _, cells := range columns {
			if got, err := readColumn(cells, Unstated); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q is %s, %v; want %q", cells, got, err, want)
			}
		}
	}
}

func TestTimesInANamedZone(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// In 2023 Berlin's clocks went forward on 26 March and back on 29 October.
	for text, want := range map[string]string{
		"2023-03-26 01:30": "2023-03-26T01:30:00+01:00", "2023-03-26 03:30": "2023-03-26T03:30:00+02:00",
		"2023-03-26 02:30": "skipped", "2023-10-29 02:30": "twice", "2023-10-29T02:30:00-07:00": "2023-10-29T02:30:00-07:00",
	} {
		instant, err := Instant(text, Unstated, berlin)
		got := instant.Format(time.RFC3339)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for want, forms := range map[time.Duration][]string{
		24 * time.Hour:      {"24h", "24H", "1d", "24 hours", "1 day", "1-day", "P1D", "PT24H", "1440m", "P1DT0H0M0S", "1 days 00:00:00", "1 day, 0:00:00"},
		90 * time.Minute:    {"90m", "1.5h", "1,5 h", "1h30m", "1 hour 30 minutes", "PT90M", "PT1H30M", "01:30:00"},
		14 * 24 * time.Hour: {"2w", "2 weeks", "P2W"},
	} {
		for _, form := range forms {
			if got, err := Duration(form); got != want || err != nil {
				t.Errorf("Duration(%q) = %v, %v; want %v", form, got, err, want)
			}
		}
	}
	for form, want := range map[string]string{
		"24": "no unit", "1M": "months", "P1M": "months", "1 year": "months", "0h": "above zero", "99999w": "290 years",
		"-24h": "not a duration", "tomorrow": "not a duration", "1,440m": "write it like", "1 440m": "no unit",
	} {
		if got, err := Duration(form); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Duration(%q) = %v, %v; want %q", form, got, err, want)
		}
	}
}

// checkISO holds parseISO to the general path, and reports whether it took the text.
func checkISO(t *testing.T, text string) bool {
	t.Helper()
	stamp, ok := parseISO(text)
	if general, err := parseAny(text); ok && (err != nil || general.stamp != stamp) {
		t.Fatalf("%q is %v by parseISO, and else %v, %v", text, stamp, general.stamp, err)
	}
	return ok
}

func TestISOAgreesWithTheGeneralPathAfterAnyOneByteEdit(t *testing.T) {
	for _, text := range []string{"2024-02-29", "2023-12-31T23:59:59", "2023-01-31T08:00:00.25+10:00", "2023-12-31 23:59:59", "2023-01-31T08:00:00Z", "2023-01-31T08:00:00-13:30"} {
		if !checkISO(t, text) {
			t.Errorf("parseISO does not take %q", text)
		}
		for i := range len(text) {
			checkISO(t, text[:i])
			for _, b := range "0123456789/:-+ TZx" {
				checkISO(t, text[:i]+string(b)+text[i+1:])
			}
		}
	}
}

// FuzzDates checks that what is read is written so as to read the same, and
// holds parseISO to the general path.
func FuzzDates(f *testing.F) {
	for _, seed := range []string{"2023-01-31T08:00:00.5-07:00", "1/31/23 2:05 PM|2/1/23", "2023-01-31 08:00:00+01:00", "2019-W40", "Q1 2023", "Tue, 31 Jan 2023", "P1DT2H", "1.5 days"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		readColumn(text, Unstated)
		checkISO(t, text)
		if instant, err := Instant(text, Unstated, time.UTC); err == nil && instant.UTC().Year() >= 0 && instant.UTC().Year() <= 9999 {
			if again, err := Instant(wording.Date(instant.UTC()), Unstated, time.UTC); err != nil || !again.Equal(instant) {
				t.Fatalf("%q is %v, and then %v, %v", text, instant, again, err)
			}
		}
		if d, err := Duration(text); err == nil {
			if again, err := Duration(FormatDuration(d)); d <= 0 || again != d {
				t.Fatalf("%q is %v, and then %v, %v", text, d, again, err)
			}
		}
	})
}
