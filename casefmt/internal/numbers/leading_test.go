package numbers_test

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/testkit"
)

func TestLeadingAgreesWithStrconv(t *testing.T) {
	check := func(t rapid.TB, number, rest string) {
		want, err := strconv.ParseFloat(number, 64)
		wantSize := len(number)
		if err != nil {
			want, wantSize = 0, 0
		}
		if got, size := numbers.Leading(number + rest); got != want || size != wantSize {
			t.Fatalf("%q gives %v in %d bytes, want %v in %d", number+rest, got, size, want, wantSize)
		}
	}
	for _, number := range []string{"", ".", ".999999999999999", "900719925474099.3", "9007199254740993", strings.Repeat("9", 400)} {
		check(t, number, "")
	}
	testkit.Check(t, func(t *rapid.T) {
		check(t, rapid.StringMatching(`[0-9]{0,9}\.?[0-9]{0,16}`).Draw(t, "number"), rapid.SampledFrom([]string{"", ",1", "e5", "}"}).Draw(t, "rest"))
	})
}
