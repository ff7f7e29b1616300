package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdout/holdout/pwm"
)

func status(ctx context.Context, c *command) error {
	if _, err := c.parse(0); err != nil {
		return err
	}
	return c.eachLedger(ctx, func(ledger *pwm.Ledger) error {
		agenda, err := ledger.Agenda(ctx)
		if err != nil {
			return err
		}
		return agenda.WriteText(c.env.Stdout)
	})
}

func export(ctx context.Context, c *command) error {
	out := c.flags.String("out", "", "the `dir` to hand over")
	if _, err := c.parse(0, "out"); err != nil {
		return err
	}
	ledger, err := c.open(ctx)
	if err != nil {
		return err
	}
	written, err := ledger.Export(ctx, *out)
	if err != nil {
		return err
	}
	return written.WriteText(c.env.Stdout)
}

func erase(ctx context.Context, c *command) error {
	ids := c.flags.Strings("participant", "a participant's `id`")
	if _, err := c.parse(0, "participant"); err != nil {
		return err
	}
	return c.eachLedger(ctx, func(ledger *pwm.Ledger) error {
		var failures []error
		erased := 0
		for _, id := range *ids {
			ack, err := ledger.Erase(ctx, id)
			c.env.Warn(ack.Warnings)
			erased += ack.Added
			failures = append(failures, err)
		}
		c.env.Printf("participants erased: %d", erased)
		return errors.Join(failures...)
	})
}

// eachLedger acts on every --ledger, even after one has failed.
func (c *command) eachLedger(ctx context.Context, act func(*pwm.Ledger) error) error {
	var failures []error
	for _, dir := range *c.dirs {
		ledger, err := pwm.OpenLedger(ctx, dir, pwm.LedgerOptions{Progress: c.env.Progress})
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if len(*c.dirs) > 1 {
			c.env.Printf("ledger: %s", dir)
		}
		if err := act(ledger); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", dir, err))
		}
	}
	return errors.Join(failures...)
}
