package routine

import "math"

const noLabel = -1

// fewLabels is how many of a person's labels are counted in arrays rather than maps.
const fewLabels = 8

// A person holds one person's counts.
type person struct {
	tallies   map[int32]*tally // by label
	views     map[*Set]*view
	lastView  *view
	positions map[int]*contribution // by number of answers

	// lastLabel is the number of the tally of the last outcome known.
	lastLabel int32
	// lastID is that outcome's number in the catalog.
	lastID int32

	// Recency weights are stored as of these instants, so that time passing
	// costs one factor and not a pass over the history.
	anchors  [2]int64
	anchored bool

	// worth is what the latest outcome added to the habit counts, for each half-life.
	worth [memories]float64
}

// A tally counts one person's outcomes with one label.
type tally struct {
	total    float64
	recent   [2]float64
	habits   [countKinds]float64
	weekdays [7]int32
	buckets  [24]int32
	// number is the label's place among the person's. after[a], or else
	// afterRare[a], counts the outcomes forecast while a was the last one known.
	number    int32
	after     [fewLabels]int32
	afterRare map[int32]int32
}

// A view gathers a person's counts for one set of answers.
type view struct {
	set                 *Set
	tallies             []*tally
	byLabel, byPosition *contribution
}

// A pool holds Σ n_jk/(n_j + K) over the people j who have outcomes in it.
type pool struct {
	shares []float64
	people int
}

// A contribution is one person's part of a pool.
type contribution struct {
	pool   *pool
	counts []float64
	shares []float64
	total  float64
}

// A counter holds the counts of one task. It does not depend on R2's weights.
type counter struct {
	params     Params
	people     []*person
	byLabel    map[*Set]*pool
	byPosition map[int]*pool
	fade, grow [2]powerOfTwo
}

// A powerOfTwo remembers its last result, as people are mostly asked at the same times.
type powerOfTwo struct{ exponent, power float64 }

func (p *powerOfTwo) of(exponent float64) float64 {
	if exponent != p.exponent || p.power == 0 {
		p.exponent, p.power = exponent, math.Exp2(exponent)
	}
	return p.power
}

// element returns the address of an element, which it adds to the list if need be.
func element[T any](list *[]T, i int32) *T {
	if missing := int(i) + 1 - len(*list); missing > 0 {
		*list = append(*list, make([]T, missing)...)
	}
	return &(*list)[i]
}

func (c *counter) person(id int32) *person {
	who := element(&c.people, id)
	if *who == nil {
		*who = &person{tallies: map[int32]*tally{}, views: map[*Set]*view{}, positions: map[int]*contribution{}, lastLabel: noLabel}
		(*who).worth = [memories]float64{1, 1, 1, 1}
	}
	return *who
}

func (c *counter) view(who *person, set *Set) *view {
	if who.lastView == nil || who.lastView.set != set {
		if who.views[set] == nil {
			who.views[set] = c.newView(who, set)
		}
		who.lastView = who.views[set]
	}
	return who.lastView
}

func (c *counter) newView(who *person, set *Set) *view {
	size := len(set.IDs)
	if who.positions[size] == nil {
		who.positions[size] = newContribution(c.byPosition, size, size)
	}
	v := &view{set, make([]*tally, size), newContribution(c.byLabel, set, size), who.positions[size]}
	for k, label := range set.IDs {
		if who.tallies[label] == nil {
			who.tallies[label] = &tally{number: int32(len(who.tallies))}
		}
		v.tallies[k] = who.tallies[label]
	}
	return v
}

func newContribution[K comparable](pools map[K]*pool, key K, size int) *contribution {
	if pools[key] == nil {
		pools[key] = &pool{shares: make([]float64, size)}
	}
	memory := make([]float64, 2*size)
	return &contribution{pool: pools[key], counts: memory[:size], shares: memory[size:]}
}

// others is the pool's share of answer k without this person's.
func (s *contribution) others(k int) float64 { return max(0, s.pool.shares[k]-s.shares[k]) }

func (s *contribution) hasOthers() bool {
	return s.pool.people > 1 || s.pool.people == 1 && s.total == 0
}

func (s *contribution) add(outcome int) {
	if s.total == 0 {
		s.pool.people++
	}
	s.counts[outcome]++
	s.total++
	for k, count := range s.counts {
		share := count / (s.total + float64(len(s.counts)))
		s.pool.shares[k], s.shares[k] = s.pool.shares[k]-s.shares[k]+share, share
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

func (c *counter) halfLives(who *person, h int, at int64) float64 {
	return float64(at-who.anchors[h]) / (c.params.HalfLifeDays[h] * float64(day))
}

// fading is the factor that turns stored recency weights into those at a later instant.
func (c *counter) fading(who *person, h int, at int64) float64 {
	if !who.anchored {
		return 0
	}
	return c.fade[h].of(-c.halfLives(who, h, at))
}

// absorb counts an outcome. lastThen is the person's last label when it was forecast.
func (c *counter) absorb(q *Query, lastThen, outcome int32) {
	who := c.person(q.Person)
	view := c.view(who, q.Answers.Set)
	view.byLabel.add(int(outcome))
	view.byPosition.add(q.Answers.Position(outcome))
	t := view.tallies[outcome]
	t.total++
	t.weekdays[q.Day()%7]++
	t.buckets[q.Bucket(c.params.BucketHours)]++
	t.follow(lastThen)
	who.countHabit(t)
	who.lastLabel, who.lastID = t.number, q.Answers.IDs[outcome]
	c.addRecent(who, t, q.At)
}

func (c *counter) addRecent(who *person, t *tally, at int64) {
	if !who.anchored {
		who.anchors, who.anchored = [2]int64{at, at}, true
	}
	for h := range t.recent {
		halfLives := c.halfLives(who, h, at)
		// The anchor moves up long before a weight could overflow.
		if halfLives > 256 {
			fading := c.fading(who, h, at)
			for _, other := range who.tallies {
				other.recent[h] *= fading
			}
			who.anchors[h], halfLives = at, 0
		}
		t.recent[h] += c.grow[h].of(halfLives)
	}
}

func (t *tally) follow(label int32) {
	switch {
	case label == noLabel:
	case label < fewLabels:
		t.after[label]++
	case t.afterRare == nil:
		t.afterRare = map[int32]int32{label: 1}
	default:
		t.afterRare[label]++
	}
}

func (t *tally) followed(label int32) int32 {
	if 0 <= label && label < fewLabels {
		return t.after[label]
	}
	return t.afterRare[label]
}
