package casefmt_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

// Each input needs exactly the limit given: one less refuses it and names the flag.
func TestEachLimitHoldsAndCanBeRaised(t *testing.T) {
	inCase := func(changed files) func(casefmt.Limits) error {
		return func(limits casefmt.Limits) error {
			_, _, err := readCase(t, changed, casefmt.Options{Limits: limits})
			return err
		}
	}
	inRecords := func(text string) func(casefmt.Limits) error {
		return func(limits casefmt.Limits) error {
			_, _, err := decodeForecasts(t, text, casefmt.Options{Limits: limits})
			return err
		}
	}
	lineBytes := func(n int) casefmt.Limits { return casefmt.Limits{LineBytes: n} }
	depth := func(n int) casefmt.Limits { return casefmt.Limits{Depth: n} }
	tableBytes := func(n int) casefmt.Limits { return casefmt.Limits{TableBytes: int64(n)} }
	for _, c := range []struct {
		field  string
		needs  int
		limits func(int) casefmt.Limits
		read   func(casefmt.Limits) error
	}{
		{"LineBytes", len("2023-02-01,0.125"), lineBytes, inCase(nil)},
		{"LineBytes", len(forecastLine), lineBytes, inRecords(forecastLine)},
		{"Depth", 3, depth, inCase(files{"meta.json": `{"a": [["[[["]]}`})},
		{"Depth", 2, depth, inRecords(forecastLine)},
		{"Answers", 3, func(n int) casefmt.Limits { return casefmt.Limits{Answers: n} }, inRecords(forecastLine)},
		{"Rows", 3, func(n int) casefmt.Limits { return casefmt.Limits{Rows: n} }, inCase(files{"timeseries.csv": cleanSeries + "\n\n"})},
		{"Cells", 6, func(n int) casefmt.Limits { return casefmt.Limits{Cells: n} }, inCase(nil)},
		{"TableBytes", len(cleanSeries), tableBytes, inCase(nil)},
		{"TableBytes", len(cleanSeries), tableBytes, inCase(files{"timeseries.csv": gzipped(cleanSeries)})},
		{"MetadataBytes", len(cleanMeta), func(n int) casefmt.Limits { return casefmt.Limits{MetadataBytes: int64(n)} }, inCase(nil)},
		{"UnzippedBytes", len(forecastLine), func(n int) casefmt.Limits { return casefmt.Limits{UnzippedBytes: int64(n)} }, inRecords(gzipped(forecastLine))},
	} {
		if err := c.read(c.limits(c.needs)); err != nil {
			t.Errorf("%s of %d: %v", c.field, c.needs, err)
		}
		wantRefusal(t, c.read(c.limits(c.needs-1)), "Limits."+c.field)
	}
}

// endless repeats a byte, and fails a reader that takes more than a few chunks.
type endless struct {
	b    byte
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	if e.read += len(p); e.read > 1<<20 {
		return 0, errors.New("read too much")
	}
	for i := range p {
		p[i] = e.b
	}
	return len(p), nil
}

func TestEndlessRecordsAreRefusedEarly(t *testing.T) {
	for _, c := range []struct {
		start string
		fill  byte
		want  string
	}{
		{`{"question":"`, 'a', "Limits.LineBytes"},
		{forecastLine, '\n', "Limits.LineBytes"},
		{"", '[', "must be a JSON object"},
		{"[", ' ', "Limits.LineBytes"},
		{`{"question":`, '[', "Limits.Depth"},
		{"", 0, "binary"},
	} {
		opts := casefmt.Options{Limits: casefmt.Limits{LineBytes: 64 << 10}}
		r := io.MultiReader(strings.NewReader(c.start), &endless{b: c.fill})
		_, err := casefmt.DecodeForecasts(t.Context(), r, "f", opts, keep(new([]forecast.Forecast)))
		wantRefusal(t, err, c.want)
	}
}

func TestAGzipFileIsNotReadPastTheLimit(t *testing.T) {
	text := strings.Repeat(forecastLine+"\n", 3000)
	path := tempFile(t, gzipped(text))
	var got []forecast.Forecast
	_, err := casefmt.ReadForecasts(t.Context(), path, casefmt.Options{Limits: casefmt.Limits{UnzippedBytes: 400 << 10}}, keep(&got))
	wantRefusal(t, err, "after decompression")
	wantSame(t, len(got)*len(forecastLine) <= 400<<10, true, nil)
	got = nil
	_, err = casefmt.ReadForecasts(t.Context(), path, casefmt.Options{Limits: casefmt.Limits{UnzippedBytes: int64(len(text))}}, keep(&got))
	wantSame(t, len(got), 3000, err)
}
