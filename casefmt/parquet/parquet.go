// Package parquet lets [github.com/holdout/holdout/casefmt.ReadTable] read Parquet files,
// alone, as a folder of parts, or in a hub. Import it for that effect:
//
//	import _ "github.com/holdout/holdout/casefmt/parquet"
//
// A program that does not import it links no Parquet or compression library. docs/formats.md has the types.
package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

func init() { frame.OpenParquet = open }

// A footer is the part of the format's FileMetaData that is needed.
type footer struct {
	Schema []format.SchemaElement `thrift:"2,required"`
	Rows   int64                  `thrift:"3,required"`
	Groups []struct {
		Columns []struct {
			Chunk chunk `thrift:"3,optional"`
		} `thrift:"1,required"`
		Rows int64 `thrift:"3,required"`
	} `thrift:"4,required"`
}

// A chunk says where the pages of one column of one row group are.
type chunk struct {
	Type       format.Type             `thrift:"1,required"`
	Codec      format.CompressionCodec `thrift:"4,required"`
	Size       int64                   `thrift:"7,required"`
	Data       int64                   `thrift:"9,required"`
	Dictionary int64                   `thrift:"11,optional"`
}

type file struct {
	io.ReaderAt
	opts frame.TypedOptions
	footer
	size   int64
	fields []field
	// unpacked counts bytes against TableBytes.
	unpacked atomic.Int64
}

// A field is a column at the top of the schema.
type field struct {
	format.SchemaElement
	nested bool
	// leaf is the index of its chunk in each row group.
	leaf int
}

const (
	exportAgain = "export or copy the file again"
	unpacksTo   = "the file unpacks to more than %d bytes"
)

func open(r io.ReaderAt, size int64, opts frame.TypedOptions) (*frame.Typed, error) {
	f := &file{ReaderAt: r, opts: opts, size: size}
	if err := f.readFooter(); errors.Is(err, invalid.Err) {
		return nil, err
	} else if err != nil {
		return nil, invalid.New("the Parquet file is damaged or cut short: "+err.Error(), exportAgain)
	}
	// A cell takes 4 bytes or more in memory, however well it was packed.
	if f.Rows > min(f.opts.TableBytes.Max/4/int64(len(f.fields)), math.MaxInt32) {
		if f.Rows > opts.Rows.Max {
			return nil, opts.Rows.Exceeded(0, "the table has more than %d rows")
		}
		return nil, f.opts.TableBytes.Exceeded(0, unpacksTo)
	}
	table := &frame.Typed{Rows: int(f.Rows), Read: f.read}
	for _, field := range f.fields {
		name := wording.Trim(field.Name)
		if strings.HasPrefix(name, "__index_level_") {
			name = "" // pandas's name for an index that has none
		}
		table.Header = append(table.Header, name)
		if field.nested {
			table.Nested = append(table.Nested, name)
		}
	}
	return table, nil
}

func (f *file) readFooter() error {
	var tail [8]byte
	if _, err := f.ReadAt(tail[:], max(0, f.size-8)); err != nil {
		return err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	switch magic := string(tail[4:]); {
	case magic == "PARE":
		return invalid.New("the Parquet file is encrypted", "export it without encryption")
	case magic != "PAR1" || length > f.size-8:
		return errors.New("it does not end with the list of its columns")
	case length > f.opts.MetadataBytes.Max:
		return f.opts.MetadataBytes.Exceeded(0, "the list of its columns and row groups holds more than %d bytes")
	}
	data := make([]byte, length)
	if _, err := f.ReadAt(data, f.size-8-length); err != nil {
		return err
	}
	if _, err := unmarshal(data, &f.footer); err != nil {
		return errors.New("the list of its columns cannot be read")
	}
	leaves := f.findFields()
	rows := f.Rows
	for _, group := range f.Groups {
		if len(group.Columns) != leaves || group.Rows < 0 || group.Rows > rows {
			return errors.New("a row group does not fit the list of columns and rows")
		}
		rows -= group.Rows
	}
	if rows != 0 || len(f.fields) == 0 {
		return errors.New("rows or columns are missing")
	}
	return nil
}

// findFields walks the schema, a tree in depth-first order, and returns the number of its leaves.
func (f *file) findFields() (leaves int) {
	var below int64
	for _, element := range f.Schema[min(1, len(f.Schema)):] {
		if below == 0 {
			nested := element.NumChildren.V > 0 || element.RepetitionType.V == format.Repeated
			f.fields = append(f.fields, field{element, nested, leaves})
		} else {
			below--
		}
		if element.NumChildren.V > 0 {
			below += int64(element.NumChildren.V)
		} else {
			leaves++
		}
	}
	return leaves
}

func (f *file) read(ctx context.Context, index int, to *frame.Writer) error {
	field := f.fields[index]
	if field.nested {
		return to.Repeat("(nested)", int(f.Rows))
	}
	err := (&column{file: f, field: field, to: to}).read(ctx)
	if problem, ok := errors.AsType[*invalid.Problem](err); ok {
		return invalid.New(fmt.Sprintf("in the column %q, %s", field.Name, problem.Cause), problem.Remedy)
	}
	if err != nil && ctx.Err() == nil {
		return invalid.New(fmt.Sprintf("the column %q is damaged: %v", field.Name, err), exportAgain)
	}
	return err
}

// reserve counts bytes that are about to be unpacked.
func (f *file) reserve(size int) error {
	if f.unpacked.Add(int64(size)) > f.opts.TableBytes.Max {
		return f.opts.TableBytes.Exceeded(0, unpacksTo)
	}
	return nil
}
