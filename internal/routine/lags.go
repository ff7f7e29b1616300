package routine

import "math"

const (
	longestLag   = 14  // days
	calendarDays = 256 // that a person's answers are remembered by date
)

// A rank numbers a person's labels from 1, in order of their first outcome.
// It is 0 for no label, and for any past the 255th.
type rank = uint8

// lagScores count, for each lag in days, the outcomes whose person's answer at the same place of that earlier day was known.
type lagScores [longestLag + 1]struct {
	tries int32
	// repeats were that answer again, and sequels were what had followed it the time before.
	repeats, sequels int32
}

// A lagMemory holds what one person's lags need.
type lagMemory struct {
	scores    lagScores
	calendars []calendar // by place
	labels    []int32    // by rank, less 1
	// followed[lag][r%8] last came at that lag after an answer of rank r.
	followed [longestLag + 1][8]rank
}

func (m *lagMemory) newRank(label int32) rank {
	if len(m.labels) == math.MaxUint8 {
		return 0
	}
	m.labels = append(m.labels, label)
	return rank(len(m.labels))
}

// A calendar holds the answers at one place in the day, by day%calendarDays, up to the latest.
type calendar struct {
	first, latest int32
	answers       [calendarDays]rank
}

func (c *calendar) on(day int32) rank {
	if day > c.latest || day <= c.latest-calendarDays {
		return 0
	}
	return c.answers[uint32(day)%calendarDays]
}

func (c *calendar) set(day int32, answer rank) {
	if c.latest == 0 || day < c.first {
		c.first = day
	}
	for skipped := max(c.latest+1, day-calendarDays); skipped < day; skipped++ {
		c.answers[uint32(skipped)%calendarDays] = 0
	}
	c.latest = max(c.latest, day)
	if day > c.latest-calendarDays {
		c.answers[uint32(day)%calendarDays] = answer
	}
}

// best returns the lags with the highest rates of repeats and of sequels, of those whose answer is
// known. The cycle is the least divisor of the first that has 85% of its rate. Repeats are the person's, shrunk
// to everyone's as if by 32 tries. Sequels are too noisy in one person, so they are everyone's.
func (m *lagMemory) best(c *calendar, day int32, everyone *lagScores) (echo, cycle, cue int32) {
	const strength = 32
	var repeats [longestLag + 1]float64
	echo, cue = 1, 1
	mostRepeats, mostSequels := -1.0, -1.0
	for lag := int32(1); lag <= longestLag; lag++ {
		own, all := &m.scores[lag], &everyone[lag]
		prior, scale := strength/float64(all.tries+strength), 1/float64(own.tries+strength)
		repeats[lag] = (float64(own.repeats) + prior*float64(all.repeats)) * scale
		if c.on(day-lag) == 0 {
			continue
		}
		if repeats[lag] > mostRepeats {
			echo, mostRepeats = lag, repeats[lag]
		}
		if sequels := prior * float64(all.sequels); sequels > mostSequels {
			cue, mostSequels = lag, sequels
		}
	}
	for cycle = 2; cycle < echo; cycle++ {
		if echo%cycle == 0 && repeats[cycle] >= 0.85*mostRepeats {
			return echo, cycle, cue
		}
	}
	return echo, max(2, echo), cue
}

// fill sets a prediction's echo, and counts the two contexts whose lag can change from day to day.
func (m *lagMemory) fill(p *Prediction, view *view, everyone *lagScores) {
	c, today := element(&m.calendars, p.query.Place), p.query.Day()
	echo, cycle, cue := m.best(c, today, everyone)
	p.echo = noLabel
	if answer := c.on(today - echo); answer != 0 {
		p.echo = m.labels[answer-1]
	}
	var inPhase, afterCue [math.MaxUint8 + 1]uint16
	oldest := max(c.first, today-calendarDays+1)
	for day := today - cycle; day >= oldest; day -= cycle {
		inPhase[c.on(day)]++
	}
	if cueAnswer := c.on(today - cue); cueAnswer != 0 {
		for day := oldest + cue; day < today; day++ {
			if c.on(day-cue) == cueAnswer {
				afterCue[c.on(day)]++
			}
		}
	}
	inPhase[0], afterCue[0] = 0, 0
	for k, t := range view.tallies {
		phase, cued := &p.contexts[samePhase], &p.contexts[sameCue]
		phase.counts[k], phase.crowd[k] = float64(inPhase[t.rank]), p.Frequency[k]
		cued.counts[k], cued.crowd[k] = float64(afterCue[t.rank]), p.Frequency[k]
	}
}

func (m *lagMemory) add(q *Query, answer rank, everyone *lagScores) {
	c, day := element(&m.calendars, q.Place), q.Day()
	for lag := int32(1); lag <= longestLag; lag++ {
		before := c.on(day - lag)
		if before == 0 {
			continue
		}
		own, all, followed := &m.scores[lag], &everyone[lag], &m.followed[lag][before%8]
		own.tries++
		all.tries++
		if answer == before {
			own.repeats++
			all.repeats++
		}
		if answer == *followed {
			all.sequels++
		}
		*followed = answer
	}
	c.set(day, answer)
}
