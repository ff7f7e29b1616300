package pwm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// Answer is [Ledger.Resolve] for rows that give only an instance and its answer,
// which are dated at the ledger's time. An answer that is there already counts as
// repeated, so a survey's whole table can be given each day. A warning counts the
// rows that are passed over: those with no answer, those whose horizon has not
// ended, those of a voided instance or an erased person, and those of a scheduled
// question that this ledger never sealed, such as another client's.
func (l *Ledger) Answer(ctx context.Context, rows []casefmt.AnswerRow) (Ack, error) {
	return l.writeRows(ctx, rows, ledger.KindOutcome, "")
}

// AmendAnswers is [Ledger.Amend] for the rows that [Ledger.Answer] takes. It changes
// only the answers that differ, and passes over instances that have none yet.
func (l *Ledger) AmendAnswers(ctx context.Context, rows []casefmt.AnswerRow, reason string) (Ack, error) {
	return l.writeRows(ctx, rows, ledger.KindAmend, reason)
}

func (l *Ledger) writeRows(ctx context.Context, rows []casefmt.AnswerRow, kind, reason string) (Ack, error) {
	return l.write(ctx, func(batch *ledgerBatch) error {
		b := answerBatch{batch, kind, reason, map[*ledger.Instance]string{}, map[string][]batchPlace{}}
		for i, row := range rows {
			if err := ctx.Err(); err != nil {
				return err
			}
			place := batchPlace{i, row.Ref, row.Position}
			if in := l.book.Find(row.Ref); in == nil || len(in.Forecasts) == 0 {
				b.passOver(place, row)
			} else if in.Voided {
				b.remark("", "voided_instance", "rows of voided instances, which were passed over: %[1]d")
			} else if err := b.addRow(place, row, in); err != nil {
				return err
			}
		}
		b.settleStrangers()
		return nil
	})
}

type answerBatch struct {
	*ledgerBatch
	kind, reason string
	given        map[*ledger.Instance]string
	strangers    map[string][]batchPlace // rows by an id that the ledger does not know
}

const noAnswer = "rows with no answer, which were passed over: %[1]d"

// addRow adds a row to the batch or to its refusals. An error is the ledger's fault.
func (b *answerBatch) addRow(place batchPlace, row casefmt.AnswerRow, in *ledger.Instance) error {
	sealed, amending := in.Blank(), b.kind == ledger.KindAmend
	if amending && in.Resolved() {
		sealed = in.Current // an amendment keeps the date and the notes, which a row does not give
	}
	outcome, err := b.labels.Plain(in, sealed)
	if err != nil {
		return err
	}
	answer, err := row.Among(outcome.Answers)
	switch {
	case err != nil:
		b.refuse(place, in.Member, ledger.Violationf("malformed", "%v", err))
		return nil
	case answer == "":
		b.remark("", "no_answer", noAnswer)
		return nil
	case b.given[in] != "" && b.given[in] != answer:
		b.refuse(place, in.Member, fmt.Errorf("an earlier row gives this instance the answer %q: keep the right row", b.given[in]))
		return nil
	}
	b.given[in], outcome.Answer = answer, answer
	switch label := sealed.Answers[slices.Index(outcome.Answers, answer)]; {
	case in.Resolved() && (label == in.Current.Answer || !amending && label == in.Recorded.Answer):
		b.ack.Repeated++
	case amending && !in.Resolved():
		b.remark("", "nothing_to_amend", "rows with no earlier answer to amend, which were passed over: %[1]d; resolve enters them")
	case amending:
		b.offer(place, b.kind, ledger.Content{Outcome: &outcome, Reason: b.reason})
	case b.ack.Time.Before(in.HorizonEnd()):
		b.remark("", "early_answer", "rows whose horizon has not ended, which were passed over: %[1]d; give them again once it has")
	default:
		outcome.Resolved, outcome.ResolutionTime = true, b.ack.Time.In(outcome.ForecastTime.Location())
		b.offer(place, b.kind, ledger.Content{Outcome: &outcome})
	}
	return nil
}

var (
	participantOfRef = regexp.MustCompile(`^(.+?)-\d{4}-\d\d-\d\d[Tt ]`)
	errNoForecast    = errors.New("the ledger has no forecast of this instance: give the forecast_ref as status lists it, or delete the row")
)

// passOver counts a row that matches no forecast, or refuses it if its forecast_ref looks mistyped.
func (b *answerBatch) passOver(place batchPlace, row casefmt.AnswerRow) {
	id := participantOfRef.FindStringSubmatch(protocol.NormalName(row.Ref))
	switch m := b.scheduledMember(row.Ref); {
	case m != nil && !b.book.MayHold(m):
		b.remark("", "other_ledger", "rows about people whom other ledgers hold, which were passed over: %[1]d")
	case row.Outcome == "":
		b.remark("", "no_answer", noAnswer)
	case m != nil:
		b.remark(row.Ref, "outcome_without_forecast", "rows of scheduled questions that have no forecast, which were passed over: %[2]s")
	case id != nil && b.book.ByID[id[1]] == nil && b.book.CheckSpellings(ledger.Content{Participant: id[1]}) == nil:
		b.strangers[id[1]] = append(b.strangers[id[1]], place)
	default:
		b.refuse(place, nil, errNoForecast)
	}
}

// settleStrangers takes ids that are no member's, in any spelling, for those of erased people, which
// no ledger keeps. If there are more ids than erasures, one is mistyped, and their rows are refused.
func (b *answerBatch) settleStrangers() {
	for id, places := range b.strangers {
		for _, place := range places {
			if erased := len(b.book.Members) - len(b.book.ByID); len(b.strangers) > erased {
				b.refuse(place, nil, errNoForecast)
			}
			b.remark(id, "erased_participant", "rows about someone who was erased, or whose id is mistyped, "+
				"which were passed over: %[1]d; delete them, or correct the id %[2]s")
		}
	}
	slices.SortStableFunc(b.refused, func(x, y Refusal) int { return x.Index - y.Index })
}

// scheduledMember returns the member of a forecast_ref that the schedule has asked by now, or nil.
func (b *answerBatch) scheduledMember(ref string) *ledger.Member {
	for _, c := range b.book.Readings(ref) {
		if !c.At.After(b.ack.Time) && b.schedule.horizon(c.Task, c.At) > 0 {
			return b.book.ByID[c.Participant]
		}
	}
	return nil
}
