package stats

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/invalid"
)

// An IdentityGroup holds people whose identities may be exchanged. Both
// matrices are Size × Size, row by row.
type IdentityGroup struct {
	Size int
	// Scores[i*Size+j] is the total score of person i's forecasts against
	// person j's outcomes. Higher is better.
	Scores []float64
	// Counts[i*Size+j] is the number of scores in that total.
	Counts []int32
}

// IdentityOptions configure [IdentityPermutation]. The zero value is the default.
type IdentityOptions struct {
	// Draws is the number of random permutations when there are too many to
	// try them all; 0 means 9,999.
	Draws int
	// MaxDraws raises the limit on Draws; 0 means 10,000,000.
	MaxDraws int
	Seed     uint64
	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress Progress
}

// IdentityResult is the outcome of an identity-permutation test.
type IdentityResult struct {
	// Statistic is the mean score against the right people. It and P are NaN
	// when there is no such score.
	Statistic float64 `json:"statistic"`
	P         float64 `json:"p"`
	// Arrangements is the number of possible permutations, +Inf if that
	// overflows. No p-value can be below its inverse.
	Arrangements float64 `json:"arrangements"`
	// Exact means that every one of them was tried.
	Exact bool   `json:"exact"`
	Draws int    `json:"draws"`
	Seed  uint64 `json:"seed"`
	// Null holds the statistic of each permutation tried that has one.
	Null []float64 `json:"null"`
}

// IdentityPermutation tests whether forecasts fit the people they were made
// for better than they fit others. Whole identities are exchanged, so any
// dependence within a person's record is kept. For a permutation π,
//
//	T(π) = Σ Scores[i, π(i)] / Σ Counts[i, π(i)],
//
// where π moves people only among those connected through positive counts. A
// permutation is extreme if T(π) ≥ T(identity) − 1e-9 or its counts are all 0.
// The test is exact up to 40,320 permutations; above that, p = (1 + extreme)/(1 + draws).
func IdentityPermutation(ctx context.Context, groups []IdentityGroup, opts IdentityOptions) (IdentityResult, error) {
	draws, err := drawsOrDefault(opts.Draws, opts.MaxDraws)
	if err != nil {
		return IdentityResult{}, err
	}
	var circles []identityCircle
	for g, group := range groups {
		if err := group.check(g); err != nil {
			return IdentityResult{}, err
		}
		circles = append(circles, group.circles()...)
	}
	result := IdentityResult{P: math.NaN(), Arrangements: 1, Seed: opts.Seed}
	var observed identityTotal
	for _, circle := range circles {
		observed = circle.addTo(observed, circle.people)
		for n := range circle.people {
			result.Arrangements *= float64(n + 1)
		}
	}
	result.Statistic = observed.mean()
	if observed.count == 0 {
		return result, nil
	}
	var null []float64
	result.Exact = result.Arrangements <= maxExactArrangements
	permuting := simulation{"identity permutation", draws, 256, opts.Seed, opts.Workers, opts.Progress}
	if result.Exact {
		null = allIdentityMeans(circles)
	} else if null, err = drawIdentityMeans(ctx, circles, permuting); err != nil {
		return IdentityResult{}, err
	}
	extreme := floats.Count(func(statistic float64) bool { return !(statistic < result.Statistic-1e-9) }, null)
	result.P, result.Draws = shareOf(extreme, len(null), result.Exact), len(null)
	result.Null = slices.DeleteFunc(null, math.IsNaN)
	return result, nil
}

func (g IdentityGroup) check(index int) error {
	isSquare := g.Size >= 0 && g.Size <= len(g.Scores) && len(g.Scores) == g.Size*g.Size
	if !isSquare || len(g.Counts) != len(g.Scores) {
		return invalid.Errorf("group %d has size %d, %d scores and %d counts: both matrices must be size × size", index, g.Size, len(g.Scores), len(g.Counts))
	}
	for cell, score := range g.Scores {
		count := g.Counts[cell]
		isTotal := count > 0 || count == 0 && score == 0
		if !isFinite(score) || !isTotal {
			return invalid.Errorf("group %d, row %d, column %d has score %v and count %d: a score must be finite, and be a total of count ≥ 0 terms",
				index, cell/g.Size, cell%g.Size, score, count)
		}
	}
	return nil
}

// An identityCircle is a connected set of people of one group.
type identityCircle struct {
	group  *IdentityGroup
	people []int
}

func (g IdentityGroup) circles() []identityCircle {
	var circles []identityCircle
	placed := make([]bool, g.Size)
	for first := range g.Size {
		if placed[first] {
			continue
		}
		placed[first] = true
		people := []int{first}
		for next := 0; next < len(people); next++ {
			for i, j := people[next], 0; j < g.Size; j++ {
				if !placed[j] && (g.Counts[i*g.Size+j] > 0 || g.Counts[j*g.Size+i] > 0) {
					placed[j] = true
					people = append(people, j)
				}
			}
		}
		slices.Sort(people)
		circles = append(circles, identityCircle{&g, people})
	}
	return circles
}

type identityTotal struct {
	score float64
	count int64
}

// mean is NaN when there are no scores.
func (t identityTotal) mean() float64 { return t.score / float64(t.count) }

// addTo adds the scores of the circle's nth person against the outcomes of partners[n].
func (c identityCircle) addTo(before identityTotal, partners []int) identityTotal {
	var own identityTotal
	for n, i := range c.people {
		cell := i*c.group.Size + partners[n]
		own.score += c.group.Scores[cell]
		own.count += int64(c.group.Counts[cell])
	}
	return identityTotal{before.score + own.score, before.count + own.count}
}

// addEach appends what addTo gives for every ordering of partners[from:].
func (c identityCircle) addEach(totals []identityTotal, before identityTotal, partners []int, from int) []identityTotal {
	if from == len(partners) {
		return append(totals, c.addTo(before, partners))
	}
	for next := from; next < len(partners); next++ {
		partners[from], partners[next] = partners[next], partners[from]
		totals = c.addEach(totals, before, partners, from+1)
		partners[from], partners[next] = partners[next], partners[from]
	}
	return totals
}

func allIdentityMeans(circles []identityCircle) (means []float64) {
	totals := []identityTotal{{}}
	for _, circle := range circles {
		extended, partners := make([]identityTotal, 0, len(totals)), slices.Clone(circle.people)
		for _, before := range totals {
			extended = circle.addEach(extended, before, partners, 0)
		}
		totals = extended
	}
	for _, total := range totals {
		means = append(means, total.mean())
	}
	return means
}

func drawIdentityMeans(ctx context.Context, circles []identityCircle, draws simulation) ([]float64, error) {
	return draws.collect(ctx, func(random *stream, means []float64) {
		var partners []int
		for draw := range means {
			var total identityTotal
			for _, circle := range circles {
				partners = append(partners[:0], circle.people...)
				random.Shuffle(len(partners), func(i, j int) { partners[i], partners[j] = partners[j], partners[i] })
				total = circle.addTo(total, partners)
			}
			means[draw] = total.mean()
		}
	})
}
