package pvu

import (
	"io"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
)

// WriteText writes a summary for a terminal: the verdict, the criteria of the
// next level, and the comparison with each baseline.
func (r *Result) WriteText(w io.Writer) error { return r.summaryDocument().WriteText(w) }

// WriteMarkdown writes report.md. Its images are among the [Result.Charts],
// which it expects beside it as charts/NAME.svg.
func (r *Result) WriteMarkdown(w io.Writer) error { return r.document().WriteMarkdown(w) }

// WriteHTML writes report.html: one printable page that needs no script, no
// network and no other file.
func (r *Result) WriteHTML(w io.Writer) error { return r.document().WriteHTML(w) }

// Charts draws the report's charts: "gains", with each unit's gain over naive,
// then "case-ID" for each scored case. An id that is not safe as a file name is
// changed in the chart's Name; its Title is the id itself.
func (r *Result) Charts() []casefmt.Chart { return r.document().Charts() }

func (r *Result) reportFiles() ([]safefile.File, error) { return r.document().Files(r.Tables()) }

// A reporter builds the content of a result's report.
type reporter struct {
	*Result
	warnings *report.Warnings
}

func newReporter(r *Result) reporter { return reporter{r, report.NewWarnings(r.Warnings)} }

// opening is the part of the report whose length does not grow with the cases.
func (b reporter) opening() report.Document {
	return report.Document{Title: "PVU-BS 1.0 report: " + b.Model.Name, Verdict: b.verdict(),
		Sections: []report.Section{b.criteria(), b.claim(), b.comparison()}}
}

func (r *Result) summaryDocument() report.Document { return newReporter(r).opening() }

func (r *Result) document() report.Document {
	b := newReporter(r)
	d := b.opening()
	d.Sections = append(d.Sections, b.accuracy(), b.consistency(), b.independence(), b.units(), b.cases())
	series := b.series()
	d.Sections = append(d.Sections, b.method(), report.Section{Title: "Other warnings"}, series)
	d.Sections[len(d.Sections)-2].Add(b.warnings.Rest())
	return d
}

func (b reporter) alpha() float64 { return b.Config.Statistics.Alpha }

// heldOut names the points that the run was scored on.
func (b reporter) heldOut() string {
	if b.Config.Rehearsal {
		return "validation part"
	}
	return "test part"
}
