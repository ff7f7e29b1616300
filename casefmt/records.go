package casefmt

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
)

// ReadForecasts passes each forecast record at path to yield, in order and on
// the caller's goroutine. The path is a file of JSON Lines, of an array or of
// objects in a row, perhaps in gzip; or a folder, whose .json, .jsonl and
// .ndjson files are read in the order of their names, subfolders included. Another
// file there is an error, unless it is plainly a document.
//
// Each record is valid, and its probabilities are as written. It may be kept,
// but records share their Answers, which must not be changed.
//
// Reading goes on after a bad record, so that the [*InputError] lists them
// all: discard what was yielded if there is an error. An error from yield joins
// that list if it matches [forecast.ErrInvalid]; any other ends the reading and
// is returned as it is.
func ReadForecasts(ctx context.Context, path string, opts Options, yield func(forecast.Forecast) error) ([]forecast.Warning, error) {
	return forecastRecords.readPath(ctx, path, opts, yield)
}

// ReadOutcomes is [ReadForecasts] for outcome records.
func ReadOutcomes(ctx context.Context, path string, opts Options, yield func(forecast.Outcome) error) ([]forecast.Warning, error) {
	return outcomeRecords.readPath(ctx, path, opts, yield)
}

// ReadQuestions is [ReadForecasts] for question records: forecast records
// without probabilities, model and evidence_tier. A forecast record reads as its
// question, so the forecasts of two systems yield each question twice.
func ReadQuestions(ctx context.Context, path string, opts Options, yield func(forecast.Question) error) ([]forecast.Warning, error) {
	return questionRecords.readPath(ctx, path, opts, yield)
}

// ReadEvidence is [ReadForecasts] for evidence records, which have
// participant_id (null for everyone), evidence_time, evidence_tier and,
// optionally, kind and content. Content that is not a string is passed on as JSON.
func ReadEvidence(ctx context.Context, path string, opts Options, yield func(forecast.Evidence) error) ([]forecast.Warning, error) {
	return evidenceRecords.readPath(ctx, path, opts, yield)
}

// DecodeForecasts is [ReadForecasts] for a reader, which positions call name.
func DecodeForecasts(ctx context.Context, r io.Reader, name string, opts Options, yield func(forecast.Forecast) error) ([]forecast.Warning, error) {
	return forecastRecords.readStream(ctx, r, name, opts, yield)
}

// DecodeOutcomes is [ReadOutcomes] for a reader, which positions call name.
func DecodeOutcomes(ctx context.Context, r io.Reader, name string, opts Options, yield func(forecast.Outcome) error) ([]forecast.Warning, error) {
	return outcomeRecords.readStream(ctx, r, name, opts, yield)
}

// UnmarshalForecast reads one forecast record. No limit applies but that on
// nesting, since data is already in memory; the record shares none of it.
func UnmarshalForecast(data []byte) (forecast.Forecast, error) {
	return forecastRecords.unmarshal(data)
}

// UnmarshalOutcome is [UnmarshalForecast] for an outcome record.
func UnmarshalOutcome(data []byte) (forecast.Outcome, error) { return outcomeRecords.unmarshal(data) }

func (k *recordKind[T]) unmarshal(data []byte) (none T, _ error) {
	s, _ := Options{Limits: Limits{LineBytes: len(data) + 1, Answers: len(data) + 1}}.settings()
	entries := k.decode(nil, s.newDecoder(&k.recordForm), "", chunk{text: data})
	switch bare := bytes.Trim(data, blank); {
	case len(entries) != 1 || bare[0] == '[' || entries[0].problems == nil && bare[len(bare)-1] == ']':
		return none, &InputError{Problems: []Problem{{Cause: "the text is not exactly one record", Remedy: "give one JSON object"}}}
	case entries[0].problems != nil:
		return none, (&problemList{entries[0].problems, s.maxProblems}).err()
	}
	return entries[0].record, nil
}

func (k *recordKind[T]) readStream(ctx context.Context, r io.Reader, name string, opts Options, yield func(T) error) ([]forecast.Warning, error) {
	s, err := newStream(ctx, k, opts, yield)
	if err != nil {
		return nil, err
	}
	s.read(name, r)
	return s.finish(name)
}

func (k *recordKind[T]) readPath(ctx context.Context, path string, opts Options, yield func(T) error) ([]forecast.Warning, error) {
	s, err := newStream(ctx, k, opts, yield)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		s.readFile(path)
		return s.finish(path)
	}
	// The separator makes the walk enter a folder that is named by a link.
	root := path + string(filepath.Separator)
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		system := err == nil && name != root && isSystemFile(entry.Name())
		switch {
		case err != nil:
			s.failFile(name, err)
		case system && entry.IsDir():
			return fs.SkipDir
		case system, entry.IsDir():
		case isRecordFile(entry):
			s.readFile(name)
		case isDocument(entry):
			s.skippedFiles++
		default:
			s.failFile(name, unreadPart("JSON, named .json, .jsonl or .ndjson, in gzip or not"))
		}
		return s.stopped
	})
	return s.finish(path)
}

func isRecordFile(entry fs.DirEntry) bool {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(entry.Name())), ".gz"))
	return entry.Type()&^fs.ModeSymlink == 0 && slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension)
}
