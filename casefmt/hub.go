package casefmt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/internal/wording"
)

// A hub is what a hubverse folder holds besides its forecasts.
type hub struct {
	// truth is the oracle output, or else the time series.
	truth *frame.Frame
	// categories are those of tasks.json, in its order.
	categories []string
	// dateNames are the names that the observations' dates may have, first that in target-data.json.
	dateNames columnNames
}

var truthNames = columnNames{"oracle_value", "observation"}

// openHub reads the observations, and lists the files of forecasts.
func (s *tableSource) openHub(ctx context.Context) (*hub, []sourceFile) {
	var admin struct {
		Output string `json:"model_output_dir"`
	}
	var targetData struct {
		Date string `json:"date_col"`
	}
	s.hubConfig("admin.json", &admin)
	s.hubConfig("target-data.json", &targetData)
	output := filepath.Join(s.path, "model-output")
	if filepath.IsLocal(admin.Output) {
		output = filepath.Join(s.path, admin.Output)
	}
	models, err := os.ReadDir(output)
	if err != nil {
		s.report(invalid.New("this folder has no model-output folder", "name a table, or the top folder of a hubverse hub"))
		return nil, nil
	}
	var files []sourceFile
	for _, model := range models {
		if dir := filepath.Join(output, model.Name()); isFolder(dir) && !strings.HasPrefix(model.Name(), ".") {
			for _, path := range s.tableFiles(dir) {
				files = append(files, sourceFile{path, modelNames[:1], []string{model.Name()}})
			}
		}
	}
	var truth []sourceFile
	var truthName string
	for _, name := range []string{"oracle-output", "time-series"} {
		entries, _ := os.ReadDir(filepath.Join(s.path, "target-data"))
		for _, entry := range entries {
			if stem, _, _ := strings.Cut(entry.Name(), "."); stem == name && truth == nil {
				for _, path := range s.tableFiles(filepath.Join(s.path, "target-data", entry.Name())) {
					truth, truthName = append(truth, s.partition(path)), entry.Name()
				}
			}
		}
	}
	if len(files) == 0 || len(truth) == 0 {
		s.report(invalid.New(fmt.Sprintf("the hub has %s of forecasts and %d of observations", wording.Count(len(files), "file"), len(truth)),
			"it needs model-output/MODEL/*.csv, and target-data/oracle-output.csv or time-series.csv"))
		return nil, nil
	}
	s.reading = append(s.reading, fmt.Sprintf("%s: the forecasts", wording.Count(len(files), "file")), fmt.Sprintf("%q: the actual values", truthName))
	if len(s.opts.Ignore) > 0 {
		s.reading = append(s.reading, wording.Quoted(s.opts.Ignore)+": ignored, in the files that have it")
	}
	h := &hub{truth: s.readFrame(ctx, truth, truthNames, nil), categories: s.hubCategories(), dateNames: timeNames}
	if targetData.Date != "" {
		h.dateNames = slices.Concat(columnNames{targetData.Date}, timeNames)
	}
	return h, files
}

// partition reads the folders of a Hive partition, such as target=wk%20inc%20flu%20hosp, as columns.
func (s *tableSource) partition(path string) sourceFile {
	file := sourceFile{path: path}
	folders, _ := filepath.Rel(s.path, filepath.Dir(path))
	for folder := range strings.SplitSeq(filepath.ToSlash(folders), "/") {
		name, value, found := strings.Cut(folder, "=")
		if !found {
			continue
		}
		if plain, err := url.PathUnescape(value); value == "__HIVE_DEFAULT_PARTITION__" {
			value = ""
		} else if err == nil {
			value = plain
		}
		file.names, file.values = append(file.names, name), append(file.values, value)
	}
	return file
}

// hubConfig leaves config as it is without the file. It also skips a field of another type, as numbered categories are.
func (s *tableSource) hubConfig(name string, config any) {
	path := filepath.Join(s.path, "hub-config", name)
	text, err := textfile.ReadVerbatim(path, s.metadataBytes, s.encoding)
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), config)
	}
	if errors.Is(err, invalid.Err) {
		s.failIn(path, 0, "", "", err)
		return
	}
	_, otherType := errors.AsType[*json.UnmarshalTypeError](err)
	if err != nil && !otherType && !errors.Is(err, fs.ErrNotExist) {
		s.failIn(path, 0, "", "", invalid.New("it cannot be read: "+err.Error(), "correct the hub's configuration"))
	}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// tableFiles lists the tables at or below path. Other files are named in a warning.
func (s *tableSource) tableFiles(path string) (files []string) {
	extensions := []string{".csv", ".tsv", ".gz"}
	for _, converter := range s.opts.Converters {
		extensions = append(extensions, converter.Extension())
	}
	if isFolder(path) {
		path += string(filepath.Separator) // which follows a link
	}
	err := filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		switch extension := strings.ToLower(filepath.Ext(file)); {
		case err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), "."):
		case slices.Contains(extensions, extension):
			files = append(files, file)
		case extension == ".parquet" || extension == ".arrow":
			s.failIn(file, 0, "", "", invalid.New("there is no reader for this format", "save it as CSV, or add one to TableOptions.Converters"))
		default:
			s.warn(skippedTable, file)
		}
		return err
	})
	if err != nil {
		s.report(err)
	}
	return files
}

func (s *tableSource) hubCategories() (categories []string) {
	var config struct {
		Rounds []struct {
			Tasks []struct {
				Output struct {
					PMF struct {
						IDs struct{ Required, Optional []string } `json:"output_type_id"`
					}
				} `json:"output_type"`
			} `json:"model_tasks"`
		}
	}
	s.hubConfig("tasks.json", &config)
	for _, round := range config.Rounds {
		for _, task := range round.Tasks {
			categories = slices.Concat(categories, task.Output.PMF.IDs.Required, task.Output.PMF.IDs.Optional)
		}
	}
	return categories
}

// inOrder sorts categories as the hub lists them. Outside a hub they keep the file's order.
func (h *hub) inOrder(categories []string) []string {
	if h == nil {
		return categories
	}
	asListed := func(a, b string) int { return slices.Index(h.categories, a) - slices.Index(h.categories, b) }
	return slices.SortedStableFunc(slices.Values(categories), asListed)
}

// observed returns the actual value for each of some rows of a hub's forecasts, or NaN.
// The two are matched on the time and on every other column that both have.
func (l *layout) observed(rows []int32) []float64 {
	truth := (&tableSource{inputFile: l.inputFile, opts: l.opts}).newLayout(l.hub.truth)
	value, asOf := truth.take("value", "", truthNames, nil), truth.take("version", "", columnNames{"as_of"}, nil)
	date, category := truth.take("time", "", l.hub.dateNames, nil), truth.take("category", "", outputIDNames, nil)
	outputType := truth.take("type", "", outputTypeNames, nil)
	isCategory := l.result.Kind == forecast.CategoryProbabilities
	if date == nil || l.time.Codes == nil || isCategory && category == nil {
		cause := "the forecasts and the observations need a target_end_date each, and categories need the oracle output's output_type_id"
		l.failIn(truth.place(0).File, truth.HeaderLine, "", "", invalid.New(cause, "add what is missing"))
		return nil
	}
	var own, theirs []*frame.Column
	for _, c := range l.Columns {
		if match := truth.take("key", "", columnNames{c.Name}, nil); match != nil && !forecastNames.matches(c.Name) {
			own, theirs = append(own, c), append(theirs, match)
		} else if slices.Contains(l.seriesColumns, c) && groupsOf(c).N > 1 || targetNames.matches(c.Name) && l.wasChosen(c) {
			l.doubt("the observations have no column %q, so that each of its values gets the same ones: add it to them", c.Name)
		}
	}
	keyOf := func(at time.Time, columns []*frame.Column, row int) string {
		key := at.String()
		for _, c := range columns {
			key += "\x00" + numbers.WholeText(label(c.Cell(row)))
		}
		return key
	}
	timesOf := func(c *frame.Column) func(row int) time.Time {
		if c == nil {
			return func(int) time.Time { return time.Time{} }
		}
		cells, groups := c.Labels()
		times := l.times(cells, nil, func(i int, err error) bool {
			return numbers.Missing(cells[i]) || truth.failCell(int(groups.Firsts()[i]), c, err)
		})
		return func(row int) time.Time { return times[groups.At(row)] }
	}
	type observation struct {
		value float64
		row   int
	}
	latest, dateOf, versionOf := map[string]observation{}, timesOf(date), timesOf(asOf)
	for row, y := range truth.numbers(value) {
		suits := outputType == nil || outputType.Cell(row) != "cdf" && (outputType.Cell(row) == "pmf") == isCategory
		if !suits || isCategory && y != 1 {
			continue
		}
		if isCategory {
			y = float64(slices.Index(l.result.Categories, label(category.Cell(row))))
		}
		key := keyOf(dateOf(row), theirs, row)
		known, seen := latest[key]
		age := versionOf(known.row).Compare(versionOf(row))
		switch {
		case !seen, age < 0, age == 0 && math.IsNaN(known.value):
			latest[key] = observation{y, row}
		case age == 0 && math.Abs(y-known.value) > 0:
			truth.failCell(row, value, invalid.New(fmt.Sprintf("%s has another value for the same target", truth.place(known.row)),
				"keep one, or tell them apart by as_of"))
			return nil
		}
	}
	actual := slices.Repeat([]float64{math.NaN()}, len(rows))
	for i, row := range rows {
		if known, seen := latest[keyOf(l.timeAt(int(row)), own, int(row))]; seen {
			actual[i] = known.value
		}
	}
	return actual
}
