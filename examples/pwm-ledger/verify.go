package main

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/pwm"
)

func verify(ctx context.Context, c *command) error {
	opts := pwm.VerifyOptions{Progress: c.env.Progress}
	receipt := c.flags.String("receipt", "", "a receipt `file` to check")
	c.flags.StringVar(&opts.PublicKey, "key", "", "the public key that must have signed, in `hex`")
	checkpoints := c.flags.Strings("checkpoint", "a `file` published earlier, which the ledger must extend or the receipt be made under")
	if err := c.flags.Parse(); err != nil {
		return err
	}
	if (*c.dir == "") == (*receipt == "") {
		return cli.Usagef("give either --ledger or --receipt")
	}
	if c.flags.Given("key") && strings.TrimSpace(opts.PublicKey) == "" {
		return cli.Usagef("--key is empty: give the 64 digits that init printed")
	}
	for _, path := range *checkpoints {
		checkpoint, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		opts.Checkpoints = append(opts.Checkpoints, checkpoint)
	}
	if *receipt != "" {
		return verifyReceipt(c.env, *receipt, opts)
	}
	status, err := pwm.VerifyLedger(ctx, *c.dir, opts)
	if err != nil {
		return err
	}
	c.env.Warn(status.Warnings)
	c.env.Printf("The ledger verifies. %s", anchoring(opts))
	c.env.Printf("public key: %s", status.PublicKey)
	c.env.Printf("entries:    %d, the latest at %s", status.Entries, status.Time.Format(time.RFC3339))
	c.env.Printf("records:    forecasts %d, outcomes %d", status.Forecasts, status.Outcomes)
	c.env.Printf("changes:    amended %d, voided %d, people erased %d", status.Amended, status.Voided, status.Erased)
	c.env.Printf("final:      %t", status.Final)
	return nil
}

func verifyReceipt(env *cli.Env, path string, opts pwm.VerifyOptions) error {
	receipt, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	sealed, err := pwm.VerifyReceipt(receipt, opts)
	if err != nil {
		return err
	}
	var record strings.Builder
	if err := casefmt.WriteForecasts(&record, []forecast.Forecast{sealed.Forecast}); err != nil {
		return err
	}
	env.Printf("The receipt verifies. %s", anchoring(opts))
	env.Printf("public key: %s", sealed.PublicKey)
	env.Printf("sealed at:  %s", sealed.Time.Format(time.RFC3339))
	env.Printf("forecast:   %s", strings.TrimSpace(record.String()))
	return nil
}

func anchoring(opts pwm.VerifyOptions) string {
	if len(opts.Checkpoints) == 0 {
		return "Its times are its holder's word: check it against a published --checkpoint."
	}
	return "It agrees with what the earlier checkpoint vouches for."
}

func checkpoint(ctx context.Context, c *command) error {
	return c.export(ctx, safefile.Checkpoint, nil, func(ledger *pwm.Ledger) ([]byte, error) { return ledger.Checkpoint(ctx) })
}

func receipt(ctx context.Context, c *command) error {
	var opts pwm.ReceiptOptions
	ref := c.flags.String("ref", "", "the forecast_`ref` of the instance")
	c.flags.StringVar(&opts.System.Model, "model", "", "the model's `name`, if several forecast the instance")
	c.flags.StringVar(&opts.System.EvidenceTier, "tier", "", "the evidence `tier`, if the model has several")
	under := c.flags.String("checkpoint", "", "a published checkpoint `file` to make the receipt under; by default the latest")
	return c.export(ctx, safefile.Receipt, []string{"ref"}, func(ledger *pwm.Ledger) (_ []byte, err error) {
		if *under != "" {
			if opts.Checkpoint, err = os.ReadFile(*under); err != nil {
				return nil, err
			}
		}
		return ledger.Receipt(ctx, *ref, opts)
	})
}

// export writes a document of the ledger to --out or standard output.
func (c *command) export(ctx context.Context, kind safefile.Kind, required []string, document func(*pwm.Ledger) ([]byte, error)) error {
	out := c.flags.String("out", "", "the `file` to write; by default standard output")
	if _, err := c.parse(0, required...); err != nil {
		return err
	}
	if err := kind.Check(*out); err != nil {
		return cli.Usagef("--out: %w", err)
	}
	ledger, err := c.open(ctx)
	if err != nil {
		return err
	}
	data, err := document(ledger)
	switch {
	case err != nil:
		return err
	case *out == "":
		_, err = c.env.Stdout.Write(data)
		return err
	}
	return kind.Write(*out, data)
}
