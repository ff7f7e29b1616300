// Package pwmcli prints a PWM result for the example programs.
package pwmcli

import (
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/pwm"
)

// Report prints the summary of result, and on standard error the warnings that
// it leaves out. Unless dir is empty, it writes the result's files there.
func Report(env *cli.Env, result *pwm.Result, dir string) error {
	if err := result.WriteText(env.Stdout); err != nil {
		return err
	}
	env.Warn(result.UnshownWarnings())
	if dir == "" {
		return nil
	}
	if err := result.WriteDir(dir); err != nil {
		return err
	}
	env.Printf("")
	env.Printf("Wrote report.html, report.md and metrics.json to %s", dir)
	return nil
}
