package report

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Undefined stands for a figure that the data do not determine.
const Undefined = "n/a"

// Fixed writes x with a number of decimals.
func Fixed(x float64, decimals int) string {
	switch {
	case math.IsNaN(x):
		return Undefined
	case math.IsInf(x, 1):
		return "∞"
	case math.IsInf(x, -1):
		return "-∞"
	case math.Abs(x) >= 1e7:
		return strconv.FormatFloat(x, 'e', 2, 64)
	}
	s := strconv.FormatFloat(x, 'f', decimals, 64)
	if s[0] == '-' && strings.Trim(s, "-0.") == "" {
		return s[1:]
	}
	return s
}

// Fine is [Fixed], except that a figure too small for the decimals keeps two
// digits, so that its sign shows. Under 1e-12 is rounding error, and is 0.
func Fine(x float64, decimals int) string {
	if size := math.Abs(x); size >= 1e-12 && size < math.Pow10(-decimals) {
		return strconv.FormatFloat(x, 'g', 2, 64)
	}
	return Fixed(x, decimals)
}

// Signed is [Fine] for a difference: a gain has a plus.
func Signed(x float64, decimals int) string {
	if x >= 1e-12 {
		return "+" + Fine(x, decimals)
	}
	return Fine(x, decimals)
}

// Against writes x with as many more decimals as it takes to show on which
// side of bar it lies.
func Against(x, bar float64, decimals int) string {
	for x != bar && decimals < 12 && Fixed(x, decimals) == Fixed(bar, decimals) {
		decimals++
	}
	return Fixed(x, decimals)
}

// Exact writes a setting as the user gave it.
func Exact(x float64) string { return strconv.FormatFloat(x, 'g', 12, 64) }

// Percent writes a share of 1. Only none is 0% and only all is 100%.
func Percent(share float64) string {
	if math.IsNaN(share) {
		return Undefined
	}
	if math.Abs(share) < 0.5 {
		return Fine(100*share, 1) + "%"
	}
	return Against(100*share, 100, 1) + "%"
}

// SignedPercent is [Percent] for a difference: a gain has a plus.
func SignedPercent(share float64) string {
	if share >= 1e-14 {
		return "+" + Percent(share)
	}
	return Percent(share)
}

// Confidence writes a share that was set and not measured, such as 95% or 97.5%.
func Confidence(share float64) string { return strconv.FormatFloat(100*share, 'g', 5, 64) + "%" }

// P writes a p-value, never rounding it onto the significance level alpha.
func P(p, alpha float64) string {
	switch {
	case p < 1e-99:
		return "<1e-99"
	case p < 1e-4:
		return strconv.FormatFloat(p, 'e', 1, 64)
	case p < 0.01:
		return Against(p, alpha, 4)
	}
	return Against(p, alpha, 3)
}

// Interval writes the ends of an interval for a difference.
func Interval(low, high float64, decimals int) string {
	if math.IsNaN(low) && math.IsNaN(high) {
		return Undefined
	}
	return Signed(low, decimals) + " to " + Signed(high, decimals)
}

// Capital begins s with a capital letter.
func Capital(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return strings.ToUpper(s[:size]) + s[size:]
}

// Sentence gives a message a capital and a full stop. A first word that looks
// like a name, such as a file's or an option's, keeps its case.
func Sentence(s string) string {
	if s == "" {
		return ""
	}
	word, _, _ := strings.Cut(s, " ")
	if strings.Trim(strings.TrimSuffix(word, ","), "abcdefghijklmnopqrstuvwxyz-") == "" {
		s = Capital(s)
	}
	if !strings.HasSuffix(s, ".") {
		s += "."
	}
	return s
}
