package cli

import (
	"io"

	"github.com/holdout/holdout/stats"
)

// A Result can be summarised on a terminal and written to a folder.
type Result interface {
	WriteText(w io.Writer) error
	WarningsBeyondText() []stats.Warning
	WriteDir(dir string) error
}

// Report prints the summary of result and its other warnings and, unless dir
// is empty, writes its files there.
func (env *Env) Report(result Result, dir string) error {
	if err := result.WriteText(env.Stdout); err != nil {
		return err
	}
	env.Warn(result.WarningsBeyondText())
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
