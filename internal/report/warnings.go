package report

import (
	"slices"

	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// Warnings hands out each warning of a result once, so that it can stand
// beside the figure that it qualifies and none is lost.
type Warnings struct{ left []stats.Warning }

// NewWarnings holds the warnings of the lists.
func NewWarnings(lists ...[]stats.Warning) *Warnings {
	return &Warnings{slices.Concat(lists...)}
}

// Take removes and returns the warnings with any of the codes.
func (w *Warnings) Take(codes ...string) Caveats {
	return w.take(func(code string) bool { return slices.Contains(codes, code) })
}

// Rest removes and returns the warnings that no figure has taken.
func (w *Warnings) Rest() Caveats { return w.take(func(string) bool { return true }) }

// A thousand files with the same flaw would bury every other warning.
const warningsPerCode = 8

func (w *Warnings) take(wanted func(code string) bool) Caveats {
	var caveats Caveats
	var crowded []string
	seen := map[stats.Warning]bool{}
	counts := map[string]int{}
	w.left = slices.DeleteFunc(w.left, func(warning stats.Warning) bool {
		if !wanted(warning.Code) {
			return false
		}
		if !seen[warning] {
			seen[warning] = true
			counts[warning.Code]++
			if counts[warning.Code] <= warningsPerCode {
				caveats = append(caveats, Sentence(warning.Message))
			} else if counts[warning.Code] == warningsPerCode+1 {
				crowded = append(crowded, warning.Code)
			}
		}
		return true
	})
	for _, code := range crowded {
		caveats = append(caveats, "The JSON results list "+wording.Int(counts[code]-warningsPerCode)+" more of the kind "+code+".")
	}
	return caveats
}
