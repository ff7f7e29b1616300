package numbers

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
)

func TestForms(t *testing.T) {
	for cell, want := range map[string]float64{
		"0.35": 0.35, "0,35": 0.35, ".5": 0.5, ",5": 0.5, "5.": 5, "+1": 1, "-0,125": -0.125, "−2.5": -2.5,
		"35%": 0.35, "35,7 %": 0.357, "12.345%": 0.12345, "57%": 0.57, "3.5E-01": 0.35, "1,250e3": 1250,
		"1,234.5": 1234.5, "1.234,5": 1234.5, "1 234,5": 1234.5, "1\u202f234": 1234, "1'234.5": 1234.5,
		"1,234,567": 1234567, "1.234.567": 1234567, "12,34,567": 1234567, "1234,567": 1234.567, "0.123": 0.123, "０．５": 0.5,
	} {
		for _, mark := range []byte{Unknown, Point, Comma} {
			if got, _, err := Parse(cell, mark); got != want || err != nil {
				t.Errorf("Parse(%q, %q) = %v, %v; want %v", cell, mark, got, err, want)
			}
		}
	}
}

func TestOneMarkBeforeThreeDigitsNeedsSettling(t *testing.T) {
	for cell, want := range map[string][2]float64{"1,234": {1234, 1.234}, "-12.500": {-12.5, -12500}} {
		_, proves, err := Parse(cell, Unknown)
		asPoint, _, _ := Parse(cell, Point)
		asComma, _, _ := Parse(cell, Comma)
		if err != ErrAmbiguous || proves != Unknown || [2]float64{asPoint, asComma} != want {
			t.Errorf("%q: %v, %v and %v; want %v", cell, err, asPoint, asComma, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, cells := range map[string][]string{
		"not a number": {"about 1", "1 2", "1,2,3", "1.2.3", "31.01.2023", "1.234.5", "0x10", "1_000", "1e1_0", "1e", "e5", "--1", "%", "1%%", "5²", "$5", "0,123.4", "NaN"},
		"finite":       {"inf", "-Infinity", "1e999", "∞", strings.Repeat("9", 400)},
		"spreadsheet":  {"#DIV/0!", "#####"},
		"minus":        {"(0.5)", "0.5-"},
	} {
		for _, cell := range cells {
			if value, _, err := Parse(cell, Point); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Parse(%q) = %v, %v; want %q", cell, value, err, want)
			}
		}
	}
}

func TestWholeText(t *testing.T) {
	for text, want := range map[string]string{"12.0": "12", "-3.00": "-3", "1.50": "1.50", "12.": "12.", "a.0": "a.0", "007": "007"} {
		if got := WholeText(text); got != want {
			t.Errorf("WholeText(%q) = %q, want %q", text, got, want)
		}
	}
}

// FuzzParse holds Parse to strconv wherever both read a cell.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"0.35", "-1.234,5e2", "35 %", "1'234", "1,234", "０．５"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		got, _, err := Parse(cell, Point)
		if err != nil {
			return
		}
		if want, err := strconv.ParseFloat(cell, 64); err == nil && got != want || math.IsNaN(got) || math.IsInf(got, 0) {
			t.Fatalf("Parse(%q) = %v, want %v", cell, got, want)
		}
		if sure, _, err := Parse(cell, Unknown); err == nil && sure != got {
			t.Fatalf("%q is %v or %v, yet not ambiguous", cell, sure, got)
		}
	})
}

func TestPlainNumbersAgreeWithStrconvAndWithStyledOnes(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		cell := rapid.StringMatching(`-?[0-9]{0,9}\.?([0-9]{3}|[0-9]{0,16})`).Draw(t, "cell")
		want, wantErr := strconv.ParseFloat(cell, 64)
		if got, _, err := Parse(cell, Point); got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("%q gives %v, %v; want %v, %v", cell, got, err, want, wantErr)
		}
		for _, mark := range []byte{Unknown, Point, Comma} {
			if got, want := fmt.Sprint(Parse(cell, mark)), fmt.Sprint(parseStyled(cell, mark)); got != want {
				t.Fatalf("%q with the mark %q gives %s, want %s", cell, mark, got, want)
			}
		}
	})
}
