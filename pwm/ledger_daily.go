package pwm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pwm/internal/ledger"
)

// Outcomes returns the ledger's outcomes for a [Timeline]: as amended, without
// the voided ones, and with the plain labels of a private ledger.
func (l *Ledger) Outcomes(ctx context.Context) ([]forecast.Outcome, error) {
	return reading(ctx, l, l.plainOutcomes)
}

func (l *Ledger) plainOutcomes() (outcomes []forecast.Outcome, err error) {
	labels := l.book.Labels()
	for _, in := range l.book.Instances() {
		if in.Current != nil && !in.Voided {
			outcome, err := labels.Plain(in, in.Current)
			if err != nil {
				return nil, err
			}
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes, nil
}

// readLedgerOutcomes is a [recordSource].
func readLedgerOutcomes(ctx context.Context, dir string, format casefmt.Options, add func(forecast.Outcome) error) ([]forecast.Warning, error) {
	l, err := OpenLedger(ctx, dir, LedgerOptions{Workers: format.Workers})
	if err != nil {
		return nil, err
	}
	outcomes, err := l.Outcomes(ctx)
	for i := 0; err == nil && i < len(outcomes); i++ {
		err = add(outcomes[i])
	}
	return nil, err
}

// An Agenda is the work that a ledger is waiting for. It holds plain questions,
// and is for the operator alone. Each list has the earliest deadline first.
type Agenda struct {
	// Time is the ledger's time.
	Time time.Time `json:"time"`
	// Unsealed instances lack the forecast of an entrant or a baseline, which can still be sealed.
	Unsealed []OpenInstance `json:"unsealed"`
	// The others have no outcome. Pending ones are within their horizon, Due ones
	// up to a day past it, and Overdue ones later than that.
	Pending []OpenInstance `json:"pending"`
	Due     []OpenInstance `json:"due"`
	Overdue []OpenInstance `json:"overdue"`
	// Missed counts the scheduled questions that no model forecast in time, from each person's first forecast on.
	Missed int `json:"missed"`
	// Unasked lists those on the roster who have no forecast in this ledger,
	// as far as it may hold them.
	Unasked []string `json:"unasked"`
	// FinalAt is when a checkpoint will make the ledger final; zero if the study has no end.
	FinalAt time.Time `json:"final_at,omitzero"`
	Final   bool      `json:"final"`
}

// An OpenInstance is an instance with a forecast and no outcome.
type OpenInstance struct {
	// Ref is its forecast_ref.
	Ref      string `json:"ref"`
	Question string `json:"question"`
	// Deadline is the last moment to seal for an unsealed instance, and else the horizon's end.
	Deadline time.Time `json:"deadline"`
	// Entrants are those that have yet to forecast an unsealed instance, and then
	// such baselines, without a tier.
	Entrants []SystemID `json:"entrants,omitempty"`
}

// Agenda lists what is due, pending and overdue. An outcome that is marked
// unresolved closes its instance.
func (l *Ledger) Agenda(ctx context.Context) (*Agenda, error) {
	return reading(ctx, l, func() (*Agenda, error) {
		a, labels := &Agenda{Time: l.now(), FinalAt: l.book.FinalAt(), Final: l.book.Final()}, l.book.Labels()
		a.Missed = l.missed(a.Time)
		for _, in := range l.book.Instances() {
			if in.IsOpen() {
				blank, err := labels.Plain(in, in.Blank())
				if err != nil {
					return nil, err
				}
				a.add(in, blank.Question, l.study)
			}
		}
		for _, m := range l.book.Members[:l.book.RosterSize] {
			if m.Forecasts == 0 && l.book.MayHold(m) {
				a.Unasked = append(a.Unasked, m.ID)
			}
		}
		for _, list := range [][]OpenInstance{a.Unsealed, a.Pending, a.Due, a.Overdue} {
			slices.SortFunc(list, func(x, y OpenInstance) int { return cmp.Or(x.Deadline.Compare(y.Deadline), cmp.Compare(x.Ref, y.Ref)) })
		}
		return a, nil
	})
}

// indexIn returns the place of the system's forecast among those of an instance, or -1.
func (id SystemID) indexIn(in *ledger.Instance) int {
	return slices.IndexFunc(in.Forecasts, func(f ledger.Sealed) bool { return systemOf(f.Forecast) == id })
}

func (a *Agenda) add(in *ledger.Instance, question string, study Study) {
	first := in.Forecasts[0].Forecast
	open := OpenInstance{Ref: first.Ref(), Question: question, Deadline: in.HorizonEnd()}
	switch past := a.Time.Sub(open.Deadline); {
	case past < 0:
		a.Pending = append(a.Pending, open)
	case past <= ledger.ResolveWithin:
		a.Due = append(a.Due, open)
	default:
		a.Overdue = append(a.Overdue, open)
	}
	open.Deadline = ledger.SealDeadline(first)
	open.Entrants = slices.DeleteFunc(slices.Clone(study.Entrants), func(id SystemID) bool { return id.indexIn(in) >= 0 })
	for _, model := range study.Baselines {
		if !slices.ContainsFunc(in.Forecasts, func(f ledger.Sealed) bool { return f.Model == model }) {
			open.Entrants = append(open.Entrants, SystemID{Model: model})
		}
	}
	if len(open.Entrants) > 0 && !a.Time.After(open.Deadline) {
		a.Unsealed = append(a.Unsealed, open)
	}
}

// WriteText writes the agenda for a terminal.
func (a *Agenda) WriteText(w io.Writer) error {
	var verdict report.Verdict
	verdict.Headline = fmt.Sprintf("At %s: %d overdue, %d due and %d pending.",
		a.Time.Format(time.RFC3339), len(a.Overdue), len(a.Due), len(a.Pending))
	if a.Missed > 0 {
		verdict.Details = append(verdict.Details,
			fmt.Sprintf("Scheduled questions missed so far: %d. Check that the tick runs, and that its models reply in time.", a.Missed))
	}
	if len(a.Unasked) > 0 {
		verdict.Details = append(verdict.Details, "This ledger has no forecast yet for "+wording.Quoted(a.Unasked)+".")
	}
	switch {
	case a.Final:
		verdict.Details = append(verdict.Details, "The ledger is final.")
	case a.FinalAt.IsZero():
	case a.Time.Before(a.FinalAt):
		verdict.Details = append(verdict.Details, "From "+a.FinalAt.Format(time.RFC3339)+", a checkpoint will make the ledger final.")
	default:
		verdict.Details = append(verdict.Details, "The study is over: enter the last outcomes, and make a checkpoint to make the ledger final.")
	}
	return report.Document{Verdict: verdict, Sections: []report.Section{
		agendaSection("Forecasts to seal", "by", a.Unsealed),
		agendaSection("Overdue: over a day past the horizon", "ended", a.Overdue),
		agendaSection("Due: resolve within a day of the horizon", "ended", a.Due),
		agendaSection("Pending", "ends", a.Pending),
	}}.WriteText(w)
}

func agendaSection(title, deadline string, instances []OpenInstance) report.Section {
	var list report.List
	for _, in := range instances {
		item := fmt.Sprintf("%s (%s %s): %s", in.Ref, deadline, in.Deadline.Format(time.RFC3339), in.Question)
		if len(in.Entrants) > 0 {
			item += " Waiting for " + joinAll(namesOf(in.Entrants)) + "."
		}
		list = append(list, item)
	}
	section := report.Section{Title: title}
	section.Summarize(list)
	return section
}
