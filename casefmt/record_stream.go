package casefmt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/internal/wording"
)

const (
	// chunkBytes is small enough for a chunk and its records to stay in a core's cache.
	chunkBytes = 256 << 10
	// spareChunks keep the decoders busy while the caller is slow.
	spareChunks = 6
)

// A batch is a chunk and what was read from it.
type batch[T any] struct {
	text    []byte
	entries []entry[T]
	decoded sync.WaitGroup
}

// A stream hands records to its caller in order, on the caller's goroutine,
// while the chunks after them are being decoded on others.
type stream[T any] struct {
	*settings
	ctx       context.Context
	kind      *recordKind[T]
	yield     func(T) error
	chunkSize int

	decoders chan *decoder
	// batches are used in turn. The next is the oldest.
	batches []batch[T]
	next    int

	problems                            problemList
	fullFiles, emptyFiles, skippedFiles int
	// stopped is why reading ended early.
	stopped error
}

var errTooManyProblems = errors.New("enough problems")

func newStream[T any](ctx context.Context, kind *recordKind[T], opts Options, yield func(T) error) (*stream[T], error) {
	s, err := opts.settings()
	if err != nil {
		return nil, err
	}
	decoders := make(chan *decoder, parallel.Workers(s.workers))
	for range cap(decoders) {
		decoders <- s.newDecoder(&kind.recordForm)
	}
	return &stream[T]{
		settings: s, ctx: ctx, kind: kind, yield: yield, chunkSize: chunkBytes, problems: problemList{max: s.maxProblems},
		decoders: decoders, batches: make([]batch[T], 2*cap(decoders)+spareChunks),
	}, nil
}

func (s *stream[T]) readFile(path string) {
	file, err := os.Open(path)
	if err != nil {
		s.failFile(path, err)
		return
	}
	defer file.Close()
	s.read(path, file)
}

func (s *stream[T]) read(file string, r io.Reader) {
	text, err := textfile.NewReader(r, s.unzippedBytes, s.encoding)
	if err != nil {
		s.failFile(file, err)
		return
	}
	isEmpty := true
	err = cutChunks(text, s.chunkSize, s.lineBytes.Max, func(c chunk) bool {
		isEmpty = isEmpty && !c.overflow && len(bytes.Trim(c.text, blank)) == 0
		b := s.nextBatch()
		b.text = append(b.text[:0], c.text...)
		c.text = b.text
		b.decoded.Go(func() {
			d := <-s.decoders
			b.entries = s.kind.decode(b.entries, d, file, c)
			s.decoders <- d
		})
		return s.stopped == nil
	})
	switch {
	case err != nil:
		s.failFile(file, err)
	case isEmpty:
		s.emptyFiles++
	default:
		s.fullFiles++
	}
}

// failFile queues a problem behind what was read before.
func (s *stream[T]) failFile(file string, err error) {
	b := s.nextBatch()
	b.entries = append(b.entries, entry[T]{problems: problemIn(file, err)})
}

// nextBatch delivers the oldest batch, and returns it empty.
func (s *stream[T]) nextBatch() *batch[T] {
	b := &s.batches[s.next]
	s.next = (s.next + 1) % len(s.batches)
	b.decoded.Wait()
	if s.stopped == nil {
		s.stopped = s.ctx.Err()
	}
	for i := 0; i < len(b.entries) && s.stopped == nil; i++ {
		s.stopped = s.deliver(&b.entries[i])
	}
	b.entries = b.entries[:0]
	return b
}

func (s *stream[T]) deliver(e *entry[T]) error {
	if e.problems == nil {
		err := s.yield(e.record)
		if !errors.Is(err, forecast.ErrInvalid) {
			return err
		}
		e.problems = []Problem{newProblem(e.at, "", "", err)}
	}
	if !s.problems.add(e.problems...) {
		return errTooManyProblems
	}
	return nil
}

// finish delivers what is left of the inputs, which together go by name.
func (s *stream[T]) finish(name string) ([]forecast.Warning, error) {
	for range s.batches {
		s.nextBatch()
	}
	if s.stopped != nil && s.stopped != errTooManyProblems {
		return nil, s.stopped
	}
	if err := s.problems.err(); err != nil {
		return nil, err
	}
	if s.fullFiles > 0 {
		return s.warnings(), nil
	}
	err := invalid.New("there are no "+s.kind.name+" records: the input is empty", "export it again, or write [] if there truly are none")
	if s.emptyFiles == 0 {
		err = invalid.New("the folder holds no .json, .jsonl or .ndjson file", "name the folder or the file that holds the records")
	}
	return nil, &InputError{Problems: problemIn(name, err)}
}

// warnings give counts alone, since they reach reports that name no one.
func (s *stream[T]) warnings() (warnings []forecast.Warning) {
	var total warningCounts
	for range cap(s.decoders) {
		counts := (<-s.decoders).counts
		total.unknownFields += counts.unknownFields
		total.noVersion += counts.noVersion
		total.noTier += counts.noTier
	}
	add := func(n int, noun, code, text string) {
		if n > 0 {
			warnings = append(warnings, forecast.Warning{Code: code, Message: fmt.Sprintf(text, wording.Count(n, noun))})
		}
	}
	record, folder := s.kind.name+" record", "The folder of "+s.kind.name+" records has %s "
	add(total.unknownFields, record, "unknown_fields",
		"Fields that have no meaning here were ignored in %s; check their spelling if they should count.")
	add(total.noVersion, record, "no_protocol_version", "With no protocol_version, "+pwmVersion+" was assumed for %s.")
	add(total.noTier, record, "no_evidence_tier",
		"No evidence_tier is stated in %s; those form a system apart from the same model's other forecasts.")
	add(s.emptyFiles, "file", "empty_file", folder+"with nothing in it; check that no export failed.")
	add(s.skippedFiles, "file", "skipped_file", folder+"that went unread: only .json, .jsonl and .ndjson files count.")
	return warnings
}
