package frame

import (
	"sync/atomic"

	"github.com/holdout/holdout/internal/invalid"
)

// TooLarge is the cause to give for the limit on memory.
const TooLarge = "the table would take more than %d bytes of memory"

// These were measured, and allow for the keys, dates and selections that are made from a frame.
const bytesPerRow, bytesPerText, bytesPerPlace = 50, 250, 100

// A budget estimates the memory that a frame takes.
type budget struct {
	limit invalid.Limit
	// cells is set between blocks or files, and texts grows while several goroutines read.
	cells int64
	texts atomic.Int64
}

// count counts each cell twice, as the frame may be copied without some of its rows.
func (b *budget) count(f *Frame) error {
	rows := f.Rows
	b.cells = bytesPerPlace * int64(len(f.Places))
	for _, c := range f.Columns {
		b.cells += 2 * (4*int64(len(c.codes)) + 9*int64(len(c.values)))
		rows = min(rows, c.Len())
	}
	b.cells += bytesPerRow * int64(rows)
	return b.check()
}

// spent returns the share of the limit that is used.
func (b *budget) spent() float64 { return float64(b.cells+b.texts.Load()) / float64(b.limit.Max) }

func (b *budget) check() error {
	if b.spent() > 1 {
		return b.limit.Exceeded(0, TooLarge)
	}
	return nil
}
