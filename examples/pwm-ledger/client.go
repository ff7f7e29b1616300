package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pwm"
)

func status(ctx context.Context, c *command) error {
	asJSON := c.flags.Bool("json", false, "print a line of JSON for each ledger")
	published := c.flags.Strings("checkpoint", "the `path` of a published checkpoint, or of a folder of them; by default tick's own folder")
	rootFiles := c.flags.Strings("roots", "a `file` of certificates that must vouch for the stamps")
	if _, err := c.parse(0); err != nil {
		return err
	}
	roots, err := pwm.ReadRoots(*rootFiles...)
	if err != nil {
		return err
	}
	return c.eachLedger(ctx, !*asJSON, func(dir string, ledger *pwm.Ledger) (err error) {
		state := struct {
			Ledger string `json:"ledger"`
			*pwm.Agenda
			Unanchored []string `json:"unanchored"`
		}{Ledger: dir}
		if state.Agenda, err = ledger.Agenda(ctx); err != nil {
			return err
		}
		opts := pwm.VerifyOptions{Published: *published, Roots: roots}
		if _, err := os.Stat(checkpointsOf(dir)); err == nil && len(*published) == 0 {
			opts.Published = []string{checkpointsOf(dir)}
		}
		if state.Unanchored, err = ledger.Unanchored(ctx, opts); err != nil {
			return err
		}
		if *asJSON {
			line, err := strictjson.MarshalLine(state)
			if err != nil {
				return err
			}
			_, err = c.env.Stdout.Write(line)
			return err
		}
		err = state.WriteText(c.env.Stdout)
		if len(opts.Published) > 0 {
			c.env.Printf("")
			c.env.Printf("Instances that no checkpoint anchors: %d", len(state.Unanchored))
		}
		return err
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
	return c.eachLedger(ctx, true, func(_ string, ledger *pwm.Ledger) error {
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
func (c *command) eachLedger(ctx context.Context, headings bool, act func(string, *pwm.Ledger) error) error {
	var failures []error
	for _, dir := range *c.dirs {
		ledger, err := pwm.OpenLedger(ctx, dir, pwm.LedgerOptions{Progress: c.env.Progress})
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if headings && len(*c.dirs) > 1 {
			c.env.Printf("ledger: %s", dir)
		}
		if err := act(dir, ledger); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", dir, err))
		}
	}
	return errors.Join(failures...)
}
