package pwm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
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

// AskOptions configure [Ledger.Ask].
type AskOptions struct {
	// Participant is who answers. It may be empty if the ledger holds only one person.
	Participant string
}

// Ask puts to a person each open question whose horizon has ended, oldest first,
// and reads a line of input for each: an answer's number, s to skip, or q to stop.
// It shows no forecast. Each answer is on disk before the next question, and the
// ledger is not locked while the person thinks. The end of input stops it, like q.
// A skipped question stays open.
func (l *Ledger) Ask(ctx context.Context, input io.Reader, output io.Writer, opts AskOptions) error {
	d := dialogue{input: bufio.NewScanner(input), output: bufio.NewWriter(output)}
	defer d.output.Flush()
	shown, saved := map[string]bool{}, 0
	for {
		open, err := reading(ctx, l, func() ([]forecast.Question, error) { return l.openQuestions(opts.Participant) })
		left := slices.DeleteFunc(slices.Clone(open), func(q forecast.Question) bool { return shown[refOf(q)] })
		switch {
		case err != nil:
			return err
		case len(open)+len(shown) == 0:
			d.say("No question is due.")
			return d.output.Flush()
		case len(left) == 0 || d.stopped:
			d.say("Saved %s, with %d still open.", wording.Count(saved, "answer"), len(open))
			return d.output.Flush()
		}
		shown[refOf(left[0])] = true
		answer, err := d.choose(ctx, left[0], len(left))
		if err != nil {
			return err
		} else if answer == "" {
			continue
		}
		ack, err := l.Answer(ctx, []casefmt.AnswerRow{{Ref: refOf(left[0]), Outcome: answer}})
		switch refused, isRefusal := errors.AsType[*RefusedError](err); {
		case isRefusal: // it was answered meanwhile
			d.say("Not saved: %s\n", wording.Terminal(refused.Refusals[0].Message))
		case err != nil:
			return fmt.Errorf("this answer was not saved: %w", err)
		case ack.Added+ack.Repeated == 0: // it was passed over, as when voided meanwhile
			d.say("Not saved: the question is not open.\n")
		default:
			saved++
			d.say("Saved: %s\n", wording.Terminal(answer))
		}
	}
}

func refOf(q forecast.Question) string { return forecastOfQuestion(q, SystemID{}, nil).Ref() }

// openQuestions has nothing of a forecast but what was asked. It needs the ledger's lock.
func (l *Ledger) openQuestions(person string) (open []forecast.Question, err error) {
	held := slices.DeleteFunc(slices.Clone(l.book.Members), func(m *ledger.Member) bool {
		return !l.book.MayHold(m) || person != "" && m.ID != protocol.NormalName(person)
	})
	switch {
	case !l.log.HasKey():
		return nil, invalid.Errorf("%s has no key, so no answer can be saved in it: name the client's own ledger, not an export", l.dir())
	case len(held) > 1:
		return nil, invalid.Errorf("%s holds several people: say who is answering, with AskOptions.Participant", l.dir())
	case len(held) == 0 && person != "":
		return nil, invalid.Errorf("%s does not hold the participant %q: check the id and the folder", l.dir(), person)
	case len(held) == 0:
		return nil, nil
	}
	now, labels := l.now(), l.book.Labels()
	for _, in := range held[0].Instances {
		if !in.IsOpen() || now.Before(in.HorizonEnd()) {
			continue
		}
		blank, err := labels.Plain(in, in.Blank())
		if err != nil {
			return nil, err
		}
		open = append(open, forecast.Question{
			ParticipantID: in.Member.ID, Task: in.Task, Time: in.At.In(cmp.Or(l.schedule.zone, in.At.Location())),
			Horizon: in.Forecasts[0].Horizon, Text: cmp.Or(blank.Question, in.Task), Answers: blank.Answers,
		})
	}
	slices.SortStableFunc(open, func(a, b forecast.Question) int { return a.Time.Compare(b.Time) })
	return open, nil
}

// A dialogue is the terminal's side of [Ledger.Ask].
type dialogue struct {
	input   *bufio.Scanner
	output  *bufio.Writer // which keeps its first error for Flush
	stopped bool
}

func (d *dialogue) say(format string, args ...any) { fmt.Fprintf(d.output, format+"\n", args...) }

// choose returns the person's answer, or "" if they skip the question or stop.
func (d *dialogue) choose(ctx context.Context, q forecast.Question, left int) (string, error) {
	const layout = "Mon 2 Jan 15:04"
	d.say("%s, from %s to %s (%d left)", wording.Terminal(q.ParticipantID), q.Time.Format(layout), q.Time.Add(q.Horizon).Format(layout), left)
	d.say("%s", wording.Terminal(q.Text))
	numbers := numberAnswers(q.Answers)
	for i, answer := range q.Answers {
		d.say("  %s) %s", numbers[i], wording.Terminal(answer))
	}
	for {
		line, err := d.prompt(ctx, "Type a number, s to skip or q to stop: ")
		typed := strings.ToLower(wording.Trim(line))
		switch i := slices.Index(numbers, typed); {
		case errors.Is(err, io.EOF) || typed == "q":
			d.stopped = true
			d.say("")
			return "", nil
		case err != nil:
			return "", err
		case typed == "s":
			d.say("Skipped.\n")
			return "", nil
		case i >= 0:
			return q.Answers[i], nil
		}
		d.say("That is not one of the numbers.")
	}
}

// numberAnswers counts from 1, but lets an answer that is a number stand for
// itself, so that typing 1 on a scale from 0 never means 0.
func numberAnswers(answers []string) []string {
	numbers, next := slices.Clone(answers), 1
	for i, answer := range answers {
		if _, err := strconv.Atoi(answer); err == nil {
			continue
		}
		for slices.Contains(numbers, strconv.Itoa(next)) {
			next++
		}
		numbers[i] = strconv.Itoa(next)
	}
	return numbers
}

// prompt leaves its read behind if ctx ends first, since a terminal's cannot be interrupted.
func (d *dialogue) prompt(ctx context.Context, text string) (string, error) {
	d.output.WriteString(text)
	if err := d.output.Flush(); err != nil {
		return "", err
	}
	scanned := make(chan bool, 1)
	go func() { scanned <- d.input.Scan() }()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case hasLine := <-scanned:
		if hasLine {
			return d.input.Text(), nil
		}
	}
	if err := d.input.Err(); err != nil {
		return "", fmt.Errorf("cannot read the answer: %w", err)
	}
	return "", io.EOF
}
