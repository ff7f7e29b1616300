package parquet

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/internal/invalid"
)

// A column reads one field's pages. The readers and codecs of parquet-go are not used,
// since they allocate whatever size a page claims, and skip the checksum of a dictionary.
type column struct {
	*file
	field
	kind
	to *frame.Writer
	// undecided is set until a first text has shown how the column is best held.
	undecided bool

	codec      format.CompressionCodec
	dictionary *frame.Values
	// left is the number of rows that the row group still owes.
	left int64

	// These buffers serve one page after another.
	stored, unpackedPage   []byte
	levels, indexes, codes []int32
	numbers                []float64
}

const cellTooLong = "a cell is longer than %d bytes"

var errShort = errors.New("a page ends before its values do")

func unsupported(what any) error {
	return invalid.New(fmt.Sprintf("%v cannot be read", what), "export the file with the default settings of pyarrow, polars or DuckDB")
}

func (c *column) read(ctx context.Context) (err error) {
	if c.kind, err = kindOf(c.SchemaElement, c.opts.Zone); err != nil {
		return err
	}
	c.undecided = c.number == nil && c.to.Len() == 0
	for _, group := range c.Groups {
		if group.Rows == 0 {
			continue
		}
		pages, err := c.readChunk(group.Columns[c.leaf].Chunk)
		for c.left = group.Rows; c.left > 0 && err == nil; {
			if err = ctx.Err(); err == nil {
				pages, err = c.readPage(pages)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *column) readChunk(at chunk) ([]byte, error) {
	start := at.Data
	if at.Dictionary > 0 {
		start = min(start, at.Dictionary)
	}
	if at.Type != c.Type.V || start < 0 || at.Size < 0 || at.Size > c.size-start {
		return nil, errors.New("its pages are of another type, or lie outside the file")
	}
	c.codec, c.dictionary = at.Codec, nil
	_, err := c.ReadAt(resize(&c.stored, int(at.Size)), start)
	return c.stored, err
}

// readPage reads the first of some pages, and returns the others.
func (c *column) readPage(pages []byte) ([]byte, error) {
	var header format.PageHeader
	pages, err := unmarshal(pages, &header)
	if err != nil || header.CompressedPageSize < 0 || int(header.CompressedPageSize) > len(pages) {
		return nil, errors.New("the header of a page cannot be read")
	}
	page, size := pages[:header.CompressedPageSize], int(header.UncompressedPageSize)
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(page) {
		return nil, errors.New("a page does not match its checksum")
	}
	switch header.Type {
	case format.DictionaryPage:
		err = c.readDictionary(header.DictionaryPageHeader.V, page, size)
	case format.DataPage:
		err = c.readDataV1(header.DataPageHeader.V, page, size)
	case format.DataPageV2:
		err = c.readDataV2(header.DataPageHeaderV2.V, page, size)
	}
	return pages[len(page):], err
}

func (c *column) readDictionary(header format.DictionaryPageHeader, page []byte, size int) error {
	page, err := c.unpack(c.codec, page, size, header.NumValues)
	if err != nil {
		return err
	}
	if err := c.to.Afford(int(header.NumValues)); err != nil && c.asText() {
		return err
	}
	stored, err := c.decode(format.Plain, page, int(header.NumValues))
	if err == nil {
		c.dictionary = c.convert(stored, c.asText(), new([]float64))
	}
	return err
}

func (c *column) asText() bool { return c.to.IsText || c.number == nil }

func (c *column) readDataV1(header format.DataPageHeader, page []byte, size int) error {
	page, err := c.unpack(c.codec, page, size, header.NumValues)
	if err != nil {
		return err
	}
	var levels []byte
	if c.RepetitionType.V == format.Optional {
		if header.DefinitionLevelEncoding != format.RLE {
			return unsupported(header.DefinitionLevelEncoding)
		}
		if levels, page, err = cutPrefixed(page); err != nil {
			return err
		}
	}
	return c.readRows(int(header.NumValues), levels, header.Encoding, page)
}

// readDataV2 reads a page whose levels come first, and are never compressed.
func (c *column) readDataV2(header format.DataPageHeaderV2, page []byte, size int) error {
	start := int64(header.RepetitionLevelsByteLength)
	end := start + int64(header.DefinitionLevelsByteLength)
	if start < 0 || end < start || end > int64(len(page)) {
		return errShort
	}
	codec := c.codec
	if header.IsCompressed.Valid && !header.IsCompressed.V {
		codec = format.Uncompressed
	}
	data, err := c.unpack(codec, page[end:], size-int(end), header.NumValues)
	if err != nil {
		return err
	}
	return c.readRows(int(header.NumValues), page[start:end], header.Encoding, data)
}

// partRows is how many rows of a page are added at once, so that a limit is met before all of them become text.
const partRows = 1 << 16

// readRows adds the rows of a data page, which holds a value for each row whose level is 1.
func (c *column) readRows(rows int, levels []byte, encoding format.Encoding, data []byte) error {
	if c.left -= int64(rows); c.left < 0 {
		return errors.New("it has more rows than its row group")
	}
	if c.RepetitionType.V != format.Optional {
		levels = append(binary.AppendUvarint(nil, 2*uint64(rows)), 1) // one run of ones
	}
	if err := decodeRuns(resize(&c.levels, rows), levels, 1); err != nil {
		return err
	}
	next, err := c.readValues(sum(c.levels), encoding, data)
	if err != nil {
		return err
	}
	for levels := range slices.Chunk(c.levels, partRows) {
		codes, present := resize(&c.codes, len(levels)), sum(levels)
		values := next(codes[:present])
		for row := len(levels) - 1; row >= present; row-- {
			if levels[row] == 0 {
				codes[row] = int32(values.Len() - 1)
			} else {
				present--
				codes[row] = codes[present]
			}
		}
		if c.undecided {
			c.to.IsText, c.undecided = c.to.IsText || frame.StartsText(values.Texts[codes[0]]), false
		}
		if err := c.to.Add(values, codes); err != nil {
			return err
		}
	}
	return nil
}

func sum(levels []int32) (n int) {
	for _, level := range levels {
		n += int(level)
	}
	return n
}

// readValues decodes n values. Each call of next fills codes for the next few, as indexes into what it returns.
func (c *column) readValues(n int, encoding format.Encoding, data []byte) (next func(codes []int32) *frame.Values, err error) {
	//lint:ignore SA1019 DuckDB and older writers still use it.
	if n == 0 || encoding != format.RLEDictionary && encoding != format.PlainDictionary {
		rest, err := c.decode(encoding, data, n)
		return func(codes []int32) *frame.Values {
			part := rest.take(len(codes))
			if c.asText() {
				return c.convert(distinct(part, codes), true, nil)
			}
			frame.Indices(codes, len(codes))
			return c.convert(part, false, &c.numbers)
		}, err
	}
	if c.dictionary == nil || len(data) == 0 {
		return nil, errors.New("a dictionary or its codes are missing")
	}
	rest := resize(&c.indexes, n)
	if err := decodeRuns(rest, data[1:], int(data[0])); err != nil {
		return nil, err
	}
	if int(slices.Max(rest)) >= c.dictionary.Len()-1 {
		return nil, errors.New("a code is not in its dictionary")
	}
	return func(codes []int32) *frame.Values {
		rest = rest[copy(codes, rest):]
		return c.dictionary
	}, nil
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

// unpack checks what a page claims against the limits, and never unpacks more than that.
func (c *column) unpack(codec format.CompressionCodec, page []byte, size int, values int32) ([]byte, error) {
	// This is more than levels, lengths and padding ever add to the cells.
	const perPage, perValue = 1 << 16, 16
	// Filters may keep few rows of a page, so one of a usual length is read under any limit.
	const usualRows, usualBytes = 1 << 20, 1 << 27
	switch {
	case size < 0 || values < 0 || codec == format.Uncompressed && size != len(page):
		return nil, errors.New("a page has a wrong size")
	case int64(values) > max(c.opts.Rows.Max, usualRows):
		return nil, c.opts.Rows.Exceeded(0, "a page has more than %d rows")
	case int64(size-perPage)/int64(max(1, values))-perValue > c.opts.LineBytes.Max:
		return nil, c.opts.LineBytes.Exceeded(0, cellTooLong)
	case int64(size) > max(c.opts.TableBytes.Max/8, usualBytes):
		return nil, c.opts.TableBytes.Exceeded(0, "a page unpacks to more than an eighth of %d bytes")
	}
	if err := c.reserve(size); err != nil || codec == format.Uncompressed || size == 0 {
		return page[:min(size, len(page))], err
	}
	out := resize(&c.unpackedPage, size)[:size:size]
	n, err := decompress(codec, out, page)
	if err == nil && n != size {
		err = errShort
	}
	return out, err
}

// decompress returns the number of bytes that the page holds. It writes no more than fit in out.
func decompress(codec format.CompressionCodec, out, page []byte) (int, error) {
	switch codec {
	case format.Snappy:
		n, err := snappy.DecodedLen(page)
		if err == nil && n == len(out) {
			_, err = snappy.Decode(out, page)
		}
		return n, err
	case format.Zstd:
		decoder, err := zstdDecoder()
		if err == nil {
			out, err = decoder.DecodeAll(page, out[:0])
		}
		return len(out), err
	case format.Lz4Raw:
		return lz4.UncompressBlock(page, out)
	case format.Gzip:
		r, err := gzip.NewReader(bytes.NewReader(page))
		if err != nil {
			return 0, err
		}
		return readToEnd(r, out)
	case format.Brotli:
		return readToEnd(brotli.NewReader(bytes.NewReader(page)), out)
	}
	return 0, unsupported(codec)
}

// readToEnd fills out, and then reads on, since a stream's own checksum comes last.
func readToEnd(r io.Reader, out []byte) (int, error) {
	n, err := io.ReadFull(r, out)
	if err != nil {
		return n, err
	}
	more, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(more), err
}

// resize sets a buffer's length, and does not keep what it held.
func resize[T any](buffer *[]T, n int) []T {
	if n > cap(*buffer) {
		*buffer = make([]T, n)
	}
	*buffer = (*buffer)[:n]
	return *buffer
}
