package pwm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt"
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
	shown, saved := map[string]bool{}, 0
	for {
		open, err := l.openQuestions(ctx, opts.Participant)
		if err != nil {
			return errors.Join(err, d.output.Flush())
		}
		left := slices.DeleteFunc(slices.Clone(open), func(q openQuestion) bool { return shown[q.ref] })
		if len(open)+len(shown) == 0 {
			d.say("No question is due.")
			return d.output.Flush()
		}
		if len(left) == 0 || d.stopped {
			d.say("Saved %s, with %d still open.", wording.Count(saved, "answer"), len(open))
			return d.output.Flush()
		}
		q := left[0]
		shown[q.ref] = true
		answer, err := d.choose(ctx, q, len(left))
		if err != nil {
			return err
		}
		if answer == "" {
			continue
		}
		ack, err := l.Answer(ctx, []casefmt.AnswerRow{{Ref: q.ref, Outcome: answer}})
		if refused, ok := errors.AsType[*RefusedError](err); ok { // it was answered meanwhile
			d.say("Not saved: %s\n", wording.Terminal(refused.Refusals[0].Message))
			continue
		}
		if err != nil {
			return fmt.Errorf("this answer was not saved: %w", err)
		}
		if ack.Added+ack.Repeated == 0 { // it was passed over, as when voided meanwhile
			d.say("Not saved: the question is not open.\n")
			continue
		}
		saved++
		d.say("Saved: %s\n", wording.Terminal(answer))
	}
}

// An openQuestion has nothing of a forecast but what was asked.
type openQuestion struct {
	ref, person, text string
	from, to          time.Time
	answers           []string
}

func (l *Ledger) openQuestions(ctx context.Context, person string) (open []openQuestion, err error) {
	err = l.locked(ctx, false, func() error {
		m, err := l.respondent(person)
		if m == nil {
			return err
		}
		now, err := l.now(l.book.Last)
		if err != nil {
			return err
		}
		labels := l.book.Labels()
		if err := labels.Load(m); err != nil {
			return err
		}
		zone := l.study.timetable().zone
		for _, in := range m.Instances {
			if in.Voided || len(in.Outcomes) > 0 || now.Before(in.HorizonEnd()) {
				continue
			}
			blank, err := blankOutcome(m, in, labels)
			if err != nil {
				return err
			}
			q := openQuestion{ref: blank.Ref(), person: m.ID, text: labels.Question(in), from: blank.ForecastTime, answers: blank.Answers}
			if zone != nil {
				q.from = q.from.In(zone)
			}
			if q.text == "" {
				q.text = in.Task
			}
			q.to = in.HorizonEnd().In(q.from.Location())
			open = append(open, q)
		}
		return nil
	})
	slices.SortStableFunc(open, func(a, b openQuestion) int { return a.from.Compare(b.from) })
	return open, err
}

// respondent returns the member who answers, or nil if the ledger holds nobody. It needs the ledger's lock.
func (l *Ledger) respondent(person string) (*ledger.Member, error) {
	if !l.log.HasKey() {
		return nil, invalid.Errorf("%s has no key, so no answer can be saved in it: name the client's own ledger, not an export", l.dir())
	}
	if person != "" {
		m := l.book.ByID[protocol.NormalName(person)]
		if m == nil || !l.book.MayHold(m) {
			return nil, invalid.Errorf("%s does not hold the participant %q: check the id and the folder", l.dir(), person)
		}
		return m, nil
	}
	var only *ledger.Member
	for _, m := range l.book.Members {
		if m.Erased || !l.book.MayHold(m) {
			continue
		}
		if only != nil {
			return nil, invalid.Errorf("%s holds several people: say who is answering, with AskOptions.Participant", l.dir())
		}
		only = m
	}
	return only, nil
}

// A dialogue is the terminal's side of [Ledger.Ask].
type dialogue struct {
	input   *bufio.Scanner
	output  *bufio.Writer // which keeps its first error for Flush
	stopped bool
}

func (d *dialogue) say(format string, args ...any) { fmt.Fprintf(d.output, format+"\n", args...) }

// choose returns the person's answer, or "" if they skip the question or stop.
func (d *dialogue) choose(ctx context.Context, q openQuestion, left int) (string, error) {
	const layout = "Mon 2 Jan 15:04"
	d.say("%s, from %s to %s (%d left)", wording.Terminal(q.person), q.from.Format(layout), q.to.Format(layout), left)
	d.say("%s", wording.Terminal(q.text))
	numbers := numberAnswers(q.answers)
	for i, answer := range q.answers {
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
			return q.answers[i], nil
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
