package routine

import (
	"cmp"
	"math"
	"slices"
)

// A search finds, by Bayes' rule, the source that a person's answers follow. Each source has two experts:
//
//	counting: (c + a·f)/(Σc + a), where c counts the person's answers after what the source now tells
//	copying:  (1 − s)·f + s·[the answer that the source tells]
//
// The sources are in order of id.
type search []source

const (
	countingStrength = 0.5 // a/K
	copyingShare     = 0.4 // s
)

// A source has its experts' weights, and the first of its rows among the person's.
type source struct {
	perExpert
	id, rows int32
}

type perExpert struct{ counting, copying float64 }

func (w *perExpert) times(ratio perExpert) {
	w.counting *= ratio.counting
	w.copying *= ratio.copying
}

// A report is what a source tells: one of the person's rows, and an answer or noLabel.
type report struct{ source, row, label int32 }

// A person's answers are counted in this many classes, to which labels are dealt from 1
// in order of their first outcome. Class 0 also has those that have not come true.
const classes = 8

// A row holds a count for each class, one byte each. They are halved when their total reaches 255.
type row uint64

func (r row) count(class uint8) float64 { return float64(uint8(r >> (8 * class))) }

func (r row) total() uint8 { return uint8(r * 0x0101010101010101 >> 56) }

func (r *row) add(class uint8) {
	*r += 1 << (8 * class)
	if r.total() == math.MaxUint8 {
		*r = *r >> 1 & 0x7f7f7f7f7f7f7f7f
	}
}

// newRows returns the first of n new rows.
func (who *person) newRows(n int32) int32 {
	who.rows = append(who.rows, make([]row, n)...)
	return int32(len(who.rows)) - n
}

// classShares sums f over the answers of each class, and returns a mask of the classes on offer.
func (p *Prediction) classShares() (shares [classes]float64, offered row) {
	for k, t := range p.view.tallies {
		shares[t.class] += p.Frequency[k]
		offered |= 0xff << (8 * t.class)
	}
	return shares, offered
}

// fill sets the weighted means of the sources' counts, and of one count for the answer that each tells. The weights
// are those of common, by id, unless it is nil. Answers of one class share its count in proportion to f.
func (s search) fill(p *Prediction, common search, reports []report, counted *contextInputs, copied []float64) {
	const negligible = 1e-3
	var byClass [classes]float64
	used := uint8(min(classes, 1+p.who.labels))
	clear(copied)
	for i, from := range s {
		if common != nil {
			from = common[from.id]
		}
		told := reports[i]
		if from.counting > negligible {
			counts := p.who.rows[told.row]
			for class := range used {
				byClass[class] += from.counting * counts.count(class)
			}
		}
		if told.label != noLabel && from.copying > negligible {
			if k := slices.Index(p.query.Answers.IDs, told.label); k >= 0 {
				copied[k] += from.copying
			}
		}
	}
	shares, _ := p.classShares()
	for k, t := range p.view.tallies {
		counted.counts[k] = byClass[t.class] * p.Frequency[k] / shares[t.class]
		counted.crowd[k] = 1
	}
}

// learn multiplies each weight by its expert's probability of the outcome over f's, given the
// reports of the forecast time and the counts of now. It notes those ratios by id, unless ratios is nil.
func (s search) learn(p *Prediction, reports []report, ratios []perExpert) {
	shares, offered := p.classShares()
	answer, a := p.view.tallies[p.outcome], countingStrength*float64(len(p.Habit))
	perShare := 1 / shares[answer.class]
	// A table by what was told, since a branch on that would often be mispredicted.
	const nothing, another, outcome = 0, 1, 2
	ifTold := [...]float64{nothing: 1, another: 1 - copyingShare, outcome: 1 - copyingShare + copyingShare/p.Frequency[p.outcome]}
	for i := range s {
		from := &s[i]
		// Since the forecast, some sources may have been dropped, and others met.
		for len(reports) > 0 && reports[0].source < from.id {
			reports = reports[1:]
		}
		if len(reports) == 0 {
			break
		}
		told := reports[0]
		counts := &p.who.rows[told.row]
		what := another
		if told.label == noLabel {
			what = nothing
		}
		if told.label == answer.label {
			what = outcome
		}
		ratio := perExpert{(counts.count(answer.class)*perShare + a) / (float64((*counts & offered).total()) + a), ifTold[what]}
		counts.add(answer.class)
		from.times(ratio)
		if ratios != nil {
			ratios[from.id] = ratio
		}
	}
	s.reshare()
}

// reshare is the package's, for each of the two experts.
func (s search) reshare() {
	var total perExpert
	for _, from := range s {
		total.counting += from.counting
		total.copying += from.copying
	}
	scale, even := perExpert{(1 - spread) / total.counting, (1 - spread) / total.copying}, spread/float64(len(s))
	for i := range s {
		s[i].times(scale)
		s[i].counting += even
		s[i].copying += even
	}
}

// surplus keeps a long history cheap. After n outcomes, a search that has twice max(8, budget/n) sources needs only that many.
func (s search) surplus(budget, outcomes int) int {
	if kept := max(8, budget/max(1, outcomes)); len(s) >= 2*kept {
		return len(s) - kept
	}
	return 0
}

// prune drops the surplus sources with the least weight: their own and that of common, unless it is nil.
func (s *search) prune(budget, outcomes int, common search) {
	surplus := s.surplus(budget, outcomes)
	if surplus == 0 {
		return
	}
	weight := func(from source) float64 {
		if common == nil {
			return from.counting + from.copying
		}
		return from.counting + from.copying + common[from.id].counting + common[from.id].copying
	}
	slices.SortStableFunc(*s, func(a, b source) int { return cmp.Compare(weight(b), weight(a)) })
	*s = slices.Clone((*s)[:len(*s)-surplus])
	slices.SortFunc(*s, func(a, b source) int { return cmp.Compare(a.id, b.id) })
}

// copyWeights are over the experts (1 − s·Σm)·f + s·m, for each stickiness s, where m is what a search copied.
type copyWeights [stickings]float64

func (w *copyWeights) forecast(copied, frequency, q []float64) {
	var s float64
	for i, weight := range w {
		s += weight * stickiness[i]
	}
	rest := 1 - s*sum(copied)
	for k, f := range frequency {
		q[k] = rest*f + s*copied[k]
	}
}

func (w *copyWeights) update(copied, frequency []float64, outcome int32) {
	total := sum(copied)
	for i, s := range stickiness {
		w[i] *= (1-s*total)*frequency[outcome] + s*copied[outcome]
	}
	reshare(w[:])
}
