package casefmt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A hub is what a hubverse folder holds besides its forecasts.
type hub struct {
	// truth is the oracle output, or else the time series.
	truth     *frame.Frame
	tasks     modelTasks
	spellings map[anySpelling][]string
	// dateNames are the names that the observations' dates may have, first that in target-data.json.
	dateNames columnNames
	// unseen are the names in Ignore that no file has had as a column.
	unseen columnNames
	// truthOf keeps what [hub.observations] found for each frame of forecasts.
	truthOf map[*frame.Frame]*frame.Frame
}

var (
	truthNames   = columnNames{"oracle_value", "observation"}
	targetIDName = columnNames{"target_id"}
)

// openHub reads the observations, and lists the files of forecasts.
func (s *tableSource) openHub(ctx context.Context) (*hub, []sourceFile) {
	var admin struct {
		Output string `json:"model_output_dir"`
	}
	var targetData struct {
		Date string `json:"date_col"`
	}
	s.readConfig("admin.json", &admin)
	s.readConfig("target-data.json", &targetData)
	tasks := s.readTasks()
	folder := cmp.Or(admin.Output, "model-output")
	if !filepath.IsLocal(folder) {
		s.report(invalid.New(fmt.Sprintf("the model_output_dir of admin.json, %q, lies outside the hub", folder), "give a path within it"))
		return nil, nil
	}
	output := filepath.Join(s.path, folder)
	models, err := os.ReadDir(output)
	if err != nil {
		s.report(invalid.New("this folder has no "+folder+" folder", "name a table, or the top folder of a hubverse hub"))
		return nil, nil
	}
	files := s.forecastFiles(output, models, tasks)
	truthName, truth := s.truthFiles()
	if len(files) == 0 || len(truth) == 0 {
		s.report(invalid.New(fmt.Sprintf("the hub has %s of forecasts and %d of observations", wording.Count(len(files), "file"), len(truth)),
			"it needs "+folder+"/MODEL/*.csv, and target-data/oracle-output.csv or time-series.csv"))
		return nil, nil
	}
	s.reading = append(s.reading, fmt.Sprintf("%s: the forecasts", wording.Count(len(files), "file")), fmt.Sprintf("%q: the actual values", truthName))
	if len(s.opts.Ignore) > 0 {
		s.reading = append(s.reading, wording.Quoted(s.opts.Ignore)+": ignored, in the files that have it")
	}
	h := &hub{
		truth: s.readFrame(ctx, truth, truthNames, nil), tasks: tasks, spellings: tasks.spellings(), dateNames: timeNames,
		unseen: slices.Clone(s.opts.Ignore), truthOf: map[*frame.Frame]*frame.Frame{},
	}
	if h.truth != nil {
		h.respell(h.truth, truthNames)
	}
	if targetData.Date != "" {
		h.dateNames = slices.Concat(columnNames{targetData.Date}, timeNames)
	}
	return h, files
}

// truthFiles lists the parts of the oracle output, or else of the time series.
func (s *tableSource) truthFiles() (name string, files []sourceFile) {
	entries, _ := os.ReadDir(filepath.Join(s.path, "target-data")) // in order of name, so the oracle output is first
	for _, entry := range entries {
		if stem, _, _ := strings.Cut(entry.Name(), "."); files == nil && (stem == "oracle-output" || stem == "time-series") {
			name = entry.Name()
			files = s.partitions(filepath.Join(s.path, "target-data", name))
		}
	}
	return name, files
}

// forecastFiles lists the files of each model. Those of an ignored model are not opened, and its name leaves Ignore.
func (s *tableSource) forecastFiles(output string, models []os.DirEntry, tasks modelTasks) (files []sourceFile) {
	optional := slices.DeleteFunc(tasks.taskIDs(), tasks.require)
	for _, model := range models {
		dir := filepath.Join(output, model.Name())
		isModel := func(name string) bool { return sameLabel(name, model.Name()) }
		switch {
		case !isFolder(dir) || strings.HasPrefix(model.Name(), "."):
		case slices.ContainsFunc(s.opts.Ignore, isModel):
			s.opts.Ignore = slices.DeleteFunc(slices.Clone(s.opts.Ignore), isModel)
			s.reading = append(s.reading, fmt.Sprintf("%q: a model, ignored", model.Name()))
		default:
			for _, path := range s.tableFiles(dir) {
				files = append(files, sourceFile{path: path, names: modelNames[:1], values: []string{model.Name()}, optional: optional})
			}
		}
	}
	return files
}

// foldTaskIDs has the task ids kept once for each forecast, and not for each of its quantiles, samples or categories.
func (s *tableSource) foldTaskIDs(columns []*frame.Column) {
	o := s.opts
	varying := slices.Concat(outputIDNames, orNames(o.Forecast, forecastNames))
	grouping := slices.Concat(columnNames{o.Time, o.Origin, o.Fold, o.Model}, o.Series, o.By)
	if outputTypeNames.in(namesOf(columns)) == nil || grouping.in(varying) != nil {
		return
	}
	for _, c := range columns {
		c.Folded = !varying.matches(c.Name)
	}
}

// unfolded returns the layout of the items and values of all rows, where a hub's task ids are folded.
func (l *layout) unfolded() *layout {
	if l.Long == nil {
		return l
	}
	long := *l
	long.sheet = &sheet{inputFile: l.inputFile, Frame: l.Long}
	if l.item != nil {
		long.item = l.Unfold(l.item)
		long.items = long.item.Groups()
	}
	return &long
}

// noteColumns takes the header of a file of forecasts.
func (h *hub) noteColumns(header []string) {
	if h != nil {
		h.unseen = slices.DeleteFunc(h.unseen, columnNames(header).matches)
	}
}

// finishHub spells the forecasts' task ids, and refuses gaps in those that every task needs.
func (s *tableSource) finishHub(f *frame.Frame) {
	if len(s.hub.unseen) > 0 {
		s.report(invalid.New("the hub has no model or column named "+wording.Quoted(s.hub.unseen), "check its spelling in TableOptions.Ignore"))
	}
	s.hub.respell(f, orNames(s.opts.Forecast, forecastNames))
	for _, c := range f.Columns {
		if outputTypeNames.matches(c.Name) || s.hub.tasks.require(c.Name) {
			(&sheet{inputFile: s.inputFile, Frame: f}).refuseNull(c)
		}
	}
}

func (t *sheet) refuseNull(c *frame.Column) {
	cells, groups := c.Labels()
	if gap := slices.Index(cells, nullID); gap >= 0 {
		t.failCell(int(groups.Firsts()[gap]), c, invalid.New("the hub needs a value here",
			"fill it in, delete the row if it holds totals or notes, or leave the model out with TableOptions.Ignore"))
	}
}

// spell returns a cell of a column as tasks.json writes it, such as 01 for 1, and NA for any gap in a task id.
func (h *hub) spell(column, cell string) string {
	if h == nil {
		return cell
	}
	cell = label(cell)
	switch listed := h.spellings[anySpelling{nameKey(column), idKey(cell)}]; {
	case isNull(cell) && outputIDNames.matches(column), slices.Contains(listed, cell) && cell != "":
		return cell
	case isNull(cell):
		return nullID
	case len(listed) == 1:
		return listed[0]
	}
	return numbers.WholeText(cell)
}

// respell spells the cells of every column but that of the values.
func (h *hub) respell(f *frame.Frame, values columnNames) {
	for i, c := range f.Columns {
		if !values.matches(c.Name) && !modelNames.matches(c.Name) {
			f.Columns[i] = mapRows(c.Name, []*frame.Column{c}, func(row int) string { return h.spell(c.Name, c.Cell(row)) })
		}
	}
	if f.Long != nil {
		h.respell(f.Long, values)
	}
}

// targetNames returns the names of the columns that say what is forecast.
func (h *hub) targetNames() columnNames {
	if h == nil {
		return targetNames
	}
	names := slices.Concat(targetNames, targetIDName)
	for _, target := range h.tasks.targets() {
		names = slices.AppendSeq(names, maps.Keys(target.Keys))
	}
	return names
}

// outputTypeOf returns that of the first row.
func outputTypeOf(f *frame.Frame) string {
	if c := columnNamed(f, outputTypeNames...); c != nil {
		return strings.ToLower(c.Cell(0))
	}
	return ""
}

var unscoredPart = &warningKind{"unscored_part", "Parts of the hub cannot be ranked, and were left out (%s)."}

// scorable leaves out, with a warning, the parts of a hub's breakdown that cannot be scored, unless all are such.
func (s *tableSource) scorable(parts []framePart) (kept []framePart) {
	if s.hub == nil || len(parts) == 1 {
		return parts
	}
	for _, part := range parts {
		switch models := columnNamed(part.Frame, modelNames...); {
		case outputTypeOf(part.Frame) == "cdf":
			s.warn(unscoredPart, fmt.Sprintf("%q, as cdf is not scored", part.name))
		case models != nil && models.Groups().N < 2:
			s.warn(unscoredPart, fmt.Sprintf("%q has one model", part.name))
		case s.hub.observations(part.Frame) == nil:
			s.warn(unscoredPart, fmt.Sprintf("%q has no observations", part.name))
		default:
			kept = append(kept, part)
		}
	}
	if kept == nil {
		return parts
	}
	return kept
}
