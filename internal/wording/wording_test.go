package wording

import (
	"strings"
	"testing"
	"time"
)

func TestWording(t *testing.T) {
	letters := strings.Fields("a b c d e f g")
	berlin := time.FixedZone("", 3600)
	for _, c := range []struct{ got, want string }{
		{Count(1, "person"), "1 person"},
		{Count(2, "person"), "2 people"},
		{Count(0, "pass"), "0 passes"},
		{Count(3, "series"), "3 series"},
		{Count(1234567, "row"), "1,234,567 rows"},
		{Int(-123), "-123"},
		{Join(nil, 3), ""},
		{Join(letters[:3], 3), "a, b and c"},
		{Join(letters, 2), "a, b and 5 more"},
		{List(letters, "; ", 2), "a; b; and 5 more"},
		{Quoted(letters[:2]), `"a", "b"`},
		{Quoted(letters), `"a", "b", "c", "d", "e" and 2 more`},
		{Date(time.Date(2026, 1, 2, 0, 0, 0, 0, berlin)), "2026-01-02"},
		{Date(time.Date(2026, 1, 2, 0, 0, 0, 0, berlin).UTC()), "2026-01-01T23:00:00Z"},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}
