package pwm

import (
	"context"
	"strings"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// Answer is [Ledger.Resolve] for rows that give only an instance and its answer,
// which are dated at the ledger's time. An answer that is there already counts as
// repeated, so a survey's whole table can be given each day. A warning counts the
// rows that are passed over: those with no answer, and those of a scheduled
// question that this ledger never sealed, such as another client's.
func (l *Ledger) Answer(ctx context.Context, rows []casefmt.AnswerRow) (Ack, error) {
	return l.write(ctx, func(batch *ledgerBatch) error {
		b := answerBatch{ledgerBatch: batch, given: map[*ledger.Instance]string{}}
		for i, row := range rows {
			if err := b.addRow(batchPlace{i, row.Ref, row.Position}, row); err != nil {
				return err
			}
		}
		b.warnings.addIf(b.blank > 0, "no_answer", "rows with no answer, which were passed over: %d", b.blank)
		b.warnings.addIf(b.others > 0, "other_ledger", "rows about people whom other ledgers hold, which were passed over: %d", b.others)
		b.warnings.addIf(len(b.unsealed) > 0, "outcome_without_forecast",
			"rows of scheduled questions that have no forecast, which were passed over: %s", wording.Quoted(b.unsealed))
		return nil
	})
}

type answerBatch struct {
	*ledgerBatch
	given map[*ledger.Instance]string
	// These are the rows that were passed over.
	blank, others int
	unsealed      []string
}

// addRow adds a row to the batch or to its refusals. An error is the ledger's fault.
func (b *answerBatch) addRow(place batchPlace, row casefmt.AnswerRow) error {
	in := b.book.Find(row.Ref)
	if in == nil || len(in.Forecasts) == 0 {
		b.passOver(place, row)
		return nil
	}
	m := b.book.ByID[in.Forecasts[0].ParticipantID]
	if err := b.labels.Load(m); err != nil {
		return err
	}
	outcome, err := blankOutcome(m, in, b.labels)
	if err != nil {
		return err
	}
	outcome.Answer, err = row.Among(outcome.Answers)
	switch {
	case err != nil:
		b.refuse(place, m, ledger.Violationf("malformed", "%v", err))
		return nil
	case outcome.Answer == "":
		b.blank++
		return nil
	case b.given[in] != "" && b.given[in] != outcome.Answer:
		b.refuse(place, m, ledger.Violationf("conflict", "an earlier row gives this instance the answer %q: keep the right row", b.given[in]))
		return nil
	}
	b.given[in] = outcome.Answer
	outcome.Resolved, outcome.ResolutionTime = true, b.ack.Time.In(outcome.ForecastTime.Location())
	if b.has(m, in, outcome.Answer) {
		b.ack.Repeated++
		return nil
	}
	entry, err := ledger.OutcomeEntry(outcome)
	if err != nil {
		b.refuse(place, m, ledger.Violationf("malformed", "%v", err))
		return nil
	}
	return b.offer(place, entry)
}

// blankOutcome returns an unresolved outcome of an instance that has a forecast, with plain answers.
func blankOutcome(m *ledger.Member, in *ledger.Instance, labels *ledger.Labels) (forecast.Outcome, error) {
	sealed := in.Forecasts[0]
	return labels.Outcome(m, forecast.Outcome{ParticipantID: m.ID, Task: in.Task, ForecastTime: sealed.Time, Answers: sealed.Answers})
}

// has reports whether an instance has this answer, as first entered or as amended.
func (b *answerBatch) has(m *ledger.Member, in *ledger.Instance, answer string) bool {
	first, _ := in.Unedited()
	amended, _ := in.Corrected()
	is := func(sealed *forecast.Outcome) bool {
		plain, err := b.labels.Outcome(m, *sealed)
		return err == nil && plain.Answer == answer
	}
	return in.Resolved() && (is(first) || is(amended))
}

// passOver counts a row that matches no forecast, or refuses it if its forecast_ref looks mistyped.
func (b *answerBatch) passOver(place batchPlace, row casefmt.AnswerRow) {
	switch m := b.scheduledFor(protocol.NormalName(row.Ref)); {
	case m != nil && !b.book.MayHold(m):
		b.others++
	case row.Outcome == "":
		b.blank++
	case m != nil:
		b.unsealed = append(b.unsealed, row.Ref)
	default:
		b.refuse(place, nil, ledger.Violationf("conflict", "the ledger has no forecast of this instance: "+
			"give the forecast_ref as status lists it, or delete the row"))
	}
}

// scheduledFor returns the member of a forecast_ref that the schedule has asked by now, or nil.
func (b *answerBatch) scheduledFor(ref string) *ledger.Member {
	for _, m := range b.book.Members {
		rest, isTheirs := strings.CutPrefix(ref, m.ID+"-")
		if !isTheirs || m.Erased {
			continue
		}
		for _, q := range b.schedule.questions {
			text, isOfTask := strings.CutSuffix(rest, "-"+q.Task)
			at, err := casefmt.ParseTime(text, casefmt.Options{})
			if !isOfTask || err != nil || at.After(b.ack.Time) {
				continue
			}
			if _, asked := b.schedule.question(q.Task, at); asked {
				return m
			}
		}
	}
	return nil
}
