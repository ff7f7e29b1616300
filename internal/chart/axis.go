package chart

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// An Axis spans the data of its chart, and whatever else it is told to include.
type Axis struct {
	Label string
	// Include lists values that the axis must reach, such as 0.
	Include []float64
	// Tight leaves no margin beyond the extreme values.
	Tight bool
	Kind  Kind
}

// A Kind says what the values on an axis are.
type Kind int

// The kinds of axis.
const (
	Numbers Kind = iota
	Counts       // whole numbers
	Dates        // values made by [Time]
)

// A span is the range of the finite values added to it.
type span struct {
	low, high float64
	set       bool
}

func (s *span) add(values ...float64) {
	for _, v := range values {
		switch {
		case !finite(v):
		case !s.set:
			*s = span{v, v, true}
		case v < s.low:
			s.low = v
		case v > s.high:
			s.high = v
		}
	}
}

// cover returns the range that the axis shows for data, which is never empty.
func (a Axis) cover(data span) span {
	data.add(a.Include...)
	const huge = 1e300 // keeps high − low finite
	low, high := min(max(data.low, -huge), huge), min(max(data.high, -huge), huge)
	size := max(math.Abs(low), math.Abs(high))
	var pad float64
	switch {
	case a.Kind == Dates && high-low < 1:
		pad = day
	case a.Kind == Counts && high-low < 1:
		pad = max(1, size/10)
	case size < 1e-12:
		pad = 0.1
	case high-low <= size*1e-9:
		pad = size / 10
	case !a.Tight:
		pad = (high - low) / 20
	}
	return span{low - pad, high + pad, true}
}

// A scale maps a span to pixels.
type scale struct {
	span
	from, to float64
}

// at pins a value beyond the span, such as an unbounded interval's end, to the edge.
func (s scale) at(v float64) float64 {
	share := min(max((v-s.low)/(s.high-s.low), 0), 1)
	return s.from + share*(s.to-s.from)
}

type tick struct {
	value float64
	label string
}

// ticks returns at most limit round values within s.
func (a Axis) ticks(s span, limit int) []tick {
	if a.Kind == Dates {
		return dateTicks(s, limit)
	}
	exponent := int(math.Floor(math.Log10((s.high - s.low) / float64(limit))))
	if a.Kind == Counts {
		exponent = max(exponent, 0)
	}
	for ; ; exponent++ {
		for _, multiple := range [...]float64{1, 2, 5} {
			step := multiple * math.Pow10(exponent)
			first, last := math.Ceil(s.low/step-1e-9), math.Floor(s.high/step+1e-9)
			if int(last-first) >= limit {
				continue
			}
			var ticks []tick
			for i := range int(last-first) + 1 {
				v := (first + float64(i)) * step
				ticks = append(ticks, tick{v, tickLabel(v, exponent)})
			}
			return ticks
		}
	}
}

func tickLabel(v float64, exponent int) string {
	if v == 0 {
		return "0"
	}
	label := strconv.FormatFloat(v, 'f', max(0, -exponent), 64)
	if exponent < -5 || exponent > 5 {
		if short := strconv.FormatFloat(v, 'g', 12, 64); len(short) < len(label) {
			label = short
		}
	}
	return strings.ReplaceAll(label, "-", "−")
}

// horizontalTicks returns as many ticks as have room for their labels.
func (a Axis) horizontalTicks(s scale) []tick {
	for limit := int(s.to-s.from)/55 + 2; ; limit-- {
		ticks, crowded := a.ticks(s.span, limit), false
		for i := 1; i < len(ticks); i++ {
			room := s.at(ticks[i].value) - s.at(ticks[i-1].value)
			crowded = crowded || room < (textWidth(ticks[i].label)+textWidth(ticks[i-1].label))/2+10
		}
		if limit <= 1 || !crowded {
			return ticks
		}
	}
}

// bottomAxis draws the axis along y = base, and returns the height that it takes.
func (c *canvas) bottomAxis(a Axis, x scale, base, width float64) float64 {
	ticks := a.horizontalTicks(x)
	c.beginPath()
	c.segment(x.from, base, x.to, base)
	for _, t := range ticks {
		c.moveTo(x.at(t.value), base)
		c.raw("v4")
	}
	c.stroke(Style{Color: Grey})
	c.raw("<g", anchorMiddle, ">")
	taken := 0.0
	for _, t := range ticks {
		// A label at the edge is moved inwards, and left out if it then meets its neighbour.
		half := textWidth(t.label) / 2
		if centre := min(max(x.at(t.value), half+1), width-half-1); centre-half >= taken {
			c.text(centre, base+17, "", t.label)
			taken = centre + half + 2
		}
	}
	height := 24.0
	if a.Label != "" {
		label := fit(a.Label, width-2*margin)
		c.text(min((x.from+x.to)/2, width-margin-textWidth(label)/2), base+35, "", label)
		height = 42
	}
	c.raw("</g>")
	return height
}

const (
	day   = 24 * 3600
	month = 30.436875 * day
)

// Time returns the position of t on an axis of [Dates], which shows UTC.
func Time(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

// dateSteps are the round distances between ticks: a unit, and the multiples of it.
var dateSteps = []struct {
	seconds, months int
	multiples       []int
	// first is the layout of the first label, which places the others.
	first, layout string
}{
	{1, 0, []int{1, 5, 15, 30}, "2 Jan 15:04:05", "15:04:05"},
	{60, 0, []int{1, 5, 15, 30, 60, 180, 360, 720}, "2 Jan 15:04", "15:04"},
	{day, 0, []int{1, 2, 4, 7, 14}, "2 Jan 2006", "2 Jan"},
	{0, 1, []int{1, 2, 3, 4, 6}, "Jan 2006", "Jan"},
	{0, 12, []int{1, 2, 5, 10, 20, 25, 50, 100, 200, 500, 1000, 2000, 5000}, "2006", "2006"},
}

func dateTicks(s span, limit int) (ticks []tick) {
	for _, unit := range dateSteps {
		for _, n := range unit.multiples {
			if (s.high-s.low)/(float64(n*unit.seconds)+float64(n*unit.months)*month) >= float64(limit) {
				continue
			}
			var previous time.Time
			for _, t := range roundTimes(s, n*unit.seconds, n*unit.months) {
				layout := unit.layout
				newDay := unit.months == 0 && unit.seconds < day && t.Day() != previous.Day()
				if len(ticks) == 0 || newDay || t.Year() != previous.Year() {
					layout = unit.first
				}
				ticks, previous = append(ticks, tick{Time(t), t.Format(layout)}), t
			}
			return ticks
		}
	}
	return nil
}

// roundTimes returns the times within s that are a multiple of so many seconds, or else months.
func roundTimes(s span, seconds, months int) (times []time.Time) {
	t := time.Unix(int64(math.Floor(s.low)), 0).UTC()
	if months == 0 {
		t = time.Unix(int64(math.Floor(s.low/float64(seconds)))*int64(seconds), 0).UTC()
	} else {
		count := int(math.Floor(float64(t.Year()*12+int(t.Month())-1)/float64(months))) * months
		t = time.Date(0, time.Month(count+1), 1, 0, 0, 0, 0, time.UTC)
	}
	for ; Time(t) <= s.high; t = t.AddDate(0, months, 0).Add(time.Duration(seconds) * time.Second) {
		if Time(t) >= s.low {
			times = append(times, t)
		}
	}
	return times
}
