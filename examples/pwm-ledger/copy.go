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
	c.rootsFlag()
	return c.each(ctx, func(ledger *pwm.Ledger) error {
		switch err := safefile.Checkpoint.Check(*out); {
		case err != nil:
			return cli.Usagef("--out: %w", err)
		case len(*authorities) > 0 && (*out == "" || safefile.IsStream(*out)):
			return cli.Usagef("--tsa needs --out to name a file, beside which the stamp is written")
		}
		note, err := ledger.Checkpoint(ctx)
		if err != nil || *out == "" {
			return c.print(note, err)
		}
		if err := pwm.SaveCheckpoint(*out, note); err != nil {
			return err
		}
		var failures []error // one authority that is down should not cost the others' stamps
		for _, authority := range *authorities {
			stamp, err := pwm.StampCheckpoint(ctx, note, authority, pwm.StampOptions{Roots: c.trusted.Roots})
			if err == nil {
				err = pwm.SaveStamp(*out, stamp)
			}
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	})
}

func receipt(ctx context.Context, c *command) error {
	var opts pwm.ReceiptOptions
	ref := c.flags.String("ref", "", "the forecast_`ref` of the instance")
	c.flags.StringVar(&opts.System.Model, "model", "", "the model's `name`, if several forecast the instance")
	c.flags.StringVar(&opts.System.EvidenceTier, "tier", "", "the evidence `tier`, if the model has several")
	under := c.flags.String("checkpoint", "", "a published checkpoint `file` to make the receipt under; by default the latest")
	out := c.flags.String("out", "", "the `file` to write; by default standard output")
	return c.each(ctx, func(ledger *pwm.Ledger) (err error) {
		if err := safefile.Receipt.Check(*out); err != nil {
			return cli.Usagef("--out: %w", err)
		}
		if *under != "" {
			if opts.Checkpoint, err = os.ReadFile(*under); err != nil {
				return err
			}
		}
		proof, err := ledger.Receipt(ctx, *ref, opts)
		if err != nil || *out == "" {
			return c.print(proof, err)
		}
		return safefile.Receipt.Write(*out, proof)
	})
}

// print writes a document to standard output, unless making it failed.
func (c *command) print(document []byte, err error) error {
	if err == nil {
		_, err = c.env.Stdout.Write(document)
	}
	return err
}

func export(ctx context.Context, c *command) error {
	out := c.flags.String("out", "", "the `dir` to hand over")
	return c.each(ctx, func(ledger *pwm.Ledger) error {
		written, err := ledger.Export(ctx, *out)
		if err != nil {
			return err
		}
		return written.WriteText(c.env.Stdout)
	})
}

func backup(ctx context.Context, c *command) error {
	out := c.flags.String("out", "", "a new or empty `dir`, or an earlier backup of this ledger")
	return c.each(ctx, func(ledger *pwm.Ledger) error {
		if err := ledger.Backup(ctx, *out); err != nil {
			return err
		}
		c.env.Printf("Backed up to %s, private files included: keep it as safe as the ledger.", *out)
		return nil
	})
}

func recoverLedger(ctx context.Context, c *command) error {
	c.flags.StringsVar(&c.trusted.Published, "checkpoint",
		"the `path` of a published checkpoint, or of a folder of them, which the mended ledger must extend")
	if err := c.parse(); err != nil {
		return err
	}
	recovered, err := pwm.RecoverLedger(ctx, c.dir, c.trusted)
	if err != nil {
		return err
	}
	c.env.Printf("entries recovered: %d", recovered)
	c.env.Printf("The ledger verifies. Repeat the last write, in case the copy holds only part of it.")
	return nil
}
