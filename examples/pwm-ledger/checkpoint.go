package main

import (
	"context"
	"errors"
	"os"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/pwm"
)

func checkpoint(ctx context.Context, c *command) error {
	out := c.flags.String("out", "", "the `file` to write, beside which an earlier checkpoint is kept; by default standard output")
	authorities := c.flags.Strings("tsa", "the `URL` of an RFC 3161 authority, whose stamp is written beside --out as *.tsr")
	roots := c.flags.Strings("roots", "a `file` of certificates that must vouch for the stamp")
	_, err := c.parse(0)
	switch {
	case err != nil:
		return err
	case len(*authorities) > 0 && (*out == "" || safefile.IsStream(*out)):
		return cli.Usagef("--tsa needs --out to name a file, beside which the stamp is written")
	case len(*roots) > 0 && len(*authorities) == 0:
		return c.flags.Require("tsa")
	}
	var opts pwm.StampOptions
	if opts.Roots, err = pwm.ReadRoots(*roots...); err != nil {
		return err
	}
	note, err := c.document(ctx, safefile.Checkpoint, *out, func(ledger *pwm.Ledger) ([]byte, error) { return ledger.Checkpoint(ctx) })
	if err != nil || *out == "" {
		return err
	}
	if err := pwm.SaveCheckpoint(*out, note); err != nil {
		return err
	}
	var failures []error // one authority that is down should not cost the others' stamps
	for _, authority := range *authorities {
		stamp, err := pwm.StampCheckpoint(ctx, note, authority, opts)
		if err == nil {
			err = pwm.SaveStamp(*out, stamp)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func receipt(ctx context.Context, c *command) error {
	var opts pwm.ReceiptOptions
	ref := c.flags.String("ref", "", "the forecast_`ref` of the instance")
	c.flags.StringVar(&opts.System.Model, "model", "", "the model's `name`, if several forecast the instance")
	c.flags.StringVar(&opts.System.EvidenceTier, "tier", "", "the evidence `tier`, if the model has several")
	under := c.flags.String("checkpoint", "", "a published checkpoint `file` to make the receipt under; by default the latest")
	out := c.flags.String("out", "", "the `file` to write; by default standard output")
	_, err := c.parse(0, "ref")
	if err == nil && *under != "" {
		opts.Checkpoint, err = os.ReadFile(*under)
	}
	if err != nil {
		return err
	}
	proof, err := c.document(ctx, safefile.Receipt, *out, func(ledger *pwm.Ledger) ([]byte, error) { return ledger.Receipt(ctx, *ref, opts) })
	if err != nil || *out == "" {
		return err
	}
	return safefile.Receipt.Write(*out, proof)
}

// document checks out before it makes a document of the ledger, and prints that if out is empty.
func (c *command) document(ctx context.Context, kind safefile.Kind, out string, build func(*pwm.Ledger) ([]byte, error)) ([]byte, error) {
	if err := kind.Check(out); err != nil {
		return nil, cli.Usagef("--out: %w", err)
	}
	ledger, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	data, err := build(ledger)
	if err == nil && out == "" {
		_, err = c.env.Stdout.Write(data)
	}
	return data, err
}
