package main

import (
	"context"

	"github.com/holdout/holdout/pwm"
)

func backup(ctx context.Context, c *command) error {
	out := c.flags.String("out", "", "a new or empty `dir`, or an earlier backup of this ledger")
	if _, err := c.parse(0, "out"); err != nil {
		return err
	}
	ledger, err := c.open(ctx)
	if err != nil {
		return err
	}
	if err := ledger.Backup(ctx, *out); err != nil {
		return err
	}
	c.env.Printf("Backed up to %s, private files included: keep it as safe as the ledger.", *out)
	return nil
}

func recoverLedger(ctx context.Context, c *command) error {
	published := c.flags.Strings("checkpoint", "the `path` of a published checkpoint, or of a folder of them, which the mended ledger must extend")
	if _, err := c.parse(0); err != nil {
		return err
	}
	recovered, err := pwm.RecoverLedger(ctx, *c.dir, pwm.VerifyOptions{Published: *published, Progress: c.env.Progress})
	if err != nil {
		return err
	}
	c.env.Printf("entries recovered: %d", recovered)
	c.env.Printf("The ledger verifies. Repeat the last write, in case the copy holds only part of it.")
	return nil
}
