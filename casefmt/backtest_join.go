package casefmt

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/internal/invalid"
)

// uniteColumns gives each file the columns of all, as gaps where it lacks them, and notes which it has.
func (s *tableSource) uniteColumns(ctx context.Context, files []sourceFile, required columnNames) {
	var all columnNames
	known := map[string]bool{}
	s.headers = map[string]string{}
	for _, file := range files {
		if ctx.Err() != nil {
			return
		}
		opened, err := s.open(file.path, required)
		if err != nil {
			s.failIn(file.path, 0, "", "", err)
			continue
		}
		opened.Close()
		names := slices.DeleteFunc(opened.Header, isUnnamed)
		keys := keysOf(names)
		for i, key := range keys {
			if !known[key] {
				all, known[key] = append(all, names[i]), true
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
	return frame.GroupBy(l.Rows, func(row int) string { return l.headers[l.place(row).File] })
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
