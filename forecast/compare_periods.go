package forecast

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
)

// placeInTime sets the stretch of each row of one series.
func (p *panel) placeInTime(series []row) {
	for i := range series {
		r := &series[i]
		r.to = float64(i)
		if p.dated {
			r.to = seconds(p.table.Time.At(int(r.index)))
		}
		if p.hasOrigins {
			r.from = seconds(p.table.Origin.At(int(r.index))) - p.table.Delay.Seconds()
		}
	}
	if p.hasOrigins && len(p.opts.By) == 0 {
		return
	}
	var dates []float64
	for same := range runs(series, byDate) {
		dates = append(dates, same[0].to)
	}
	if len(p.opts.By) > 0 {
		p.datesOf[series[0].series] = dates
	}
	if p.hasOrigins {
		return
	}
	// outages[i] is the time up to date i in which the series was not observed.
	outages, longest := make([]float64, len(dates)), longestUsualStep(dates)
	for i := 1; i < len(dates); i++ {
		outages[i] = outages[i-1] + max(0, dates[i]-dates[i-1]-longest)
	}
	// Dates before the first are not known, so they are laid out at the mean spacing.
	last := len(dates) - 1
	spacing := (dates[last] - dates[0] - outages[last]) / float64(max(1, last))
	i := 0
	for same := range runs(series, byDate) {
		origin := i - max(1, p.opts.Horizon)
		from := dates[0] + float64(origin)*spacing + outages[i]
		if p.opts.SingleOrigin {
			from = dates[0] - (dates[last]-dates[0])/float64(max(1, last))
		} else if origin >= 0 {
			from = dates[origin] + outages[i] - outages[origin]
		}
		for k := range same {
			same[k].from = from
		}
		i++
	}
}

// longestUsualStep is half as long again as nine in ten of the steps between the
// dates, or just as long if some step exceeds that. Weekends and long months are
// usual; the rest of a longer step is an outage, and no part of a forecast's horizon.
func longestUsualStep(dates []float64) float64 {
	if len(dates) < 2 {
		return 0
	}
	steps := make([]float64, len(dates)-1)
	for i := range steps {
		steps[i] = dates[i+1] - dates[i]
	}
	slices.Sort(steps)
	usual := steps[(len(steps)-1)*9/10]
	if steps[len(steps)-1] <= 1.5*usual {
		return 1.5 * usual
	}
	return usual
}

func seconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

func (p *panel) periodKey() func(row) float64 {
	if p.hasOrigins {
		return byOrigin
	}
	return byDate
}

// alignSteps moves series that count their own steps, so that their last origins meet.
func (p *panel) alignSteps() {
	key := p.periodKey()
	lastOf := func(rows []row) float64 {
		return key(slices.MaxFunc(rows, func(a, b row) int { return cmp.Compare(key(a), key(b)) }))
	}
	steps, last := cmp.Or(p.opts.Steps, p.table.Steps), lastOf(p.rows)
	for series := range runs(p.rows, bySeries) {
		shift := last - lastOf(series)
		if shift == 0 || steps == SharedSteps {
			continue
		}
		if steps != OwnSteps {
			p.unaligned = true
			return
		}
		for i := range series {
			series[i].from += shift
			series[i].to += shift
		}
		floats.AddConst(shift, p.datesOf[series[0].series])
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

func (p *panel) numberPeriods() {
	key := p.periodKey()
	numbers := map[float64]int32{}
	for same := range runs(p.rows, key) {
		numbers[key(same[0])] = 0
	}
	p.periods = slices.Sorted(maps.Keys(numbers))
	for i, period := range p.periods {
		numbers[period] = int32(i)
	}
	for same := range runs(p.rows, key) {
		number := numbers[key(same[0])]
		for i := range same {
			same[i].period = number
		}
	}
}
