package casefmt

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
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
	read := make([]caseReading, len(top.subfolders))
	err = parallel.For(ctx, len(read), s.workers, func(_, i int) error {
		read[i] = s.readCase(listFolder(top.subfolders[i]))
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(read, func(r caseReading) bool { return r.isCase }) {
		if !top.isCase() {
			problem := newProblem(forecast.Position{File: dir}, "", "", noCases(top))
			return nil, nil, &InputError{Problems: []Problem{problem}}
		}
		read = []caseReading{s.readCase(top)}
	}
	return s.gather(read)
}

// caseRoot lets a case be named by one of its files.
func caseRoot(path string) string {
	if _, exact := properName(filepath.Base(path)); exact {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return filepath.Dir(path)
		}
	}
	return path
}

func noCases(top folder) error {
	const cause = "no case folder is here"
	for _, path := range top.subfolders {
		if holdsCases(listFolder(path)) {
			return invalid.New(cause, fmt.Sprintf("name %s, which holds some", path))
		}
	}
	return invalid.New(cause, "name a folder that holds "+timeseriesFile+", or a folder of such folders")
}

func holdsCases(f folder) bool {
	return slices.ContainsFunc(f.subfolders, func(path string) bool { return listFolder(path).files[timeseriesFile] != "" })
}

// A caseReading is what came of one folder.
type caseReading struct {
	forecast.Case
	path     string
	isCase   bool
	problems []Problem
	remarks  []remark
}

func (s *settings) readCase(f folder) caseReading {
	r := caseReading{path: f.path, isCase: f.isCase()}
	if !r.isCase {
		r.remarks = []remark{{skippedFolder, f.name(), ""}}
		if holdsCases(f) {
			r.remarks[0].detail = "it holds cases one level further down"
		}
		return r
	}
	if err := f.flaw(); err != nil {
		r.problems = []Problem{newProblem(forecast.Position{File: f.path}, "", "", err)}
		return r
	}
	series := readPart(s, &r, f, timeseriesFile, parseTimeseries)
	if r.Case = withoutMeta(); f.files[metaFile] != "" {
		r.Case = readPart(s, &r, f, metaFile, parseMeta)
	}
	r.Series, r.ID = series, cmp.Or(r.ID, f.name())
	r.Interventions = readPart(s, &r, f, interventionsFile, parseInterventions)
	r.Nodes = readPart(s, &r, f, networkFile, parseNetwork)
	if len(r.Absent) > 0 {
		r.remarks = append(r.remarks, remark{topic: missingMetadata, detail: strings.Join(r.Absent, ", ")})
	}
	for _, name := range []string{metaFile, interventionsFile, networkFile} {
		if near := f.nearMisses[name]; near != "" && f.files[name] == "" {
			r.remarks = append(r.remarks, remark{topic: skippedFile, detail: shorten(near) + " is not " + name})
		}
	}
	for i := range r.remarks {
		r.remarks[i].subject = r.ID
	}
	return r
}

// readPart parses one file of a case, if the case has it.
func readPart[T any](s *settings, r *caseReading, f folder, name string, parse func(*source, []byte) T) (value T) {
	if path := f.files[name]; path != "" {
		file, size := s.source(path), s.tableBytes
		if strings.HasSuffix(name, ".json") {
			size = s.metadataBytes
		}
		value = parseFile(file, size, parse)
		r.problems, r.remarks = append(r.problems, file.problems.list...), append(r.remarks, file.remarks...)
	}
	return value
}

func (s *settings) gather(read []caseReading) ([]forecast.Case, []forecast.Warning, error) {
	folders := map[string]string{}
	var failures [][]Problem
	for _, r := range read {
		if other, taken := folders[r.ID]; taken && r.ID != "" {
			r.problems = append(r.problems, newProblem(forecast.Position{File: r.path}, "case_id", r.ID, invalid.New(other+" has the same id", "give each case its own")))
		}
		if folders[r.ID] = r.path; len(r.problems) > 0 {
			failures = append(failures, r.problems)
		}
	}
	if failures != nil {
		return nil, nil, shareOut(failures, s.maxProblems)
	}
	slices.SortStableFunc(read, func(a, b caseReading) int { return cmp.Compare(a.ID, b.ID) })
	var cases []forecast.Case
	var remarks []remark
	for _, r := range read {
		if remarks = append(remarks, r.remarks...); r.isCase {
			cases = append(cases, r.Case)
		}
	}
	return cases, warnings(remarks), nil
}

// shareOut lists problems of as many cases as fit, so that one ruined file
// does not hide the others.
func shareOut(failures [][]Problem, room int) *InputError {
	e := new(InputError)
	for i, problems := range failures {
		share := min(len(problems), max(1, room-(len(failures)-1-i)), room)
		e.Problems, room = append(e.Problems, problems[:share]...), room-share
		e.Truncated = e.Truncated || share < len(problems)
	}
	return e
}
