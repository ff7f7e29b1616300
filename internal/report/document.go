// Package report holds the content of a report as a [Document], and renders it
// as a terminal summary, Markdown or a self-contained HTML page.
//
// Every string of a document is plain text. Each renderer escapes all of them,
// so the code that builds a report never has to ask which came from a user.
package report

import (
	"slices"

	"github.com/holdout/holdout/internal/chart"
	"github.com/holdout/holdout/internal/wording"
)

// A Document is a verdict and the sections that support it.
type Document struct {
	// Title names the protocol and what was evaluated.
	Title    string
	Verdict  Verdict
	Sections []Section
}

// A Verdict is what a reader should know after ten seconds.
type Verdict struct {
	Status Status
	// Headline is one sentence, and the first line in a terminal.
	Headline string
	Details  []string
}

// A Status is the state of a verdict or a check.
type Status int

// The states.
const (
	Neutral Status = iota
	Met
	Missed
	Undecided
)

// MetIf returns Met or Missed.
func MetIf(met bool) Status {
	if met {
		return Met
	}
	return Missed
}

// A Section is a heading and its blocks. One without blocks is left out.
type Section struct {
	Title  string
	Blocks []Block
	// Folded has a page show only the title until it is clicked.
	Folded bool
}

// Add appends blocks, leaving out those with nothing to show.
func (s *Section) Add(blocks ...Block) {
	for _, b := range blocks {
		if !b.empty() {
			s.Blocks = append(s.Blocks, b)
		}
	}
}

// Summarize adds blocks that the terminal summary shows too.
func (s *Section) Summarize(blocks ...Block) {
	for _, b := range blocks {
		s.Add(summarized{b})
	}
}

// Abridge adds a block that only the terminal summary shows, as the short form
// of one that the other forms show in full.
func (s *Section) Abridge(b Block) { s.Summarize(terminalOnly{b}) }

// A Block is a part of a section.
type Block interface {
	empty() bool
	text(*terminal)
	markdown(*markdown)
	html(*page)
}

type summarized struct{ Block }

type terminalOnly struct{ Block }

func (terminalOnly) markdown(*markdown) {}
func (terminalOnly) html(*page)         {}

// A Heading divides a section.
type Heading string

// A Paragraph is running text.
type Paragraph string

// Caveats qualify the figures just before them.
type Caveats []string

// A List is a set of items.
type List []string

// First keeps n items, and counts the rest.
func (l List) First(n int) List {
	if len(l) <= n {
		return l
	}
	return append(l[:n:n], "The JSON results list "+wording.Int(len(l)-n)+" more.")
}

// Facts are named values.
type Facts []Fact

// A Fact is a named value.
type Fact struct{ Name, Value string }

// Add appends a fact, unless its value is empty.
func (f *Facts) Add(name, value string) {
	if value != "" {
		*f = append(*f, Fact{name, value})
	}
}

// Checks are criteria or gates.
type Checks []Check

// A Check is a requirement and how the run stands against it.
type Check struct {
	Name   string
	Status Status
	// Word is the status in the protocol's terms, such as "met" or "inconclusive".
	Word          string
	Needed, Found string
	// Remedy says what to do about a miss.
	Remedy string
}

// A Tabular is rows of figures already rounded for reading.
type Tabular struct {
	// Title, when set, lets a page fold a long table away under it.
	Title string
	// Folded starts even a short table folded.
	Folded bool
	Header []string
	// Labels is the number of leading columns that hold words and not figures.
	Labels int
	Rows   [][]string
	// Notes stand under the table.
	Notes []string
}

// Add appends a row.
func (t *Tabular) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// A Figure is a chart with the name of its file.
type Figure struct {
	Name string
	chart.Chart
	// Subject is added to the title where the chart stands alone, away from its section.
	Subject string
	// Caption says how to read the chart.
	Caption string
	// Compact, if not nil, stands in for a tall chart on a page, which folds that away below it.
	Compact chart.Drawing
}

// Figures stand side by side where there is room.
type Figures []Figure

// A Gallery is many small charts with one legend. Only a page shows it.
type Gallery []Figure

func (h Heading) empty() bool   { return h == "" }
func (p Paragraph) empty() bool { return p == "" }
func (c Caveats) empty() bool   { return len(c) == 0 }
func (l List) empty() bool      { return len(l) == 0 }
func (f Facts) empty() bool     { return len(f) == 0 }
func (c Checks) empty() bool    { return len(c) == 0 }
func (t Tabular) empty() bool   { return len(t.Rows) == 0 }
func (f Figures) empty() bool   { return len(f) == 0 }
func (g Gallery) empty() bool   { return len(g) == 0 }

// A warning has the shape of stats.Warning, which lies above this package.
type warning = struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Warnings hands out each warning of a result once, so that it can stand
// beside the figure that it qualifies and none is lost.
type Warnings struct{ left []warning }

// NewWarnings holds the warnings of the lists.
func NewWarnings[W ~warning](lists ...[]W) *Warnings {
	all := new(Warnings)
	for _, w := range slices.Concat(lists...) {
		all.left = append(all.left, warning(w))
	}
	return all
}

// Take removes and returns the warnings with any of the codes.
func (w *Warnings) Take(codes ...string) Caveats {
	return w.take(func(code string) bool { return slices.Contains(codes, code) })
}

// Rest removes and returns the warnings that no figure has taken.
func (w *Warnings) Rest() Caveats { return w.take(func(string) bool { return true }) }

// Holds reports whether a warning with the code is still to be taken.
func (w *Warnings) Holds(code string) bool {
	return slices.ContainsFunc(w.left, func(left warning) bool { return left.Code == code })
}

// A thousand files with the same flaw would bury every other warning.
const warningsPerCode = 8

func (w *Warnings) take(wanted func(code string) bool) Caveats {
	var caveats Caveats
	var crowded []string
	seen := map[warning]bool{}
	counts := map[string]int{}
	w.left = slices.DeleteFunc(w.left, func(warning warning) bool {
		if !wanted(warning.Code) {
			return false
		}
		if !seen[warning] {
			seen[warning] = true
			counts[warning.Code]++
			if counts[warning.Code] <= warningsPerCode {
				caveats = append(caveats, Sentence(warning.Message))
			} else if counts[warning.Code] == warningsPerCode+1 {
				crowded = append(crowded, warning.Code)
			}
		}
		return true
	})
	for _, code := range crowded {
		caveats = append(caveats, "The JSON results list "+wording.Int(counts[code]-warningsPerCode)+" more of the kind "+code+".")
	}
	return caveats
}
