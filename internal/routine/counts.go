package routine

import (
	"math"
	"slices"
)

const noLabel = -1

// A person holds one person's counts.
type person struct {
	tallies   map[int32]*tally // by label
	views     map[*Set]*view
	positions map[int]*contribution // by number of answers

	// Recency weights are stored as of these instants, so that time passing
	// costs one factor and not a pass over the history.
	anchors [2]int64

	outcomes int
	cells    index
	weights  adagrad // φ of R2

	// These are the habit baseline's alone.
	whole         stream
	streams       []*stream     // by cell
	streamWeights streamWeights // for the whole stream

	// These are its searches, of the person's own past and of their circle.
	search, partners search
	rows             []row
	pairRows         index
	labels           int // that have come true
	recent           [recentAnswers]answer
	calendars        []calendar // by place
	circle           *circle
	seat, met        int32 // met counts the sources added to partners
}

// A tally counts one person's outcomes with one label.
type tally struct {
	label   int32
	total   float64
	recent  [2]float64
	class   uint8
	offered int32 // the outcomes at which the label was on offer
	// contexts counts by the person's cells.
	contexts []int32
}

func (t *tally) in(cell int32) int32 {
	if int(cell) < len(t.contexts) {
		return t.contexts[cell]
	}
	return 0
}

func (t *tally) answer() answer { return answer{t.label + 1, t.class} }

// A view gathers a person's counts for one set of answers.
type view struct {
	tallies             []*tally
	byLabel, byPosition *contribution
}

// A pool holds Σ n_jk/(n_j + K) over the people j who have outcomes in it.
type pool struct {
	shares []float64
	people int
	// contexts has everyone's count of each answer, for the habit baseline.
	contexts map[contextKey][]int32
}

// A contribution is one person's part of a pool.
type contribution struct {
	pool   *pool
	counts []float64
	shares []float64
	total  float64
}

// element returns the address of an element, which it adds to the list if need be.
func element[T any](list *[]T, i int32) *T {
	if missing := int(i) + 1 - len(*list); missing > 0 {
		*list = append(*list, make([]T, missing)...)
	}
	return &(*list)[i]
}

func (e *Engine) person(id int32) *person {
	who := element(&e.people, id)
	if *who == nil {
		*who = &person{
			tallies: map[int32]*tally{}, views: map[*Set]*view{}, positions: map[int]*contribution{},
			whole: newStream(), streamWeights: newStreamWeights(),
			search: slices.Clone(firstSearch), rows: make([]row, ownRows),
		}
	}
	return *who
}

func (e *Engine) view(who *person, set *Set) *view {
	if v := who.views[set]; v != nil {
		return v
	}
	e.newPools.Lock()
	defer e.newPools.Unlock()
	size := len(set.IDs)
	if who.positions[size] == nil {
		who.positions[size] = newContribution(e.byPosition, size, size)
	}
	v := &view{make([]*tally, size), newContribution(e.byLabel, set, size), who.positions[size]}
	for k, label := range set.IDs {
		if who.tallies[label] == nil {
			who.tallies[label] = &tally{label: label}
		}
		v.tallies[k] = who.tallies[label]
	}
	who.views[set] = v
	return v
}

func newContribution[K comparable](pools map[K]*pool, key K, size int) *contribution {
	if pools[key] == nil {
		pools[key] = &pool{shares: make([]float64, size), contexts: map[contextKey][]int32{}}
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

func (e *Engine) halfLives(who *person, h int, at int64) float64 {
	return float64(at-who.anchors[h]) / (e.params.HalfLifeDays[h] * float64(day))
}

// fading is the factor that turns stored recency weights into those at a later instant.
func (e *Engine) fading(who *person, h int, at int64) float64 {
	if who.outcomes == 0 {
		return 0
	}
	return math.Exp2(-e.halfLives(who, h, at))
}

func (e *Engine) addRecent(who *person, t *tally, at int64) {
	if who.outcomes == 0 {
		who.anchors = [2]int64{at, at}
	}
	for h := range t.recent {
		halfLives := e.halfLives(who, h, at)
		// The anchor moves up long before a weight could overflow.
		if halfLives > 256 {
			fading := e.fading(who, h, at)
			for _, other := range who.tallies {
				other.recent[h] *= fading
			}
			who.anchors[h], halfLives = at, 0
		}
		t.recent[h] += math.Exp2(halfLives)
	}
}
