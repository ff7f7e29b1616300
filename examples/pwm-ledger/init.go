package main

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/pwm"
)

func initLedger(ctx context.Context, c *command) error {
	readStudy := studyFlags(c.flags)
	var frozen []string
	c.flags.VisitAll(func(f *flag.Flag) { frozen = append(frozen, f.Name) })
	path := c.flags.String("plan", "", "take the study from this plan `file`")
	like := c.flags.String("like", "", "copy the study from the ledger or export in this `dir`")
	holds := c.flags.Strings("holds", "take records only of this `id` on the roster")
	size := pwm.StudyPlan{Start: time.Now()}
	c.flags.Float64Var(&size.ForecastsPerDay, "per-day", 0,
		"the planned `number` of primary questions a day for each person, to estimate the chance of a claim")
	c.flags.IntVar(&size.HistoryDays, "history-days", 0, "the planned `days` of history for each person, for that estimate")
	c.flags.DurationVar(&size.Horizon, "horizon", 0, "the longest planned `horizon`, such as 168h, for that estimate")
	if _, err := c.parse(0); err != nil {
		return err
	}
	for _, name := range frozen {
		if err := c.flags.Exclusive("plan", "like", name); err != nil && name != "ledger" {
			return err
		}
	}
	opts := pwm.LedgerOptions{Holds: *holds, Progress: c.env.Progress}
	var ledger *pwm.Ledger
	switch {
	case c.flags.Given("plan") && c.flags.Given("per-day", "horizon"):
		return cli.Usagef("the plan has the questions a day and their horizons: leave out --per-day and --horizon")
	case c.flags.Given("plan"):
		plan, err := pwm.ReadPlan(*path)
		if err != nil {
			return err
		}
		planned := plan.Size(size.Start)
		size.ForecastsPerDay, size.Horizon = planned.ForecastsPerDay, planned.Horizon
		if ledger, err = plan.CreateLedger(ctx, *c.dir, opts); err != nil {
			return err
		}
	case c.flags.Given("like"):
		other, err := pwm.OpenLedger(ctx, *like, opts)
		if err != nil {
			return err
		}
		if ledger, err = pwm.CreateLedgerLike(ctx, *c.dir, other, opts); err != nil {
			return err
		}
	default:
		study, err := readStudy()
		if err != nil {
			return err
		}
		if ledger, err = pwm.CreateLedger(ctx, *c.dir, study, opts); err != nil {
			return err
		}
	}
	return c.describe(ctx, ledger, size)
}

func (c *command) describe(ctx context.Context, ledger *pwm.Ledger, plan pwm.StudyPlan) error {
	study := ledger.Study()
	c.env.Printf("ledger:     %s", *c.dir)
	c.env.Printf("public key: %s", ledger.PublicKey())
	c.env.Printf("private:    %t", study.Private)
	c.env.Printf("roster:     %d", len(study.Roster))
	if !study.End.IsZero() {
		c.env.Printf("end:        %s", study.End.Format(time.RFC3339))
	}
	for _, entrant := range study.Entrants {
		c.env.Printf("entrant:    %s", entrant)
	}
	for _, model := range study.Baselines {
		c.env.Printf("baseline:   %s", model)
	}
	for _, task := range study.PrimaryTasks {
		c.env.Printf("primary:    %s", task)
	}
	for _, q := range study.Schedule {
		c.env.Printf("question:   %s at %s in %s, to be sealed within %v", q.Task, strings.Join(q.At, ", "), study.Settings.Zone, q.SealWithin())
	}
	obstacles := study.Obstacles(plan)
	c.env.Warn(append(obstacles, study.Warnings()...))
	switch {
	case len(obstacles) > 0:
		c.env.Printf("As planned, the study can be scored but cannot end in a claim of Personal Skill.")
	case plan.ForecastsPerDay > 0:
		power, err := study.Power(ctx, plan)
		if err != nil {
			return fmt.Errorf("the ledger is ready, but its chances were not estimated: %w", err)
		}
		return power.WriteText(c.env.Stdout)
	default:
		c.env.Printf("For the chance of a claim, repeat this call with --per-day.")
	}
	return nil
}
