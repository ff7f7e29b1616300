package rng

import "testing"

func TestSourceMatchesJavaSplittableRandom(t *testing.T) {
	source := NewSource(1234567)
	for i, want := range []uint64{6457827717110365317, 3203168211198807973, 9817491932198370423} {
		if got := source.Uint64(); got != want {
			t.Errorf("word %d = %d, want %d", i, got, want)
		}
	}
}

func TestDeriveMatchesPythonHashlib(t *testing.T) {
	if got, want := Derive(42, "walk", "c1"), uint64(1722469300898733435); got != want {
		t.Errorf("Derive = %d, want %d", got, want)
	}
}

func TestStreamsAreDistinct(t *testing.T) {
	if Derive(1, "ab", "c") == Derive(1, "a", "bc") {
		t.Error("the boundary between purpose and key does not change the stream")
	}
	seen := map[uint64]bool{}
	for seed := range uint64(100) {
		for n := range 100 {
			source := NewSource(Nth(seed, n))
			for range 10 {
				word := source.Uint64()
				if seen[word] {
					t.Fatalf("sub-stream %d of seed %d overlaps another", n, seed)
				}
				seen[word] = true
			}
		}
	}
}
