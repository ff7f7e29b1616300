package routine

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
)

func TestAnIndexNumbersKeysAsAMapDoes(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		var x index
		twin := map[contextKey]int32{}
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(rapid.Int32Range(-1, 9), 3, 3), 100, 300).Draw(t, "keys") {
			key, next := keyOf(1+int(parts[0]), parts[1], parts[2]), int32(len(twin))
			if _, known := twin[key]; !known {
				twin[key] = next
			}
			x.prefetch([]contextKey{key})
			if got := x.number(key, next); got != twin[key] || x.used != len(twin) {
				t.Fatalf("key %x has the number %d among %d, want %d among %d", key, got, x.used, twin[key], len(twin))
			}
		}
	})
}
