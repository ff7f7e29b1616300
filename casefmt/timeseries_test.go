package casefmt_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

var (
	cleanDates  = []time.Time{day(2023, 1, 30), day(2023, 1, 31), day(2023, 2, 1)}
	cleanValues = []float64{0.35, 0.4, 0.125}
)

func respelled(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanSeries) }

func wantCleanSeries(t *testing.T, forms map[string]string, codes ...string) {
	t.Helper()
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			series, warnings, err := readSeries(t, text, casefmt.Options{})
			wantSame(t, series, forecast.Series{Dates: cleanDates, Values: cleanValues}, err)
			wantCodes(t, warnings, codes...)
		})
	}
}

func TestEncodingsAndLineEnds(t *testing.T) {
	wantCleanSeries(t, map[string]string{
		"UTF-8": cleanSeries, "BOM": "\ufeff" + cleanSeries, "gzip": gzipped(cleanSeries),
		"UTF-16LE": inUTF16("\ufeff"+cleanSeries, false), "UTF-16BE": inUTF16("\ufeff"+cleanSeries, true),
		"CRLF": respelled("\n", "\r\n"), "CR": respelled("\n", "\r"), "no last line end": strings.TrimSpace(cleanSeries),
	})
	c, _, err := readCase(t, files{"meta.json": "{\"source\": \"K\xf6ln \x96 2023\"}"}, casefmt.Options{Encoding: "windows-1252"})
	wantSame(t, c.Source, "Köln – 2023", err)
}

func TestSeparatorsAndQuotes(t *testing.T) {
	wantCleanSeries(t, map[string]string{
		"semicolons": respelled(",", ";"), "tabs": respelled(",", "\t"), "spaces after commas": respelled(",", ", "),
		"sep line":               "sep=:\n" + respelled(",", ":"),
		"decimal commas":         respelled(",", ";", ".", ","),
		"quoted decimal commas":  "date,P\n2023-01-30,\"0,35\"\n2023-01-31, \"0,4\" \n\"2023-02-01\",\"0,125\"\n",
		"padded quotes and tabs": "date\tP\n\"2023-01-30\" \t \"0.35\"\n2023-01-31\t\"0.4\" \r\n2023-02-01\t0.125\n",
		"line breaks in cells":   "date,\"a,\nnote\",P\n2023-01-30,\"two\r\nlines, \"\"quoted\"\"\",0.35\n2023-01-31,5\" of rain,0.4\n2023-02-01,,0.125\n",
	})
}

func TestClutterAroundTheTable(t *testing.T) {
	wantCleanSeries(t, map[string]string{
		"title and comments":  "\"Polarization, by day\n# made by hand; see notes\nExported,2024-05-01\n\n" + cleanSeries + "# the end\n",
		"code block":          "```csv\n" + cleanSeries + "```\n",
		"commented header":    "# " + cleanSeries,
		"blank rows":          respelled("\n", "\n\n , \n"),
		"trailing separators": respelled("\n", ",,\n"),
		"pandas index":        ",date,P\n0,2023-01-30,0.35\n1,2023-01-31,0.4\n2,2023-02-01,0.125\n",
		"pandas index, twice": ",Unnamed: 0,date,P\n0,0,2023-01-30,0.35\n1,1,2023-01-31,0.4\n2,2,2023-02-01,0.125\n",
		"dates as the index":  respelled("date", ""),
		"R row names":         "\"date\",\"P\"\n\"1\",2023-01-30,0.35\n\"2\",2023-01-31,0.4\n\"3\",2023-02-01,0.125\n",
		"text columns":        "pollster,P,date,\nx,0.35,2023-01-30,see note\ny,0.4,2023-01-31,\nz,0.125,2023-02-01,\n",
		"short rows":          strings.TrimSpace(respelled("P", "P,note")),
		"two files joined":    respelled("0.35\n", "0.35\n\ufeffdate,P\n"),
		"header case, padded": respelled("date,P", " DATE , p\u00a0"),
	})
}

func TestDateForms(t *testing.T) {
	wantCleanSeries(t, map[string]string{
		"midnight": respelled(",0", " 00:00:00,0"), "midnight in a zone": respelled(",0", "T00:00:00+09:00,0"),
		"slashes": respelled("-0", "/", "-", "/"), "compact": respelled("-", ""),
		"day, month name": "date,P\n30 Jan 2023,0.35\n31 Jan 2023,0.4\n1 Feb 2023,0.125\n",
		"month name, day": "date,P\n\"Jan 30, 2023\",0.35\n\"Jan 31, 2023\",0.4\n\"Feb 1, 2023\",0.125\n",
	})
	for text, want := range map[string]time.Time{
		"2019-W40": day(2019, 9, 30), "2023-02": day(2023, 2, 1), "2023-Q2": day(2023, 4, 1), "1987": day(1987, 1, 1),
		"2023-01-31T08:30:00+01:00": day(2023, 1, 31).Add(450 * time.Minute),
	} {
		series, _, err := readSeries(t, "date,P\n"+text+",0.5\n", casefmt.Options{})
		wantSame(t, series.Dates, []time.Time{want}, err)
	}
}

func TestMidnightAmongOtherHoursKeepsItsOffset(t *testing.T) {
	want := []time.Time{day(2023, 1, 30).Add(23 * time.Hour), day(2023, 1, 31)}
	series, _, err := readSeries(t, "date,P\n2023-01-31T00:00+01:00,0.1\n2023-01-31T01:00+01:00,0.2\n", casefmt.Options{})
	wantSame(t, series.Dates, want, err)
	series, _, err = readSeries(t, "date,P\n2023-01-31,0.1\n2023-01-31 01:00,0.2\n", casefmt.Options{Zone: time.FixedZone("", 3600)})
	wantSame(t, series.Dates, want, err)
}

func TestDayAndMonthOrder(t *testing.T) {
	wantCleanSeries(t, map[string]string{
		"day first":   "date,P\n30/01/2023,0.35\n31/01/2023,0.4\n01/02/2023,0.125\n",
		"month first": "date,P\n1/30/23,0.35\n1/31/23,0.4\n2/1/23,0.125\n",
		"dots":        "date;P\n30.01.2023;0,35\n31.01.2023;0,4\n01.02.2023;0,125\n",
	})
	const open = "date,P\n01/01/2023,0.1\n01/02/2023,0.2\n01/03/2023,0.3\n"
	_, _, err := readSeries(t, open, casefmt.Options{})
	if refusal := wantRefusal(t, err, `timeseries.csv:3: date "01/02/2023"`, "Options.DateOrder"); len(refusal.Problems) != 1 {
		t.Errorf("one doubt is reported %d times", len(refusal.Problems))
	}
	for order, want := range map[casefmt.DateOrder]time.Time{casefmt.DayFirst: day(2023, 3, 1), casefmt.MonthFirst: day(2023, 1, 3)} {
		series, _, err := readSeries(t, open, casefmt.Options{DateOrder: order})
		wantSame(t, series.Dates[2], want, err)
	}
}

func TestUnsortedRows(t *testing.T) {
	wantCleanSeries(t, map[string]string{
		"newest first": "date,P\n2023-02-01,0.125\n2023-01-31,0.4\n2023-01-30,0.35\n",
		"shuffled":     "date,P\n2023-01-31,0.4\n2023-02-01,0.125\n2023-01-30,0.35\n",
	}, "unsorted_rows")
	series, _, err := readSeries(t, "date,P,volume\n2021,0.2,20\n2020,0.1,10\n", casefmt.Options{})
	wantSame(t, series.Columns, []forecast.Column{{Name: "volume", Values: []float64{10, 20}}}, err)
}

func TestIrregularSpacingIsOneWarning(t *testing.T) {
	const uneven = "date,P\n2023-01-01,0.1\n2023-01-02,0.2\n2023-01-09,0.3\n"
	dir := files{
		"a/timeseries.csv": uneven, "b/timeseries.csv": uneven,
		"months/timeseries.csv":     "date,P\n2023-01,0.1\n2023-02,0.2\n2023-03,0.3\n",
		"month_ends/timeseries.csv": "date,P\n2023-01-31,0.1\n2023-02-28,0.2\n2023-03-31,0.3\n",
		"years/timeseries.csv":      "date,P\n2019,0.1\n2020,0.2\n2021,0.3\n",
	}.write(t)
	_, warnings, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{})
	wantCodes(t, warnings, "irregular_spacing", "missing_metadata")
	wantSame(t, strings.HasSuffix(warnings[0].Message, "observations, not days (a; b)."), true, err)
}

func TestOneDateTwice(t *testing.T) {
	wantCleanSeries(t, map[string]string{"identical": cleanSeries + "2023/2/1,12.5%\n"}, "repeated_rows")
	_, _, err := readSeries(t, cleanSeries+"2023-01-30,0.36\n", casefmt.Options{})
	wantRefusal(t, err, `:5: date "2023-01-30"`, "also on line 2, with different values")
	_, _, err = readSeries(t, "date,P,volume\n2023,0.1,1\n2023,0.1,2\n", casefmt.Options{})
	wantRefusal(t, err, "different values")
}

func TestPercentages(t *testing.T) {
	wantCleanSeries(t, map[string]string{"percent signs": respelled("0.35", "35%", "0.4", "40 %", "0.125", "12.5%")})
	_, _, err := readSeries(t, respelled("0.35", "35"), casefmt.Options{})
	wantRefusal(t, err, `:2: P "35"`, "percent", "35% or 0.35")
}

func TestMissingValues(t *testing.T) {
	for _, missing := range []string{"", "NA", "NaN", ".."} {
		text := cleanSeries + "2023-02-02," + missing + "\n"
		_, _, err := readSeries(t, text, casefmt.Options{})
		wantRefusal(t, err, ":5: P", "missing", "Options.DropMissing")
		series, warnings, err := readSeries(t, text, casefmt.Options{DropMissing: true})
		wantSame(t, series, forecast.Series{Dates: cleanDates, Values: cleanValues}, err)
		wantCodes(t, warnings, "dropped_rows")
		wantSame(t, strings.Contains(warnings[0].Message, "a: 1 row"), true, nil)
	}
	_, _, err := readSeries(t, "date,P\n2020,NA\n", casefmt.Options{DropMissing: true})
	wantRefusal(t, err, "every row")
}

func TestOptionalColumns(t *testing.T) {
	series, warnings, err := readSeries(t, "date,P,Volume,posts,n\n2020,0.1,NA,\"1,200\",5\n2021,0.2,7,900,about 6\n2022,0.3\n", casefmt.Options{})
	nan := math.NaN()
	wantSame(t, series.Columns, []forecast.Column{{Name: "volume", Values: []float64{nan, 7, nan}}, {Name: "posts", Values: []float64{1200, 900, nan}}}, err)
	wantCodes(t, warnings, "skipped_column")
}

func TestWhatAFileLooksLike(t *testing.T) {
	for text, want := range map[string]string{
		cleanSeries + "2023-02":                  ":5: the last row has 1 of 2 cells and no line end, so the file looks cut short",
		cleanSeries + "2023-02-02,\"0.":          ":5: a quote opens here and never closes",
		gzipped(cleanSeries)[:40]:                "cut short",
		`[{"date": "2020", "P": 0.1}]`:           `does not look like a table: it begins "[{`,
		"date,P\n\"2020\" x,0.1\n\"2021\",0.2\n": ":2: a quoted cell goes on after its closing quote",
		"":                                       "empty",
		"\"date\" \"P\"\n\"2020\" 0.1\n":         "not spaces",
		"date,P\n":                               "no rows",
		"Survey\nday,P\n2020,0.1\n":              `:2: no column is named date, among "day", "P"`,
		",P\n0,0.1\n":                            "no column is named date",
		"date,P,P\n2020,0.1,0.2\n":               "columns 2 and 3",
		"date,P\n2020,0,35\n":                    "decimal comma",
		"date,P,\n2020,0,35\n":                   "decimal comma",
		"2019,0.2\ndate,P\n2020,0.1\n":           "above this header",
		"date,P\n2020,0.1\nTotal,0.1\n":          "totals",
	} {
		_, _, err := readSeries(t, text, casefmt.Options{})
		wantRefusal(t, err, "timeseries.csv", want)
	}
}

func TestACutInsideTheLastNumberIsSuspected(t *testing.T) {
	_, warnings, _ := readSeries(t, "date,P\n2020,0.1234\n2021,0.2345\n2022,0.3456\n2023,0.4", casefmt.Options{})
	wantCodes(t, warnings, "maybe_cut_short")
}
