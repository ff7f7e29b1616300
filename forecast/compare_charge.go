package forecast

import (
	"cmp"
	"container/heap"
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/stats"
)

// A model may skip the targets on which it would do badly. So its win must survive
// a charge: for the m targets that it skipped and its rival forecast, the pair gets
// m more differences, equal to its m worst observed ones. Where it skipped more
// than were observed, the very worst stands for the rest.

// countSkipped finds each model's first period, and counts its gaps from then on.
func (p *panel) countSkipped() {
	p.firstPeriod, p.skipped = make([]int32, len(p.losses)), make([]int, len(p.losses))
	if p.incomplete == 0 {
		return
	}
	p.eachModel(p.offered, func(m int) {
		p.firstPeriod[m] = math.MaxInt32
		for _, r := range p.offered {
			if !math.IsNaN(p.losses[m].Values[r.index]) {
				p.firstPeriod[m] = min(p.firstPeriod[m], r.period)
			}
		}
		for _, r := range p.offered {
			if p.skips(m, r) {
				p.skipped[m]++
			}
		}
	})
}

func (p *panel) skips(model int, r row) bool {
	return math.IsNaN(p.losses[model].Values[r.index]) && r.period >= p.firstPeriod[model]
}

// withSkipped returns those of the rows that a pair is compared on, or that the model
// skipped and its rival forecast. The excess of the model's loss is NaN on the latter.
func (p *panel) withSkipped(offered []row, model, rival int) (rows []row, excess []float64, skipped int) {
	rows, excess = make([]row, 0, len(offered)), make([]float64, 0, len(offered))
	own, other := p.losses[model].Values, p.losses[rival].Values
	for _, r := range offered {
		difference := own[r.index] - other[r.index]
		if p.skips(model, r) && !math.IsNaN(other[r.index]) {
			skipped++
		} else if r.leftOut || math.IsNaN(difference) {
			continue
		}
		rows, excess = append(rows, r), append(excess, difference)
	}
	return rows, excess, skipped
}

// chargePairs sets ChargedP. Where there is a win to charge, it sets Skipped and raises AheadP.
func (c *Comparison) chargePairs(ctx context.Context, p *panel) error {
	indexOf := map[string]int{}
	for m, model := range p.losses {
		indexOf[model.Name] = m
	}
	return parallel.For(ctx, len(c.Pairs), p.opts.Workers, func(_, k int) error {
		pair := &c.Pairs[k]
		pair.ChargedP = pair.P
		winner, rival := indexOf[pair.First], indexOf[pair.Second]
		if pair.Difference > 0 {
			winner, rival = rival, winner
		}
		isBetter, isAhead := c.Calibrated && pair.P < c.Alpha, pair.AheadP < c.Alpha
		if !isBetter && !isAhead || p.skipped[winner] == 0 {
			return nil
		}
		rows, excess, skipped := p.withSkipped(p.offered, winner, rival)
		if skipped == 0 {
			return nil
		}
		pair.Skipped = skipped
		d := p.chooseDesign(rows)
		var units []float64
		if c.Mode == ModeRelative {
			units = chargedLogRatios(rows, excess, skipped, p.losses[rival].Values)
		} else {
			units = chargedTotals(d, excess, skipped)
		}
		if isAhead {
			charged, err := chargedAheadP(d, excess, p.losses[rival].Values)
			if err != nil {
				return err
			}
			pair.AheadP = max(pair.AheadP, charged)
		}
		if !isBetter {
			return nil
		}
		pair.ChargedP = 1
		if d.obstacle != "" {
			return nil
		}
		tests, err := stats.ComparePairs(ctx, [][]float64{units, make([]float64, len(units))}, c.pairOptions(d, 1))
		if err == nil && tests[0].MeanDifference < 0 && !math.IsNaN(tests[0].P) {
			pair.ChargedP = max(pair.P, tests[0].P)
		}
		return err
	})
}

func chargedTotals(d design, excess []float64, skipped int) []float64 {
	fillWithWorst(d.rows, excess, skipped)
	totals := make([]float64, d.units)
	for i, value := range excess {
		totals[d.unitOf[i]] += value / float64(len(excess))
	}
	return totals
}

// chargedLogRatios measures each excess against the rival's mean loss on its series,
// so that the worst can stand in for a gap in a series of any scale.
func chargedLogRatios(rows []row, excess []float64, skipped int, rival []float64) (logs []float64) {
	const largestRatio = 100 // as in stats.RelativeSkill
	var bySeriesExcess [][]float64
	rest := excess
	for series := range runs(rows, bySeries) {
		own := rest[:len(series)]
		bySeriesExcess, rest = append(bySeriesExcess, own), rest[len(series):]
		var scale float64
		for _, r := range series {
			scale += rival[r.index] / float64(len(series))
		}
		for i := range own {
			if own[i] != 0 {
				own[i] = min(own[i]/scale, math.MaxFloat32)
			}
		}
	}
	fillWithWorst(rows, excess, skipped)
	for _, own := range bySeriesExcess {
		logs = append(logs, math.Log(min(max(1+mean(own), 1.0/largestRatio), largestRatio)))
	}
	return logs
}

// fillWithWorst puts the largest values in place of the m that are NaN. They keep
// the order of their rows, since sorting them by size would make a trend.
func fillWithWorst(rows []row, excess []float64, m int) {
	var worst []int
	trim := func() {
		slices.SortFunc(worst, func(a, b int) int { return cmp.Or(cmp.Compare(excess[b], excess[a]), a-b) })
		worst = worst[:min(m, len(worst))]
	}
	bar := math.Inf(-1)
	for i, value := range excess {
		if value > bar {
			worst = append(worst, i)
		}
		if len(worst) == 2*m {
			trim()
			bar = excess[worst[m-1]]
		}
	}
	trim()
	if len(worst) == 0 {
		clear(excess)
		return
	}
	for len(worst) < m {
		worst = append(worst, worst[0])
	}
	slices.SortFunc(worst, func(a, b int) int {
		x, y := rows[a], rows[b]
		return cmp.Or(cmp.Compare(x.series, y.series), cmp.Compare(x.period, y.period), cmp.Compare(excess[a], excess[b]))
	})
	for i, value := range excess {
		if math.IsNaN(value) {
			excess[i], worst = excess[worst[0]], worst[1:]
		}
	}
}

// fillWithWorstSoFar is the charge of a replay, in which no step may depend on a later
// one. Each NaN takes the largest value up to its own period that none has taken yet.
func fillWithWorstSoFar(periods [][]float64) {
	var unused largestFirst
	var worst float64
	for _, excess := range periods {
		for _, value := range excess {
			if !math.IsNaN(value) {
				heap.Push(&unused, value)
				worst = max(worst, value)
			}
		}
		for i, value := range excess {
			if math.IsNaN(value) && len(unused) > 0 {
				excess[i] = heap.Pop(&unused).(float64)
			} else if math.IsNaN(value) {
				excess[i] = worst
			}
		}
	}
}

type largestFirst []float64

func (h largestFirst) Len() int           { return len(h) }
func (h largestFirst) Less(i, j int) bool { return h[i] > h[j] }
func (h largestFirst) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *largestFirst) Push(value any)    { *h = append(*h, value.(float64)) }

func (h *largestFirst) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
