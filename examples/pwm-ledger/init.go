package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/pwm"
)

const maxTextBytes = 64 << 20

func initLedger(ctx context.Context, c *command) error {
	study, plan := pwm.Study{Settings: pwm.DefaultSettings()}, pwm.StudyPlan{Start: time.Now()}
	c.flags.StringVar(&study.Name, "name", "", "the study's `name`, which reports show")
	end := c.flags.String("end", "", "the `date` (from midnight in --zone, or UTC) or RFC 3339 time before which all forecast times lie")
	c.flags.IntVar(&study.FollowDays, "follow-days", 0, "follow each person for this many `days` from their first forecast, and not until the end")
	c.flags.Func("entrant", "a system that may claim Personal Skill, as `model:tier` (repeatable)", func(value string) error {
		colon := strings.LastIndex(value, ":")
		if colon < 0 {
			return errors.New("give the model and its evidence tier, such as mine:L2")
		}
		study.Entrants = append(study.Entrants, pwm.SystemID{Model: value[:colon], EvidenceTier: value[colon+1:]})
		return nil
	})
	participants := c.flags.Strings("participant", "an `id` on the roster")
	roster := c.flags.String("roster", "", "a `file` with the id of every participant in the study, one a line")
	c.flags.Uint64Var(&study.Settings.Seed, "seed", 0, "the `seed` of the bootstrap and the permutations")
	c.flags.Float64Var(&study.Settings.Alpha, "alpha", study.Settings.Alpha, "the significance `level`, which the entrants share")
	c.flags.IntVar(&study.Settings.WarmUpDays, "warm-up-days", study.Settings.WarmUpDays, "the `days` before a person's forecasts are scored")
	c.flags.StringVar(&study.Settings.Zone, "zone", "", "the IANA `zone` of days and hours; by default each record's own offset")
	c.flags.Float64Var(&plan.ForecastsPerDay, "per-day", 0, "the planned `number` of forecasts a day for each person, to check the study's size")
	c.flags.DurationVar(&plan.Horizon, "horizon", 0, "the longest planned `horizon`, such as 168h, to check the study's size")
	_, err := c.parse(0)
	if err != nil {
		return err
	}
	if study.End, err = parseEnd(*end, study.Settings.Zone); err != nil {
		return err
	}
	if study.Roster, err = readRoster(*roster); err != nil {
		return err
	}
	study.Roster = append(study.Roster, *participants...)

	ledger, err := pwm.CreateLedger(ctx, *c.dir, study, pwm.LedgerOptions{Progress: c.env.Progress})
	if err != nil {
		return err
	}
	c.env.Printf("ledger:     %s", *c.dir)
	c.env.Printf("public key: %s", ledger.PublicKey())
	c.env.Printf("roster:     %d", len(ledger.Study().Roster))
	if !study.End.IsZero() {
		c.env.Printf("end:        %s", study.End.Format(time.RFC3339))
	}
	for _, entrant := range ledger.Study().Entrants {
		c.env.Printf("entrant:    %s", entrant)
	}
	obstacles := study.Obstacles(plan)
	c.env.Warn(obstacles)
	switch {
	case len(obstacles) > 0:
		c.env.Printf("As planned, the study can be scored but cannot end in a claim of Personal Skill.")
	case plan.ForecastsPerDay > 0:
		c.env.Printf("At this size each gate can be passed, though a small skill may need more.")
	default:
		c.env.Printf("To check that the study has enough forecasts, repeat this call with --per-day.")
	}
	return nil
}

func parseEnd(text, zone string) (time.Time, error) {
	if end, err := time.Parse(time.RFC3339, text); err == nil || text == "" {
		return end, nil
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		return time.Time{}, cli.Usagef("--zone %q is not known: give an IANA name such as Europe/Paris", zone)
	}
	end, err := time.ParseInLocation(time.DateOnly, text, location)
	if err != nil {
		return end, cli.Usagef("--end %q is not a date: write it as 2099-10-01 or 2099-10-01T00:00:00+02:00", text)
	}
	return end, nil
}

func readRoster(path string) (ids []string, err error) {
	if path == "" {
		return nil, nil
	}
	text, err := textfile.Read(path, maxTextBytes)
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
