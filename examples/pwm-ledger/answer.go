package main

import (
	"context"
	"regexp"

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

func isTable(files []string) bool { return len(files) > 0 && tableName.MatchString(files[0]) }
