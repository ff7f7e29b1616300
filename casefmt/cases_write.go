package casefmt

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/safefile"
)

// WriteCases writes a folder in dir for each case. The folder is named for
// the id, made safe; meta.json keeps the id itself. A case that is already there
// is replaced, and nothing is written unless every case is valid.
func WriteCases(dir string, cases []forecast.Case) error {
	var files []safefile.File
	var stale []string
	ids := map[string]bool{}
	for _, c := range cases {
		if c.ID = tidy(c.ID); ids[c.ID] {
			return invalid.Errorf("two cases have the id %q: give each case its own", c.ID)
		}
		ids[c.ID] = true
		if err := c.Validate(); err != nil {
			return err
		}
		folder := plaintext.FileName(c.ID)
		parts, err := caseFiles(c, folder)
		if err != nil {
			return invalid.Errorf("case %q: %w", c.ID, err)
		}
		if files = append(files, parts...); len(c.Nodes) == 0 {
			stale = append(stale, filepath.Join(dir, folder, networkFile))
		}
	}
	if err := safefile.WriteDir(dir, files); err != nil {
		return err
	}
	for _, name := range stale {
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func caseFiles(c forecast.Case, folder string) ([]safefile.File, error) {
	if err := checkWritable(c); err != nil {
		return nil, err
	}
	meta, err := formatMeta(c, folder)
	if err != nil {
		return nil, err
	}
	interventions, err := formatInterventions(c.Interventions)
	files := []safefile.File{
		{Name: path.Join(folder, timeseriesFile), Data: formatTimeseries(c.Series)},
		{Name: path.Join(folder, metaFile), Data: meta},
		{Name: path.Join(folder, interventionsFile), Data: interventions},
	}
	if len(c.Nodes) > 0 {
		files = append(files, safefile.File{Name: path.Join(folder, networkFile), Data: formatNetwork(c.Nodes)})
	}
	return files, err
}

// checkWritable refuses a valid case that its files could not hold.
func checkWritable(c forecast.Case) error {
	if len(c.Dates) == 0 {
		return invalid.Errorf("the series is empty: give it at least one value")
	}
	if !writable(c.Dates[0]) || !writable(c.Dates[len(c.Dates)-1]) ||
		slices.ContainsFunc(c.Interventions, func(i forecast.Intervention) bool { return !writable(i.Date) }) {
		return invalid.Errorf("a date lies outside the years 0 to 9999: correct it")
	}
	for _, column := range c.Columns {
		if name := tidy(column.Name); isUnnamed(name) || name == dateColumn[0] || name == valueColumn[0] {
			return invalid.Errorf("a column cannot be named %q: rename it", column.Name)
		}
		if slices.ContainsFunc(column.Values, func(v float64) bool { return math.IsInf(v, 0) }) {
			return invalid.Errorf("column %q holds an infinite value: mark a gap with NaN", column.Name)
		}
	}
	if slices.ContainsFunc(c.Nodes, func(node string) bool { return tidy(node) == "" }) {
		return invalid.Errorf("a node has no name: name it or leave it out")
	}
	return nil
}
