package pvu

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// minPoints is the least number of test points, and of training points beyond the horizon.
const minPoints = 3

// A plan is everything about a run that is fixed before any forecast is made.
type plan struct {
	cfg Config
	// cases are sorted by id, and include the skipped ones.
	cases []splitCase
	// units are sorted by id, and hold only cases that are scored.
	units []unit
	// copies searches the cases once.
	copies func() copiedValues
}

// A splitCase is a case divided into history and test part. In a rehearsal the
// real test part has been cut off.
type splitCase struct {
	forecast.Case
	nTrain int
	// nSealed is the length of the test part, which a rehearsal has cut off.
	nSealed int
	// skipReason is empty for a case that is scored.
	skipReason string
	// unit indexes plan.units, or is -1 for a skipped case.
	unit int
}

func (c *splitCase) skipped() bool     { return c.skipReason != "" }
func (c *splitCase) nTest() int        { return len(c.Values) - c.nTrain }
func (c *splitCase) actual() []float64 { return c.Values[c.nTrain:] }

// A unit is a cluster, or a case without one. Its members index plan.cases.
type unit struct {
	id      string
	members []int
}

func newPlan(cases []forecast.Case, cfg Config) (*plan, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if len(cases) == 0 {
		return nil, invalid.Errorf("there are no cases to evaluate")
	}
	p := &plan{cfg: cfg, cases: make([]splitCase, len(cases))}
	p.copies = sync.OnceValue(p.findCopies)
	split := newSplitter(cfg)
	for i, c := range cases {
		p.cases[i] = splitCase{Case: c, unit: -1}
	}
	slices.SortFunc(p.cases, func(a, b splitCase) int { return strings.Compare(a.ID, b.ID) })
	var problems []error
	for i := range p.cases {
		if i > 0 && p.cases[i].ID == p.cases[i-1].ID {
			problems = append(problems, invalid.Errorf("two cases have the id %q: give each its own", p.cases[i].ID))
		} else if err := split.apply(&p.cases[i]); err != nil {
			problems = append(problems, err)
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return p, p.formUnits()
}

func (p *plan) formUnits() error {
	members := make(map[string][]int, len(p.cases))
	for i := range p.cases {
		c := &p.cases[i]
		if c.skipped() {
			continue
		}
		id := cmp.Or(c.ClusterID, c.ID)
		if others := members[id]; len(others) > 0 && p.cases[others[0]].ClusterID != c.ClusterID {
			return invalid.Errorf("%q is the id of a cluster and of a case outside it: give that case the cluster_id too, or rename one", id)
		}
		members[id] = append(members[id], i)
	}
	if len(members) == 0 {
		first := p.cases[0]
		return invalid.Errorf("no case is long enough to test (in %q, %s): use longer series or a shorter horizon", first.ID, first.skipReason)
	}
	for u, id := range slices.Sorted(maps.Keys(members)) {
		p.units = append(p.units, unit{id, members[id]})
		for _, i := range members[id] {
			p.cases[i].unit = u
		}
	}
	return nil
}

// A splitter divides cases in exact arithmetic: 70% of 90 is 63, where floats give 62.
type splitter struct {
	train *big.Rat
	// fit is the share of the training part that a rehearsal learns from; nil in a real run.
	fit     *big.Rat
	horizon int
}

func newSplitter(cfg Config) splitter {
	s := splitter{train: decimal(cfg.TrainRatio), horizon: cfg.horizon()}
	if cfg.Rehearsal {
		s.fit = new(big.Rat).Sub(big.NewRat(1, 1), decimal(cmp.Or(cfg.ValRatio, defaultValRatio)))
	}
	return s
}

// decimal returns the number that was written down, not the float nearest to it.
func decimal(x float64) *big.Rat {
	r, _ := new(big.Rat).SetString(strconv.FormatFloat(x, 'f', -1, 64))
	return r
}

// floorShare returns ⌊n × share⌋.
func floorShare(n int, share *big.Rat) int {
	product := big.NewInt(int64(n))
	return int(product.Quo(product.Mul(product, share.Num()), share.Denom()).Int64())
}

func (s splitter) apply(c *splitCase) error {
	if err := c.Validate(); err != nil {
		return err
	}
	c.nTrain = floorShare(len(c.Values), s.train)
	c.nSealed = c.nTest()
	if s.fit != nil {
		c.Series = head(c.Series, c.nTrain)
		c.nTrain = floorShare(c.nTrain, s.fit)
	}
	switch h := s.horizon; {
	case c.nTrain < h+minPoints:
		c.skipReason = fmt.Sprintf("the training part has %s, and horizon %d needs %d", wording.Count(c.nTrain, "point"), h, h+minPoints)
	case c.nTest() < max(minPoints, h+1):
		c.skipReason = fmt.Sprintf("the test part has %s, and horizon %d needs %d", wording.Count(c.nTest(), "point"), h, max(minPoints, h+1))
	}
	return nil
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

// scored returns the indices of the cases that are not skipped.
func (p *plan) scored() []int {
	indices := make([]int, 0, len(p.cases))
	for i := range p.cases {
		if !p.cases[i].skipped() {
			indices = append(indices, i)
		}
	}
	return indices
}

func isReal(c forecast.Case) bool { return !isSynthetic(c) }
