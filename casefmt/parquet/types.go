package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/internal/wording"
)

// A kind says what the bytes of a stored value mean.
type kind struct {
	// width is 0 if values differ in length.
	width int
	text  func([]byte) string
	// number is nil for what can only be text.
	number func([]byte) float64
	whole  bool
}

// convert returns the values and then a gap, and keeps numbers in the buffer.
// Whole numbers that a float64 may round are ids, and keep their digits.
func (k kind) convert(values *stored, asText bool, buffer *[]float64) *frame.Values {
	n := values.len()
	if !asText {
		numbers := resize(buffer, n+1)
		for i := range n {
			numbers[i] = k.number(values.at(i))
		}
		numbers[n] = math.NaN()
		if !k.whole || !slices.ContainsFunc(numbers, func(x float64) bool { return math.Abs(x) >= 1e15 }) {
			return &frame.Values{Numbers: numbers}
		}
	}
	texts := make([]string, n+1)
	for i := range n {
		texts[i] = k.text(values.at(i))
	}
	return &frame.Values{Texts: texts}
}

// distinct returns each of the values once, and fills codes with their indexes.
func distinct(values *stored, codes []int32) *stored {
	once, seen := &stored{}, map[string]int32{}
	for i := range codes {
		value := values.at(i)
		if i > 0 && bytes.Equal(value, values.at(i-1)) {
			codes[i] = codes[i-1]
			continue
		}
		code, known := seen[string(value)]
		if !known {
			code = int32(len(seen))
			seen[string(value)], once.listed = code, append(once.listed, value)
		}
		codes[i] = code
	}
	return once
}

// fractions are spelt with the fewest digits that give them back at a precision of 32 or 64 bits.
func fractions(width, bits int, number func([]byte) float64) kind {
	return kind{width: width, number: number, text: func(b []byte) string {
		if x := number(b); !math.IsNaN(x) {
			return strconv.FormatFloat(x, 'f', -1, bits)
		}
		return ""
	}}
}

var widths = map[format.Type]int{format.Boolean: 1, format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8}

func kindOf(element format.SchemaElement, zone *time.Location) (kind, error) {
	physical := element.Type.V
	k := kind{width: widths[physical]}
	if physical == format.FixedLenByteArray {
		k.width = int(element.TypeLength.V)
	}
	if k.width <= 0 && physical != format.ByteArray {
		return k, errors.New("it has no type")
	}
	isInteger := physical == format.Int32 || physical == format.Int64
	fits := true
	switch t := logicalType(element).(type) {
	case *format.IntType:
		fits, k = isInteger, integers(k.width, t.IsSigned)
	case *format.DecimalType:
		fits = (isInteger || physical >= format.ByteArray) && t.Scale >= 0 && t.Scale <= t.Precision
		k = decimals(k.width, isInteger, int(t.Scale))
	case *format.Float16Type:
		fits, k = k.width == 2, fractions(2, 32, float16)
	case *format.DateType:
		fits = physical == format.Int32
		k.text = func(b []byte) string { return localTime(time.Unix(signed(b)*secondsPerDay, 0)) }
	case *format.TimeType:
		fits = isInteger && t.Unit.Value != nil
		k.text = func(b []byte) string { return sinceEpoch(b, t.Unit).UTC().Format("15:04:05.999999999") }
	case *format.TimestampType:
		fits = physical == format.Int64 && t.Unit.Value != nil
		k.text = func(b []byte) string {
			if t.IsAdjustedToUTC {
				return sinceEpoch(b, t.Unit).In(cmp.Or(zone, time.UTC)).Format(time.RFC3339Nano)
			}
			return localTime(sinceEpoch(b, t.Unit))
		}
	case *format.UUIDType:
		fits = k.width == 16
		k.text = func(b []byte) string { return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]) }
	default:
		k = physicalKind(physical, k.width)
	}
	if !fits {
		return k, unsupported(fmt.Sprintf("%v stored as %v", logicalType(element), physical))
	}
	return k, nil
}

// logicalType also reads the annotations of older files, as the format's rules of backward compatibility say.
func logicalType(element format.SchemaElement) format.LogicalTypeValue {
	if element.LogicalType.Value != nil || !element.ConvertedType.Valid {
		return element.LogicalType.Value
	}
	millis, micros := format.TimeUnit{Value: &format.MilliSeconds{}}, format.TimeUnit{Value: &format.MicroSeconds{}}
	switch element.ConvertedType.V {
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{IsSigned: false}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: element.Scale.V, Precision: element.Precision.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: millis}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}
	}
	return nil
}

func physicalKind(physical format.Type, width int) kind {
	k := kind{width: width}
	switch physical {
	case format.Boolean:
		k.text = func(b []byte) string { return [...]string{"False", "True"}[b[0]] }
	case format.Int32, format.Int64:
		k = integers(width, true)
	case format.Int96:
		k.text = int96
	case format.Float:
		k = fractions(width, 32, func(b []byte) float64 { return float64(math.Float32frombits(binary.LittleEndian.Uint32(b))) })
	case format.Double:
		k = fractions(width, 64, func(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) })
	default:
		k.text = func(b []byte) string {
			if utf8.Valid(b) {
				return wording.Trim(string(b))
			}
			return "0x" + hex.EncodeToString(b)
		}
	}
	return k
}

func signed(b []byte) int64 {
	if len(b) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(b)))
	}
	return int64(binary.LittleEndian.Uint64(b))
}

func unsigned(b []byte) uint64 {
	if len(b) == 4 {
		return uint64(binary.LittleEndian.Uint32(b))
	}
	return binary.LittleEndian.Uint64(b)
}

func integers(width int, isSigned bool) kind {
	k := kind{width: width, whole: true}
	if isSigned {
		k.number = func(b []byte) float64 { return float64(signed(b)) }
		k.text = func(b []byte) string { return strconv.FormatInt(signed(b), 10) }
	} else {
		k.number = func(b []byte) float64 { return float64(unsigned(b)) }
		k.text = func(b []byte) string { return strconv.FormatUint(unsigned(b), 10) }
	}
	return k
}

// decimals are unscaled × 10^−scale. In bytes, the unscaled number is big-endian two's complement.
func decimals(width int, isInteger bool, scale int) kind {
	var n, wrap big.Int
	unscaled := func(b []byte) *big.Int {
		if isInteger {
			return n.SetInt64(signed(b))
		}
		n.SetBytes(b)
		if len(b) > 0 && b[0] >= 0x80 {
			n.Sub(&n, wrap.Lsh(big.NewInt(1), 8*uint(len(b))))
		}
		return &n
	}
	k := fractions(width, 64, func(b []byte) float64 {
		digits := unscaled(b)
		if digits.BitLen() <= 53 && scale <= 22 {
			return float64(digits.Int64()) / math.Pow10(scale) // both are exact, so this is rounded once
		}
		value, _ := strconv.ParseFloat(fmt.Sprintf("%ve-%d", digits, scale), 64) // which is ±Inf if out of range
		return value
	})
	if scale == 0 {
		k.whole, k.text = true, func(b []byte) string { return unscaled(b).String() }
	}
	return k
}

// float16 reads IEEE 754 half precision: a sign, 5 bits of exponent and 10 of fraction.
func float16(b []byte) float64 {
	bits := binary.LittleEndian.Uint16(b)
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

const secondsPerDay = 24 * 3600

// sinceEpoch does not go through nanoseconds, which span only the years 1677 to 2262.
func sinceEpoch(b []byte, unit format.TimeUnit) time.Time {
	tick := unit.Value.Duration()
	count, perSecond := signed(b), int64(time.Second/tick)
	return time.Unix(count/perSecond, count%perSecond*int64(tick))
}

// int96 reads the nanoseconds of a day, and its Julian day number. It names no zone.
func int96(b []byte) string {
	const julianEpoch = 2440588
	return localTime(time.Unix((signed(b[8:])-julianEpoch)*secondsPerDay, signed(b[:8])))
}

// localTime spells a clock reading that is held as if in UTC. Midnight is the date alone, as data frames hold dates.
func localTime(t time.Time) string {
	if t.Unix()%secondsPerDay == 0 && t.Nanosecond() == 0 {
		return t.UTC().Format(time.DateOnly)
	}
	return t.UTC().Format("2006-01-02T15:04:05.999999999")
}
