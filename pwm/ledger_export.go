package pwm

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// An Export says what [Ledger.Export] wrote.
type Export struct {
	Status LedgerStatus `json:"status"`
	// Private means that questions, notes, reasons, and all labels but
	// PublicLabels are ids. If it is false, they are all in clear.
	Private      bool     `json:"private"`
	PublicLabels []string `json:"public_labels"`
	// Participants, Tasks and Systems are the names that are in clear either way.
	Participants []string `json:"participants"`
	Tasks        []string `json:"tasks"`
	Systems      []string `json:"systems"`
}

// Export checks the ledger, and writes into dir what a scorer needs: the log and
// its checkpoint, without any key or table of labels. It replaces only an earlier
// export of this ledger, wholly or not at all. Like [Ledger.Checkpoint], it makes a ledger final whose
// study is over.
func (l *Ledger) Export(ctx context.Context, dir string) (*Export, error) {
	if dir == "" {
		return nil, invalid.Errorf("the export has no folder: name one")
	}
	if err := l.locked(ctx, false, func() error { return l.log.CheckExport(dir) }); err != nil {
		return nil, err
	}
	if _, err := l.Checkpoint(ctx); err != nil {
		return nil, err
	}
	var export *Export
	// The writer's lock keeps two exports from staging the same files.
	err := l.locked(ctx, l.log.HasKey(), func() error {
		if l.book.Unredacted != nil {
			return invalid.Errorf("an erasure was interrupted, and its records are still in %s: repeat it before you export", l.dir())
		}
		export = l.describeExport()
		return l.log.Export(ctx, dir)
	})
	if err != nil {
		return nil, err
	}
	return export, nil
}

func (l *Ledger) describeExport() *Export {
	tasks, systems := map[string]bool{}, map[string]bool{}
	for _, m := range l.book.Members {
		for _, in := range m.Instances {
			tasks[in.Task] = true
			for _, f := range in.Forecasts {
				systems[systemOf(f.Forecast).String()] = true
			}
		}
	}
	return &Export{
		Status: l.status(), Private: l.study.Private, PublicLabels: slices.Clone(l.study.PublicLabels),
		Participants: slices.Sorted(maps.Keys(l.book.ByID)), Tasks: slices.Sorted(maps.Keys(tasks)), Systems: slices.Sorted(maps.Keys(systems)),
	}
}

// WriteText says what the export holds, for whoever is about to hand it over.
func (e *Export) WriteText(w io.Writer) error {
	forecasts, outcomes := wording.Count(e.Status.Forecasts, "forecast"), wording.Count(e.Status.Outcomes, "outcome")
	verdict := report.Verdict{Headline: "The export holds " + forecasts + " and " + outcomes + "."}
	if !e.Status.Final {
		verdict.Details = []string{"The ledger is not final, so its result will be interim."}
	}
	var facts report.Facts
	facts.Add("Participants", wording.Join(e.Participants, 20))
	facts.Add("Tasks", joinAll(e.Tasks))
	facts.Add("Systems", joinAll(e.Systems))
	facts.Add("Labels", joinAll(e.PublicLabels))
	facts.Add("Figures", "the study's settings, all times, every probability, and which answer came true")
	readable, hidden := report.Section{Title: "In clear"}, report.Section{Title: "Kept at home"}
	if e.Private {
		hidden.Summarize(report.Paragraph("Questions, private labels, notes and reasons. The export has ids for them, which show when a person's text recurs."))
	} else {
		facts.Add("Texts", "every question, answer label, note and reason, since the study is not private")
	}
	readable.Summarize(facts)
	return report.Document{Verdict: verdict, Sections: []report.Section{readable, hidden}}.WriteText(w)
}
