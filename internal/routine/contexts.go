package routine

// The kinds of context by which a person's counts are kept.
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

	// The habit baseline pools those above with other people's. The bucket is R2's alone.
	pooledContexts  = sameElsewhere + otherTasks
	sameBucket      = pooledContexts
	countedContexts = pooledContexts + 1
)

// The habit baseline has one more context for each [search], which supplies its counts.
const contexts = pooledContexts + searches

// A contextKey is a kind of context with its value.
type contextKey uint64

const noContext contextKey = 0

func keyOf(kind int, a, b int32) contextKey {
	const bits = 29
	return contextKey(kind+1)<<(2*bits) | contextKey(a+1)<<bits | contextKey(b+1)
}

func (p *Prediction) setContexts(bucketHours int) {
	const saturday = 5
	q, last, before := &p.query, p.who.recent[0].label, p.who.recent[1].label
	weekday, hour := q.Day()%7, int32(q.Bucket(1))
	p.keys = [...]contextKey{
		keyOf(sameQuestion, q.Question, 0),
		keyOf(samePlace, q.Place, 0),
		keyOf(sameHour, hour, 0),
		keyOf(sameThreeHours, hour/3, 0),
		keyOf(sameWeekday, weekday, 0),
		keyOf(sameWeekdayAndPlace, weekday, q.Place),
		keyOf(sameWeekendAndPlace, weekday/saturday, q.Place),
		keyOf(sameLast, last, 0),
		keyOf(sameLastAndPlace, last, q.Place),
		keyOf(sameLastTwo, last, before),
		sameBucket: keyOf(sameBucket, hour/int32(bucketHours), 0),
	}
	for i, answer := range q.Elsewhere {
		if answer != 0 {
			p.keys[sameElsewhere+i] = keyOf(sameElsewhere, answer, 0)
		}
	}
	p.pooledByLabel = p.view.byLabel.hasOthers()
	p.findCells()
}

func (p *Prediction) findCells() {
	p.who.cells.prefetch(p.keys[:])
	for c, key := range p.keys {
		if key != noContext {
			p.cells[c] = p.who.cells.number(key, int32(p.who.cells.used))
		}
	}
}

// pooled returns everyone's counts by context, and an answer's index in them. Answers are matched as for R1.
func (p *Prediction) pooled(k int32) (map[contextKey][]int32, int) {
	if p.pooledByLabel {
		return p.view.byLabel.pool.contexts, int(k)
	}
	return p.view.byPosition.pool.contexts, p.query.Answers.Position(k)
}

func (p *Prediction) poolContexts() {
	pool, outcome := p.pooled(p.outcome)
	for _, key := range p.keys[:pooledContexts] {
		if key == noContext {
			continue
		}
		counts := pool[key]
		if counts == nil {
			counts = make([]int32, len(p.Habit))
			pool[key] = counts
		}
		counts[outcome]++
	}
}

// contextInputs are what the experts of one context know at a forecast time.
type contextInputs struct {
	// counts are the person's, and crowd is their frequency f tilted by the other people's counts.
	counts, crowd []float64
	// These are the sums of those two.
	total, crowdTotal float64
}

// fillContexts sets crowd ∝ f·(o + K·R1)/R1, where o is the pool's counts in the context less the person's.
func (p *Prediction) fillContexts(w *workings) {
	size := float64(len(p.Habit))
	pool, _ := p.pooled(0)
	for c, key := range p.keys[:pooledContexts] {
		if key == noContext {
			continue
		}
		in, everyone := &w.contexts[c], pool[key]
		for position, k := range p.query.Answers.Index {
			if p.pooledByLabel {
				position = int(k)
			}
			var others int32
			count := p.view.tallies[k].in(p.cells[c])
			if everyone != nil {
				others = max(0, everyone[position]-count)
			}
			in.counts[k] = float64(count)
			in.crowd[k] = p.Frequency[k] * (float64(others)/p.Population[k] + size)
		}
	}
}

// has is false for the context of a further task that the person has not answered.
func (p *Prediction) has(context int) bool {
	return context >= pooledContexts || p.keys[context] != noContext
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
