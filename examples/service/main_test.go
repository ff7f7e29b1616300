package main

import (
	"strings"
	"testing"
)

func TestTheBetterModelIsPromoted(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil || !strings.Contains(out.String(), "Promoting moving_average_14.") {
		t.Errorf("error %v, output:\n%s", err, &out)
	}
}
