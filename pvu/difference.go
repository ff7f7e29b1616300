package pvu

import (
	"fmt"
	"strings"
)

// A Difference is one thing that is not as it was recorded.
type Difference struct {
	// Where names a file, a figure in it, a case or a setting.
	Where   string `json:"where"`
	Message string `json:"message"`
}

// String returns the place and the message.
func (d Difference) String() string { return d.Where + ": " + d.Message }

// listDifferences puts the first few differences on lines of their own.
func listDifferences(differences []Difference) string {
	const shown = 20
	var lines []string
	for _, d := range differences[:min(shown, len(differences))] {
		lines = append(lines, "  "+d.String())
	}
	if len(differences) > shown {
		lines = append(lines, fmt.Sprintf("  and %d more", len(differences)-shown))
	}
	return strings.Join(lines, "\n")
}
