package main

import (
	"errors"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

func TestAPilotTrialClaimsWhenALedgerDoes(t *testing.T) {
	seen := map[bool]bool{}
	for seed := uint64(0); len(seen) < 2 || seed < 4; seed++ {
		p := pilot{historyDays: 2 * int(seed%2), signal: 1.5}
		history, outcomes, truths, err := p.draw(seed)
		if err != nil || seed > 20 {
			t.Fatalf("seed %d has seen %v; error %v", seed, seen, err)
		}
		dir, study, now := t.TempDir(), p.study(seed), p.start()
		ledger, err := pwm.CreateLedger(t.Context(), dir, study, pwm.LedgerOptions{Now: func() time.Time { return now }})
		if err == nil && len(history) > 0 {
			_, err = ledger.Resolve(t.Context(), history)
		}
		if err != nil {
			t.Fatal(err)
		}
		ack, sealErr := ledger.Seal(t.Context(), truths)
		now = study.End.AddDate(0, 0, 1)
		_, resolveErr := ledger.Resolve(t.Context(), outcomes)
		result, scoreErr := pwm.EvaluateLedgers(t.Context(), []string{dir}, pwm.EvaluateLedgersOptions{Checkpoints: [][]byte{ack.Checkpoint}})
		trial, err := p.run(t.Context(), seed)
		if err := errors.Join(sealErr, resolveErr, scoreErr, err); err != nil {
			t.Fatal(err)
		}
		sealed := result.Systems[0]
		testkit.Close(t, "skill", trial.skill, sealed.Skill.Habit.Bits, 1e-9)
		if seen[trial.claimed] = true; trial.claimed != sealed.Claims() {
			t.Errorf("seed %d: the trial has %+v, and the ledger the obstacles %q", seed, trial, sealed.Obstacles)
		}
	}
}

// The questions come in random order, so only their private ids tell them apart.
func TestCountingByQuestionGainsLittleInAPrivateLedger(t *testing.T) {
	p := cueWorld{cues: []cue{byQuestion}, own: 2, perDay: 4, mixed: true, pilot: true}.draw(rng.New(1))
	var forecasts []forecast.Forecast
	for _, in := range p.instances {
		forecasts = append(forecasts, in.forecast(counter{strength: 0.5}.predict(in.known[0])))
	}
	dir, now, settings := t.TempDir(), firstDay, pwm.DefaultSettings()
	settings.Draws = 199
	ledger, err := pwm.CreateLedger(t.Context(), dir, pwm.Study{Private: true, Settings: settings}, pwm.LedgerOptions{Now: func() time.Time { return now }})
	if err != nil {
		t.Fatal(err)
	}
	now = forecasts[0].Time.AddDate(0, 0, -1)
	_, sealErr := ledger.Seal(t.Context(), forecasts)
	now = now.AddDate(0, 2, 0)
	_, resolveErr := ledger.Resolve(t.Context(), p.outcomes[len(p.outcomes)-len(forecasts):])
	result, err := pwm.EvaluateLedgers(t.Context(), []string{dir}, pwm.EvaluateLedgersOptions{})
	if err := errors.Join(sealErr, resolveErr, err); err != nil {
		t.Fatal(err)
	}
	// The counter has also seen 14 days that the ledger lacks, so it keeps a small part of its gain.
	if skill := result.Systems[0].Skill; !(skill.R2.Bits > 0.3 && skill.Habit.Bits < skill.R2.Bits/4) {
		t.Errorf("it gains %v bits over R2, and %v over the habit baseline", skill.R2.Bits, skill.Habit.Bits)
	}
}

func TestTheHabitBaselineKeepsUpWithEachCounter(t *testing.T) {
	for _, world := range cueWorlds {
		if world.open || testing.Short() && world.perDay > 1 {
			continue
		}
		random := rng.New(1)
		p := world.draw(random)
		s, err := p.evaluate(t.Context(), random, bestCounter(p))
		if err != nil || s.Skill.Habit.Bits > s.Skill.MarginBits+0.06 {
			t.Errorf("%s: %s, error %v", world.name, s.Skill.Found, err)
		}
	}
}
