// Command pwm-ledger keeps the ledger of a prospective PWM study: a folder in
// which forecasts are sealed before their outcomes are known.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/pwm"
)

func main() { cli.Main(run) }

var commands = []struct {
	cli.Help
	run      func(context.Context, *command) error
	required string // the flags that must be given
}{
	{cli.Help{Name: "init", Summary: "Start a ledger, and freeze the study as its first entry.",
		Usage:   "--ledger DIR [--holds ID] (--plan FILE | --like DIR | [--end DATE] [--entrant MODEL:TIER] [--roster FILE] [--private])",
		Example: "pwm-ledger init --plan study.yaml --ledger reports/ledger --holds P01"}, initLedger, "ledger"},
	{cli.Help{Name: "tick", Summary: "Do what the plan has due: ask the models, seal, and write the checkpoint. Run it every few minutes.",
		Usage:   "--plan FILE --ledger DIR [--evidence PATH] [--checkpoints DIR] [--tsa URL] [--backup DIR]",
		Example: "pwm-ledger tick --plan study.yaml --ledger reports/ledger"}, tick, "ledger plan"},
	{cli.Help{Name: "seal", Summary: "Add forecasts from a file or standard input, all or none.",
		Usage: "--ledger DIR [FILE]", Example: "pwm-ledger seal --ledger reports/ledger forecasts.jsonl"}, seal, "ledger"},
	{cli.Help{Name: "resolve", Summary: "Add outcome records, or a .csv or .tsv table of forecast_ref and outcome, all or none.",
		Usage: "--ledger DIR [FILE]", Example: "pwm-ledger resolve --ledger reports/ledger outcomes.jsonl"}, resolve, "ledger"},
	{cli.Help{Name: "status", Summary: "List what is due, pending, overdue, missed and unanchored.",
		Usage: "--ledger DIR... [--checkpoint PATH] [--json]", Example: "pwm-ledger status --ledger reports/ledger"}, status, "ledger"},
	{cli.Help{Name: "answer", Summary: "Ask a participant their due questions at the terminal.",
		Usage: "--ledger DIR [--participant ID]", Example: "pwm-ledger answer --ledger reports/ledger"}, answer, "ledger"},
	{cli.Help{Name: "amend", Summary: "Correct outcomes from records or a table, as resolve takes them, or void instances. Reports count both.",
		Usage:   "--ledger DIR --reason TEXT [FILE | --void REF]",
		Example: `pwm-ledger amend --ledger reports/ledger --reason "mistyped" corrected.json`}, amend, "ledger reason"},
	{cli.Help{Name: "verify", Summary: "Check ledgers, or a receipt or a result without its ledgers.",
		Usage:   "--ledger DIR... | --receipt FILE | --result FILE [--checkpoint PATH] [--roots FILE] [--key HEX]",
		Example: "pwm-ledger verify --ledger reports/ledger --checkpoint reports/monday.txt"}, verify, ""},
	{cli.Help{Name: "checkpoint", Summary: "Write the signed checkpoint, to publish, and have it stamped. After the study's end, make the ledger final.",
		Usage: "--ledger DIR [--out FILE [--tsa URL]]", Example: "pwm-ledger checkpoint --ledger reports/ledger --out reports/monday.txt"}, checkpoint, "ledger"},
	{cli.Help{Name: "receipt", Summary: "Write a proof that one forecast was sealed.",
		Usage:   "--ledger DIR --ref REF [--model NAME] [--checkpoint FILE] [--out FILE]",
		Example: "pwm-ledger receipt --ledger reports/ledger --ref P01-2099-07-01T08:00:00Z-focus --checkpoint reports/monday.txt"}, receipt, "ledger ref"},
	{cli.Help{Name: "backup", Summary: "Copy the ledger with its private files, safely while others write.",
		Usage: "--ledger DIR --out DIR", Example: "pwm-ledger backup --ledger reports/ledger --out reports/backup"}, backup, "ledger out"},
	{cli.Help{Name: "recover", Summary: "Mend a copy whose checkpoint is older than its log, by signing the later entries.",
		Usage: "--ledger DIR [--checkpoint PATH]", Example: "pwm-ledger recover --ledger reports/copy --checkpoint reports/monday.txt"}, recoverLedger, "ledger"},
	{cli.Help{Name: "export", Summary: "Write what a scorer needs, without keys or private labels, and say what that holds.",
		Usage: "--ledger DIR --out DIR", Example: "pwm-ledger export --ledger reports/ledger --out reports/export"}, export, "ledger out"},
	{cli.Help{Name: "erase", Summary: "Remove the id and records of participants who withdraw. This cannot be undone.",
		Usage: "--ledger DIR... --participant ID...", Example: "pwm-ledger erase --ledger reports/ledger --participant P01"}, erase, "ledger participant"},
}

// A command is one call of a subcommand.
type command struct {
	env      *cli.Env
	flags    *cli.Flags
	usage    string
	required []string
	dir      string   // --ledger
	dirs     []string // every --ledger, for a command whose usage has "--ledger DIR..."
	files    []string // the operand, for a command whose usage has "[FILE"
	// trusted has --checkpoint and --roots.
	trusted   pwm.VerifyOptions
	rootFiles []string
}

func newCommand(env *cli.Env, help cli.Help, required string) *command {
	c := &command{env: env, flags: env.Flags(help), usage: help.Usage, required: strings.Fields(required)}
	c.trusted.Progress = env.Progress
	if strings.Contains(c.usage, "--ledger DIR...") {
		c.flags.StringsVar(&c.dirs, "ledger", "a ledger's `dir`")
	} else {
		c.flags.StringVar(&c.dir, "ledger", "", "the ledger's `dir`")
	}
	return c
}

func (c *command) rootsFlag() {
	c.flags.StringsVar(&c.rootFiles, "roots", "a `file` of certificates that must vouch for the stamps")
}

func run(ctx context.Context, env *cli.Env) error {
	var names []string
	summary := "Keep the ledger of a prospective PWM study. Each command has its own --help.\n"
	for _, known := range commands {
		if len(env.Args) > 0 && env.Args[0] == known.Name {
			env.Args, known.Name = env.Args[1:], "pwm-ledger "+known.Name
			return known.run(ctx, newCommand(env, known.Help, known.required))
		}
		names = append(names, known.Name)
		summary += fmt.Sprintf("\n  %-11s %s", known.Name, known.Summary)
	}
	flags := env.Flags(cli.Help{Name: "pwm-ledger", Summary: summary, Usage: "COMMAND --ledger DIR [flags]",
		Example: commands[0].Example + "\n" + commands[1].Example + "\n" + "pwm-ledger answer --ledger reports/ledger"})
	if err := flags.Parse(); errors.Is(err, flag.ErrHelp) {
		return err
	}
	return cli.Usagef("the first argument must be one of %s", strings.Join(names, ", "))
}

func (c *command) parse() (err error) {
	if c.files, err = c.flags.ParseOperands(0, strings.Count(c.usage, "[FILE")); err != nil {
		return err
	}
	if c.flags.Given("roots") && c.flags.Lookup("tsa") != nil {
		c.required = append(c.required, "tsa")
	}
	if c.dir != "" {
		c.dirs = []string{c.dir}
	} else if len(c.dirs) == 0 && slices.Contains(c.required, "ledger") {
		return cli.Usagef("--ledger is required")
	}
	if err := c.flags.Require(c.required...); err != nil {
		return err
	}
	c.trusted.Roots, err = pwm.ReadRoots(c.rootFiles...)
	return err
}

// each parses the arguments, and acts on every --ledger, even after one has failed.
func (c *command) each(ctx context.Context, act func(*pwm.Ledger) error) error {
	if err := c.parse(); err != nil {
		return err
	}
	var failures []error
	for _, c.dir = range c.dirs {
		ledger, err := pwm.OpenLedger(ctx, c.dir, pwm.LedgerOptions{Progress: c.env.Progress})
		if err == nil {
			if err = act(ledger); err != nil && len(c.dirs) > 1 {
				err = fmt.Errorf("%s: %w", c.dir, err)
			}
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// heading names the ledger, if it is one of several.
func (c *command) heading() {
	if len(c.dirs) > 1 {
		c.env.Printf("ledger: %s", c.dir)
	}
}
