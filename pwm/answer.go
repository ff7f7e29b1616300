package pwm

import (
	"context"
	"maps"
	"regexp"
	"slices"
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
// rows that are passed over: those with no answer, those whose horizon has not
// ended, those of a voided instance or an erased person, and those of a scheduled
// question that this ledger never sealed, such as another client's.
func (l *Ledger) Answer(ctx context.Context, rows []casefmt.AnswerRow) (Ack, error) {
	return l.writeRows(ctx, rows, (*answerBatch).resolve)
}

// AmendAnswers is [Ledger.Amend] for the rows that [Ledger.Answer] takes. It changes
// only the answers that differ, and passes over instances that have none yet.
func (l *Ledger) AmendAnswers(ctx context.Context, rows []casefmt.AnswerRow, reason string) (Ack, error) {
	return l.writeRows(ctx, rows, func(b *answerBatch, a givenAnswer) error { return b.amend(a, reason) })
}

func (l *Ledger) writeRows(ctx context.Context, rows []casefmt.AnswerRow, enter func(*answerBatch, givenAnswer) error) (Ack, error) {
	return l.write(ctx, func(batch *ledgerBatch) error {
		b := answerBatch{ledgerBatch: batch, enter: enter, given: map[*ledger.Instance]string{}, strangers: map[string][]batchPlace{}}
		for i, row := range rows {
			if err := b.addRow(batchPlace{i, row.Ref, row.Position}, row); err != nil {
				return err
			}
		}
		b.settleStrangers()
		b.warnings.addIf(b.early > 0, "early_answer",
			"rows whose horizon has not ended, which were passed over: %d; give them again once it has", b.early)
		b.warnings.addIf(b.unanswered > 0, "nothing_to_amend",
			"rows with no earlier answer to amend, which were passed over: %d; resolve enters them", b.unanswered)
		b.warnings.addIf(b.voided > 0, "voided_instance", "rows of voided instances, which were passed over: %d", b.voided)
		b.warnings.addIf(b.blank > 0, "no_answer", "rows with no answer, which were passed over: %d", b.blank)
		b.warnings.addIf(b.others > 0, "other_ledger", "rows about people whom other ledgers hold, which were passed over: %d", b.others)
		b.warnings.addIf(len(b.unsealed) > 0, "outcome_without_forecast",
			"rows of scheduled questions that have no forecast, which were passed over: %s", wording.Quoted(b.unsealed))
		return nil
	})
}

type answerBatch struct {
	*ledgerBatch
	enter func(*answerBatch, givenAnswer) error
	given map[*ledger.Instance]string
	// These are the rows that were passed over.
	blank, others, early, unanswered, voided int
	unsealed                                 []string
	strangers                                map[string][]batchPlace // by an id that the ledger does not know
}

// A givenAnswer is a row with its instance, and its plain outcome without a date.
type givenAnswer struct {
	place    batchPlace
	member   *ledger.Member
	instance *ledger.Instance
	outcome  forecast.Outcome
}

// addRow adds a row to the batch or to its refusals. An error is the ledger's fault.
func (b *answerBatch) addRow(place batchPlace, row casefmt.AnswerRow) error {
	in := b.book.Find(row.Ref)
	if in == nil || len(in.Forecasts) == 0 {
		b.passOver(place, row)
		return nil
	}
	if in.Voided {
		b.voided++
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
	return b.enter(b, givenAnswer{place, m, in, outcome})
}

func (b *answerBatch) resolve(a givenAnswer) error {
	if b.has(a.member, a.instance, a.outcome.Answer) {
		b.ack.Repeated++
		return nil
	}
	if b.ack.Time.Before(a.instance.HorizonEnd()) {
		b.early++
		return nil
	}
	a.outcome.Resolved, a.outcome.ResolutionTime = true, b.ack.Time.In(a.outcome.ForecastTime.Location())
	entry, err := ledger.OutcomeEntry(a.outcome)
	if err != nil {
		b.refuse(a.place, a.member, ledger.Violationf("malformed", "%v", err))
		return nil
	}
	return b.offer(a.place, entry)
}

// amend keeps the outcome's date and notes, which a row does not give.
func (b *answerBatch) amend(a givenAnswer, reason string) error {
	if !a.instance.Resolved() {
		b.unanswered++
		return nil
	}
	sealed, _ := a.instance.Corrected()
	outcome, err := b.labels.Outcome(a.member, *sealed)
	if err != nil {
		return err
	}
	if outcome.Answer == a.outcome.Answer {
		b.ack.Repeated++
		return nil
	}
	outcome.Answer = a.outcome.Answer
	entry, err := ledger.AmendEntry(outcome, reason)
	if err != nil {
		b.refuse(a.place, a.member, ledger.Violationf("malformed", "%v", err))
		return nil
	}
	return b.offer(a.place, entry)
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

var (
	participantOfRef = regexp.MustCompile(`^(.+?)-\d{4}-\d\d-\d\d[Tt ]`)
	errNoForecast    = ledger.Violationf("conflict", "the ledger has no forecast of this instance: "+
		"give the forecast_ref as status lists it, or delete the row")
)

// passOver counts a row that matches no forecast, or refuses it if its forecast_ref looks mistyped.
func (b *answerBatch) passOver(place batchPlace, row casefmt.AnswerRow) {
	ref := protocol.NormalName(row.Ref)
	id := participantOfRef.FindStringSubmatch(ref)
	switch m := b.scheduledFor(ref); {
	case m != nil && !b.book.MayHold(m):
		b.others++
	case row.Outcome == "":
		b.blank++
	case m != nil:
		b.unsealed = append(b.unsealed, row.Ref)
	case id != nil && b.isStranger(id[1]):
		b.strangers[id[1]] = append(b.strangers[id[1]], place)
	default:
		b.refuse(place, nil, errNoForecast)
	}
}

// isStranger reports whether an id is no member's, in any spelling.
func (b *answerBatch) isStranger(id string) bool {
	return b.book.ByID[id] == nil && b.book.CheckSpellings(ledger.Entry{Participant: id}) == nil
}

// settleStrangers takes unknown ids for those of erased people, which no ledger keeps.
// If there are more ids than erasures, one is mistyped, and their rows are refused.
func (b *answerBatch) settleStrangers() {
	places := slices.Concat(slices.Collect(maps.Values(b.strangers))...)
	erased := len(b.book.Members) - len(b.book.ByID)
	if len(b.strangers) <= erased {
		b.warnings.addIf(len(places) > 0, "erased_participant", "rows about someone who was erased, or whose id is mistyped, "+
			"which were passed over: %d; delete them, or correct the id %s", len(places), wording.Quoted(slices.Sorted(maps.Keys(b.strangers))))
		return
	}
	for _, place := range places {
		b.refuse(place, nil, errNoForecast)
	}
	slices.SortStableFunc(b.refused, func(x, y Refusal) int { return x.Index - y.Index })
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
