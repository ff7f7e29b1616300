package routine

import "runtime"

// The sources in a person's own past are the answer at this place 1 to 35 days before, the
// 2nd to 12th last answer, the day of a cycle of 1 to 14 days, and every pair of the cues.
const (
	longestLag, recentAnswers, longestCycle, cues = 35, 12, 14, 8

	firstRecent = longestLag
	firstCycle  = firstRecent + recentAnswers - 1
	firstPair   = firstCycle + longestCycle
	ownSources  = firstPair + cues*(cues-1)/2
)

// These bound the sources that a search keeps. A long lag or a pair of cues takes longer to show than a partner.
const ownBudget, partnersBudget = 4096, 2048

// cues are the question, place, hour and weekday, the last answer, the last two, the third last, and the last to another task.
func (p *Prediction) cues() [cues]int32 {
	c := &p.cells
	return [...]int32{c[sameQuestion], c[samePlace], c[sameHour], c[sameWeekday], c[sameLast], c[sameLastTwo], p.who.recent[2].label, p.query.Elsewhere[0]}
}

// firstSearch gives a lag or cycle of length n a weight ∝ 1/n, and a pair that of length 8. ownRows is the number of its rows.
var firstSearch, cuePairs, ownRows = func() (s search, pairs [][2]int, rows int32) {
	add := func(length, moreRows int32) {
		s = append(s, source{perExpert{1 / float64(length), 1 / float64(length)}, int32(len(s)), rows})
		rows += moreRows
	}
	for days := range int32(longestLag) {
		add(1+days, classes)
	}
	for answers := range int32(recentAnswers - 1) {
		add(2+answers, classes)
	}
	for days := range int32(longestCycle) {
		add(1+days, 1+days)
	}
	for second := range cues {
		for first := range second {
			add(8, 0)
			pairs = append(pairs, [2]int{first, second})
		}
	}
	s.reshare()
	return s, pairs, rows
}()

// An answer is a label with its class for the person who gave it. The zero value is an unknown one.
type answer struct {
	label int32 // plus 1
	class uint8
}

func (from *source) tells(a answer) report {
	return report{from.id, from.rows + int32(a.class), a.label - 1}
}

// A calendar holds the answers at one place in the day, by the days before the latest.
type calendar struct {
	latest  int32
	answers [longestLag + 1]answer
}

func (c *calendar) on(day int32) answer {
	if day > c.latest || c.latest-day > longestLag {
		return answer{}
	}
	return c.answers[c.latest-day]
}

func (who *person) remember(q *Query, given answer) {
	copy(who.recent[1:], who.recent[:])
	who.recent[0] = given
	c, day := element(&who.calendars, q.Place), q.Day()
	if day > c.latest {
		skipped := min(day-c.latest, longestLag+1)
		copy(c.answers[skipped:], c.answers[:])
		clear(c.answers[:skipped])
		c.latest = day
	}
	if c.latest-day <= longestLag {
		c.answers[c.latest-day] = given
	}
}

// askSources sets what they tell.
func (p *Prediction) askSources() {
	who, day, cues := p.who, p.query.Day(), p.cues()
	p.told, p.heard, p.circleSources = p.told[:0], p.heard[:0], 0
	// A search is in order of id, so its pairs come last.
	pairs := make([]contextKey, 0, ownSources-firstPair)
	for _, from := range who.search {
		if from.id < firstPair {
			p.told = append(p.told, who.ask(&from, day, p.query.Place))
			continue
		}
		pair := int(from.id - firstPair)
		pairs = append(pairs, keyOf(pair, cues[cuePairs[pair][0]], cues[cuePairs[pair][1]]))
	}
	who.pairRows.prefetch(pairs)
	for _, key := range pairs {
		row := who.pairRows.number(key, int32(len(who.rows)))
		if int(row) == len(who.rows) {
			who.newRows(1)
		}
		p.told = append(p.told, report{who.search[len(p.told)].id, row, noLabel})
	}
	for _, from := range who.partners {
		p.heard = append(p.heard, from.tells(who.hear(from.id, p.query.Place)))
	}
	if who.circle != nil {
		p.circleSources = 2 * who.circle.people
	}
	who.prefetch(p.told)
	who.prefetch(p.heard)
}

// prefetch is [index.prefetch] for rows.
func (who *person) prefetch(reports []report) {
	var all row
	for _, told := range reports {
		all |= who.rows[told.row]
	}
	runtime.KeepAlive(all)
}

func (who *person) ask(from *source, day, place int32) report {
	switch id := from.id; {
	case id < firstRecent:
		return from.tells(element(&who.calendars, place).on(day - 1 - id))
	case id < firstCycle:
		return from.tells(who.recent[1+id-firstRecent])
	}
	return report{from.id, from.rows + day%(1+from.id-firstCycle), noLabel}
}

// A person may follow someone else, such as a partner, who is looked for in the person's circle.
// Circles fill in order of first outcome, and their size keeps the time linear in people.
const circleSize = 128

// A circle holds its people's last known answers, by seat: of all, and at each place in the day.
type circle struct {
	people  int32
	last    [circleSize]answer
	atPlace [][circleSize]answer
}

// announce tells a person's circle of their answer.
func (e *Engine) announce(p *Prediction) {
	who := p.who
	if who.circle == nil {
		if e.newest.people == circleSize {
			e.newest = &circle{}
		}
		who.circle, who.seat = e.newest, e.newest.people
		e.newest.people++
	}
	who.circle.last[who.seat] = p.given
	element(&who.circle.atPlace, p.query.Place)[who.seat] = p.given
}

// hear returns a last answer for the source 2·seat, and that at this place for 2·seat + 1.
// The person's own seat tells nothing, and stands for following no one.
func (who *person) hear(source, place int32) answer {
	switch seat := source / 2; {
	case seat == who.seat:
	case source%2 == 0:
		return who.circle.last[seat]
	case int(place) < len(who.circle.atPlace):
		return who.circle.atPlace[place][seat]
	}
	return answer{}
}

// meet adds sources until there are that many, each at an even share of the weight.
func (who *person) meet(sources int32) {
	if who.met >= sources {
		return
	}
	kept, share := float64(who.met)/float64(sources), 1/float64(sources)
	for i := range who.partners {
		who.partners[i].times(perExpert{kept, kept})
	}
	for ; who.met < sources; who.met++ {
		who.partners = append(who.partners, source{perExpert{share, share}, who.met, who.newRows(classes)})
	}
}

// learnSources leaves the ratios for the common weights, where a source that the person has dropped counts as f.
// Sources come and go only here, so that a question without an outcome changes nothing.
func (p *Prediction) learnSources() {
	var ratios []perExpert
	if p.lesson != nil {
		ratios = p.lesson.ratios[:]
	}
	for id := range ratios {
		ratios[id] = perExpert{1, 1}
	}
	who := p.who
	who.search.learn(p, p.told, ratios)
	who.partners.learn(p, p.heard, nil)
	who.meet(p.circleSources)
	who.partners.prune(partnersBudget, who.outcomes, nil)
	if p.common != nil {
		who.search.prune(ownBudget, who.outcomes, p.common)
	}
}
