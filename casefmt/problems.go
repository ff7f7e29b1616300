package casefmt

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A Problem is one thing wrong in a file. Only Cause is always set.
type Problem struct {
	File string
	Line int
	// Field is the column or the JSON key, and Value the start of what it holds.
	Field string
	Value string
	// Cause says what is wrong, and Remedy what to do. Where Err is set, Cause
	// may say both.
	Cause  string
	Remedy string
	// Err is the error of the file system or of the caller's callback, if one
	// of them found the problem.
	Err error
}

// String returns the problem on one line, with control characters escaped.
func (p Problem) String() string {
	subject := p.Field
	if p.Value != "" {
		subject = strings.TrimSpace(fmt.Sprintf("%s %q", p.Field, p.Value))
	}
	parts := []string{forecast.Position{File: p.File, Line: p.Line}.String(), subject, p.Cause, p.Remedy}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return wording.Terminal(strings.Join(parts, ": "))
}

// An InputError lists what is wrong with the files given to a reader, in the
// order of files and lines. It matches [forecast.ErrInvalid].
type InputError struct {
	Problems []Problem
	// Truncated is set when there are more problems than [Limits] lets it list.
	Truncated bool
}

// Error returns one line for each problem.
func (e *InputError) Error() string {
	if len(e.Problems) == 1 && !e.Truncated {
		return e.Problems[0].String()
	}
	var b strings.Builder
	b.WriteString("problems in the input:")
	for _, p := range e.Problems {
		b.WriteString("\n  " + p.String())
	}
	if e.Truncated {
		b.WriteString("\n  and more; Limits.Problems sets how many are listed")
	}
	return b.String()
}

// Unwrap returns [forecast.ErrInvalid] and the Err of each problem that has one.
func (e *InputError) Unwrap() []error {
	causes := []error{forecast.ErrInvalid}
	for _, p := range e.Problems {
		if p.Err != nil {
			causes = append(causes, p.Err)
		}
	}
	return causes
}

const maxValueRunes = 80

// newProblem describes err, which was found at a place that it may refine.
func newProblem(at forecast.Position, field, value string, err error) Problem {
	p := Problem{File: at.File, Line: at.Line, Field: shorten(field), Value: shorten(value)}
	if f, ok := err.(*invalid.Problem); ok {
		p.Line, p.Cause, p.Remedy = cmp.Or(f.Line, at.Line), f.Cause, f.Remedy
		return p
	}
	p.Err, p.Cause = err, strings.TrimPrefix(err.Error(), at.String()+": ")
	if path, ok := err.(*fs.PathError); ok {
		p.Cause, p.Remedy = path.Err.Error(), "check the path and its permissions"
		if errors.Is(err, fs.ErrNotExist) {
			p.Cause, p.Remedy = "no such file or folder", "check the path"
		}
	}
	return p
}

// shorten returns a copy of the start of text.
func shorten(text string) string {
	short := fmt.Sprintf("%.*s", maxValueRunes, text)
	if len(short) < len(text) {
		return short + "…"
	}
	return short
}

// A problemList gathers problems, and keeps one past its cap to know that there are more.
type problemList struct {
	list []Problem
	max  int
}

// add reports whether there is room to look for more.
func (l *problemList) add(problems ...Problem) bool {
	for _, p := range problems {
		if !l.full() {
			l.list = append(l.list, p)
		}
	}
	return !l.full()
}

func (l *problemList) full() bool { return len(l.list) > l.max }

func (l *problemList) err() error {
	if len(l.list) == 0 {
		return nil
	}
	return &InputError{Problems: l.list[:min(len(l.list), l.max)], Truncated: l.full()}
}

// A warningKind is a code and its message. Its text has one %s, for where it applies.
type warningKind struct{ code, text string }

var (
	unsortedRows     = &warningKind{"unsorted_rows", "Rows were not in date order and were sorted (%s)."}
	repeatedRows     = &warningKind{"repeated_rows", "Rows that repeat another exactly count once (%s)."}
	droppedRows      = &warningKind{"dropped_rows", "Rows with a missing value were dropped, as asked (%s)."}
	irregularSpacing = &warningKind{"irregular_spacing", "Dates are unevenly spaced, so steps and horizons count observations, not days (%s)."}
	skippedColumn    = &warningKind{"skipped_column", "Columns were left out (%s)."}
	maybeCutShort    = &warningKind{"maybe_cut_short",
		"The last number has fewer decimals than every other and no line end, so check that the file was not cut short (%s)."}
	missingMetadata = &warningKind{"missing_metadata", "meta.json lacks fields that PVU-BS §9 requires, and a level cannot be claimed without them (%s)."}
	nullLikeCluster = &warningKind{"null_like_cluster",
		"A cluster_id is text that reads like no value, yet it groups cases as any id does; write null for no cluster (%s)."}
	skippedFolder = &warningKind{"skipped_folder", "Folders with none of a case's files were not read (%s)."}
	networkLayout = &warningKind{"network_layout",
		"Check that network.csv was read as meant; the header source,target, or node alone, leaves no doubt (%s)."}
	edgesUnread = &warningKind{"edges_unread",
		"Models get the nodes of network.csv and no edge; list the edges known before the test part under source,target,weight (%s)."}
	similarNodes = &warningKind{"similar_nodes", "Nodes that differ only in letter case or punctuation count as different members (%s)."}
	stepNumbers  = &warningKind{"step_numbers",
		"Large whole numbers were read as step numbers; if they are serial dates or Unix times, only their order counts (%s)."}
	skippedFile  = &warningKind{"skipped_file", "Files that are named almost like those of a case were not read; rename them if they should be (%s)."}
	skippedTable = &warningKind{"skipped_file", "Files that are not tables were not read (%s)."}
	unweighted   = &warningKind{"unweighted",
		"No column is named weight, so every row counts alike; rename the column if one of these holds weights (%s)."}
)

// A fileWarning is one place to which a warning applies.
type fileWarning struct {
	kind *warningKind
	// subject is the case, where several are read together.
	subject, detail string
}

// groupWarnings makes one warning of each kind, so that a thousand cases saved
// alike do not give a thousand warnings.
func groupWarnings(warnings []fileWarning) []forecast.Warning {
	var kinds []*warningKind
	places := map[*warningKind][]string{}
	for _, r := range warnings {
		if !slices.Contains(kinds, r.kind) {
			kinds = append(kinds, r.kind)
		}
		place := shorten(r.subject)
		if place != "" && r.detail != "" {
			place += ": "
		}
		places[r.kind] = append(places[r.kind], wording.Terminal(place+r.detail))
	}
	var all []forecast.Warning
	for _, t := range kinds {
		all = append(all, forecast.Warning{Code: t.code, Message: fmt.Sprintf(t.text, wording.List(places[t], "; ", 8))})
	}
	return all
}
