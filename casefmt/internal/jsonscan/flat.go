package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// splitFlat checks and splits, in one pass, the kind of object that programs
// write as a record: on one line, with no escapes, and holding only scalars or
// flat collections of them. It returns the object's length, or 0 for anything
// else, valid or not. The text must be valid UTF-8 that starts with {.
//
// members holds what the call before returned, or nothing. A record mostly repeats
// the one before, and a member that does so byte for byte is not read again.
func splitFlat(text []byte, members []Member) (int, []Member) {
	for i, n := 1, 0; ; n++ {
		if n == len(members) {
			members = append(members, Member{})
		}
		m := &members[n]
		if (m.whole == nil || !bytes.HasPrefix(text[i:], m.whole)) && !m.read(text[i:]) {
			return 0, members[:0]
		}
		if i += len(m.whole); text[i-1] == '}' {
			return i, members[:n+1]
		}
	}
}

// read sets m to the member at the start of text, if that is flat.
func (m *Member) read(text []byte) bool {
	nameStart := skipBlanks(text, 0)
	nameEnd := nameStart + len(m.Name)
	if m.whole == nil || !bytes.HasPrefix(text[nameStart:], m.Name) {
		m.Tag, nameEnd = 0, plainStringEnd(text, nameStart)
	}
	start := afterColon(text, nameEnd)
	if start == 0 || start == len(text) {
		return false
	}
	var end int
	switch text[start] {
	case '{':
		end = flatEnd(text, start, '}')
	case '[':
		end = flatEnd(text, start, ']')
	default:
		end = scalarEnd(text, start)
	}
	last := skipBlanks(text, end)
	if end == 0 || !is(text, last, ',') && !is(text, last, '}') {
		return false
	}
	m.Name, m.Value, m.whole = text[nameStart:nameEnd], text[start:end], text[:last+1]
	return true
}

// Each function below returns the index after what it reads, or 0.

func flatEnd(text []byte, i int, closer byte) int {
	for {
		if i = skipBlanks(text, i+1); closer == '}' {
			if i = afterColon(text, plainStringEnd(text, i)); i == 0 {
				return 0
			}
		}
		if i = scalarEnd(text, i); i == 0 {
			return 0
		}
		if i = skipBlanks(text, i); is(text, i, closer) {
			return i + 1
		} else if !is(text, i, ',') {
			return 0
		}
	}
}

func afterColon(text []byte, nameEnd int) int {
	if i := skipBlanks(text, nameEnd); nameEnd > 0 && is(text, i, ':') {
		return skipBlanks(text, i+1)
	}
	return 0
}

func scalarEnd(text []byte, i int) int {
	if is(text, i, '"') {
		return plainStringEnd(text, i)
	}
	if end := numberEnd(text, i); end > 0 {
		return end
	}
	for _, literal := range [...]string{"true", "false", "null"} {
		if end := i + len(literal); end <= len(text) && string(text[i:end]) == literal {
			return end
		}
	}
	return 0
}

func numberEnd(text []byte, i int) int {
	if is(text, i, '-') {
		i++
	}
	if is(text, i, '0') {
		i++
	} else if i = digitsEnd(text, i); i == 0 {
		return 0
	}
	if is(text, i, '.') {
		if i = digitsEnd(text, i+1); i == 0 {
			return 0
		}
	}
	if !is(text, i, 'e') && !is(text, i, 'E') {
		return i
	}
	if i++; is(text, i, '+') || is(text, i, '-') {
		i++
	}
	return digitsEnd(text, i)
}

func digitsEnd(text []byte, start int) int {
	i := start
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return 0
	}
	return i
}

func plainStringEnd(text []byte, i int) int {
	if !is(text, i, '"') {
		return 0
	}
	if i = nextSpecial(text, i+1); is(text, i, '"') {
		return i + 1
	}
	return 0
}

// nextSpecial returns the index of the next quote, backslash or control
// character, or len(text). It looks at eight bytes at a time: subtracting n
// from each sets the top bit of the first that is below n.
func nextSpecial(text []byte, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		quotes, backslashes := word^('"'*ones), word^('\\'*ones)
		if found := ((quotes - ones) | (backslashes - ones) | (word - ' '*ones)) &^ word & tops; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] != '"' && text[i] != '\\' && text[i] >= ' ' {
		i++
	}
	return min(i, len(text))
}

func skipBlanks(text []byte, i int) int {
	for is(text, i, ' ') {
		i++
	}
	return i
}

func is(text []byte, i int, b byte) bool { return uint(i) < uint(len(text)) && text[i] == b }
