package casefmt

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/jsonscan"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// ReadForecasts passes each forecast record at path to yield, in order and on
// the caller's goroutine. The path is a file of JSON Lines, of an array or of
// objects in a row, perhaps in gzip; or a folder, whose .json, .jsonl and
// .ndjson files are read in the order of their names, subfolders included.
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
	return forecastRecords.readInputs(ctx, name, readerInput(r, name), opts, yield)
}

// DecodeOutcomes is [ReadOutcomes] for a reader, which positions call name.
func DecodeOutcomes(ctx context.Context, r io.Reader, name string, opts Options, yield func(forecast.Outcome) error) ([]forecast.Warning, error) {
	return outcomeRecords.readInputs(ctx, name, readerInput(r, name), opts, yield)
}

// UnmarshalForecast reads one forecast record. No limit applies but that on
// nesting, since data is already in memory; the record shares none of it.
func UnmarshalForecast(data []byte) (forecast.Forecast, error) {
	return forecastRecords.unmarshal(data)
}

// UnmarshalOutcome is [UnmarshalForecast] for an outcome record.
func UnmarshalOutcome(data []byte) (forecast.Outcome, error) { return outcomeRecords.unmarshal(data) }

func (k *recordKind[T]) unmarshal(data []byte) (record T, err error) {
	s, _ := Options{Limits: Limits{LineBytes: len(data) + 1, Answers: len(data) + 1}}.settings()
	d := decoder{settings: s}
	d.scanner.Reset(jsonscan.Chunk{Text: data, Line: 1, Last: true}, s.json)
	object, _, err := d.scanner.Next()
	if err == nil {
		if _, _, after := d.scanner.Next(); after != io.EOF || d.scanner.SawArray {
			err = io.EOF
		}
	}
	if err == io.EOF {
		err = invalid.New("the text is not exactly one record", "give one JSON object")
	}
	if err != nil {
		d.fail("", "", err)
	} else if decoded := k.decode(&d, object, forecast.Position{}); d.problems == nil {
		return decoded, nil
	}
	return record, (&problemList{d.problems, s.maxProblems}).err()
}

func readerInput(r io.Reader, name string) []input {
	return []input{{name, func() (io.ReadCloser, error) { return io.NopCloser(r), nil }}}
}

func (k *recordKind[T]) readPath(ctx context.Context, path string, opts Options, yield func(T) error) ([]forecast.Warning, error) {
	inputs, skipped, err := recordFiles(path)
	if err != nil {
		return nil, &InputError{Problems: []Problem{newProblem(forecast.Position{File: path}, "", "", err)}}
	}
	warnings, err := k.readInputs(ctx, path, inputs, opts, yield)
	if err == nil && skipped > 0 {
		message := fmt.Sprintf("The folder of %s records has %s that went unread: only .json, .jsonl and .ndjson files count.", k.name, wording.Count(skipped, "file"))
		warnings = append(warnings, forecast.Warning{Code: skippedFile.code, Message: message})
	}
	return warnings, err
}

func (k *recordKind[T]) readInputs(ctx context.Context, name string, inputs []input, opts Options, yield func(T) error) ([]forecast.Warning, error) {
	settings, err := opts.settings()
	if err != nil {
		return nil, err
	}
	s := newStream(settings, k, yield)
	if err := s.run(ctx, name, inputs); err != nil {
		return nil, err
	}
	return s.oddities.warnings(k.name), nil
}

// warnings give counts alone, since they reach reports that name no one.
func (o oddities) warnings(kind string) (warnings []forecast.Warning) {
	add := func(n int, code, text string) {
		if n > 0 {
			warnings = append(warnings, forecast.Warning{Code: code, Message: fmt.Sprintf(text, wording.Count(n, kind+" record"))})
		}
	}
	add(o.unknownFields, "unknown_fields", "Fields that have no meaning here were ignored in %s; check their spelling if they should count.")
	add(o.noVersion, "no_protocol_version", "With no protocol_version, "+pwmVersion+" was assumed for %s.")
	add(o.noTier, "no_evidence_tier", "No evidence_tier is stated in %s; those form a system apart from the same model's other forecasts.")
	if o.emptyFiles > 0 {
		message := fmt.Sprintf("The folder of %s records has %s with nothing in it; check that no export failed.", kind, wording.Count(o.emptyFiles, "file"))
		warnings = append(warnings, forecast.Warning{Code: "empty_file", Message: message})
	}
	return warnings
}

// recordFiles lists the files at path, and counts those in a folder that are not records.
func recordFiles(path string) (inputs []input, skipped int, err error) {
	add := func(name string) {
		inputs = append(inputs, input{name, func() (io.ReadCloser, error) { return os.Open(name) }})
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		add(path)
		return inputs, 0, err
	}
	// The separator makes the walk enter a folder that is named by a link.
	root := path + string(filepath.Separator)
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch clutter := err == nil && name != root && isClutter(entry.Name()); {
		case err != nil:
			inputs = append(inputs, input{name, func() (io.ReadCloser, error) { return nil, err }})
		case clutter && entry.IsDir():
			return fs.SkipDir
		case clutter, entry.IsDir():
		case isRecordFile(entry):
			add(name)
		default:
			skipped++
		}
		return nil
	})
	if err == nil && len(inputs) == 0 {
		err = invalid.New("the folder holds no .json, .jsonl or .ndjson file", "name the folder or the file that holds the records")
	}
	return inputs, skipped, err
}

func isRecordFile(entry fs.DirEntry) bool {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(entry.Name())), ".gz"))
	return entry.Type()&^fs.ModeSymlink == 0 && slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension)
}
