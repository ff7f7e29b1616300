package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// A parsedCase is what a plain program would keep of a case folder.
type parsedCase struct {
	meta, interventions any
	dates               []time.Time
	values              []float64
}

// parseCases is the yardstick for pvu-run: it reads every case with the
// standard library, on one goroutine, and checks and computes nothing.
func parseCases(dir string) ([]parsedCase, error) {
	folders, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	cases := make([]parsedCase, len(folders))
	for i, folder := range folders {
		c, path := &cases[i], filepath.Join(dir, folder.Name())
		err := errors.Join(
			parseJSON(filepath.Join(path, "meta.json"), &c.meta),
			parseJSON(filepath.Join(path, "interventions.json"), &c.interventions),
			c.parseSeries(filepath.Join(path, "timeseries.csv")))
		if err != nil {
			return nil, err
		}
	}
	return cases, nil
}

func parseJSON(path string, value *any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

func (c *parsedCase) parseSeries(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		return err
	}
	for _, row := range rows[1:] {
		date, dateErr := time.Parse(time.DateOnly, row[0])
		value, valueErr := strconv.ParseFloat(row[1], 64)
		if err := errors.Join(dateErr, valueErr); err != nil {
			return err
		}
		c.dates, c.values = append(c.dates, date), append(c.values, value)
	}
	return nil
}
