package pvu

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/wording"
)

// forecasts.csv has a row for each test point, with every forecast as it was
// made, before clipping. Its first three columns are a table for --forecasts.
const (
	repeatColumn   = "repeat_"
	baselineColumn = "baseline_"
)

var forecastColumns = []string{"case_id", "date", "forecast"}

func (c casePredictions) columns() [][]float64 {
	return slices.Concat([][]float64{c.model}, c.repeats, c.baselines)
}

func encodeForecasts(p *plan, f *predictions) []byte {
	repeats, numbers := 0, 0
	for _, c := range f.cases {
		repeats, numbers = max(repeats, len(c.repeats)), numbers+len(c.model)*len(c.columns())
	}
	header := slices.Clone(forecastColumns)
	for i := range repeats {
		header = append(header, repeatColumn+strconv.Itoa(i+2))
	}
	for _, name := range f.baselines {
		header = append(header, csvText(baselineColumn+name))
	}
	data := append(make([]byte, 0, 28*numbers), strings.Join(header, ",")+"\n"...)
	for i, c := range p.cases {
		if !c.skipped() {
			data = appendCaseRows(data, csvText(c.ID), c.Dates[c.nTrain:], f.cases[i].columns())
		}
	}
	return data
}

func appendCaseRows(data []byte, id string, dates []time.Time, columns [][]float64) []byte {
	// Many forecasts are flat, and copying digits is far cheaper than finding them.
	above := make([]struct{ start, end int }, len(columns))
	for row, date := range dates {
		data = append(append(append(data, id...), ','), wording.Date(date.UTC())...)
		for k, column := range columns {
			data = append(data, ',')
			if cell := &above[k]; row > 0 && column[row] == column[row-1] {
				data = append(data, data[cell.start:cell.end]...)
			} else {
				cell.start, data = len(data), strconv.AppendFloat(data, column[row], 'g', -1, 64)
				cell.end = len(data)
			}
		}
		data = append(data, '\n')
	}
	return data
}

func csvText(text string) string {
	if text = plaintext.Cell(text); strings.ContainsAny(text, ",;\"\r\n\t") || text != strings.TrimSpace(text) {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}

// decodeForecasts reads what encodeForecasts wrote for the same plan.
func decodeForecasts(p *plan, data []byte) (*predictions, error) {
	reader := csv.NewReader(bytes.NewReader(data))
	header, err := reader.Read()
	if err != nil || len(header) < len(forecastColumns) || !slices.Equal(header[:len(forecastColumns)], forecastColumns) {
		return nil, fmt.Errorf("its header does not begin with %s", strings.Join(forecastColumns, ","))
	}
	reader.ReuseRecord = true
	f := &predictions{cases: make([]casePredictions, len(p.cases))}
	repeats := 0
	for _, name := range header[len(forecastColumns):] {
		if baseline, ok := strings.CutPrefix(name, baselineColumn); ok {
			f.baselines = append(f.baselines, baseline)
		} else if repeats++; !strings.HasPrefix(name, repeatColumn) || len(f.baselines) > 0 {
			return nil, fmt.Errorf("it has an unknown column %q", name)
		}
	}
	for i := range p.cases {
		if p.cases[i].skipped() {
			continue
		}
		columns, err := readCaseRows(reader, &p.cases[i])
		if err != nil {
			return nil, err
		}
		f.cases[i] = casePredictions{model: columns[0], repeats: columns[1 : 1+repeats], baselines: columns[1+repeats:]}
	}
	if _, err := reader.Read(); err != io.EOF {
		return nil, fmt.Errorf("it has rows beyond the last test point")
	}
	return f, nil
}

func readCaseRows(reader *csv.Reader, c *splitCase) ([][]float64, error) {
	columns := make([][]float64, reader.FieldsPerRecord-2)
	id := strings.ReplaceAll(plaintext.Cell(c.ID), "\r\n", "\n")
	for _, date := range c.Dates[c.nTrain:] {
		want := wording.Date(date.UTC())
		row, err := reader.Read()
		if err != nil {
			return nil, fmt.Errorf("the row of case %q on %s cannot be read: %w", c.ID, want, err)
		}
		line, _ := reader.FieldPos(0)
		if row[0] != id || row[1] != want {
			return nil, fmt.Errorf("line %d is of case %q on %s, where case %q on %s belongs", line, row[0], row[1], c.ID, want)
		}
		for k := range columns {
			value, err := strconv.ParseFloat(row[2+k], 64)
			if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
				return nil, fmt.Errorf("line %d has %q for a forecast", line, row[2+k])
			}
			columns[k] = append(columns[k], value)
		}
	}
	return columns, nil
}
