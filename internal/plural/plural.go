// Package plural counts things in messages, for packages that must stay light.
package plural

import "strconv"

// Count returns n with a noun whose plural ends in s: "1 unit", "2 units".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
