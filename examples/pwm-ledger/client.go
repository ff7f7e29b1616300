package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pwm"
)

func tick(ctx context.Context, c *command) error {
	var opts pwm.TickOptions
	path := c.flags.String("plan", "", "the study's plan `file`, in whose folder its commands run")
	evidence := c.flags.Strings("evidence", "a `file` or folder of evidence records")
	published := c.flags.String("checkpoints", "", "the `dir` that gets each new checkpoint, to publish; by default the ledger's name with -checkpoints")
	c.flags.StringVar(&opts.Authority, "tsa", "", "the `URL` of an RFC 3161 authority that stamps each checkpoint")
	c.rootsFlag()
	c.flags.StringVar(&opts.Backup, "backup", "", "a `dir` for the backup, private files included")
	format := c.flags.RecordFlags()
	return c.each(ctx, func(ledger *pwm.Ledger) error {
		plan, err := pwm.ReadPlan(*path)
		if err != nil {
			return err
		}
		known, warnings, err := pwm.ReadTimeline(ctx, pwm.TimelineFiles{Evidence: slices.DeleteFunc(*evidence, isStillEmpty), Format: *format})
		if err != nil {
			return err
		}
		opts.Evidence, opts.Roots = known.Evidence, c.trusted.Roots
		opts.Checkpoints = cmp.Or(*published, checkpointsOf(c.dir))
		done, err := ledger.Tick(ctx, plan, opts)
		c.env.Warn(append(warnings, done.Warnings...))
		if done.Checkpoint != nil {
			next := "none"
			if !done.Next.IsZero() {
				next = done.Next.Format(time.RFC3339)
			}
			c.env.Printf("forecasts sealed: %d, overdue questions closed: %d, questions missed so far: %d, next question: %s",
				done.Sealed, done.Closed, done.Missed, next)
		}
		return err
	})
}

// isStillEmpty reports whether a file or folder is there, with nothing in it yet, as on a study's first day.
func isStillEmpty(path string) bool {
	if files, err := os.ReadDir(path); err == nil {
		return len(files) == 0
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}

// checkpointsOf returns the folder beside a ledger that a tick writes to by default.
func checkpointsOf(dir string) string {
	if whole, err := filepath.Abs(dir); err == nil {
		dir = whole
	}
	return dir + "-checkpoints"
}

func answer(ctx context.Context, c *command) error {
	var opts pwm.AskOptions
	c.flags.StringVar(&opts.Participant, "participant", "", "the `id` of who is answering, if the ledger holds several people")
	return c.each(ctx, func(ledger *pwm.Ledger) error { return ledger.Ask(ctx, c.env.Stdin, c.env.Stdout, opts) })
}

func status(ctx context.Context, c *command) error {
	asJSON := c.flags.Bool("json", false, "print a line of JSON for each ledger")
	c.flags.StringsVar(&c.trusted.Published, "checkpoint", "the `path` of a published checkpoint, or of a folder of them; by default tick's own folder")
	c.rootsFlag()
	return c.each(ctx, func(ledger *pwm.Ledger) error {
		agenda, err := ledger.Agenda(ctx)
		if err != nil {
			return err
		}
		opts := c.trusted
		if _, err := os.Stat(checkpointsOf(c.dir)); err == nil && len(opts.Published) == 0 {
			opts.Published = []string{checkpointsOf(c.dir)}
		}
		unanchored, err := ledger.Unanchored(ctx, opts)
		if err != nil {
			return err
		}
		if *asJSON {
			return c.print(strictjson.MarshalLine(struct {
				Ledger string `json:"ledger"`
				*pwm.Agenda
				Unanchored []string `json:"unanchored"`
			}{c.dir, agenda, unanchored}))
		}
		c.heading()
		err = agenda.WriteText(c.env.Stdout)
		if len(opts.Published) > 0 {
			c.env.Printf("")
			c.env.Printf("Instances that no checkpoint anchors: %d", len(unanchored))
		}
		return err
	})
}
