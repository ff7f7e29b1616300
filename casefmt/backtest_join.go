package casefmt

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/internal/invalid"
)

// uniteColumns gives each file the columns of all, as gaps where it lacks them, and notes which it has.
func (s *tableSource) uniteColumns(files []sourceFile, required columnNames) {
	var all columnNames
	s.headers = map[string]string{}
	for _, file := range files {
		opened, err := s.open(file.path, required)
		if err != nil {
			s.failIn(file.path, 0, "", "", err)
			continue
		}
		opened.Close()
		var keys []string
		for _, name := range slices.DeleteFunc(slices.Clone(opened.Header), isUnnamed) {
			keys = append(keys, nameKey(name))
			if (columnNames{name}).in(all) == nil {
				all = append(all, name)
			}
		}
		s.headers[file.path] = strings.Join(slices.Sorted(slices.Values(keys)), "\n")
	}
	for i := range files {
		files[i].optional = all
	}
}

// groupByHeader groups the rows of files that have the same columns.
func (l *layout) groupByHeader() (groups frame.Groups) {
	if len(slices.Compact(slices.Sorted(maps.Values(l.headers)))) < 2 {
		return groups
	}
	codes := map[string]int32{}
	groups.Codes = make([]int32, l.Rows)
	for row := range groups.Codes {
		header := l.headers[l.place(row).File]
		if _, known := codes[header]; !known {
			codes[header] = int32(len(codes))
		}
		groups.Codes[row] = codes[header]
	}
	groups.N = len(codes)
	return groups
}

// joinFiles merges the rows that files of other models have for one target. It returns each
// target's first row, or nil if all files have the same columns.
func (l *layout) joinFiles() (firsts []int32) {
	if l.models.N < 2 || l.failed() {
		return nil
	}
	order := l.key(l.models).Occurrences(l.Rows)
	targets := l.key(order)
	firsts = targets.Firsts()
	for m, model := range l.result.Models {
		width := len(model.Values) / l.Rows
		joined := slices.Repeat([]float64{math.NaN()}, len(firsts)*width)
		for i, value := range model.Values {
			row := i / width
			switch cell := &joined[int(targets.At(row))*width+i%width]; {
			case math.IsNaN(*cell):
				*cell = value
			case *cell != value && !math.IsNaN(value):
				at := l.place(row)
				l.failIn(at.File, at.Line, model.Name, "", invalid.New("an earlier file gives this model another value for this target",
					"rename one of the columns, or tell the rows apart with TableOptions.Series or TableOptions.Origin"))
				return nil
			}
		}
		l.result.Models[m].Values = joined
	}
	l.reading = append(slices.Clip(l.reading), "files with other columns: joined on their targets")
	l.fillActuals(targets, firsts)
	return firsts
}
