package main

import (
	"context"
	"regexp"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/pwm"
)

func answer(ctx context.Context, c *command) error {
	var opts pwm.AskOptions
	c.flags.StringVar(&opts.Participant, "participant", "", "the `id` of who is answering, if the ledger holds several people")
	if _, err := c.parse(0); err != nil {
		return err
	}
	ledger, err := c.open(ctx)
	if err != nil {
		return err
	}
	return ledger.Ask(ctx, c.env.Stdin, c.env.Stdout, opts)
}

var tableName = regexp.MustCompile(`(?i)\.[ct]sv(\.gz)?$`)

func resolveTable(ctx context.Context, c *command, path string, opts casefmt.Options) error {
	rows, warnings, err := casefmt.ReadAnswers(path, opts)
	if err != nil {
		return err
	}
	c.env.Warn(warnings)
	return c.write(ctx, "outcomes entered", func(ledger *pwm.Ledger) (pwm.Ack, error) { return ledger.Answer(ctx, rows) })
}
