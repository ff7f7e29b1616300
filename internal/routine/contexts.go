package routine

// The kinds of context by which the habit baseline keeps a person's counts.
const (
	sameQuestion = iota
	samePlace
	sameHour
	sameThreeHours
	sameWeekday
	sameWeekdayAndPlace
	sameWeekendAndPlace
	sameLast
	sameLastAndPlace
	sameLastTwo
	sameElsewhere // one for each of Query.Elsewhere
)

// Those have keys. These are counted anew for each forecast, from the person's calendar.
const (
	keyedContexts = sameElsewhere + otherTasks
	sameCue       = keyedContexts     // the answer at the lag that best tells what follows
	samePhase     = keyedContexts + 1 // of the cycle after which answers most often repeat
	contexts      = keyedContexts + 2
)

// A contextKey is a kind of context with its value.
type contextKey uint64

const noContext contextKey = 0

func keyOf(kind int, a, b int32) contextKey {
	const bits = 29
	return contextKey(kind+1)<<(2*bits) | contextKey(a+1)<<bits | contextKey(b+1)
}

func contextsOf(q *Query, who *person) [keyedContexts]contextKey {
	const saturday = 5
	weekday := q.Day() % 7
	keys := [keyedContexts]contextKey{
		keyOf(sameQuestion, q.Question, 0),
		keyOf(samePlace, q.Place, 0),
		keyOf(sameHour, int32(q.Bucket(1)), 0),
		keyOf(sameThreeHours, int32(q.Bucket(3)), 0),
		keyOf(sameWeekday, weekday, 0),
		keyOf(sameWeekdayAndPlace, weekday, q.Place),
		keyOf(sameWeekendAndPlace, weekday/saturday, q.Place),
		keyOf(sameLast, who.lastLabel, 0),
		keyOf(sameLastAndPlace, who.lastLabel, q.Place),
		keyOf(sameLastTwo, who.lastLabel, who.labelBefore),
	}
	for i, answer := range q.Elsewhere {
		if answer != 0 {
			keys[sameElsewhere+i] = keyOf(sameElsewhere, answer, 0)
		}
	}
	return keys
}

// contextInputs are what the experts of one context know at a forecast time.
type contextInputs struct {
	key contextKey
	// cell is the person's number for the context, and everyone has the pool's counts in it.
	cell     int32
	everyone []int32
	// counts are the person's, and crowd is their frequency f tilted by the other people's counts.
	counts, crowd []float64
	// These are the sums of those two.
	total, crowdTotal float64
}

// locate finds the counts of a prediction's contexts. Answers are matched with other people's as for R1.
func (p *Prediction) locate(who *person, view *view) {
	p.who = who
	pool := view.byPosition.pool
	if p.pooledByLabel {
		pool = view.byLabel.pool
	}
	for c := range keyedContexts {
		in := &p.contexts[c]
		if in.key == noContext {
			continue
		}
		var known bool
		if in.cell, known = who.cells[in.key]; !known {
			in.cell = int32(len(who.cells))
			who.cells[in.key] = in.cell
		}
		if in.everyone = pool.contexts[in.key]; in.everyone == nil {
			in.everyone = make([]int32, len(view.tallies))
			pool.contexts[in.key] = in.everyone
		}
	}
}

// fillContexts sets crowd ∝ f·(o + K·R1)/R1, where o is the pool's counts in the context less the person's.
func (p *Prediction) fillContexts(view *view) {
	size := float64(len(view.tallies))
	for position, k := range p.query.Answers.Index {
		own, pooled := view.tallies[k].contexts, position
		if p.pooledByLabel {
			pooled = int(k)
		}
		f := p.Frequency[k]
		perOther := f / p.Population[k]
		for c := range keyedContexts {
			in := &p.contexts[c]
			if in.key == noContext {
				continue
			}
			var count int32
			if int(in.cell) < len(own) {
				count = own[in.cell]
			}
			in.counts[k] = float64(count)
			in.crowd[k] = perOther*float64(max(0, in.everyone[pooled]-count)) + f*size
		}
	}
}

func (p *Prediction) countContexts(t *tally, outcome int32) {
	pooled := int(outcome)
	if !p.pooledByLabel {
		pooled = p.query.Answers.Position(outcome)
	}
	for c := range keyedContexts {
		if in := &p.contexts[c]; in.key != noContext {
			*element(&t.contexts, in.cell)++
			in.everyone[pooled]++
		}
	}
}

// has is false for the context of a further task that the person has not answered.
func (p *Prediction) has(context int) bool {
	return context >= keyedContexts || p.contexts[context].key != noContext
}

// priorStrengths are a/K for the experts (c + a·prior)/(Σc + a) of a context.
var priorStrengths = [...]float64{1.0 / 8, 1.0 / 2, 2, 16}

// contextWeights are over each strength with the prior f, and then with the crowd's.
type contextWeights [2 * len(priorStrengths)]float64

func (w *contextWeights) forecast(in *contextInputs, frequency, q []float64) {
	in.total, in.crowdTotal = 0, 0
	for k := range q {
		in.total += in.counts[k]
		in.crowdTotal += in.crowd[k]
	}
	var perCount, own, crowd float64
	for i, strength := range priorStrengths {
		a := strength * float64(len(q))
		scale := 1 / (in.total + a)
		perCount += (w[i] + w[len(priorStrengths)+i]) * scale
		own += w[i] * a * scale
		crowd += w[len(priorStrengths)+i] * a * scale
	}
	crowd /= in.crowdTotal
	for k := range q {
		q[k] = perCount*in.counts[k] + own*frequency[k] + crowd*in.crowd[k]
	}
}

func (w *contextWeights) update(in *contextInputs, frequency []float64, outcome int32) {
	for i, strength := range priorStrengths {
		a := strength * float64(len(frequency))
		scale := 1 / (in.total + a)
		w[i] *= (in.counts[outcome] + a*frequency[outcome]) * scale
		w[len(priorStrengths)+i] *= (in.counts[outcome] + a*in.crowd[outcome]/in.crowdTotal) * scale
	}
	reshare(w[:])
}
