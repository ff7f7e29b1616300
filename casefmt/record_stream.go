package casefmt

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/holdout/holdout/casefmt/internal/jsonscan"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/textfile"
)

// chunkBytes is small enough for a chunk and its records to stay in a core's cache.
const chunkBytes = 256 << 10

// spareChunks keep the decoders at work while the caller is held up.
const spareChunks = 6

// An input is one file or reader of records.
type input struct {
	name string
	open func() (io.ReadCloser, error)
}

// A batch is a chunk and what was read from it.
type batch[T any] struct {
	file  string
	chunk jsonscan.Chunk
	done  chan struct{}

	records []T
	lines   []int
	// problems are in line order, and each came after the number of records in after.
	problems []Problem
	after    []int
	oddities oddities
	sawArray bool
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
	oddities oddities
	// hasContent is set once the current file has shown a record, an array or a problem.
	hasContent bool
}

var errEnough = errors.New("enough problems")

func newStream[T any](s *settings, kind *recordKind[T], yield func(T) error) *stream[T] {
	decoders := make(chan *decoder, parallel.Workers(s.workers))
	for range cap(decoders) {
		decoders <- s.newStreamDecoder()
	}
	return &stream[T]{settings: s, kind: kind, yield: yield, chunkSize: chunkBytes, decoders: decoders, problems: problemList{max: s.maxProblems}}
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
	if err != nil && err != errEnough {
		return err
	}
	if s.oddities.emptyFiles == len(inputs) {
		empty := invalid.New("there are no "+s.kind.name+" records: the input is empty", "export it again, or write [] if there truly are none")
		s.problems.add(newProblem(forecast.Position{File: name}, "", "", empty))
	}
	return s.problems.err()
}

func (s *stream[T]) read(ctx context.Context, in input) error {
	file, err := in.open()
	if err != nil {
		return s.abandon(ctx, in.name, err)
	}
	defer file.Close()
	text, err := textfile.NewReader(bufio.NewReaderSize(file, 64<<10), s.unzippedBytes)
	if err != nil {
		return s.abandon(ctx, in.name, err)
	}
	chunker := jsonscan.NewChunker(text, s.chunkSize, s.json.Bytes.Max)
	for last := false; !last; {
		if err := s.deliverUntil(ctx, 2*cap(s.decoders)+spareChunks); err != nil {
			return err
		}
		b := s.newBatch(in.name)
		if b.chunk, err = chunker.Next(b.chunk.Text); err != nil {
			return s.abandon(ctx, in.name, err)
		}
		last, s.waiting = b.chunk.Last, append(s.waiting, b)
		s.running.Go(func() {
			d := <-s.decoders
			s.decode(d, b)
			s.decoders <- d
			close(b.done)
		})
	}
	return nil
}

// abandon gives up on a file, once what was read before has been delivered.
func (s *stream[T]) abandon(ctx context.Context, file string, cause error) error {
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
	*b = batch[T]{file: file, chunk: b.chunk, done: make(chan struct{}), records: b.records[:0], lines: b.lines[:0]}
	return b
}

func (s *stream[T]) decode(d *decoder, b *batch[T]) {
	d.scanner.Reset(b.chunk, s.json)
	for len(b.problems) <= s.maxProblems {
		object, line, err := d.scanner.Next()
		if err == io.EOF {
			break
		}
		at := forecast.Position{File: b.file, Line: line}
		if err != nil {
			d.problems = []Problem{newProblem(at, "", "", err)}
		} else if record := s.kind.decode(d, object, at); d.problems == nil {
			b.records, b.lines = append(b.records, record), append(b.lines, line)
			b.oddities.add(d.oddities)
		}
		for _, p := range d.problems {
			b.problems, b.after = append(b.problems, p), append(b.after, len(b.records))
		}
	}
	b.sawArray = d.scanner.SawArray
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
	for i, p := 0, 0; i < len(b.records) || p < len(b.problems); {
		var err error
		if p < len(b.problems) && b.after[p] == i {
			err = s.record(b.problems[p])
			p++
		} else {
			if err = s.yield(b.records[i]); err != nil && errors.Is(err, forecast.ErrInvalid) {
				err = s.record(newProblem(forecast.Position{File: b.file, Line: b.lines[i]}, "", "", err))
			}
			i++
		}
		if err != nil {
			return err
		}
	}
	s.oddities.add(b.oddities)
	s.hasContent = s.hasContent || len(b.records) > 0 || len(b.problems) > 0 || b.sawArray
	if b.chunk.Last {
		if !s.hasContent {
			s.oddities.emptyFiles++
		}
		s.hasContent = false
	}
	return nil
}

func (s *stream[T]) record(p Problem) error {
	if !s.problems.add(p) {
		return errEnough
	}
	return nil
}
