package pwm

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
)

// The rules between records are shared with the ledger, so that whatever a
// ledger accepts can be scored.

// checkAnswerSets requires two lists of distinct answers to hold the same ones.
func checkAnswerSets(a, b []string) error {
	if slices.Equal(a, b) || slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b))) {
		return nil
	}
	return invalid.Errorf("the answers %q differ from %q: every record of an instance must offer the same answers", a, b)
}

func checkHorizons(a, b time.Duration) error {
	if a == b {
		return nil
	}
	return invalid.Errorf("the horizon %s differs from %s: two horizons at one forecast time need two task names", horizonName(a), horizonName(b))
}

func checkInstant(t time.Time) error { return routine.CheckTime(t) }

// horizonName spells a horizon as the protocol does: 90m, 24h, 7d.
func horizonName(horizon time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case horizon > day && horizon%day == 0:
		return fmt.Sprintf("%dd", horizon/day)
	case horizon%time.Hour == 0:
		return fmt.Sprintf("%dh", horizon/time.Hour)
	case horizon%time.Minute == 0:
		return fmt.Sprintf("%dm", horizon/time.Minute)
	}
	return horizon.String()
}
