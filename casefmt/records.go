package casefmt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/textfile"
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

func (k *recordKind[T]) unmarshal(data []byte) (none T, _ error) {
	s, _ := Options{Limits: Limits{LineBytes: len(data) + 1, Answers: len(data) + 1}}.settings()
	d := decoder{settings: s}
	d.scanner.reset(chunk{text: data})
	record, err := k.next(&d, k.newFields())
	hasMore := err == nil && (d.scanner.toRecord() != io.EOF || d.scanner.sawArray)
	if err == io.EOF || hasMore {
		d.problems, err = nil, invalid.New("the text is not exactly one record", "give one JSON object")
	}
	if err != nil {
		d.fail("", "", err)
	}
	if d.problems != nil {
		return none, (&problemList{d.problems, s.maxProblems}).err()
	}
	return record, nil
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
		message := fmt.Sprintf("The folder of %s records has %s that went unread: only .json, .jsonl and .ndjson files count.",
			k.name, wording.Count(skipped, "file"))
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
	return s.counts.warnings(k.name), nil
}

// warnings give counts alone, since they reach reports that name no one.
func (o warningCounts) warnings(kind string) (warnings []forecast.Warning) {
	add := func(n int, code, text string) {
		if n > 0 {
			warnings = append(warnings, forecast.Warning{Code: code, Message: fmt.Sprintf(text, wording.Count(n, kind+" record"))})
		}
	}
	add(o.unknownFields, "unknown_fields", "Fields that have no meaning here were ignored in %s; check their spelling if they should count.")
	add(o.noVersion, "no_protocol_version", "With no protocol_version, "+pwmVersion+" was assumed for %s.")
	add(o.noTier, "no_evidence_tier", "No evidence_tier is stated in %s; those form a system apart from the same model's other forecasts.")
	if o.emptyFiles > 0 {
		message := fmt.Sprintf("The folder of %s records has %s with nothing in it; check that no export failed.",
			kind, wording.Count(o.emptyFiles, "file"))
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
		system := err == nil && name != root && isSystemFile(entry.Name())
		switch {
		case err != nil:
			inputs = append(inputs, input{name, func() (io.ReadCloser, error) { return nil, err }})
		case system && entry.IsDir():
			return fs.SkipDir
		case system, entry.IsDir():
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

// chunkBytes is small enough for a chunk and its records to stay in a core's cache.
const chunkBytes = 256 << 10

// spareChunks keep the decoders busy while the caller is slow.
const spareChunks = 6

// An input is one file or reader of records.
type input struct {
	name string
	open func() (io.ReadCloser, error)
}

// A batch is a chunk and what was read from it.
type batch[T any] struct {
	file  string
	chunk chunk
	done  chan struct{}

	entries  []entry[T]
	counts   warningCounts
	sawArray bool
}

// An entry is a record, or else what is wrong with it.
type entry[T any] struct {
	record   T
	line     int
	problems []Problem
}

// A stream hands records to its caller in order, on the caller's goroutine,
// while the chunks after them are being decoded on others.
type stream[T any] struct {
	*settings
	kind      *recordKind[T]
	yield     func(T) error
	chunkSize int

	decoders chan *decoder
	waiting  []*batch[T]
	spare    []*batch[T]
	running  sync.WaitGroup

	problems problemList
	counts   warningCounts
	// hasContent is set once the current file has shown a record, an array or a problem.
	hasContent bool
}

var errTooManyProblems = errors.New("enough problems")

func newStream[T any](s *settings, kind *recordKind[T], yield func(T) error) *stream[T] {
	decoders := make(chan *decoder, parallel.Workers(s.workers))
	for range cap(decoders) {
		decoders <- s.newStreamDecoder()
	}
	problems := problemList{max: s.maxProblems}
	return &stream[T]{settings: s, kind: kind, yield: yield, chunkSize: chunkBytes, decoders: decoders, problems: problems}
}

// run reads the inputs, which together go by name.
func (s *stream[T]) run(ctx context.Context, name string, inputs []input) error {
	defer s.running.Wait()
	var err error
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = s.read(ctx, inputs[i])
	}
	if err == nil {
		err = s.deliverUntil(ctx, 0)
	}
	if err != nil && err != errTooManyProblems {
		return err
	}
	if s.counts.emptyFiles == len(inputs) {
		empty := invalid.New("there are no "+s.kind.name+" records: the input is empty", "export it again, or write [] if there truly are none")
		s.problems.add(newProblem(forecast.Position{File: name}, "", "", empty))
	}
	return s.problems.err()
}

func (s *stream[T]) read(ctx context.Context, in input) error {
	file, err := in.open()
	if err != nil {
		return s.failFile(ctx, in.name, err)
	}
	defer file.Close()
	text, err := textfile.NewReader(file, s.unzippedBytes, s.encoding)
	if err != nil {
		return s.failFile(ctx, in.name, err)
	}
	chunker := chunker{r: text, size: s.chunkSize, maxRecord: s.lineBytes.Max}
	for last := false; !last; {
		if err := s.deliverUntil(ctx, 2*cap(s.decoders)+spareChunks); err != nil {
			return err
		}
		b := s.newBatch(in.name)
		if b.chunk, err = chunker.next(b.chunk.text); err != nil {
			return s.failFile(ctx, in.name, err)
		}
		last, s.waiting = b.chunk.last, append(s.waiting, b)
		s.running.Go(func() {
			d := <-s.decoders
			s.decode(d, b)
			s.decoders <- d
			close(b.done)
		})
	}
	return nil
}

// failFile gives up on a file, once what was read before has been delivered.
func (s *stream[T]) failFile(ctx context.Context, file string, cause error) error {
	if err := s.deliverUntil(ctx, 0); err != nil {
		return err
	}
	s.hasContent = false
	return s.record(newProblem(forecast.Position{File: file}, "", "", cause))
}

func (s *stream[T]) newBatch(file string) *batch[T] {
	b := new(batch[T])
	if n := len(s.spare); n > 0 {
		b, s.spare = s.spare[n-1], s.spare[:n-1]
	}
	*b = batch[T]{file: file, chunk: b.chunk, done: make(chan struct{}), entries: b.entries[:0]}
	return b
}

func (s *stream[T]) decode(d *decoder, b *batch[T]) {
	d.scanner.reset(b.chunk)
	d.at.File = b.file
	fields := s.kind.newFields()
	for problems := 0; problems <= s.maxProblems; problems += len(d.problems) {
		record, err := s.kind.next(d, fields)
		if err == io.EOF {
			break
		}
		if err != nil {
			d.fail("", "", err)
		}
		b.entries = append(b.entries, entry[T]{record, d.at.Line, d.problems})
		b.counts.add(d.counts)
	}
	b.sawArray = d.scanner.sawArray
}

// deliverUntil delivers the oldest batches until at most n are waiting.
func (s *stream[T]) deliverUntil(ctx context.Context, n int) error {
	for ctx.Err() == nil && len(s.waiting) > n {
		b := s.waiting[0]
		<-b.done
		if err := s.deliver(b); err != nil {
			return err
		}
		s.waiting, s.spare = s.waiting[1:], append(s.spare, b)
	}
	return ctx.Err()
}

func (s *stream[T]) deliver(b *batch[T]) error {
	for _, e := range b.entries {
		var err error
		if e.problems != nil {
			err = s.record(e.problems...)
		} else if err = s.yield(e.record); errors.Is(err, forecast.ErrInvalid) {
			err = s.record(newProblem(forecast.Position{File: b.file, Line: e.line}, "", "", err))
		}
		if err != nil {
			return err
		}
	}
	s.counts.add(b.counts)
	s.hasContent = s.hasContent || len(b.entries) > 0 || b.sawArray
	if b.chunk.last {
		if !s.hasContent {
			s.counts.emptyFiles++
		}
		s.hasContent = false
	}
	return nil
}

func (s *stream[T]) record(problems ...Problem) error {
	if !s.problems.add(problems...) {
		return errTooManyProblems
	}
	return nil
}
