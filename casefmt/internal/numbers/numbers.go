// Package numbers reads numbers as spreadsheets in different countries write them.
package numbers

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/holdout/holdout/internal/invalid"
)

// The decimal marks. Unknown leaves a number such as 1,234 ambiguous.
const (
	Unknown byte = 0
	Point   byte = '.'
	Comma   byte = ','
	// Mixed is what cells prove if some have each mark.
	Mixed byte = '?'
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
	if plain, ok := ParsePlain([]byte(cell)); ok && !plain.Open {
		return plain.Value, plain.Mark, nil
	}
	return parseStyled(cell, mark)
}

// A Plain is a number that is only a sign, digits and at most one mark.
type Plain struct {
	// Value takes the mark as decimal.
	Value    float64
	Decimals int
	// Mark is Unknown in a whole number. Open is set if it could group thousands.
	Mark byte
	Open bool
}

// ParsePlain is the quick way to read most cells. It leaves the rest to [Parse],
// with digits that may be an id: 007, or more than a float64 holds.
func ParsePlain(cell []byte) (p Plain, ok bool) {
	const exactDigits, uint64Digits, maxLength = 15, 19, 32
	text := cell
	if len(text) > 1 && text[0] == '-' {
		text = text[1:]
	}
	var digits uint64
	whole := 0
	for ; whole < len(text) && isDigit(text[whole]); whole++ {
		digits = 10*digits + uint64(text[whole]-'0')
	}
	if whole < len(text) {
		p.Mark, p.Decimals = text[whole], len(text)-whole-1
		if p.Mark != Point && p.Mark != Comma || p.Decimals == 0 {
			return p, false
		}
		for _, b := range text[whole+1:] {
			if !isDigit(b) {
				return p, false
			}
			digits = 10*digits + uint64(b-'0')
		}
	}
	mayBeID := whole > exactDigits || whole > 1 && text[0] == '0'
	if whole == 0 || mayBeID || len(text) > maxLength {
		return p, false
	}
	p.Open = p.Decimals == 3 && whole <= 3 && text[0] != '0'
	if whole+p.Decimals > uint64Digits || digits > 1<<53 {
		var err error
		p.Value, err = strconv.ParseFloat(string(cell), 64)
		return p, err == nil
	}
	// Both terms are exact, so the quotient is correctly rounded.
	p.Value = float64(digits) / math.Pow10(p.Decimals)
	if len(text) < len(cell) {
		p.Value = -p.Value
	}
	return p, true
}

// Join returns the mark that two pieces of evidence prove together.
func Join(a, b byte) byte {
	switch {
	case b == Unknown, a == b:
		return a
	case a == Unknown:
		return b
	}
	return Mixed
}

var respell = strings.NewReplacer("−", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "’", " ", "'", " ")

func parseStyled(cell string, mark byte) (float64, byte, error) {
	if first, _ := utf8.DecodeRuneInString(cell); unicode.IsLetter(first) && unicode.ToLower(first) != 'i' {
		return 0, Unknown, errNotNumber // soon said of most text
	}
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
	value, err := strconv.ParseFloat(sign+digits+exponent, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, Unknown, errInfinite
	case err != nil, strings.Contains(exponent, "_"):
		return 0, Unknown, errNotNumber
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
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
