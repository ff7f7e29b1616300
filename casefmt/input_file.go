package casefmt

import (
	"cmp"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/internal/wording"
)

// An inputFile is a file that is read whole, with what was found wrong or odd in it.
type inputFile struct {
	*settings
	path     string
	problems problemList
	warnings []fileWarning
	// reserved is the memory, in bytes, that the tables of forecasts made from it will take.
	reserved float64
}

func (s *settings) inputFile(path string) *inputFile {
	return &inputFile{settings: s, path: path, problems: problemList{max: s.maxProblems}}
}

// readFile runs a parser over the file at path.
func readFile[T any](path string, opts Options, parse func(*inputFile, []byte) T) (T, []forecast.Warning, error) {
	var none T
	settings, err := opts.settings()
	if err != nil {
		return none, nil, err
	}
	s := settings.inputFile(path)
	value := parseFile(s, s.tableBytes, parse)
	if err := s.problems.err(); err != nil {
		return none, nil, err
	}
	return value, groupWarnings(s.warnings), nil
}

func parseFile[T any](s *inputFile, size invalid.Limit, parse func(*inputFile, []byte) T) (value T) {
	text, err := textfile.ReadVerbatim(s.path, size, s.encoding)
	if err != nil {
		s.report(err)
		return value
	}
	value = parse(s, text)
	slices.SortStableFunc(s.problems.list, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return value
}

// fail records a problem, and reports whether there is room to look for more.
func (s *inputFile) fail(line int, field, value string, err error) bool {
	return s.failIn(s.path, line, field, value, err)
}

// failIn is fail for one of several files that are read as one.
func (s *inputFile) failIn(path string, line int, field, value string, err error) bool {
	return !s.problems.full() && s.problems.add(newProblem(forecast.Position{File: path, Line: line}, field, value, err))
}

// report is fail for a problem that is not about one field.
func (s *inputFile) report(err error) bool { return s.fail(0, "", "", err) }

func (s *inputFile) failed() bool { return len(s.problems.list) > 0 }

func (s *inputFile) warn(kind *warningKind, detail string) {
	s.warnings = append(s.warnings, fileWarning{kind: kind, detail: detail})
}

var documentName = regexp.MustCompile(`(?i)^(readme|licen[cs]e|notes|metadata|manifest)|\.(md|rst|pdf|html|png|jpe?g|svg|ya?ml|log|r|py|ipynb)$`)

// isDocument reports whether a file among the parts of some data plainly holds none of it.
func isDocument(entry fs.DirEntry) bool {
	info, err := entry.Info()
	isEmpty := err == nil && info.Size() == 0
	return isEmpty || documentName.MatchString(entry.Name()) || isSystemFile(entry.Name())
}

// unreadPart is the problem of a file that may hold some of a folder's data. A result without it could be wrong.
func unreadPart(formats string) error {
	return invalid.New("the folder's data may go on in this file, which cannot be read",
		"save it as "+formats+"; if it holds none of the data, move it out of the folder")
}

// mapped returns f of each value.
func mapped[T, U any](values []T, f func(T) U) []U {
	results := make([]U, len(values))
	for i, value := range values {
		results[i] = f(value)
	}
	return results
}

var errNoValue = invalid.New("the value is missing", "fill it in")

// normalize returns an id or a label in the form in which it is compared.
func normalize(text string) string {
	return norm.NFC.String(strings.ReplaceAll(wording.Trim(text), "\u00a0", " "))
}

// nameKey makes "Case ID", "caseId" and "case_id" one name.
func nameKey(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == '.' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(wording.Trim(name)))
}
