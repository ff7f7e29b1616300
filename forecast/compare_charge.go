package forecast

import (
	"cmp"
	"container/heap"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/stats"
)

// A model may skip the targets on which it would do badly. So its win must survive
// a charge: for the m targets that it skipped and its rival forecast, the pair gets
// m more differences, equal to its m worst observed ones. Where it skipped more
// than were observed, the very worst stands for the rest.

// withSkipped returns those of the rows that a pair is compared on, or that the model skipped and
// its rival forecast. The excess of the model's loss, by row of the table, is NaN on the latter.
func (p *panel) withSkipped(offered []row, model, rival *entrant) (rows []row, excess []float64, skipped int) {
	rows, excess = make([]row, 0, rival.scored), make([]float64, len(model.losses))
	for _, r := range offered {
		if !rival.has(r) {
			continue
		}
		if model.skips(r) {
			skipped++
		} else if !model.has(r) || p.isLeftOut(r) {
			continue
		}
		rows, excess[r.index] = append(rows, r), model.losses[r.index]-rival.losses[r.index]
	}
	return rows, excess, skipped
}

// charge sets Skipped, and raises ChargedP and AheadP, where a pair has a win to charge.
func (c *Comparison) charge(ctx context.Context, p *panel, pair *PairTest, winner, rival *entrant) error {
	if pair.Difference > 0 {
		winner, rival = rival, winner
	}
	isBetter, isAhead := c.Calibrated && pair.P < c.Alpha, pair.AheadP < c.Alpha
	if !isBetter && !isAhead || winner.skipped == 0 {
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
		units = chargedLogRatios(rows, excess, skipped, rival.losses)
	} else {
		fillWithWorst(rows, excess, skipped)
		units = p.totalsOf(d, excess).units
	}
	if isAhead {
		charged, err := chargedAheadP(d, units, p.totalsOf(d, rival.losses).units)
		if err != nil {
			return err
		}
		pair.AheadP = max(pair.AheadP, charged)
	}
	if !isBetter {
		return nil
	}
	test, err := c.testUnits(ctx, d, units, make([]float64, len(units)))
	pair.ChargedP = 1
	if test.MeanDifference < 0 && !math.IsNaN(test.P) {
		pair.ChargedP = max(pair.P, test.P)
	}
	return err
}

// chargedAheadP repeats the test with the model's loss in each unit taken as its rival's plus the charged excess.
func chargedAheadP(d *design, excess, rival []float64) (float64, error) {
	if !d.testsOverTime() {
		return 1, nil
	}
	result, err := stats.Ahead(floats.AddTo(make([]float64, len(rival)), rival, excess), rival, d.horizon)
	if err != nil || !(result.Statistic < 0) {
		return 1, err
	}
	return result.P, nil
}

// chargedLogRatios measures each excess against the rival's mean loss on its series,
// so that the worst can stand in for a gap in a series of any scale.
func chargedLogRatios(rows []row, excess []float64, skipped int, rival []float64) (logs []float64) {
	const largestRatio = 100 // as in stats.RelativeSkill
	for series := range runs(rows, bySeries) {
		scale := meanOf(series, rival)
		for _, r := range series {
			if excess[r.index] != 0 {
				excess[r.index] = min(excess[r.index]/scale, math.MaxFloat32)
			}
		}
	}
	fillWithWorst(rows, excess, skipped)
	for series := range runs(rows, bySeries) {
		logs = append(logs, math.Log(min(max(1+meanOf(series, excess), 1.0/largestRatio), largestRatio)))
	}
	return logs
}

// fillWithWorst puts the largest values in place of the m that are NaN. They keep
// the order of their rows, since sorting them by size would make a trend.
func fillWithWorst(rows []row, excess []float64, m int) {
	type placed struct {
		at    int
		value float64
	}
	var worst []placed
	trim := func() {
		slices.SortFunc(worst, func(a, b placed) int { return cmp.Or(cmp.Compare(b.value, a.value), a.at-b.at) })
		worst = worst[:min(m, len(worst))]
	}
	bar := math.Inf(-1)
	for i, r := range rows {
		if excess[r.index] > bar {
			worst = append(worst, placed{i, excess[r.index]})
		}
		if len(worst) == 2*m {
			trim()
			bar = worst[m-1].value
		}
	}
	trim()
	if len(worst) == 0 {
		clear(excess)
		return
	}
	worst = append(worst, slices.Repeat(worst[:1], m-len(worst))...)
	slices.SortFunc(worst, func(a, b placed) int {
		x, y := rows[a.at], rows[b.at]
		return cmp.Or(int(x.series-y.series), int(x.period-y.period), cmp.Compare(a.value, b.value))
	})
	for _, r := range rows {
		if math.IsNaN(excess[r.index]) {
			excess[r.index], worst = worst[0].value, worst[1:]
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
