package pwm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// Backup copies the ledger with its private files, while writers wait. The folder
// must be new, empty, or an earlier backup, which is brought up to date, erasures
// included. The copy is a working ledger: write to it only once the original is
// lost, or the two will contradict each other's checkpoints.
//
// A person's label file that fails its check against the log never replaces the
// backup's. All else is copied, and the error matches [ErrDamaged].
func (l *Ledger) Backup(ctx context.Context, dir string) error {
	faults, err := reading(ctx, l, func() ([]error, error) {
		faults := l.book.CheckLabels()
		erased := func(member int) bool { return member <= len(faults) && l.book.Members[member-1].Erased }
		bad := func(member int) bool { return member <= len(faults) && faults[member-1] != nil }
		return faults, l.log.Backup(ctx, dir, erased, bad)
	})
	if fault := errors.Join(faults...); err == nil && fault != nil {
		return fmt.Errorf("%s keeps any earlier copy of these files, and has all else up to date:\n%w", dir, fault)
	}
	return err
}

// RecoverLedger mends a copy that took the checkpoint before a write and the log
// after it. It signs the entries that no checkpoint covers, and returns their
// number. It changes nothing unless the ledger then passes [VerifyLedger] with opts.
// The key's holder vouches for those entries by this call, so a published
// checkpoint that covers them is worth giving.
func RecoverLedger(ctx context.Context, dir string, opts VerifyOptions) (recovered int, err error) {
	given, err := opts.evidence(ctx)
	if err != nil {
		return 0, err
	}
	l := newLedger(dir, opts.reader())
	l.log.Recovering = true
	return locked(ctx, l, true, func() (int, error) {
		signed := l.log.Head()
		if _, err := l.verify(given); err != nil {
			return 0, err
		}
		if err := given.checkOwners(signed.Key); err != nil {
			return 0, err
		}
		if err := l.log.Append(ctx, nil); err != nil {
			return 0, err
		}
		return l.book.Entries - signed.Size, nil
	})
}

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
	hasKey, err := reading(ctx, l, func() (bool, error) { return l.log.HasKey(), l.log.CheckExport(dir) })
	if err != nil {
		return nil, err
	}
	if _, err := l.Checkpoint(ctx); err != nil {
		return nil, err
	}
	// The writer's lock keeps two exports from staging the same files.
	return locked(ctx, l, hasKey, func() (*Export, error) {
		if l.book.Unredacted != nil {
			return nil, invalid.Errorf("an erasure was interrupted, and its records are still in %s: repeat it before you export", l.dir())
		}
		if err := l.log.Export(ctx, dir); err != nil {
			return nil, err
		}
		var tasks, systems []string
		for _, in := range l.book.Instances() {
			tasks = append(tasks, in.Task)
			for _, f := range in.Forecasts {
				systems = append(systems, systemOf(f.Forecast).String())
			}
		}
		return &Export{
			Status: l.status(), Private: l.study.Private, PublicLabels: slices.Clone(l.study.PublicLabels),
			Participants: slices.Sorted(maps.Keys(l.book.ByID)), Tasks: nameSet(tasks), Systems: nameSet(systems),
		}, nil
	})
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
