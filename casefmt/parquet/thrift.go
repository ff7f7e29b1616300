package parquet

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// unmarshal decodes the Thrift struct at the start of data, and returns what follows it.
func unmarshal(data []byte, v any) ([]byte, error) {
	r := &boundedThrift{thriftReader: new(thrift.CompactProtocol).NewReaderFromBytes(data), size: len(data)}
	if err := thrift.NewDecoder(r).Decode(v); err != nil {
		return nil, err
	}
	return data[r.BytesRead():], nil
}

// A boundedThrift refuses lengths and depths that would make the decoder run out of memory or stack.
type boundedThrift struct {
	thriftReader
	size int
	// open has the number of structs that are still to end, at each depth.
	open []int32
}

// thriftReader has another name, since the interface has a method called Reader.
type thriftReader = thrift.Reader

var errThrift = errors.New("not Parquet's metadata")

func (r *boundedThrift) ReadField() (thrift.Field, error) {
	field, err := r.thriftReader.ReadField()
	switch last := len(r.open) - 1; {
	case last > 32, field.Type == thrift.MAP, field.Type == thrift.SET:
		err = errThrift
	case field.Type == thrift.STRUCT:
		r.open = append(r.open, 1)
	case field.Type == thrift.STOP && last >= 0:
		if r.open[last]--; r.open[last] == 0 {
			r.open = r.open[:last]
		}
	}
	return field, err
}

func (r *boundedThrift) ReadList() (thrift.List, error) {
	list, err := r.thriftReader.ReadList()
	const leastStruct = 3 // bytes: each kind that stands in a list has a field that is required
	switch left := r.size - r.BytesRead(); {
	case int(list.Size) > left, list.Type == thrift.STRUCT && int(list.Size) > left/leastStruct:
		err = errThrift
	case list.Type == thrift.LIST, list.Type == thrift.MAP, list.Type == thrift.SET:
		err = errThrift
	case list.Type == thrift.STRUCT && list.Size > 0:
		r.open = append(r.open, list.Size)
	}
	return list, err
}

// Discard is how the decoder skips a string.
func (r *boundedThrift) Discard(n int) (int, error) {
	return r.thriftReader.(interface{ Discard(int) (int, error) }).Discard(n)
}
