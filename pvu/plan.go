package pvu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// minPoints is the least number of test points, and of training points beyond the horizon.
const minPoints = 3

// A plan is everything about a run that is fixed before any forecast is made.
type plan struct {
	cfg Config
	// all the cases are sorted by id, and cases are those of them that are long enough to score.
	all, cases []*splitCase
	// units are sorted by id.
	units []unit
	// overlaps are the chains of cases, in different units, whose test windows meet.
	overlaps [][]int
	// copies searches the cases once. It finds less if the plan's context ends.
	copies func() copiedValues
}

func (c *splitCase) split(cfg Config) error {
	if err := c.Validate(); err != nil {
		return err
	}
	c.nTrain = floorShare(len(c.Values), cfg.TrainRatio)
	c.nSealed = c.nTest()
	if cfg.Rehearsal {
		c.Series = head(c.Series, c.nTrain)
		c.nTrain += floorShare(-c.nTrain, cmp.Or(cfg.ValRatio, defaultValRatio)) // ⌊n(1 − v)⌋ = n + ⌊−nv⌋
	}
	const tooShort = "the %s part has %s, and horizon %d needs %d"
	switch h := cfg.horizon(); {
	case c.nTrain < h+minPoints:
		c.skipReason = fmt.Sprintf(tooShort, "training", wording.Count(c.nTrain, "point"), h, h+minPoints)
	case c.nTest() < max(minPoints, h+1):
		c.skipReason = fmt.Sprintf(tooShort, "test", wording.Count(c.nTest(), "point"), h, max(minPoints, h+1))
	}
	return nil
}

// setScales gives each case its training mean |ΔP|. A case that never moved gets
// the mean of the others, or else 1. Test errors would make a biased scale.
func (p *plan) setScales() {
	var moving []float64
	for _, c := range p.cases {
		for t := 1; t < c.nTrain; t++ {
			c.scale += zeroIfTiny(math.Abs(c.Values[t] - c.Values[t-1]))
		}
		c.scale /= float64(c.nTrain - 1)
		if c.scale > 0 {
			moving = append(moving, c.scale)
		}
	}
	fallback := 1.0
	if len(moving) > 0 {
		fallback = mean(moving)
	}
	for _, c := range p.cases {
		c.scale = cmp.Or(c.scale, fallback)
	}
}

// A splitCase is a case divided into history and test part. In a rehearsal the
// real test part has been cut off.
type splitCase struct {
	forecast.Case
	nTrain int
	// nSealed is the length of the real test part, which a rehearsal has cut off.
	nSealed int
	// skipReason is empty for a case that is scored. Only such a case has a unit, which indexes plan.units, and a scale.
	skipReason string
	unit       int
	scale      float64
}

func (c *splitCase) nTest() int             { return len(c.Values) - c.nTrain }
func (c *splitCase) actual() []float64      { return c.Values[c.nTrain:] }
func (c *splitCase) testDates() []time.Time { return c.Dates[c.nTrain:] }

// A unit is a cluster, or a case without one. Its members index plan.cases.
type unit struct {
	id      string
	members []int
	nTest   int
}

func newPlan(ctx context.Context, cases []forecast.Case, cfg Config) (*plan, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if len(cases) == 0 {
		return nil, invalid.Errorf("there are no cases to evaluate")
	}
	p := &plan{cfg: cfg, all: mapped(cases, func(c forecast.Case) *splitCase { return &splitCase{Case: c} })}
	slices.SortFunc(p.all, func(a, b *splitCase) int { return strings.Compare(a.ID, b.ID) })
	var problems []error
	for i, c := range p.all {
		if i > 0 && c.ID == p.all[i-1].ID {
			problems = append(problems, invalid.Errorf("two cases have the id %q: give each its own", c.ID))
		} else if err := c.split(cfg); err != nil {
			problems = append(problems, err)
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	p.cases = where(p.all, func(c *splitCase) bool { return c.skipReason == "" })
	if first := p.all[0]; len(p.cases) == 0 {
		return nil, invalid.Errorf("no case is long enough to test (in %q, %s): use longer series or a shorter horizon",
			first.ID, first.skipReason)
	}
	if err := p.formUnits(); err != nil {
		return nil, err
	}
	p.setScales()
	p.overlaps = p.overlappingWindows()
	p.copies = sync.OnceValue(func() copiedValues { return p.findCopies(ctx) })
	return p, nil
}

func (p *plan) formUnits() error {
	members := map[string][]int{}
	for i, c := range p.cases {
		id := cmp.Or(c.ClusterID, c.ID)
		if others := members[id]; len(others) > 0 && p.cases[others[0]].ClusterID != c.ClusterID {
			return invalid.Errorf("%q is the id of a cluster and of a case outside it: give that case the cluster_id too, or rename one", id)
		}
		members[id] = append(members[id], i)
	}
	for u, id := range slices.Sorted(maps.Keys(members)) {
		p.units = append(p.units, unit{id: id, members: members[id]})
		for _, i := range members[id] {
			p.cases[i].unit = u
			p.units[u].nTest += p.cases[i].nTest()
		}
	}
	return nil
}

// floorShare returns ⌊n × share⌋ for the decimal that was written down: 70% of 90 is 63, where floats give 62.
func floorShare(n int, share float64) int {
	exact, _ := new(big.Rat).SetString(strconv.FormatFloat(share, 'f', -1, 64))
	product := new(big.Int).Mul(big.NewInt(int64(n)), exact.Num())
	return int(product.Div(product, exact.Denom()).Int64())
}

// head returns a copy of the first n points of s, and what was known by then.
func head(s forecast.Series, n int) forecast.Series {
	h := forecast.Series{Dates: slices.Clone(s.Dates[:n]), Values: slices.Clone(s.Values[:n])}
	for _, column := range s.Columns {
		h.Columns = append(h.Columns, forecast.Column{Name: column.Name, Values: slices.Clone(column.Values[:n])})
	}
	for _, event := range s.Interventions {
		if n > 0 && event.KnownBy(s.Dates[n-1]) {
			h.Interventions = append(h.Interventions, event)
		}
	}
	return h
}

// isSynthetic reports whether a case is marked as synthetic by its flag, source or id.
func isSynthetic(c forecast.Case) bool {
	source := strings.ToLower(strings.TrimSpace(c.Source))
	return c.Synthetic || strings.HasPrefix(source, "synthetic") || strings.HasPrefix(strings.ToLower(c.ID), "sample_case")
}

func isReal(c forecast.Case) bool { return !isSynthetic(c) }
