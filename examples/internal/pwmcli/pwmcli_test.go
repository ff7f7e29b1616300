package pwmcli

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/pwm"
)

func TestEachWarningIsPrintedOnce(t *testing.T) {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: 3, Days: 16})
	if err != nil {
		t.Fatal(err)
	}
	result, err := pwm.Evaluate(t.Context(), slices.Concat(panel.Forecasts, panel.Forecasts[:1]), panel.Outcomes, pwm.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	got := cli.Capture(t.Context(), func(_ context.Context, env *cli.Env) error { return Report(env, result, "") }, "")
	printed := strings.ToLower(strings.Join(strings.Fields(got.Stdout+got.Stderr), " "))
	for _, text := range []string{"synthetic", "not anonymous", "counted once", "crowd (l0): intervals from only", "personal (l2): intervals from only"} {
		if n := strings.Count(printed, text); n != 1 {
			t.Errorf("%q is printed %d times: %+v", text, n, got)
		}
	}
	if !strings.Contains(got.Stderr, "counted once") {
		t.Errorf("standard error has %q", got.Stderr)
	}
}
