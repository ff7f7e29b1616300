package pwm

import (
	"cmp"
	"context"
	"errors"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

// Files name the records to score. Each path is a file or a folder, in any form
// that [casefmt.ReadForecasts] reads.
type Files struct {
	Forecasts []string
	Outcomes  []string
	// History holds outcomes from before the study, as for [Join.AddHistory].
	History []string
	// Format says how to read them. Its zone defaults to that of the settings.
	Format casefmt.Options
}

// EvaluateFiles is [Evaluate] on records that it streams from files. An error
// lists the problems of all the files, each with its line. The readers'
// warnings join the result's, with "input_" before their codes.
func EvaluateFiles(ctx context.Context, files Files, opts Options) (*Result, error) {
	opts.Settings = opts.orDefault()
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	zone, _ := opts.location() // validated above
	reader := fileReader{format: files.Format, progress: opts.Progress}
	reader.format.Zone, reader.format.Workers = cmp.Or(files.Format.Zone, zone), cmp.Or(files.Format.Workers, opts.Workers)

	var j Join
	readInto(ctx, &reader, files.Forecasts, casefmt.ReadForecasts, j.AddForecast)
	readInto(ctx, &reader, files.Outcomes, casefmt.ReadOutcomes, j.AddOutcome)
	readInto(ctx, &reader, files.History, casefmt.ReadOutcomes, j.AddHistory)
	if err := cmp.Or(ctx.Err(), errors.Join(reader.failures...)); err != nil {
		return nil, err
	}
	j.index = instanceIndex{} // nothing more is added, and scoring can use the memory
	result, err := j.Evaluate(ctx, opts)
	if err != nil {
		return nil, err
	}
	result.Warnings = append(result.Warnings, reader.warnings...)
	return result, nil
}

type fileReader struct {
	format   casefmt.Options
	progress forecast.Progress
	records  int
	warnings []forecast.Warning
	failures []error
}

type recordSource[T any] func(context.Context, string, casefmt.Options, func(T) error) ([]forecast.Warning, error)

func readInto[T any](ctx context.Context, r *fileReader, paths []string, read recordSource[T], add func(T) error) {
	for _, path := range paths {
		warnings, err := read(ctx, path, r.format, func(record T) error {
			if r.records++; r.progress != nil && r.records%4096 == 0 {
				r.progress("reading records", r.records, 0)
			}
			return add(record)
		})
		r.failures = append(r.failures, err)
		for _, warning := range warnings {
			r.warnings = append(r.warnings, forecast.Warning{Code: "input_" + warning.Code, Message: warning.Message})
		}
	}
}
