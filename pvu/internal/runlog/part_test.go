package runlog

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
)

func seriesOf(id string, firstDay int, values []float64, from int) Series {
	s := Series{ID: id, Values: values, From: from}
	for k := range values {
		s.Dates = append(s.Dates, time.Date(2000, 1, 1+firstDay+k, 0, 0, 0, 0, time.UTC))
	}
	return s
}

func noise(seed uint64, n int) []float64 {
	random, values := rng.New(seed), make([]float64, n)
	for k := range values {
		values[k] = random.Float64()
	}
	return values
}

// Whatever the two splits, a test part is exposed exactly when the earlier run reached into it.
func TestExposureFollowsThePointsSeen(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		values := noise(seed, 100)
		end := rapid.IntRange(30, 100).Draw(t, "end")
		part := seriesOf("old", 0, values[:end], rapid.IntRange(10, end-3).Draw(t, "earlier split")).Part()
		start := rapid.IntRange(0, 10).Draw(t, "start")
		from := rapid.IntRange(11, 97).Draw(t, "split")
		index := NewIndex([]Series{
			seriesOf("renamed", 5000, values[start:], from-start),
			seriesOf("old", 0, noise(seed+1, 100), from),
			seriesOf("unrelated", 0, noise(seed+2, 100), from),
		})
		got, want := index.Exposed(part), end > from
		if want && len(got) != 2 || !want && len(got) > 0 || slices.Contains(got, "unrelated") {
			t.Errorf("exposed %v, want %v for the first two", got, want)
		}
	})
}

// Polls in whole percent repeat short runs of values all the time.
func TestCoarseSeriesAreNotMistakenForEachOther(t *testing.T) {
	poll := func(i int) Series {
		random, level, values := rng.New(uint64(i)), 40, make([]float64, 100)
		for k := range values {
			level += random.IntN(3) - 1
			values[k] = math.Abs(float64(level)) / 100
		}
		return seriesOf(fmt.Sprint(i), 0, values, 70)
	}
	var ours []Series
	for i := range 500 {
		ours = append(ours, poll(i))
	}
	index, missed := NewIndex(ours), 0
	for i := 500; i < 1000; i++ {
		renamed := ours[i-500].Part()
		if renamed.Case = "renamed"; !slices.Contains(index.Exposed(renamed), ours[i-500].ID) {
			missed++
		}
		if got := index.Exposed(poll(i).Part()); len(got) > 0 {
			t.Errorf("series %d is taken for %v", i, got)
		}
	}
	// Only a test part with no varied block, which about one poll in a hundred has, can be missed.
	if missed > 10 {
		t.Errorf("%d of 500 renamed series are not recognised", missed)
	}
}

func TestSketchTellsAChangeFromRounding(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		values := noise(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(2, 5000).Draw(t, "n"))
		var original, rounded, changed, swapped Sketch
		original.Add(values)
		for _, v := range values {
			rounded.Add([]float64{v * (1 + 1e-13)})
		}
		k := rapid.IntRange(1, len(values)-1).Draw(t, "k")
		values[k] *= 1 - 1e-6/values[k]
		changed.Add(values)
		values[0], values[k] = values[k], values[0]
		swapped.Add(values)
		if !original.Same(&rounded) || original.Same(&changed) || changed.Same(&swapped) {
			t.Errorf("sketches %v, %v, %v, %v", original, rounded, changed, swapped)
		}
	})
}

func FuzzParseEntry(f *testing.F) {
	f.Add(`{"format_version":1,"time":"2020-01-01T00:00:00Z","cases":[{"case":"a","end":"2001-01-01T00:00:00Z","blocks":"0000000012ab"}]}`)
	index := NewIndex([]Series{seriesOf("a", 0, noise(1, 20), 14)})
	f.Fuzz(func(t *testing.T, line string) {
		e, err := parseEntry([]byte(line), "the line")
		if err != nil {
			return
		}
		if isTorn([]byte(line)) {
			t.Error("a whole entry is taken to be torn")
		}
		for _, part := range e.Parts {
			index.Exposed(part)
		}
	})
}
