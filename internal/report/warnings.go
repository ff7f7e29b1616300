package report

import (
	"slices"

	"github.com/holdout/holdout/internal/wording"
)

// A warning has the shape of stats.Warning, which lies above this package.
type warning = struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Warnings hands out each warning of a result once, so that it can stand
// beside the figure that it qualifies and none is lost.
type Warnings struct{ left []warning }

// NewWarnings holds the warnings of the lists.
func NewWarnings[W ~warning](lists ...[]W) *Warnings {
	all := new(Warnings)
	for _, w := range slices.Concat(lists...) {
		all.left = append(all.left, warning(w))
	}
	return all
}

// Take removes and returns the warnings with any of the codes.
func (w *Warnings) Take(codes ...string) Caveats {
	return w.take(func(code string) bool { return slices.Contains(codes, code) })
}

// Rest removes and returns the warnings that no figure has taken.
func (w *Warnings) Rest() Caveats { return w.take(func(string) bool { return true }) }

// Holds reports whether a warning with the code is still to be taken.
func (w *Warnings) Holds(code string) bool {
	return slices.ContainsFunc(w.left, func(left warning) bool { return left.Code == code })
}

// A thousand files with the same flaw would bury every other warning.
const warningsPerCode = 8

func (w *Warnings) take(wanted func(code string) bool) Caveats {
	var caveats Caveats
	var crowded []string
	seen := map[warning]bool{}
	counts := map[string]int{}
	w.left = slices.DeleteFunc(w.left, func(warning warning) bool {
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
