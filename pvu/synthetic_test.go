package pvu

import (
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

var rewriteCases = flag.Bool("rewrite-cases", false, "write testdata/cases again from the generator")

func TestTheSampleCasesAreTheGenerators(t *testing.T) {
	const dir = "../testdata/cases"
	want := generated(t, SyntheticOptions{Cases: 10})
	if *rewriteCases {
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
		if err := casefmt.WriteCases(dir, want); err != nil {
			t.Fatal(err)
		}
	}
	got, warnings, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{})
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestSyntheticCasesFollowTheirOptions(t *testing.T) {
	opts := SyntheticOptions{Cases: 5, Length: 17, ClusterSize: 2, Seed: 7}
	cases := generated(t, opts)
	if p := mustPlan(t, cases); len(cases) != 5 || len(cases[4].Values) != 17 || len(p.units) != 3 || p.independence(t.Context()).Violated() {
		t.Errorf("%d cases in %d units, with %+v", len(cases), len(p.units), p.independence(t.Context()).Findings)
	}
	if opts.Cases = 9; !cmp.Equal(cases, generated(t, opts)[:5]) {
		t.Error("asking for more cases changed the first")
	}
	if opts.Seed++; cmp.Equal(cases[0].Values, generated(t, opts)[0].Values) {
		t.Error("the seed has no effect")
	}
	for _, bad := range []SyntheticOptions{{Cases: -1}, {Length: 1 << 30}, {Cases: 1 << 30, Length: 1}} {
		if _, err := SyntheticCases(bad); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestEachMarkOfASyntheticCaseCounts(t *testing.T) {
	for _, c := range []forecast.Case{{Synthetic: true}, {Source: " Synthetic (agent model)"}, {ID: "sample_case_9"}} {
		if !isSynthetic(c) {
			t.Errorf("%+v passes as real", c)
		}
	}
	if isSynthetic(forecast.Case{ID: "poll", Source: "not synthetic"}) {
		t.Error("a real case counts as synthetic")
	}
}
