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

// ReadTimeline reads a timeline into memory. Its errors and warnings are as for [EvaluateFiles].
func ReadTimeline(ctx context.Context, files TimelineFiles) (Timeline, []forecast.Warning, error) {
	var timeline Timeline
	reader := fileReader{format: files.Format}
	readInto(ctx, &reader, files.Questions, casefmt.ReadQuestions, appendTo(&timeline.Questions))
	readInto(ctx, &reader, files.Outcomes, casefmt.ReadOutcomes, appendTo(&timeline.Outcomes))
	readInto(ctx, &reader, files.Evidence, casefmt.ReadEvidence, appendTo(&timeline.Evidence))
	if err := errors.Join(reader.failures...); err != nil {
		return Timeline{}, nil, err
	}
	return timeline, reader.warnings, nil
}

func appendTo[T any](records *[]T) func(T) error {
	return func(record T) error {
		*records = append(*records, record)
		return nil
	}
}
