package pvu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/subprocess"
)

// CommandOptions configure [Command]. The zero value is the default.
type CommandOptions struct {
	// Name is the model's name in reports; the default is the command line.
	Name string
	// Version, LLM and Stochastic are declared by the user: see [Identity].
	Version    string
	LLM        bool
	Stochastic bool
	// Files are the model's code and weights. Arguments of the command that
	// name a file are added by themselves.
	Files []string
	// Concurrent lets several copies of the command run at once.
	Concurrent bool
	// Dir is the command's working directory; the default is the current one.
	Dir string
	// Timeout bounds each request; 0 means five minutes.
	Timeout time.Duration
	// MaxReplyBytes bounds each reply; 0 means 16 MiB.
	MaxReplyBytes int
}

const (
	// commandVersion is the format_version of a request.
	commandVersion = 1
	// maxTimeouts is the number of time-outs after which no more cases are tried.
	maxTimeouts = 3
)

// Command returns a model that is a program in any language. The command line
// is split at spaces, with quotes honoured, and run without a shell. Each case
// gets a new process, so nothing learned on one can reach another.
//
// The program reads one JSON object a line, with the fields case_id, domain,
// dates, values, columns, interventions, targets and seed, and answers each with
// the line {"forecast": [one number for each target]} or {"error": "why not"}.
func Command(commandLine string, opts CommandOptions) (forecast.SeriesForecaster, error) {
	args, err := subprocess.Split(commandLine)
	if err != nil {
		return nil, err
	}
	if opts.Timeout < 0 || opts.MaxReplyBytes < 0 {
		return nil, invalid.Errorf("the model command's time-out and reply limit must not be negative")
	}
	process := subprocess.Options{Args: args, Dir: opts.Dir, Timeout: cmp.Or(opts.Timeout, subprocess.DefaultTimeout), MaxReplyBytes: opts.MaxReplyBytes}
	commandLine = strings.TrimSpace(commandLine)
	return &commandModel{process: process, concurrent: opts.Concurrent, identity: Identity{
		Name: cmp.Or(opts.Name, commandLine), Kind: KindCommand, Version: opts.Version, LLM: opts.LLM, Stochastic: opts.Stochastic,
		Settings: []Setting{{commandSetting, commandLine}}, Files: commandFiles(args, opts),
	}}, nil
}

type commandModel struct {
	identity   Identity
	process    subprocess.Options
	concurrent bool
}

func (m *commandModel) Name() string       { return m.identity.Name }
func (m *commandModel) Identity() Identity { return m.identity }
func (m *commandModel) Concurrent() bool   { return m.concurrent }

func (m *commandModel) Fresh() forecast.SeriesForecaster { return &commandRun{model: m} }

// Predict answers a lone query with a process of its own.
func (m *commandModel) Predict(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
	run := commandRun{model: m}
	values, err := run.Predict(ctx, query)
	return values, errors.Join(err, run.Close())
}

// A commandRun is the process of one case. It starts at the first query.
type commandRun struct {
	model   *commandModel
	process *subprocess.Process
}

type commandRequest struct {
	FormatVersion int `json:"format_version"`
	queryJSON
	Seed int32 `json:"seed"`
}

type commandReply struct {
	Forecast []float64 `json:"forecast"`
	Error    string    `json:"error"`
}

func (r *commandRun) Name() string { return r.model.Name() }

func (r *commandRun) Predict(ctx context.Context, query forecast.SeriesQuery) (values []float64, err error) {
	if r.process == nil {
		if r.process, err = subprocess.Start(r.model.process); err != nil {
			return nil, costlyError{err, 1}
		}
	}
	var reply commandReply
	asked := time.Now()
	if err := r.process.Call(ctx, commandRequest{commandVersion, newQueryJSON(query), portableSeed(query.Seed)}, &reply); err != nil {
		if time.Since(asked) >= r.model.process.Timeout {
			return nil, costlyError{err, maxTimeouts}
		}
		return nil, err
	}
	if reply.Error != "" {
		return nil, r.process.Fail(fmt.Errorf("the model command reported %.300q", reply.Error))
	}
	if err := checkReply(reply.Forecast, len(query.Targets)); err != nil {
		return nil, r.process.Fail(err)
	}
	return reply.Forecast, nil
}

func (r *commandRun) Close() error {
	if r.process == nil {
		return nil
	}
	return r.process.Close()
}
