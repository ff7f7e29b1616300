package pvu

import (
	"fmt"
	"math"
)

// formatDefined formats x, unless it is NaN.
func formatDefined(format string, x float64) string {
	if math.IsNaN(x) {
		return "undefined"
	}
	return fmt.Sprintf(format, x)
}
