// Package pwmcli prints a PWM result for the example programs.
package pwmcli

import (
	"io"
	"strings"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

// Report prints the summary of result, and on standard error the warnings that
// it leaves out. Unless dir is empty, it writes the result's files there.
func Report(env *cli.Env, result *pwm.Result, dir string) error {
	var summary strings.Builder
	if err := result.WriteText(io.MultiWriter(env.Stdout, &summary)); err != nil {
		return err
	}
	env.Warn(warningsBeyond(summary.String(), result))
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

func warningsBeyond(summary string, result *pwm.Result) (left []forecast.Warning) {
	unwrapped := strings.Join(strings.Fields(summary), " ")
	add := func(subject string, warnings []forecast.Warning) {
		for _, w := range warnings {
			// The headline says in its own words that the data are synthetic.
			if w.Code != "synthetic_data" && !strings.Contains(unwrapped, w.Message) {
				left = append(left, forecast.Warning{Code: w.Code, Message: subject + w.Message})
			}
		}
	}
	add("", result.Warnings)
	for _, system := range result.Systems {
		add(system.String()+": ", system.Warnings)
	}
	return left
}
