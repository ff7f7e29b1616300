package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdout/holdout/pwm"
)

func tick(ctx context.Context, c *command) error {
	var opts pwm.TickOptions
	path := c.flags.String("plan", "", "the study's plan `file`, in whose folder its commands run")
	evidence := c.flags.Strings("evidence", "a `file` or folder of evidence records")
	c.flags.StringVar(&opts.Checkpoints, "checkpoints", "", "the `dir` that gets each new checkpoint, to publish; by default the ledger's name with -checkpoints")
	c.flags.StringVar(&opts.Authority, "tsa", "", "the `URL` of an RFC 3161 authority that stamps each checkpoint")
	roots := c.flags.Strings("roots", "a `file` of certificates that must vouch for the stamps")
	c.flags.StringVar(&opts.Backup, "backup", "", "a `dir` for the backup, private files included")
	format := c.flags.RecordFlags()
	if _, err := c.parse(0, "plan"); err != nil {
		return err
	}
	if len(*roots) > 0 && opts.Authority == "" {
		return c.flags.Require("tsa")
	}
	plan, err := pwm.ReadPlan(*path)
	if err != nil {
		return err
	}
	if opts.Roots, err = pwm.ReadRoots(*roots...); err != nil {
		return err
	}
	known, warnings, err := pwm.ReadTimeline(ctx, pwm.TimelineFiles{Evidence: slices.DeleteFunc(*evidence, isStillEmpty), Format: *format})
	if err != nil {
		return err
	}
	opts.Evidence = known.Evidence
	if opts.Checkpoints == "" {
		opts.Checkpoints = checkpointsOf(*c.dir)
	}
	ledger, err := c.open(ctx)
	if err != nil {
		return err
	}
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
