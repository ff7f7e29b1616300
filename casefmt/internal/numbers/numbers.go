// Package numbers reads numbers as spreadsheets in different countries write them.
package numbers

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/holdout/holdout/internal/invalid"
)

// The decimal marks. Unknown leaves a number such as 1,234 ambiguous.
const (
	Unknown byte = 0
	Point   byte = '.'
	Comma   byte = ','
)

// ErrAmbiguous is for a number whose one mark could be decimal or group thousands.
var ErrAmbiguous = invalid.New("the mark could be a decimal mark or group thousands, and nothing else in the file settles it",
	"set Options.Decimal to point or comma")

var (
	errNotNumber   = invalid.New("not a number", "write a number such as 0.35, with no unit or note")
	errAccounting  = invalid.New("brackets or a trailing minus are not read as a sign", "write a negative number like -0.35")
	errInfinite    = invalid.New("not a finite number", "correct the value")
	errSpreadsheet = invalid.New("a spreadsheet error, not a number", "mend the formula and export again")
)

// Missing reports whether a trimmed cell is one of the usual ways to write "no value".
func Missing(cell string) bool {
	if len(cell) > 4 || cell != "" && isDigit(cell[0]) {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", ".", "..", "...", "-", "–", "—":
		return true
	}
	return false
}

// Parse returns the value of a trimmed cell, and the decimal mark that the cell
// proves, if any. The given mark decides only what the cell leaves open.
func Parse(cell string, mark byte) (value float64, proves byte, err error) {
	if value, size := Leading(cell); size > 0 && size == len(cell) {
		if point := strings.IndexByte(cell, '.'); point < 0 {
			return value, Unknown, nil
		} else if !couldGroup(cell, point) {
			return value, Point, nil
		}
	}
	return parseStyled(cell, mark)
}

// Leading reads the digits, with at most one point, at the start of text. Their
// size is 0 if they are no finite number.
func Leading[T string | []byte](text T) (value float64, size int) {
	var whole uint64
	digits, point := 0, -1
	for ; size < len(text); size++ {
		if b := text[size]; isDigit(b) {
			whole, digits = 10*whole+uint64(b-'0'), digits+1
		} else if b == '.' && point < 0 {
			point = size
		} else {
			break
		}
	}
	switch {
	case digits == 0:
		return 0, 0
	case digits >= len(powersOfTen):
		value, err := strconv.ParseFloat(string(text[:size]), 64)
		if err != nil {
			return 0, 0
		}
		return value, size
	case point < 0:
		return float64(whole), size
	}
	// Both numbers are exact, so their quotient is the nearest float.
	return float64(whole) / powersOfTen[digits-point], size
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

var respell = strings.NewReplacer("−", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "’", " ", "'", " ")

func parseStyled(cell string, mark byte) (float64, byte, error) {
	text, percent := strings.CutSuffix(respell.Replace(width.Fold.String(cell)), "%")
	text = strings.TrimSpace(text)
	sign, exponent := "", ""
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		sign, text = text[:1], text[1:]
	}
	switch {
	case strings.HasPrefix(text, "#"):
		return 0, Unknown, errSpreadsheet
	case strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")"), strings.HasSuffix(text, "-"):
		return 0, Unknown, errAccounting
	case strings.EqualFold(text, "inf"), strings.EqualFold(text, "infinity"), text == "∞":
		return 0, Unknown, errInfinite
	}
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		text, exponent = text[:i], text[i:]
	}
	if percent {
		exponent += "e-2" // exact, where dividing by 100 would round twice
	}
	digits, proves, err := ungroup(text, mark, exponent != "")
	if err != nil {
		return 0, Unknown, err
	}
	value, err := finite(sign + digits + exponent)
	if err != nil {
		return 0, Unknown, err
	}
	return value, proves, nil
}

// ungroup rewrites an unsigned number with a decimal point and no grouping.
// A number with an exponent or a percent sign is scaled, and so not in thousands.
func ungroup(text string, mark byte, scaled bool) (digits string, proves byte, err error) {
	last := strings.LastIndexAny(text, ".,")
	decimal := Unknown
	switch {
	case last < 0:
	case strings.Count(text, text[last:last+1]) > 1:
		decimal = Point + Comma - text[last]
		proves = decimal
	case scaled || !couldGroup(text, last):
		decimal, proves = text[last], text[last]
	case mark == Unknown:
		return "", Unknown, ErrAmbiguous
	default:
		decimal = mark
	}
	whole, fraction := text, ""
	if last >= 0 && text[last] == decimal {
		whole, fraction = text[:last], text[last+1:]
	}
	if i := strings.IndexAny(whole, "., "); i >= 0 {
		if whole[i] == decimal || !grouped(whole, whole[i:i+1]) {
			return "", Unknown, errNotNumber
		}
		whole = strings.ReplaceAll(whole, whole[i:i+1], "")
	}
	if !AllDigits(whole + fraction) {
		return "", Unknown, errNotNumber
	}
	return whole + "." + fraction, proves, nil
}

// couldGroup reports whether text is like 1,234, with its mark at i.
func couldGroup(text string, i int) bool {
	return len(text)-i == 4 && i <= 3 && text[0] != '0' && AllDigits(text[:i]) && AllDigits(text[i+1:])
}

// grouped accepts groups of three, and the Indian groups of two before the last.
func grouped(whole, separator string) bool {
	groups := strings.Split(whole, separator)
	last := len(groups) - 1
	for _, group := range groups[1:last] {
		if len(group) != 3 && (len(group) != 2 || separator != ",") {
			return false
		}
	}
	return groups[0] != "" && groups[0][0] != '0' && len(groups[0]) <= 3 && len(groups[last]) == 3
}

func finite(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case errors.Is(err, strconv.ErrRange), math.IsInf(value, 0):
		return 0, errInfinite
	case err != nil, strings.Contains(text, "_"):
		return 0, errNotNumber
	}
	return value, nil
}

// WholeText drops the ".0" that a whole number gains in a column of floats,
// so that the ids 12 and 12.0 are one id.
func WholeText(text string) string {
	whole, fraction, found := strings.Cut(text, ".")
	if found && fraction != "" && strings.Trim(fraction, "0") == "" && AllDigits(strings.TrimPrefix(whole, "-")) {
		return whole
	}
	return text
}

// AllDigits reports whether text is one or more ASCII digits.
func AllDigits(text string) bool {
	for i := range len(text) {
		if !isDigit(text[i]) {
			return false
		}
	}
	return text != ""
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
