package pwm

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// EvaluateLedgersOptions configure [EvaluateLedgers]. The settings are not among them,
// since the ledgers froze those. The zero value is the default.
type EvaluateLedgersOptions struct {
	// Checkpoints were published earlier. The ledger of each must be among
	// those given, and must extend it.
	Checkpoints [][]byte
	// Now is the clock, for simulations and tests. Nil means [time.Now].
	// Ledgers that are dated in its future support no claim.
	Now func() time.Time

	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress forecast.Progress
}

// EvaluateLedgers verifies the ledgers of one study and scores them together,
// with the same figures as if one ledger held every record. It refuses ledgers
// that froze different studies, or that share a participant. Only its results
// are sealed, and only they can carry a claim of Personal Skill.
func EvaluateLedgers(ctx context.Context, dirs []string, opts EvaluateLedgersOptions) (*Result, error) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	fed, err := federate(ctx, dirs, opts)
	if err != nil {
		return nil, err
	}
	summary := fed.summarize(opts.Now())
	scoring := Options{Settings: fed.study.Settings, Workers: opts.Workers, Progress: opts.Progress}
	result, err := fed.evaluate(ctx, scoring, summary, (*sealedInstance).corrected)
	if err != nil {
		return nil, err
	}
	if summary.edited() && slices.ContainsFunc(result.Systems, System.Claims) {
		unedited, err := fed.evaluate(ctx, scoring, summary, (*sealedInstance).unedited)
		if err != nil {
			return nil, err
		}
		confirmClaims(result, unedited)
	}
	summary.qualify(result)
	return result, nil
}

// An instanceView says whether an instance is scored, and with which outcome, if any.
type instanceView func(*sealedInstance, *ledgerMember) (outcome *forecast.Outcome, scored bool)

func (fed *federation) evaluate(ctx context.Context, opts Options, summary *StudySummary, view instanceView) (*Result, error) {
	var join Join
	for _, l := range fed.ledgers {
		for _, m := range l.book.members {
			for _, in := range m.instances {
				if err := in.feed(&join, m, view); err != nil {
					return nil, err
				}
			}
		}
	}
	return join.evaluate(ctx, opts, summary)
}

func (in *sealedInstance) feed(join *Join, m *ledgerMember, view instanceView) error {
	outcome, scored := view(in, m)
	if !scored {
		return nil
	}
	for _, f := range in.forecasts {
		if err := join.AddForecast(*f.Forecast); err != nil {
			return err
		}
	}
	switch {
	case outcome == nil:
		return nil
	case in.isHistory(m):
		return join.AddHistory(*outcome)
	}
	return join.AddOutcome(*outcome)
}

func (in *sealedInstance) isHistory(m *ledgerMember) bool { return in.at.Before(m.firstForecast) }

func (in *sealedInstance) corrected(*ledgerMember) (*forecast.Outcome, bool) {
	return in.current(), !in.voided
}

// A federation is the verified ledgers of one study.
type federation struct {
	study   Study
	ledgers []*Ledger
	// holders has the ledger that holds each participant's records.
	holders map[string]*Ledger
	// anchored counts the ledgers that extend a checkpoint from outside.
	anchored int
}

func federate(ctx context.Context, dirs []string, opts EvaluateLedgersOptions) (*federation, error) {
	if len(dirs) == 0 {
		return nil, invalid.Errorf("no ledger was given: name the folder of each of the study's ledgers")
	}
	checkpoints, err := parseCheckpoints(opts.Checkpoints)
	if err != nil {
		return nil, err
	}
	fed := &federation{holders: map[string]*Ledger{}}
	progress := parallel.NewCounter(opts.Progress, "verifying ledgers", len(dirs))
	for _, dir := range dirs {
		l, err := readVerified(ctx, dir, LedgerOptions{Workers: opts.Workers})
		if err != nil {
			return nil, err
		}
		if err := fed.admit(l); err != nil {
			return nil, err
		}
		progress.Add(1)
	}
	if err := fed.checkErasures(); err != nil {
		return nil, err
	}
	return fed, fed.anchor(checkpoints)
}

func (l *Ledger) dir() string { return l.log.Path("") }

func (fed *federation) admit(l *Ledger) error {
	if len(fed.ledgers) == 0 {
		fed.study = l.book.frozen()
	}
	if parts := fed.study.differences(l.study); len(parts) > 0 {
		return invalid.Errorf("%s and %s froze studies that differ in their %s: only ledgers of one study are scored together", fed.ledgers[0].dir(), l.dir(), strings.Join(parts, ", "))
	}
	for i, id := range l.study.Roster {
		if id != "" {
			fed.study.Roster[i] = id
		}
	}
	if same := fed.withKey(l.key); same != nil {
		return invalid.Errorf("%s and %s are the same ledger, or copies of it: give the latest copy once", same.dir(), l.dir())
	}
	// One ledger could not refuse a forecast of what another had resolved, and
	// the roster would not show that one of a person's two ledgers was left out.
	for _, m := range l.book.members {
		if len(m.instances) == 0 {
			continue
		}
		if other := fed.holders[m.id]; other != nil {
			return invalid.Errorf("participant %q has records in both %s and %s: all of a person's records must be in one ledger, so that it can order them", m.id, other.dir(), l.dir())
		}
		fed.holders[m.id] = l
	}
	fed.ledgers = append(fed.ledgers, l)
	return nil
}

func (fed *federation) withKey(key string) *Ledger {
	if i := slices.IndexFunc(fed.ledgers, func(l *Ledger) bool { return l.key == key }); i >= 0 {
		return fed.ledgers[i]
	}
	return nil
}

// checkErasures refuses to score someone who withdrew.
func (fed *federation) checkErasures() error {
	for _, l := range fed.ledgers {
		for i, id := range fed.study.Roster {
			if l.book.members[i].erased && fed.holders[id] != nil {
				return invalid.Errorf("participant %q was erased from %s, and still has records in %s: erase them there too", id, l.dir(), fed.holders[id].dir())
			}
		}
	}
	return nil
}

func (fed *federation) anchor(checkpoints []sealedlog.Checkpoint) error {
	anchored := map[string]bool{}
	for i, checkpoint := range checkpoints {
		l := fed.withKey(checkpoint.Key)
		if l == nil {
			return sealedlog.Damagef("checkpoint %d of %d has the key %s, which none of the ledgers has: a ledger was left out, or made anew", i+1, len(checkpoints), checkpoint.Key)
		}
		if err := l.log.Extends(checkpoint); err != nil {
			return err
		}
		anchored[l.key] = true
	}
	fed.anchored = len(anchored)
	return nil
}

// confirmClaims withdraws a claim whose pass rests on what was changed or chosen
// once outcomes were known, and reduces one whose size does. The skill on the
// unedited record is never given, as the difference could disclose one forecast's score.
func confirmClaims(result, unedited *Result) {
	const there = "There, outcomes are as first entered, voided instances count, and the baselines learn on time."
	for i := range result.Systems {
		system := &result.Systems[i]
		twin := slices.IndexFunc(unedited.Systems, func(s System) bool { return s.SystemID == system.SystemID && s.Claims() })
		switch {
		case !system.Claims():
		case twin < 0:
			system.PersonalSkillBits = math.NaN()
			system.Obstacles = append(system.Obstacles, "It does not pass on the unedited record. "+there)
		case unedited.Systems[twin].Skill.R2.Bits < system.Skill.R2.Low:
			system.PersonalSkillBits = unedited.Systems[twin].Skill.R2.Low
			system.Warnings = append(system.Warnings, forecast.Warning{Code: "claim_reduced",
				Message: "The claim is only the lower end of its interval on the unedited record, where it passes with clearly less skill. " + there})
		}
	}
}

// unedited undoes each choice that could have been made with hindsight, to
// flatter a system or to starve the baselines.
func (in *sealedInstance) unedited(m *ledgerMember) (*forecast.Outcome, bool) {
	if in.recorded() == nil || len(in.forecasts) == 0 {
		return in.recorded(), !in.isLateHistory(m)
	}
	outcome, first := *in.recorded(), in.forecasts[0]
	outcome.Answers, outcome.ForecastTime = first.Answers, first.Time
	if in.resolvedLate() {
		outcome.ResolutionTime = in.horizonEnd()
	}
	return &outcome, true
}

func (in *sealedInstance) isLateHistory(m *ledgerMember) bool {
	return in.isHistory(m) && in.afterFirstSeal
}

func (in *sealedInstance) resolvedLate() bool {
	return len(in.forecasts) > 0 && in.resolved() && in.recorded().ResolutionTime.Sub(in.horizonEnd()) > oneDay
}

// respelled reports whether the outcome changed the order of the answers or the
// offset of the time. Both steer the baselines and the permutation test.
func (in *sealedInstance) respelled() bool {
	if len(in.forecasts) == 0 || !in.resolved() {
		return false
	}
	_, sealed := in.forecasts[0].Time.Zone()
	_, resolved := in.recorded().ForecastTime.Zone()
	return sealed != resolved || !slices.Equal(in.forecasts[0].Answers, in.recorded().Answers)
}
