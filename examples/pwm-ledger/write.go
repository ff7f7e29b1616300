package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

func seal(ctx context.Context, c *command) error {
	opts := c.flags.RecordFlags()
	return c.each(ctx, func(ledger *pwm.Ledger) error {
		forecasts, err := readRecords(ctx, c, *opts, casefmt.ReadForecasts, casefmt.DecodeForecasts,
			func(f forecast.Forecast) int64 { return bytesToWrite(f.Answers, f.Question) })
		if err != nil {
			return err
		}
		ack, err := ledger.Seal(ctx, forecasts)
		return c.acknowledge("forecasts sealed", ack, err)
	})
}

func resolve(ctx context.Context, c *command) error {
	opts := c.flags.RecordFlags()
	return c.each(ctx, func(ledger *pwm.Ledger) error {
		ack, err := c.enter(ctx, *opts, ledger.Resolve, ledger.Answer)
		return c.acknowledge("outcomes entered", ack, err)
	})
}

func amend(ctx context.Context, c *command) error {
	reason := c.flags.String("reason", "", "`text` that says why, which stays in the ledger")
	refs := c.flags.Strings("void", "the forecast_`ref` of an instance to take out of the study")
	opts := c.flags.RecordFlags()
	return c.each(ctx, func(ledger *pwm.Ledger) error {
		if len(*refs) > 0 && len(c.files) > 0 {
			return cli.Usagef("give either --void or a file of corrected outcomes")
		} else if len(*refs) > 0 {
			ack, err := ledger.Void(ctx, *refs, *reason)
			return c.acknowledge("instances voided", ack, err)
		}
		ack, err := c.enter(ctx, *opts,
			func(ctx context.Context, o []forecast.Outcome) (pwm.Ack, error) { return ledger.Amend(ctx, o, *reason) },
			func(ctx context.Context, r []casefmt.AnswerRow) (pwm.Ack, error) {
				return ledger.AmendAnswers(ctx, r, *reason)
			})
		return c.acknowledge("outcomes amended", ack, err)
	})
}

func erase(ctx context.Context, c *command) error {
	ids := c.flags.Strings("participant", "a participant's `id`")
	return c.each(ctx, func(ledger *pwm.Ledger) (failures error) {
		c.heading()
		erased := 0
		for _, id := range *ids {
			ack, err := ledger.Erase(ctx, id)
			c.env.Warn(ack.Warnings)
			erased += ack.Added
			failures = errors.Join(failures, err)
		}
		c.env.Printf("participants erased: %d", erased)
		return failures
	})
}

var tableName = regexp.MustCompile(`(?i)\.[ct]sv(\.gz)?$`)

type writer[R any] func(context.Context, []R) (pwm.Ack, error)

// enter reads outcome records or a table, and hands them to the writer of their kind.
func (c *command) enter(ctx context.Context, opts casefmt.Options, records writer[forecast.Outcome], table writer[casefmt.AnswerRow]) (pwm.Ack, error) {
	if slices.ContainsFunc(c.files, tableName.MatchString) {
		rows, warnings, err := casefmt.ReadAnswers(c.files[0], opts)
		if err != nil {
			return pwm.Ack{}, err
		}
		c.env.Warn(warnings)
		return table(ctx, rows)
	}
	outcomes, err := readRecords(ctx, c, opts, casefmt.ReadOutcomes, casefmt.DecodeOutcomes,
		func(o forecast.Outcome) int64 { return bytesToWrite(o.Answers, o.Adjudication) })
	if err != nil {
		return pwm.Ack{}, err
	}
	return records(ctx, outcomes)
}

// acknowledge prints what a write did, unless it failed.
func (c *command) acknowledge(what string, ack pwm.Ack, err error) error {
	c.env.Warn(ack.Warnings)
	if ack.Repeated > 0 {
		c.env.Printf("%s: %d (and %d already in the ledger)", what, ack.Added, ack.Repeated)
	} else if err == nil {
		c.env.Printf("%s: %d", what, ack.Added)
	}
	return err
}

// bytesToWrite is about the memory that a record takes until its batch is on disk.
func bytesToWrite(answers []string, text string) int64 {
	const recordBytes, answerBytes, textCopies = 2400, 200, 10
	return int64(recordBytes + answerBytes*len(answers) + textCopies*(len(text)+2*len(strings.Join(answers, ""))))
}

// readRecords reads the file if one is named, and else standard input.
func readRecords[R any](ctx context.Context, c *command, opts casefmt.Options,
	read func(context.Context, string, casefmt.Options, func(R) error) ([]forecast.Warning, error),
	decode func(context.Context, io.Reader, string, casefmt.Options, func(R) error) ([]forecast.Warning, error),
	bytesOf func(R) int64,
) (records []R, err error) {
	limit := cmp.Or(opts.Limits.MemoryBytes, casefmt.DefaultLimits().MemoryBytes)
	var spent int64
	keep := func(record R) error {
		if spent += bytesOf(record); spent > limit {
			return fmt.Errorf("the batch would take over %d bytes of memory, so nothing was added: split the file, or raise --max-memory-bytes", limit)
		}
		records = append(records, record)
		return nil
	}
	var warnings []forecast.Warning
	if len(c.files) == 0 || c.files[0] == "-" {
		warnings, err = decode(ctx, c.env.Stdin, "standard input", opts, keep)
	} else {
		warnings, err = read(ctx, c.files[0], opts, keep)
	}
	c.env.Warn(warnings)
	return records, err
}
