package jsondiff

import (
	"fmt"
	"testing"
)

func TestCompare(t *testing.T) {
	lenient := Options{Relative: 1e-7, Absolute: 1e-10, Ignore: []string{"message"}, Keys: []string{"id"}}
	for _, tc := range []struct {
		old, new string
		opts     Options
		want     string
	}{
		{`{"seed":18446744073709551615}`, `{"seed":18446744073709551614}`, Options{}, "[{seed 18446744073709551615 18446744073709551614}]"},
		{`{"a":1}`, `{"a":1,"b":{"c":2}}`, Options{}, `[{b absent {"c":2}}]`},
		{`{"a":1,"b":2}`, `{"a":1}`, lenient, "[{b 2 absent}]"},
		{`[1,1e-17,1]`, `[1.00000001,0,1.000001]`, lenient, "[{[2] 1 1.000001}]"},
		{`{"p":null,"q":[],"r":{}}`, `{"p":0,"q":[1],"r":[]}`, lenient, "[{p null 0} {q [] [1]} {r {} []}]"},
		{`{"x":{"message":"old"}}`, `{"x":{"message":"new"}}`, lenient, "[]"},
		{`[{"id":"message","v":1},{"id":"b"}]`, `[{"id":"b"},{"id":"c"},{"id":"message","v":2}]`, lenient, `[{[message].v 1 2} {[c] absent {"id":"c"}}]`},
	} {
		changes, err := Compare([]byte(tc.old), []byte(tc.new), tc.opts)
		if got := fmt.Sprint(changes); got != tc.want || err != nil {
			t.Errorf("%s to %s: %s, %v, want %s", tc.old, tc.new, got, err, tc.want)
		}
	}
	if _, err := Compare([]byte(`{"a":1,"a":2}`), []byte(`{}`), Options{}); err == nil {
		t.Error("a duplicate key is accepted")
	}
}
