package cli

import (
	"fmt"
	"io"
)

// A Result is either protocol's result.
type Result interface {
	WriteText(w io.Writer) error
	WriteDir(dir string) error
}

// Report prints the summary of result and, unless dir is empty, writes its files there.
func (env *Env) Report(result Result, dir string) error {
	if err := result.WriteText(env.Stdout); err != nil || dir == "" {
		return err
	}
	if err := result.WriteDir(dir); err != nil {
		return err
	}
	fmt.Fprintln(env.Stdout)
	env.Printf("Wrote report.html, report.md and metrics.json to %s", dir)
	return nil
}
