package routine

import "math"

const noLabel = -1

// A person holds one person's counts.
type person struct {
	own       adagrad
	tallies   map[int32]*tally // by label
	views     map[*Set]*view
	lastView  *view
	positions map[int]*stake // by number of answers

	// after[a][b] counts the outcomes b that were forecast while a was the last
	// one known. afterLast is after[lastLabel].
	after     map[int32]map[int32]int32
	afterLast map[int32]int32
	lastLabel int32

	// Recency weights are stored as of these instants, so that time passing
	// costs one factor and not a pass over the history.
	anchors  [2]int64
	anchored bool
}

// A tally counts one person's outcomes with one label.
type tally struct {
	total    float64
	recent   [2]float64
	weekdays [7]int32
	buckets  [24]int32
}

// A view gathers a person's counts for one set of answers.
type view struct {
	set                 *Set
	tallies             []*tally
	byLabel, byPosition *stake
}

// A pool holds Σ n_jk/(n_j + K) over the people j who have outcomes in it.
type pool struct {
	shares []float64
	people int
}

// A stake is one person's part of a pool.
type stake struct {
	pool   *pool
	counts []float64
	total  float64
}

func (e *Engine) person(id int32) *person {
	who := e.people[id]
	if who == nil {
		who = &person{
			tallies: map[int32]*tally{}, views: map[*Set]*view{}, positions: map[int]*stake{},
			after: map[int32]map[int32]int32{}, lastLabel: noLabel,
		}
		e.people[id] = who
	}
	return who
}

func (e *Engine) view(who *person, set *Set) *view {
	if who.lastView == nil || who.lastView.set != set {
		if who.views[set] == nil {
			who.views[set] = e.newView(who, set)
		}
		who.lastView = who.views[set]
	}
	return who.lastView
}

func (e *Engine) newView(who *person, set *Set) *view {
	size := len(set.IDs)
	if who.positions[size] == nil {
		who.positions[size] = newStake(e.byPosition, size, size)
	}
	v := &view{set, make([]*tally, size), newStake(e.byLabel, set, size), who.positions[size]}
	for k, label := range set.IDs {
		if who.tallies[label] == nil {
			who.tallies[label] = new(tally)
		}
		v.tallies[k] = who.tallies[label]
	}
	return v
}

func newStake[K comparable](pools map[K]*pool, key K, size int) *stake {
	if pools[key] == nil {
		pools[key] = &pool{shares: make([]float64, size)}
	}
	return &stake{pool: pools[key], counts: make([]float64, size)}
}

func (s *stake) share(k int) float64 { return s.counts[k] / (s.total + float64(len(s.counts))) }

// others is the pool's share of answer k without this person's.
func (s *stake) others(k int) float64 { return max(0, s.pool.shares[k]-s.share(k)) }

func (s *stake) hasOthers() bool { return s.pool.people > 1 || s.pool.people == 1 && s.total == 0 }

func (s *stake) add(outcome int) {
	if s.total == 0 {
		s.pool.people++
	}
	for k := range s.counts {
		s.pool.shares[k] -= s.share(k)
	}
	s.counts[outcome]++
	s.total++
	for k := range s.counts {
		s.pool.shares[k] += s.share(k)
	}
}

// population sets r1 to (o + 1/K)/(Σo + 1), where o pools the other people by
// label if it can, and else by position.
func (v *view) population(answers *Answers, r1 []float64) {
	clear(r1)
	if v.byLabel.hasOthers() {
		for k := range r1 {
			r1[k] = v.byLabel.others(k)
		}
	} else if v.byPosition.hasOthers() {
		for position, k := range answers.Index {
			r1[k] = v.byPosition.others(position)
		}
	}
	sum := 1.0
	for _, o := range r1 {
		sum += o
	}
	for k, o := range r1 {
		r1[k] = (o + 1/float64(len(r1))) / sum
	}
}

func (p *person) halfLives(h int, at int64, params Params) float64 {
	return float64(at-p.anchors[h]) / (params.HalfLifeDays[h] * float64(day))
}

// fading is the factor that turns stored recency weights into those at a later instant.
func (p *person) fading(h int, at int64, params Params) float64 {
	if !p.anchored {
		return 0
	}
	return math.Exp2(-p.halfLives(h, at, params))
}

func (p *person) count(t *tally, when Clock, params Params) {
	t.total++
	t.weekdays[when.Day()%7]++
	t.buckets[when.Bucket(params.BucketHours)]++
	if !p.anchored {
		p.anchors, p.anchored = [2]int64{when.At, when.At}, true
	}
	for h := range t.recent {
		// The anchor moves up long before a weight could overflow.
		if p.halfLives(h, when.At, params) > 256 {
			fading := p.fading(h, when.At, params)
			for _, other := range p.tallies {
				other.recent[h] *= fading
			}
			p.anchors[h] = when.At
		}
		t.recent[h] += math.Exp2(p.halfLives(h, when.At, params))
	}
}

// follow files an outcome under the label that was last when it was forecast.
func (p *person) follow(lastThen, label int32) {
	if lastThen != noLabel {
		if p.after[lastThen] == nil {
			p.after[lastThen] = map[int32]int32{}
		}
		p.after[lastThen][label]++
	}
	p.lastLabel, p.afterLast = label, p.after[label]
}
