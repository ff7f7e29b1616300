package main

import (
	"strings"
	"testing"

	"github.com/holdout/holdout/examples/internal/cli"
)

func TestALegacyEncodingIsRefusedUntilItIsNamed(t *testing.T) {
	args := []string{"testdata/windows-1250.csv", "--by", "unique_id"}
	got := cli.Capture(t.Context(), run, "", args...)
	if got.Code != 1 || !strings.Contains(got.Stderr, "windows-1250.csv:2") || !strings.Contains(got.Stderr, "--encoding") {
		t.Errorf("without the flag: %+v", got)
	}
	got = cli.Capture(t.Context(), run, "", append(args, "--encoding", "windows-1250")...)
	if got.Code != 0 || !strings.Contains(got.Stdout, "Łąka") || !strings.Contains(got.Stdout, "Řeka") {
		t.Errorf("with the flag: %+v", got)
	}
}
