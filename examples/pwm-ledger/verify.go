package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pwm"
)

func verify(ctx context.Context, c *command) error {
	receipts := c.flags.Strings("receipt", "a receipt `file` to check")
	results := c.flags.Strings("result", "the metrics.json `file` of a result, to check against the checkpoints without its ledgers")
	c.flags.StringVar(&c.trusted.PublicKey, "key", "", "the public key that must have signed, in `hex`")
	c.flags.StringsVar(&c.trusted.Published, "checkpoint", "the `path` of a checkpoint published earlier, of its stamp (*.tsr), or of a folder of both")
	c.rootsFlag()
	check := verifyReceipt
	switch err := c.parse(); {
	case err != nil:
		return err
	case !c.flags.Given("ledger", "receipt", "result") || c.flags.Exclusive("ledger", "receipt", "result") != nil:
		return cli.Usagef("give either --ledger or --receipt or --result")
	case c.flags.Given("key") && strings.TrimSpace(c.trusted.PublicKey) == "":
		return cli.Usagef("--key is empty: give the 64 digits that init printed")
	case c.flags.Given("ledger"):
		return verifyLedgers(ctx, c.env, c.dirs, c.trusted)
	case c.flags.Given("result"):
		check = verifyResult
	}
	for _, path := range append(*receipts, *results...) {
		text, err := textfile.Read(path, maxTextBytes, textfile.UTF8)
		if err == nil {
			err = check(c.env, text, c.trusted)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func verifyLedgers(ctx context.Context, env *cli.Env, dirs []string, opts pwm.VerifyOptions) error {
	statuses, err := pwm.VerifyLedgers(ctx, dirs, opts)
	for i, status := range statuses {
		env.Warn(status.Warnings)
		env.Printf("The ledger verifies. %s", anchoring(status.Checkpoints > 0))
		env.Printf("ledger:     %s", dirs[i])
		env.Printf("public key: %s", status.PublicKey)
		env.Printf("entries:    %d, the latest at %s", status.Entries, status.Time.Format(time.RFC3339))
		env.Printf("records:    forecasts %d, outcomes %d", status.Forecasts, status.Outcomes)
		env.Printf("changes:    amended %d, voided %d, people erased %d", status.Amended, status.Voided, status.Erased)
		env.Printf("published:  checkpoints %d, stamped %d", status.Checkpoints, status.Stamped)
		env.Printf("final:      %t", status.Final)
	}
	return err
}

func verifyReceipt(env *cli.Env, receipt []byte, opts pwm.VerifyOptions) error {
	sealed, err := pwm.VerifyReceipt(receipt, opts)
	if err != nil {
		return err
	}
	var record strings.Builder
	if err := casefmt.WriteForecasts(&record, []forecast.Forecast{sealed.Forecast}); err != nil {
		return err
	}
	env.Warn(sealed.Warnings)
	env.Printf("The receipt verifies. %s", anchoring(len(opts.Published) > 0))
	env.Printf("public key: %s", sealed.PublicKey)
	env.Printf("sealed at:  %s", sealed.Time.Format(time.RFC3339))
	if !sealed.Stamped.IsZero() {
		env.Printf("stamped at: %s", sealed.Stamped.Format(time.RFC3339))
	}
	env.Printf("forecast:   %s", strings.TrimSpace(record.String()))
	return nil
}

func verifyResult(env *cli.Env, text []byte, opts pwm.VerifyOptions) error {
	var result pwm.Result
	if err := json.Unmarshal(text, &result); err != nil {
		return fmt.Errorf("it cannot be read as the metrics.json of pwm-score: %w", err)
	}
	status, err := pwm.VerifyResult(&result, opts)
	if err != nil {
		return err
	}
	env.Warn(status.Warnings)
	env.Printf("The result's ledgers grew from the published checkpoints. Checking its figures takes the ledgers.")
	env.Printf("checked:    %s of %d", wording.Count(status.Ledgers, "ledger"), result.Study.Ledgers)
	env.Printf("published:  checkpoints %d, stamped %d", status.Checkpoints, status.Stamped)
	return nil
}

func anchoring(checked bool) string {
	if !checked {
		return "Its times are its holder's word: check it against a published --checkpoint."
	}
	return "It agrees with what the earlier checkpoint vouches for."
}
