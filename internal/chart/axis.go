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
		if ticks := a.ticks(s.span, limit); limit <= 1 || labelsFit(ticks, s) {
			return ticks
		}
	}
}

func labelsFit(ticks []tick, s scale) bool {
	for i := 1; i < len(ticks); i++ {
		room := s.at(ticks[i].value) - s.at(ticks[i-1].value)
		if room < (textWidth(ticks[i].label)+textWidth(ticks[i-1].label))/2+10 {
			return false
		}
	}
	return true
}

// bottomAxis draws the axis along y = base, and returns the height that it takes.
func (c *canvas) bottomAxis(a Axis, x scale, ticks []tick, base, width float64) float64 {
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
	hour  = 3600
	day   = 24 * hour
	month = 30.436875 * day
)

// Time returns the position of t on an axis of [Dates], which shows UTC.
func Time(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

// A dateStep is a round distance between ticks, in seconds or in months.
type dateStep struct {
	seconds, months int
	// first is the layout of the first label, which places the others.
	first, layout string
}

var dateSteps = func() (steps []dateStep) {
	for _, n := range []int{1, 5, 15, 30} {
		steps = append(steps, dateStep{seconds: n, first: "2 Jan 15:04:05", layout: "15:04:05"})
	}
	for _, n := range []int{1, 5, 15, 30, 60, 180, 360, 720} {
		steps = append(steps, dateStep{seconds: n * 60, first: "2 Jan 15:04", layout: "15:04"})
	}
	for _, n := range []int{1, 2, 4, 7, 14} {
		steps = append(steps, dateStep{seconds: n * day, first: "2 Jan 2006", layout: "2 Jan"})
	}
	for _, n := range []int{1, 2, 3, 4, 6} {
		steps = append(steps, dateStep{months: n, first: "Jan 2006", layout: "Jan"})
	}
	for _, n := range []int{1, 2, 5, 10, 20, 25, 50, 100, 200, 500, 1000, 2000, 5000} {
		steps = append(steps, dateStep{months: n * 12, first: "2006", layout: "2006"})
	}
	return steps
}()

func dateTicks(s span, limit int) []tick {
	for _, step := range dateSteps {
		if (s.high-s.low)/(float64(step.seconds)+float64(step.months)*month) < float64(limit) {
			return step.ticks(s)
		}
	}
	return nil
}

func (d dateStep) ticks(s span) []tick {
	var ticks []tick
	var previous time.Time
	for t := d.atOrBefore(s.low); Time(t) <= s.high; t = d.next(t) {
		if Time(t) < s.low {
			continue
		}
		layout := d.layout
		newDay := d.months == 0 && d.seconds < day && t.Day() != previous.Day()
		if len(ticks) == 0 || newDay || t.Year() != previous.Year() {
			layout = d.first
		}
		ticks, previous = append(ticks, tick{Time(t), t.Format(layout)}), t
	}
	return ticks
}

func (d dateStep) atOrBefore(seconds float64) time.Time {
	if d.months == 0 {
		return time.Unix(int64(math.Floor(seconds/float64(d.seconds)))*int64(d.seconds), 0).UTC()
	}
	t := time.Unix(int64(math.Floor(seconds)), 0).UTC()
	months := int(math.Floor(float64(t.Year()*12+int(t.Month())-1)/float64(d.months))) * d.months
	return time.Date(0, time.Month(months+1), 1, 0, 0, 0, 0, time.UTC)
}

func (d dateStep) next(t time.Time) time.Time {
	return t.AddDate(0, d.months, 0).Add(time.Duration(d.seconds) * time.Second)
}
