package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/pwm"
)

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
	baselines := flags.Strings("baseline", "a further `model` that every entrant must beat")
	rosters := flags.Strings("roster", "a `file` with the ids of participants in the study, one a line")
	participants := flags.Strings("participant", "an `id` on the roster")
	primary := flags.Strings("primary-task", "a `task` that the claim is about; by default all are")
	flags.BoolVar(&study.Private, "private", false, "seal opaque ids in place of questions, answer labels, notes and reasons")
	public := flags.Strings("public-label", "an answer `label`, such as other, that a private study seals as it is")
	flags.IntVar(&study.FollowDays, "follow-days", 0, "follow each person for this many `days` from their first forecast, and not until the end")
	flags.StringVar(&study.Name, "name", "", "the study's `name`, which reports show")
	flags.StringVar(&study.Settings.Zone, "zone", "", "the IANA `zone` of days and hours; by default each record's own offset")
	flags.Uint64Var(&study.Settings.Seed, "seed", 0, "the `seed` of the bootstrap and the permutations")
	flags.Float64Var(&study.Settings.Alpha, "alpha", study.Settings.Alpha, "the significance `level`, which the entrants share")
	flags.IntVar(&study.Settings.WarmUpDays, "warm-up-days", study.Settings.WarmUpDays, "the `days` before a person's forecasts are scored")
	flags.EncodingFlag(new(string))
	return func() (_ pwm.Study, err error) {
		if study.End, err = parseEnd(*end, study.Settings.Zone); err != nil {
			return study, err
		}
		for _, path := range *rosters {
			ids, err := readRoster(path, flags.Encoding())
			if err != nil {
				return study, err
			}
			study.Roster = append(study.Roster, ids...)
		}
		study.Roster = append(study.Roster, *participants...)
		study.Baselines, study.PrimaryTasks, study.PublicLabels = *baselines, *primary, *public
		return study, nil
	}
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
