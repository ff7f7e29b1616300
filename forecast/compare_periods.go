package forecast

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/invalid"
)

// readTimes checks the times and origins that the table gives, and puts them into seconds.
func (p *panel) readTimes() error {
	t := &p.table
	if p.opts.Steps == OwnSteps && !p.inSteps() {
		return invalid.Errorf("the times are dates, which all series share: leave out CompareOptions.Steps")
	}
	p.from, p.to = make([]float64, t.Len()), make([]float64, t.Len())
	delay := t.Delay.Seconds()
	for i := range p.to {
		date, origin := t.Time.At(i), t.Origin.At(i)
		p.from[i], p.to[i] = seconds(origin)-delay, seconds(date)
		mayBeKnown := p.hasOrigins && p.from[i] > p.to[i]-1 // the seconds are rounded, and Sub is slow
		switch {
		case date.IsZero() == p.dated || origin.IsZero() == p.hasOrigins:
			return invalid.Errorf("%s and %s differ in having a date or a cutoff: give them for every row or for none", t.describe(i), t.place(0))
		case p.hasOrigins && !p.dated:
			return invalid.Errorf("%s has a cutoff but no date: give the date that was forecast", t.describe(i))
		case mayBeKnown && origin.Sub(date) >= t.Delay:
			remedy := ""
			if origin.Equal(date) {
				remedy = "; if it is the first date forecast, say so with TableOptions.OriginIsFirstStep"
			}
			return invalid.Errorf("%s has the cutoff %s, so its outcome was already known: the cutoff is the last date seen, and must be earlier%s",
				t.describe(i), t.timeName(origin), remedy)
		}
	}
	return nil
}

func seconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

func (p *panel) origin(r row) float64 { return p.from[r.index] }
func (p *panel) date(r row) float64   { return p.to[r.index] }
func (p *panel) inSteps() bool        { return p.table.Steps != "" || !p.dated }

// placeInTime works out the times that the table does not give, and numbers the periods.
func (p *panel) placeInTime() {
	if len(p.opts.By) > 0 {
		p.horizons = make([]int32, p.table.Len())
	}
	for series := range runs(p.rows, bySeries) {
		if !p.dated {
			for step, r := range series {
				p.to[r.index] = float64(step)
			}
		}
		if !p.hasOrigins {
			p.inferOrigins(series)
		}
		if p.horizons != nil {
			p.countHorizons(series)
		}
	}
	p.hasOrigins = p.hasOrigins || p.opts.SingleOrigin
	times := p.to
	if p.hasOrigins {
		times = p.from
	}
	periodOf := func(r row) float64 { return times[r.index] }
	if p.inSteps() && !p.hasSteps(SharedSteps) {
		p.alignSteps(periodOf)
	}
	var periods []float64
	for same := range runs(p.rows, periodOf) {
		periods = append(periods, periodOf(same[0]))
	}
	slices.Sort(periods)
	p.periods = slices.Compact(periods)
	for same := range runs(p.rows, periodOf) {
		period, _ := slices.BinarySearch(p.periods, periodOf(same[0]))
		for i := range same {
			same[i].period = int32(period)
		}
	}
}

func (p *panel) distinctDates(series []row) []float64 { return slices.Compact(each(series, p.date)) }

// inferOrigins puts each origin of one series a horizon before its date, or before the first date.
func (p *panel) inferOrigins(series []row) {
	dates := p.distinctDates(series)
	// outages[i] is the time up to date i in which the series was not observed.
	outages, longest := make([]float64, len(dates)), longestUsualStep(dates)
	for i := 1; i < len(dates); i++ {
		outages[i] = outages[i-1] + max(0, dates[i]-dates[i-1]-longest)
	}
	// Dates before the first are not known, so they are laid out at the mean spacing.
	last := len(dates) - 1
	spacing := (dates[last] - dates[0] - outages[last]) / float64(max(1, last))
	i := 0
	for _, r := range series {
		if p.date(r) > dates[i] {
			i++
		}
		switch origin := i - max(1, p.opts.Horizon); {
		case p.opts.SingleOrigin:
			p.from[r.index] = dates[0] - (dates[last]-dates[0])/float64(max(1, last))
		case origin >= 0:
			p.from[r.index] = dates[origin] + outages[i] - outages[origin]
		default:
			p.from[r.index] = dates[0] + float64(origin)*spacing + outages[i]
		}
	}
}

// longestUsualStep is half as long again as nine in ten of the steps between the
// dates, or just as long if some step exceeds that. Weekends and long months are
// usual; the rest of a longer step is an outage, and no part of a forecast's horizon.
func longestUsualStep(dates []float64) float64 {
	if len(dates) < 2 {
		return 0
	}
	steps := sortedSteps(dates)
	usual := steps[(len(steps)-1)*9/10]
	if steps[len(steps)-1] <= 1.5*usual {
		return 1.5 * usual
	}
	return usual
}

func sortedSteps(times []float64) []float64 {
	steps := floats.SubTo(make([]float64, len(times)-1), times[1:], times[:len(times)-1])
	slices.Sort(steps)
	return steps
}

// countHorizons counts, for each row, the dates of its series after the origin and up to the target.
func (p *panel) countHorizons(series []row) {
	dates := p.distinctDates(series)
	upTo := func(at float64) int { return sort.Search(len(dates), func(k int) bool { return dates[k] > at }) }
	for _, r := range series {
		p.horizons[r.index] = int32(upTo(p.date(r)) - upTo(p.origin(r)))
	}
}

func (p *panel) hasSteps(steps Steps) bool { return cmp.Or(p.opts.Steps, p.table.Steps) == steps }

// alignSteps moves series that count their own steps, so that their last origins meet.
func (p *panel) alignSteps(periodOf func(row) float64) {
	last := slices.Max(each(p.rows, periodOf))
	for series := range runs(p.rows, bySeries) {
		shift := last - slices.Max(each(series, periodOf))
		if shift != 0 && !p.hasSteps(OwnSteps) {
			p.unaligned = true
			return
		}
		for _, r := range series {
			p.from[r.index] += shift
			p.to[r.index] += shift
		}
	}
}

// unknownTiming completes "no winner can be named, as …", if it is not known which forecasts overlap in time.
func (p *panel) unknownTiming() string {
	switch {
	case !p.hasOrigins && p.opts.Horizon == 0:
		return "it is not known how far ahead the forecasts were made: " +
			"give each one's cutoff and date, or CompareOptions.Horizon, or CompareOptions.SingleOrigin for a train/test split"
	case p.unaligned:
		return "the series have no dates, and end at different steps: " +
			"set CompareOptions.Steps to shared if a step is the same moment in all, or to own if they end at the same moment"
	}
	return ""
}

func (p *panel) periodTime(period int) time.Time {
	date := time.Unix(int64(math.Floor(p.periods[period])), 0).UTC()
	if p.hasOrigins {
		return date.Add(p.table.Delay)
	}
	return date
}

// periodName goes by the median step between the periods, if no step is shorter than such a period.
func (p *panel) periodName() string {
	if p.inSteps() || len(p.periods) < 2 {
		return "period"
	}
	steps := sortedSteps(p.periods)
	// A change of the clocks adds or takes away an hour.
	for _, hours := range []struct {
		name        string
		least, most float64
	}{
		{"hour", 1, 1}, {"day", 23, 25}, {"week", 7*24 - 1, 7*24 + 1}, {"month", 28*24 - 1, 31*24 + 1},
		{"quarter", 89*24 - 1, 92*24 + 1}, {"year", 365 * 24, 366 * 24},
	} {
		if steps[0] >= 3600*hours.least && steps[len(steps)/2] <= 3600*hours.most {
			return hours.name
		}
	}
	return "period"
}
