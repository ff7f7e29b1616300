// Package cli is what the example programs share: flags and help, exit codes,
// Ctrl-C, warnings and progress.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// A Program is the body of an example program.
type Program func(ctx context.Context, env *Env) error

// Env is a program's view of its process. Results go to Stdout; warnings and
// progress go to Stderr.
type Env struct {
	// Args are the arguments after the program's name.
	Args   []string
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	// Progress is nil unless Stderr is a terminal.
	Progress stats.Progress

	name  string
	flags *flag.FlagSet
}

// Main runs program as the process, and exits with its code.
func Main(program Program) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	env := &Env{Args: os.Args[1:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	env.name = strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	if info, err := os.Stderr.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		line := &progressLine{terminal: os.Stderr}
		env.Progress, env.Stdout, env.Stderr = line.show, clearingWriter{line, os.Stdout}, clearingWriter{line, os.Stderr}
	}
	os.Exit(env.run(ctx, program))
}

// Output is what a captured program did.
type Output struct {
	Code           int
	Stdout, Stderr string
}

// Capture runs program inside this process, as its tests do.
func Capture(ctx context.Context, program Program, stdin string, args ...string) Output {
	var stdout, stderr strings.Builder
	env := &Env{Args: args, Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr}
	code := env.run(ctx, program)
	return Output{code, stdout.String(), stderr.String()}
}

const (
	exitFailure = 1
	exitUsage   = 2
	exitUnmet   = 3
)

type exitError struct {
	error
	code int
}

// Usagef returns an error that ends the program with code 2.
func Usagef(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

// Unmetf returns an error that ends the program with code 3: it ran, but the
// result is not what a --require flag asked for.
func Unmetf(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUnmet}
}

func (env *Env) run(ctx context.Context, program Program) int {
	err := program(ctx, env)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(env.Stderr) // takes down the progress line
		return 0
	}
	code, message := exitFailure, err.Error()
	if exit, ok := errors.AsType[exitError](err); ok {
		code = exit.code
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	if code == exitUsage {
		message += "\nRun with --help for the flags and a worked call."
	}
	fmt.Fprintf(env.Stderr, "%s: %s\n", env.name, wording.TerminalLines(env.WithFlags(message)))
	return code
}

// Warn prints warnings to standard error.
func (env *Env) Warn(warnings []stats.Warning) {
	for _, warning := range warnings {
		fmt.Fprintln(env.Stderr, "warning:", wording.Terminal(env.WithFlags(warning.Message)))
	}
}

// Printf prints one line of results, with any control characters in it escaped.
func (env *Env) Printf(format string, args ...any) {
	fmt.Fprintln(env.Stdout, wording.Terminal(fmt.Sprintf(format, args...)))
}

// redrawEvery also keeps quick work from showing any progress at all.
const redrawEvery = 200 * time.Millisecond

// A progressLine is one line of a terminal that is drawn over and over.
type progressLine struct {
	terminal io.Writer

	mu    sync.Mutex
	drawn time.Time
	width int
}

func (p *progressLine) show(stage string, done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn.IsZero() {
		p.drawn = time.Now()
	}
	if time.Since(p.drawn) < redrawEvery {
		return
	}
	text := fmt.Sprintf("%.50s: %d", wording.Terminal(stage), done)
	if total > 0 {
		text += fmt.Sprintf(" of %d (%.0f%%)", total, 100*float64(done)/float64(total))
	}
	fmt.Fprintf(p.terminal, "\r%-*s", p.width, text)
	p.drawn, p.width = time.Now(), max(p.width, len(text))
}

// A clearingWriter takes the line down before it writes to w.
type clearingWriter struct {
	line *progressLine
	w    io.Writer
}

func (c clearingWriter) Write(data []byte) (int, error) {
	c.line.mu.Lock()
	defer c.line.mu.Unlock()
	if c.line.width > 0 {
		fmt.Fprintf(c.line.terminal, "\r%s\r", strings.Repeat(" ", c.line.width))
		c.line.width = 0
	}
	return c.w.Write(data)
}
