package main

import (
	"path/filepath"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/pvu"
)

// BenchmarkThousandCases times a whole run on 1,000 cases of 365 points, from
// files to archive, beside only reading those files.
func BenchmarkThousandCases(b *testing.B) {
	dir := b.TempDir()
	b.Chdir(dir)
	writeCases(b, "cases", pvu.SyntheticOptions{Cases: 1000, Length: 365})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := casefmt.ReadCases(b.Context(), "cases", casefmt.Options{}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("run", func(b *testing.B) {
		for b.Loop() {
			if out := cli.Capture(b.Context(), run, "", "--cases", "cases", "--open-test", "--out", filepath.Join(dir, "out")); out.Code != 0 {
				b.Fatal(out.Stderr)
			}
		}
	})
}
