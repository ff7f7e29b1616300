package pwm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
