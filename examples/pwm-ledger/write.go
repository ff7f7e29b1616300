package main

import (
	"context"
	"io"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

func seal(ctx context.Context, c *command) error {
	opts := c.flags.RecordFlags()
	files, err := c.parse(1)
	if err != nil {
		return err
	}
	return c.write(ctx, "forecasts sealed", func(ledger *pwm.Ledger) (pwm.Ack, error) {
		forecasts, err := readRecords(ctx, c.env, files, *opts, casefmt.ReadForecasts, casefmt.DecodeForecasts)
		if err != nil {
			return pwm.Ack{}, err
		}
		return ledger.Seal(ctx, forecasts)
	})
}

func resolve(ctx context.Context, c *command) error {
	opts := c.flags.RecordFlags()
	files, err := c.parse(1)
	if err != nil {
		return err
	}
	return c.write(ctx, "outcomes entered", func(ledger *pwm.Ledger) (pwm.Ack, error) {
		if isTable(files) {
			rows, warnings, err := casefmt.ReadAnswers(files[0], *opts)
			if err != nil {
				return pwm.Ack{}, err
			}
			c.env.Warn(warnings)
			return ledger.Answer(ctx, rows)
		}
		outcomes, err := readRecords(ctx, c.env, files, *opts, casefmt.ReadOutcomes, casefmt.DecodeOutcomes)
		if err != nil {
			return pwm.Ack{}, err
		}
		return ledger.Resolve(ctx, outcomes)
	})
}

func amend(ctx context.Context, c *command) error {
	reason := c.flags.String("reason", "", "`text` that says why, which stays in the ledger")
	refs := c.flags.Strings("void", "the forecast_`ref` of an instance to take out of the study")
	opts := c.flags.RecordFlags()
	files, err := c.parse(1, "reason")
	switch {
	case err != nil:
		return err
	case len(*refs) > 0 && len(files) > 0:
		return cli.Usagef("give either --void or a file of corrected outcomes")
	case len(*refs) > 0:
		return c.write(ctx, "instances voided", func(ledger *pwm.Ledger) (pwm.Ack, error) { return ledger.Void(ctx, *refs, *reason) })
	}
	return c.write(ctx, "outcomes amended", func(ledger *pwm.Ledger) (pwm.Ack, error) {
		if isTable(files) {
			rows, warnings, err := casefmt.ReadAnswers(files[0], *opts)
			if err != nil {
				return pwm.Ack{}, err
			}
			c.env.Warn(warnings)
			return ledger.AmendAnswers(ctx, rows, *reason)
		}
		outcomes, err := readRecords(ctx, c.env, files, *opts, casefmt.ReadOutcomes, casefmt.DecodeOutcomes)
		if err != nil {
			return pwm.Ack{}, err
		}
		return ledger.Amend(ctx, outcomes, *reason)
	})
}

// write opens the ledger, makes one call, and prints its acknowledgement.
func (c *command) write(ctx context.Context, what string, call func(*pwm.Ledger) (pwm.Ack, error)) error {
	ledger, err := c.open(ctx)
	if err != nil {
		return err
	}
	ack, err := call(ledger)
	if err != nil {
		return err
	}
	c.env.Warn(ack.Warnings)
	if ack.Repeated > 0 {
		c.env.Printf("%s: %d (and %d already in the ledger)", what, ack.Added, ack.Repeated)
	} else {
		c.env.Printf("%s: %d", what, ack.Added)
	}
	return nil
}

// readRecords reads the file if one is named, and else standard input.
func readRecords[R any](ctx context.Context, env *cli.Env, files []string, opts casefmt.Options,
	read func(context.Context, string, casefmt.Options, func(R) error) ([]forecast.Warning, error),
	decode func(context.Context, io.Reader, string, casefmt.Options, func(R) error) ([]forecast.Warning, error),
) (records []R, err error) {
	keep := func(record R) error {
		records = append(records, record)
		return nil
	}
	var warnings []forecast.Warning
	if len(files) == 0 || files[0] == "-" {
		warnings, err = decode(ctx, env.Stdin, "standard input", opts, keep)
	} else {
		warnings, err = read(ctx, files[0], opts, keep)
	}
	env.Warn(warnings)
	return records, err
}
