package main

import (
	"errors"
	"testing"
	"time"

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
