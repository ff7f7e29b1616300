package casefmt

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/holdout/holdout/casefmt/internal/jsonscan"
)

func TestProbabilitiesInOrderAgreeWithReadingByKey(t *testing.T) {
	settings, _ := Options{}.settings()
	check := func(object string, labels ...string) (taken bool) {
		var answers answerList
		for _, label := range labels {
			answers.add(label)
		}
		got, d := make([]float64, len(labels)), decoder{settings: settings}
		if value := jsonscan.Value(object); !json.Valid(value) || !value.IsObject() || !answers.readInOrder(value, got) {
			return false
		}
		if want := d.readByKey(jsonscan.Value(object), &answers, make([]float64, len(labels))); d.problems != nil || !slices.Equal(got, want) {
			t.Fatalf("%s in order is %v, and by key %v with the problems %v", object, got, want, d.problems)
		}
		return true
	}
	const object = `{"a":0.25, "bn": 0.30000000000000004,"c":1}`
	if !check(object, "a", "bn", "c") {
		t.Fatal("the fast path does not take a clean object")
	}
	check(object, "a", "bn")
	check(object, "a", "bn", "c", "d")
	check(`{"a":0.5,"b\n":0.5}`, "a", `b\n`)
	check(`{"a":0.5,"b":0.5,"c":0}`, `a":0.5,"b`, "c")
	for i := range len(object) {
		check(object[:i]+object[i+1:], "a", "bn", "c")
		for b := range rune(128) {
			check(object[:i]+string(b)+object[i:], "a", "bn", "c")
			check(object[:i]+string(b)+object[i+1:], "a", "bn", "c")
		}
	}
}
