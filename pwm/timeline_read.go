package pwm

import (
	"context"
	"errors"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

// TimelineFiles name the files, or folders of files, that hold a [Timeline].
type TimelineFiles struct {
	// Questions may also be forecast records, whose probabilities are not read.
	Questions []string
	Outcomes  []string
	Evidence  []string
	Format    casefmt.Options
}

// ReadTimeline reads a timeline into memory. Its error lists the problems of all the files.
func ReadTimeline(ctx context.Context, files TimelineFiles) (Timeline, []forecast.Warning, error) {
	var (
		timeline Timeline
		warnings []forecast.Warning
	)
	if err := errors.Join(
		collect(ctx, casefmt.ReadQuestions, files.Questions, files.Format, &timeline.Questions, &warnings),
		collect(ctx, casefmt.ReadOutcomes, files.Outcomes, files.Format, &timeline.Outcomes, &warnings),
		collect(ctx, casefmt.ReadEvidence, files.Evidence, files.Format, &timeline.Evidence, &warnings),
	); err != nil {
		return Timeline{}, nil, err
	}
	return timeline, warnings, nil
}

type recordReader[T any] func(ctx context.Context, path string, opts casefmt.Options, yield func(T) error) ([]forecast.Warning, error)

func collect[T any](ctx context.Context, read recordReader[T], paths []string, opts casefmt.Options, records *[]T, warnings *[]forecast.Warning) error {
	var problems []error
	for _, path := range paths {
		found, err := read(ctx, path, opts, func(record T) error {
			*records = append(*records, record)
			return nil
		})
		*warnings, problems = append(*warnings, found...), append(problems, err)
	}
	return errors.Join(problems...)
}
