package casefmt

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/wording"
)

// ReadCases reads the case folders in dir, or dir itself if it is one, and
// returns the cases sorted by id. If any case cannot be read, none is returned:
// leaving one out would be selection.
func ReadCases(ctx context.Context, dir string, opts Options) ([]forecast.Case, []forecast.Warning, error) {
	s, err := opts.settings()
	if err != nil {
		return nil, nil, err
	}
	top := listFolder(caseRoot(dir))
	read := make([]caseResult, len(top.subfolders))
	hasSeries := sync.OnceValue(func() bool { return top.files[timeseriesFile] != "" || holdsCases(top, timeseriesFile) })
	var spent atomic.Int64
	err = parallel.For(ctx, len(read), s.workers, func(_, i int) error {
		f := listFolder(top.subfolders[i])
		// Beside cases that have a series, a folder of nothing but opinions may be their raw data.
		onlyOpinions := len(f.files) == 1 && f.files[opinionsFile] != "" && f.similarNames[timeseriesFile] == ""
		if onlyOpinions && hasSeries() {
			read[i].warnings = []fileWarning{{skippedFolder, f.name(), "add a " + metaFile + " to make its opinions a case"}}
		} else {
			read[i] = s.readCase(f)
		}
		if spent.Add(bytesToEvaluate(read[i].Case)) > s.memoryBytes.Max {
			return &InputError{Problems: problemIn(dir, s.memoryBytes.Exceeded(0, "the cases would take more than %d bytes of memory to evaluate"))}
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(read, func(r caseResult) bool { return r.isCase }) {
		if !top.isCase() {
			return nil, nil, &InputError{Problems: problemIn(dir, noCases(top))}
		}
		read = []caseResult{s.readCase(top)}
	}
	return s.collectCases(read)
}

// bytesToEvaluate is about the memory that a PVU run takes for a case. Even a short one has its share of the reports.
func bytesToEvaluate(c forecast.Case) int64 {
	const pointBytes, cellBytes, leastPoints = 350, 35, 400
	return int64(pointBytes*max(leastPoints, len(c.Values))) + cellBytes*int64(len(c.Values)*len(c.Columns)+len(c.Edges))
}

// problemIn describes what is wrong with a whole file or folder.
func problemIn(path string, err error) []Problem {
	return []Problem{newProblem(forecast.Position{File: path}, "", "", err)}
}

// caseRoot lets a case be named by one of its files.
func caseRoot(path string) string {
	if _, exact := caseFileName(filepath.Base(path)); exact {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return filepath.Dir(path)
		}
	}
	return path
}

func noCases(top folder) error {
	const cause = "no case folder is here"
	for _, path := range top.subfolders {
		if holdsCases(listFolder(path), timeseriesFile, opinionsFile) {
			return invalid.New(cause, fmt.Sprintf("name %s, which holds some", path))
		}
	}
	return invalid.New(cause, "name a folder that holds "+timeseriesFile+" or "+opinionsFile+", or a folder of such folders")
}

// holdsCases reports whether a subfolder has one of the named files.
func holdsCases(f folder, names ...string) bool {
	return slices.ContainsFunc(f.subfolders, func(path string) bool {
		files := listFolder(path).files
		return slices.ContainsFunc(names, func(name string) bool { return files[name] != "" })
	})
}

// A caseResult is the case, problems and warnings of one folder.
type caseResult struct {
	forecast.Case
	path     string
	isCase   bool
	problems []Problem
	warnings []fileWarning
}

func (s *settings) readCase(f folder) caseResult {
	r := caseResult{path: f.path, isCase: f.isCase()}
	if !r.isCase {
		r.warnings = []fileWarning{{skippedFolder, f.name(), ""}}
		if holdsCases(f, timeseriesFile, opinionsFile) {
			r.warnings[0].detail = "it holds cases one level further down"
		}
		return r
	}
	if err := f.check(); err != nil {
		r.problems = problemIn(f.path, err)
		return r
	}
	series := readPart(s, &r, f, timeseriesFile, parseTimeseries)
	if f.files[timeseriesFile] == "" {
		series = readPart(s, &r, f, opinionsFile, parseOpinionSeries)
	}
	r.Absent = slices.Clone(requiredMeta)
	if f.files[metaFile] != "" {
		r.Case = readPart(s, &r, f, metaFile, parseMeta)
	}
	r.Series, r.ID = series, cmp.Or(r.ID, f.name())
	r.Interventions = readPart(s, &r, f, interventionsFile, parseInterventions)
	network := readPart(s, &r, f, networkFile, parseNetwork)
	r.Nodes, r.Edges = network.Nodes, network.Edges
	if len(r.Absent) > 0 {
		r.warnings = append(r.warnings, fileWarning{kind: missingMetadata, detail: strings.Join(r.Absent, ", ")})
	}
	for _, name := range []string{metaFile, interventionsFile, networkFile} {
		if near := f.similarNames[name]; near != "" && f.files[name] == "" {
			r.warnings = append(r.warnings, fileWarning{kind: skippedFile, detail: shorten(near) + " is not " + name})
		}
	}
	for i := range r.warnings {
		r.warnings[i].subject = r.ID
	}
	return r
}

// readPart parses one file of a case, if the case has it.
func readPart[T any](s *settings, r *caseResult, f folder, name string, parse func(*inputFile, []byte) T) (value T) {
	if path := f.files[name]; path != "" {
		file, size := s.inputFile(path), s.tableBytes
		if strings.HasSuffix(name, ".json") {
			size = s.metadataBytes
		}
		value = parseFile(file, size, parse)
		r.problems, r.warnings = append(r.problems, file.problems.list...), append(r.warnings, file.warnings...)
	}
	return value
}

func (s *settings) collectCases(read []caseResult) ([]forecast.Case, []forecast.Warning, error) {
	folders := map[string]string{}
	var failures [][]Problem
	for _, r := range read {
		if other, taken := folders[r.ID]; taken && r.ID != "" {
			err := invalid.New(other+" has the same id", "give each case its own")
			r.problems = append(r.problems, newProblem(forecast.Position{File: r.path}, "case_id", r.ID, err))
		}
		folders[r.ID] = r.path
		if len(r.problems) > 0 {
			failures = append(failures, r.problems)
		}
	}
	if failures != nil {
		return nil, nil, problemsOfEachCase(failures, s.maxProblems)
	}
	slices.SortStableFunc(read, func(a, b caseResult) int { return cmp.Compare(a.ID, b.ID) })
	var cases []forecast.Case
	var warnings []fileWarning
	for _, r := range read {
		warnings = append(warnings, r.warnings...)
		if r.isCase {
			cases = append(cases, r.Case)
		}
	}
	return cases, groupWarnings(warnings), nil
}

// problemsOfEachCase lists problems of as many cases as fit, so that one bad file
// does not hide the others.
func problemsOfEachCase(failures [][]Problem, room int) *InputError {
	e := new(InputError)
	for i, problems := range failures {
		share := min(len(problems), max(1, room-(len(failures)-1-i)), room)
		e.Problems, room = append(e.Problems, problems[:share]...), room-share
		e.Truncated = e.Truncated || share < len(problems)
	}
	return e
}

const (
	timeseriesFile    = "timeseries.csv"
	opinionsFile      = "opinions.csv"
	metaFile          = "meta.json"
	interventionsFile = "interventions.json"
	networkFile       = "network.csv"
)

// A folder is a folder's listing, sorted by what each entry is to a case.
type folder struct {
	path string
	// files has the path of each file of a case, by its standard name.
	files map[string]string
	// similarNames has the other files that are named like one, by that one's standard name.
	similarNames map[string]string
	subfolders   []string
	err          error
}

// isSystemFile reports whether a system or a tool, not the user, made an entry.
func isSystemFile(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") ||
		slices.Contains([]string{"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "lost+found"}, strings.ToLower(name))
}

func listFolder(path string) folder {
	f := folder{path: path, files: map[string]string{}, similarNames: map[string]string{}}
	var entries []fs.DirEntry
	entries, f.err = os.ReadDir(path)
	for _, entry := range entries {
		if isSystemFile(entry.Name()) {
			continue
		}
		child, kind := filepath.Join(path, entry.Name()), entry.Type()
		if kind&fs.ModeSymlink != 0 {
			// A broken link counts as a folder, and so is reported when that is read.
			kind = fs.ModeDir
			if info, err := os.Stat(child); err == nil {
				kind = info.Mode().Type()
			} else if name, exact := caseFileName(entry.Name()); name != "" && exact {
				kind = 0
			}
		}
		if kind.IsDir() {
			f.subfolders = append(f.subfolders, child)
		} else {
			f.addFile(child, kind.IsRegular())
		}
	}
	return f
}

func (f *folder) addFile(path string, regular bool) {
	name, exact := caseFileName(filepath.Base(path))
	switch {
	case name == "":
	case !exact || !regular: // opening a pipe would wait for ever
		f.similarNames[name] = filepath.Base(path)
	case f.files[name] != "":
		cause := fmt.Sprintf("both %q and %q could be the case's %s", filepath.Base(f.files[name]), filepath.Base(path), name)
		f.err = invalid.New(cause, "keep one of them")
	default:
		f.files[name] = path
	}
}

// caseFileName returns the file of a case that a name is, or is only like.
func caseFileName(name string) (proper string, exact bool) {
	key := strings.TrimSuffix(nameKey(name), "gz")
	for _, proper := range []string{timeseriesFile, opinionsFile, metaFile, interventionsFile, networkFile} {
		stem, extension, _ := strings.Cut(proper, ".")
		if rest, ok := strings.CutPrefix(key, stem); ok {
			return proper, rest == extension || extension == "csv" && rest == "tsv"
		}
	}
	return "", false
}

// isCase reports whether the folder was meant as a case, even if it cannot be read as one.
func (f folder) isCase() bool {
	return f.err != nil || len(f.files) > 0 || f.similarNames[timeseriesFile] != ""
}

func (f folder) name() string {
	path, err := filepath.Abs(f.path)
	if err != nil {
		path = f.path
	}
	return normalize(strings.ToValidUTF8(filepath.Base(path), "\uFFFD"))
}

// check says why the folder cannot be read as a case.
func (f folder) check() error {
	switch near := f.similarNames[timeseriesFile]; {
	case f.err != nil, f.files[timeseriesFile] != "":
		return f.err
	case near != "":
		return invalid.New(fmt.Sprintf("the case has %q but no %s", near, timeseriesFile), "save the series as CSV under that name")
	case f.files[opinionsFile] != "":
		return nil
	}
	return invalid.New("the case has no "+timeseriesFile,
		"add one with the columns date and P, or an "+opinionsFile+" with date and opinion, or move the folder away")
}

// WriteCases writes a folder in dir for each case. The folder is named for
// the id, made safe; meta.json keeps the id itself. A case that is already there
// is replaced, and nothing is written unless every case is valid.
func WriteCases(dir string, cases []forecast.Case) error {
	var files []safefile.File
	var stale []string
	ids := map[string]bool{}
	for _, c := range cases {
		c.ID = normalize(c.ID)
		if ids[c.ID] {
			return invalid.Errorf("two cases have the id %q: give each case its own", c.ID)
		}
		ids[c.ID] = true
		if err := c.Validate(); err != nil {
			return err
		}
		folder := wording.FileName(c.ID)
		parts, err := caseFiles(c, folder)
		if err != nil {
			return invalid.Errorf("case %q: %w", c.ID, err)
		}
		files = append(files, parts...)
		if len(c.Nodes) == 0 {
			stale = append(stale, path.Join(folder, networkFile))
		}
		if _, err := os.Lstat(filepath.Join(dir, folder)); err == nil {
			if err := safefile.Case.Check(filepath.Join(dir, folder)); err != nil {
				return err
			}
		}
	}
	if err := safefile.CheckPlace(dir); err != nil {
		return err
	}
	return safefile.WriteDir(dir, files, stale...)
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
	if err != nil {
		return nil, err
	}
	files := []safefile.File{
		{Name: path.Join(folder, timeseriesFile), Data: formatTimeseries(c.Series)},
		{Name: path.Join(folder, metaFile), Data: meta},
		{Name: path.Join(folder, interventionsFile), Data: interventions},
	}
	if len(c.Nodes) > 0 {
		files = append(files, safefile.File{Name: path.Join(folder, networkFile), Data: formatNetwork(c.Nodes, c.Edges)})
	}
	return files, nil
}

// checkWritable refuses a valid case that its files could not hold.
func checkWritable(c forecast.Case) error {
	if len(c.Dates) == 0 {
		return invalid.Errorf("the series is empty: give it at least one value")
	}
	unwritable := func(i forecast.Intervention) bool { return !writable(i.Date) || !writable(i.Announced) }
	if !writable(c.Dates[0]) || !writable(c.Dates[len(c.Dates)-1]) || slices.ContainsFunc(c.Interventions, unwritable) {
		return invalid.Errorf("a date lies outside the years 0 to 9999: correct it")
	}
	for _, column := range c.Columns {
		if name := normalize(column.Name); isUnnamed(name) || name == dateColumn[0] || name == valueColumn[0] {
			return invalid.Errorf("a column cannot be named %q: rename it", column.Name)
		}
		if slices.ContainsFunc(column.Values, func(v float64) bool { return math.IsInf(v, 0) }) {
			return invalid.Errorf("column %q holds an infinite value: mark a gap with NaN", column.Name)
		}
	}
	if slices.ContainsFunc(c.Nodes, func(node string) bool { return normalize(node) == "" }) {
		return invalid.Errorf("a node has no name: name it or leave it out")
	}
	return nil
}

// writable reports whether t has a year of four digits.
func writable(t time.Time) bool { return 0 <= t.UTC().Year() && t.UTC().Year() <= 9999 }
