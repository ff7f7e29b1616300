package parquet

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// Stored values are as the PLAIN encoding has them, but with a byte for each boolean.
// They are either packed, with one width, or listed.
type stored struct {
	packed []byte
	width  int
	listed [][]byte
}

func (s *stored) len() int {
	if s.width > 0 {
		return len(s.packed) / s.width
	}
	return len(s.listed)
}

func (s *stored) at(i int) []byte {
	if s.width > 0 {
		return s.packed[i*s.width : (i+1)*s.width]
	}
	return s.listed[i]
}

// take removes the first n values, and returns them.
func (s *stored) take(n int) *stored {
	first := &stored{width: s.width}
	if s.width > 0 {
		first.packed, s.packed = s.packed[:n*s.width], s.packed[n*s.width:]
	} else {
		first.listed, s.listed = s.listed[:n], s.listed[n:]
	}
	return first
}

// decode reads the n values of a page.
func (c *column) decode(encoding format.Encoding, data []byte, n int) (*stored, error) {
	isInteger := c.Type.V == format.Int32 || c.Type.V == format.Int64
	isBytes := c.Type.V == format.ByteArray || c.Type.V == format.FixedLenByteArray
	switch {
	case n == 0:
		return &stored{}, nil
	case c.Type.V == format.Boolean && (encoding == format.Plain || encoding == format.RLE):
		return decodeBooleans(encoding, data, n)
	case c.width > 0 && (encoding == format.Plain || encoding == format.ByteStreamSplit):
		if n > len(data)/c.width {
			return nil, errShort
		}
		if encoding == format.ByteStreamSplit {
			data = joinStreams(data, c.width)
		}
		return &stored{packed: data[:n*c.width], width: c.width}, nil
	case isInteger && encoding == format.DeltaBinaryPacked:
		values, _, err := decodeDeltas(data, n)
		packed := make([]byte, 0, 8*len(values))
		for i, value := range values {
			packed = binary.LittleEndian.AppendUint64(packed[:i*c.width], uint64(value))
		}
		return &stored{packed: packed[:len(values)*c.width], width: c.width}, err
	case isBytes && slices.Contains([]format.Encoding{format.Plain, format.DeltaLengthByteArray, format.DeltaByteArray}, encoding):
		listed, err := c.decodeByteArrays(encoding, data, n)
		return &stored{listed: listed}, err
	}
	return nil, unsupported(encoding)
}

func decodeBooleans(encoding format.Encoding, data []byte, n int) (*stored, error) {
	bits := make([]int32, n)
	var err error
	if encoding == format.Plain {
		err = unpackBits(bits, data, 1)
	} else if data, _, err = cutPrefixed(data); err == nil {
		err = decodeRuns(bits, data, 1)
	}
	packed := make([]byte, n)
	for i, bit := range bits {
		packed[i] = byte(bit)
	}
	return &stored{packed: packed, width: 1}, err
}

// joinStreams undoes BYTE_STREAM_SPLIT, which has the first byte of every value, then the second, and so on.
func joinStreams(data []byte, width int) []byte {
	joined, n := make([]byte, len(data)), len(data)/width
	for stream := range width {
		for i, b := range data[stream*n : (stream+1)*n] {
			joined[i*width+stream] = b
		}
	}
	return joined
}

func (c *column) decodeByteArrays(encoding format.Encoding, data []byte, n int) (values [][]byte, err error) {
	// A value starts with the first shared[i] bytes of the one before it.
	var shared, lengths []int64
	if encoding == format.DeltaByteArray {
		shared, data, err = decodeDeltas(data, n)
	}
	if encoding != format.Plain && err == nil {
		lengths, data, err = decodeDeltas(data, n)
	}
	if err != nil {
		return nil, err
	}
	if lengths == nil && n > len(data)/4 {
		return nil, errShort
	}
	values = make([][]byte, n)
	var last []byte
	for i := range values {
		var value []byte
		if lengths == nil {
			value, data, err = cutPrefixed(data)
		} else {
			value, data, err = cut(data, lengths[i])
		}
		if shared != nil && err == nil {
			value, err = c.prepend(last, shared[i], value)
		}
		switch {
		case err != nil:
			return nil, err
		case int64(len(value)) > c.opts.LineBytes.Max:
			return nil, c.opts.LineBytes.Exceeded(0, cellTooLong)
		case c.width > 0 && len(value) != c.width:
			return nil, errors.New("a value has a wrong length")
		}
		values[i], last = value, value
	}
	return values, nil
}

func (c *column) prepend(last []byte, shared int64, suffix []byte) ([]byte, error) {
	prefix, _, err := cut(last, shared)
	if err != nil || len(suffix) == 0 {
		return prefix, err
	}
	if err := c.reserve(len(prefix) + len(suffix)); err != nil {
		return nil, err
	}
	return slices.Concat(prefix, suffix), nil
}

func cut(data []byte, length int64) (first, rest []byte, err error) {
	if length < 0 || length > int64(len(data)) {
		return nil, nil, errShort
	}
	return data[:length], data[length:], nil
}

// cutPrefixed cuts off some bytes that follow their 4-byte length.
func cutPrefixed(data []byte) (first, rest []byte, err error) {
	if len(data) < 4 {
		return nil, nil, errShort
	}
	return cut(data[4:], int64(binary.LittleEndian.Uint32(data)))
}

// unpackBits fills out with numbers of some width, packed from the lowest bit up.
func unpackBits[T int32 | int64](out []T, data []byte, width int) error {
	if width > 64 || int64(len(out))*int64(width) > 8*int64(len(data)) {
		return errShort
	}
	mask := uint64(1)<<width - 1
	var bit uint64
	for i := range out {
		window, shift := data[bit/8:], bit%8
		if len(window) < 9 {
			var padded [9]byte
			copy(padded[:], window)
			window = padded[:]
		}
		out[i] = T((binary.LittleEndian.Uint64(window)>>shift | uint64(window[8])<<(64-shift)) & mask)
		bit += uint64(width)
	}
	return nil
}

// decodeRuns fills out from the hybrid of run lengths and packed bits. No number is negative.
func decodeRuns(out []int32, data []byte, width int) error {
	if width > 31 {
		return errors.New("its codes are too wide")
	}
	for len(out) > 0 {
		header, n := binary.Uvarint(data)
		if n <= 0 {
			return errShort
		}
		data = data[n:]
		count := int64(min(header>>1, uint64(len(out))))
		size, err := int64(width+7)/8, error(nil)
		if header&1 == 1 {
			size, count = count*int64(width), min(8*count, int64(len(out)))
			err = unpackBits(out[:count], data, width)
		} else if count > 0 {
			err = unpackBits(out[:1], data, width)
			for i := range out[:count] {
				out[i] = out[0]
			}
		}
		if err != nil {
			return err
		}
		out, data = out[count:], data[min(size, int64(len(data))):]
	}
	return nil
}

// decodeDeltas reads n numbers in DELTA_BINARY_PACKED, and returns what follows them.
func decodeDeltas(data []byte, n int) (values []int64, rest []byte, err error) {
	varint := func() uint64 {
		value, size := binary.Uvarint(data)
		if size <= 0 {
			err = errShort
			return 0
		}
		data = data[size:]
		return value
	}
	zigzag := func() int64 {
		value := varint()
		return int64(value>>1) ^ -int64(value&1)
	}
	block, miniblocks, total, first := varint(), varint(), varint(), zigzag()
	if err != nil || total != uint64(n) || miniblocks == 0 || block < miniblocks || block > 1<<30 {
		return nil, nil, errors.New("the header of its deltas cannot be read")
	}
	values = append(make([]int64, 0, n), first)
	for each := int(block / miniblocks); len(values) < n; {
		least := zigzag()
		if err != nil || miniblocks > uint64(len(data)) {
			return nil, nil, errShort
		}
		widths := data[:miniblocks]
		data = data[miniblocks:]
		for ; len(widths) > 0 && len(values) < n; widths = widths[1:] {
			start := len(values)
			values = values[:start+min(each, n-start)]
			if err := unpackBits(values[start:], data, int(widths[0])); err != nil {
				return nil, nil, err
			}
			for i := start; i < len(values); i++ {
				values[i] += values[i-1] + least
			}
			data = data[min(int64(each)*int64(widths[0])/8, int64(len(data))):]
		}
	}
	return values, data, nil
}
