// Package testkit holds what the tests of several packages share.
package testkit

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// RealData returns a path below the folder named by HOLDOUT_REAL_DATA, and
// skips the test when that is unset.
func RealData(t testing.TB, parts ...string) string {
	t.Helper()
	root := os.Getenv("HOLDOUT_REAL_DATA")
	if root == "" {
		t.Skip("HOLDOUT_REAL_DATA is not set")
	}
	return filepath.Join(root, filepath.Join(parts...))
}

// Check tests a property on the same inputs in every run. Pass -rapid.seed=N
// to try others.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := fixSeed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}

var fixSeed = sync.OnceValue(func() error {
	if flag.Lookup("rapid.seed").Value.String() != "0" {
		return nil
	}
	return flag.Set("rapid.seed", "1")
})

// A Reporter is a *testing.T or a *rapid.T.
type Reporter interface {
	Helper()
	Errorf(format string, args ...any)
}

// Close fails the test unless got is within an absolute tolerance of want.
// NaN and each infinity are close only to themselves.
func Close(t Reporter, name string, got, want, tolerance float64) {
	t.Helper()
	if got == want || math.IsNaN(got) && math.IsNaN(want) {
		return
	}
	if math.IsInf(want, 0) || !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.15g, want %.15g within %g", name, got, want, tolerance)
	}
}
