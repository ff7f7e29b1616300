// Package protocol holds the rules and spellings that the join and the ledger
// share, so that whatever a ledger accepts can be scored.
package protocol

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// CheckAnswerSets requires two lists of distinct answers to hold the same ones.
func CheckAnswerSets(a, b []string) error {
	if slices.Equal(a, b) || slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b))) {
		return nil
	}
	return invalid.Errorf("the answers %q differ from %q: every record of an instance must offer the same answers", a, b)
}

// CheckHorizons requires the forecasts of an instance to have one horizon.
func CheckHorizons(a, b time.Duration) error {
	if a == b {
		return nil
	}
	return invalid.Errorf("the horizon %s differs from %s: two horizons at one forecast time need two task names", HorizonName(a), HorizonName(b))
}

// HorizonName spells a horizon as the protocol does: 90m, 24h, 7d.
func HorizonName(horizon time.Duration) string {
	const day = 24 * time.Hour
	if horizon > day && horizon%day == 0 {
		return fmt.Sprintf("%dd", horizon/day)
	}
	return DurationName(horizon)
}

// DurationName spells a duration as ledgers store it: 90m, 168h, 1m30s.
func DurationName(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}

// NormalName returns the spelling under which an id or a name is compared.
func NormalName(name string) string {
	return norm.NFC.String(strings.ReplaceAll(wording.Trim(name), "\u00a0", " "))
}

// SystemName returns "model (tier)", or the model if there is no tier.
func SystemName(model, tier string) string {
	if tier == "" {
		return model
	}
	return model + " (" + tier + ")"
}

// SyntheticMethod is the resolution method of an outcome that was made up.
const SyntheticMethod = "synthetic"
