package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/internal/textfile"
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
	if err := c.parse(); err != nil {
		return err
	}
	for _, name := range frozen {
		if err := c.flags.Exclusive("plan", "like", name); err != nil && name != "ledger" {
			return err
		}
	}
	opts := pwm.LedgerOptions{Holds: *holds, Progress: c.env.Progress}
	var ledger *pwm.Ledger
	study, err := readStudy()
	switch {
	case err != nil:
	case c.flags.Given("plan") && c.flags.Given("per-day", "horizon"):
		return cli.Usagef("the plan has the questions a day and their horizons: leave out --per-day and --horizon")
	case c.flags.Given("plan"):
		var plan *pwm.Plan
		if plan, err = pwm.ReadPlan(*path); err == nil {
			planned := plan.Size(size.Start)
			size.ForecastsPerDay, size.Horizon = planned.ForecastsPerDay, planned.Horizon
			ledger, err = plan.CreateLedger(ctx, c.dir, opts)
		}
	case c.flags.Given("like"):
		if ledger, err = pwm.OpenLedger(ctx, *like, opts); err == nil {
			ledger, err = pwm.CreateLedgerLike(ctx, c.dir, ledger, opts)
		}
	default:
		ledger, err = pwm.CreateLedger(ctx, c.dir, study, opts)
	}
	if err != nil {
		return err
	}
	return c.describe(ctx, ledger, size)
}

func (c *command) describe(ctx context.Context, ledger *pwm.Ledger, plan pwm.StudyPlan) error {
	study := ledger.Study()
	c.env.Printf("ledger:     %s", c.dir)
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

const maxTextBytes = 64 << 20

// studyFlags defines the flags of what a ledger freezes. Call the result once they are parsed.
func studyFlags(flags *cli.Flags) func() (pwm.Study, error) {
	study := pwm.Study{Settings: pwm.DefaultSettings()}
	end := flags.String("end", "", "the `date` (from midnight in --zone, or UTC) or RFC 3339 time before which all forecast times lie")
	flags.Func("entrant", "a system that may claim Personal Skill, as `model:tier` (repeatable)", func(value string) error {
		colon := strings.LastIndex(value, ":")
		if colon < 0 {
			return errors.New("give the model and its evidence tier, such as mine:L2")
		}
		study.Entrants = append(study.Entrants, pwm.SystemID{Model: value[:colon], EvidenceTier: value[colon+1:]})
		return nil
	})
	flags.StringsVar(&study.Baselines, "baseline", "a further `model` that every entrant must beat")
	rosters := flags.Strings("roster", "a `file` with the ids of participants in the study, one a line")
	flags.StringsVar(&study.Roster, "participant", "an `id` on the roster")
	flags.StringsVar(&study.PrimaryTasks, "primary-task", "a `task` that the claim is about; by default all are")
	flags.BoolVar(&study.Private, "private", false, "seal opaque ids in place of questions, answer labels, notes and reasons")
	flags.StringsVar(&study.PublicLabels, "public-label", "an answer `label`, such as other, that a private study seals as it is")
	flags.IntVar(&study.FollowDays, "follow-days", 0, "follow each person for this many `days` from their first forecast, and not until the end")
	flags.StringVar(&study.Name, "name", "", "the study's `name`, which reports show")
	flags.StringVar(&study.Settings.Zone, "zone", "", "the IANA `zone` of days and hours; by default each record's own offset")
	flags.Uint64Var(&study.Settings.Seed, "seed", 0, "the `seed` of the bootstrap and the permutations")
	flags.Float64Var(&study.Settings.Alpha, "alpha", study.Settings.Alpha, "the significance `level`, which the entrants share")
	flags.IntVar(&study.Settings.WarmUpDays, "warm-up-days", study.Settings.WarmUpDays, "the `days` before a person's forecasts are scored")
	flags.EncodingFlag(new(string))
	return func() (_ pwm.Study, err error) {
		if study.End, err = pwm.ParseEnd(*end, study.Settings.Zone); err != nil && *end != "" {
			return study, cli.Usagef("%w", err)
		}
		for _, path := range *rosters {
			ids, err := readRoster(path, flags.Encoding())
			if err != nil {
				return study, err
			}
			study.Roster = append(study.Roster, ids...)
		}
		return study, nil
	}
}

func readRoster(path, encoding string) (ids []string, err error) {
	if path == "" {
		return nil, nil
	}
	text, err := textfile.Read(path, maxTextBytes, encoding)
	if err != nil {
		return nil, fmt.Errorf("the roster %s: %w", path, err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		switch id := strings.Trim(strings.TrimSpace(line), `"`); {
		case strings.ContainsAny(id, ",;\t"):
			return nil, fmt.Errorf("%s:%d: %q looks like a row of a table: give one id a line, or use --participant", path, i+1, line)
		case id != "" && (ids != nil || !strings.EqualFold(id, "participant_id")):
			ids = append(ids, id)
		}
	}
	if ids == nil {
		return nil, fmt.Errorf("%s holds no id: give one a line", path)
	}
	return ids, nil
}
