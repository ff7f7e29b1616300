package pwm

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/routine"
)

// A panel is a join put in a canonical order, with the baselines' scores. Every
// sum is taken in this order, so no figure depends on that of the input.
type panel struct {
	join *Join
	opts Options
	zone *time.Location
	// people and tasks are sorted; personRank and taskRank map the join's numbers to their places.
	people, tasks        []string
	personRank, taskRank []int32
	primary              []bool // by task

	// resolved and rows describe the resolved instances, by task, time and person.
	resolved []routine.Instance
	rows     []row
	// taskRows[t] is the first row of task t. It has one more element than tasks.
	taskRows []int
	// days are the distinct days of the rows, in order.
	days []int32
	// routineLogs holds log₂ of R2's floored probabilities for each row.
	routineLogs []float64
	// habit holds the habit baseline's probabilities, at the same offsets.
	habit []float64
	// r1 and r2 hold the probabilities themselves, at the same offsets, if there are added scorers.
	r1, r2 []float64

	counts     Counts
	nearMisses int
}

type row struct {
	r1Loss, r2Loss, habitLoss float64
	routineLogs               int // where they start
	instance                  int32
	task                      int32
	day                       int32 // an index in days
	warm                      bool
}

func newPanel(ctx context.Context, j *Join, opts Options) (*panel, error) {
	zone, err := opts.location()
	if err != nil {
		return nil, err
	}
	p := &panel{join: j, opts: opts, zone: zone}
	p.people, p.personRank = sortedWithRanks(j.people.List)
	p.tasks, p.taskRank = sortedWithRanks(j.tasks.List)
	p.markPrimary()
	p.count()
	p.resolved, p.rows = make([]routine.Instance, 0, p.counts.Resolved), make([]row, 0, p.counts.Resolved)
	p.addRows()
	p.indexDays()
	p.warmUp()
	return p, p.scoreBaselines(ctx)
}

func sortedWithRanks[T cmp.Ordered](names []T) ([]T, []int32) {
	sorted, ranks := slices.Sorted(slices.Values(names)), make([]int32, len(names))
	for id, name := range names {
		rank, _ := slices.BinarySearch(sorted, name)
		ranks[id] = int32(rank)
	}
	return sorted, ranks
}

func (p *panel) count() {
	j := p.join
	p.counts = Counts{People: len(p.people), Tasks: len(p.tasks), Forecasts: len(j.entries), Instances: len(j.instances), Repeats: j.repeats}
	for i := range j.instances {
		switch in := &j.instances[i]; in.state {
		case statePending:
			p.counts.Pending++
		case stateUnresolved:
			p.counts.Unresolved++
		case stateResolved:
			p.counts.Resolved++
			if in.latest == noEntry {
				p.counts.History++
			}
		}
	}
}

// addRows lists the resolved instances, and counts the near misses among all.
func (p *panel) addRows() {
	j := p.join
	byTask := make([][]int32, len(p.tasks))
	for i := range int32(len(j.instances)) {
		task := p.taskRank[j.instances[i].task]
		byTask[task] = append(byTask[task], i)
	}
	p.taskRows = []int{0}
	for task, instances := range byTask {
		slices.SortFunc(instances, func(a, b int32) int {
			x, y := &j.instances[a], &j.instances[b]
			return cmp.Or(cmp.Compare(x.at, y.at), cmp.Compare(p.personRank[x.person], p.personRank[y.person]))
		})
		previous := map[int32]int32{} // each person's latest instance
		for _, i := range instances {
			in := &j.instances[i]
			before, seen := previous[in.person]
			near := seen && in.at-j.instances[before].at < int64(time.Minute)
			p.nearMisses += oneIf(near && !j.distinct(before, i))
			previous[in.person] = i
			if in.state == stateResolved {
				query := routine.Query{Clock: p.clock(in), Person: p.personRank[in.person], Answers: j.catalog.ByID(in.answers)}
				p.resolved = append(p.resolved, routine.Instance{Query: query, ResolvedAt: in.closedAt, Outcome: in.outcome})
				p.rows = append(p.rows, row{instance: i, task: int32(task)})
			}
		}
		p.taskRows = append(p.taskRows, len(p.rows))
	}
}

func (p *panel) clock(in *instance) routine.Clock {
	if p.zone != nil {
		return routine.ClockOf(time.Unix(0, in.at).In(p.zone))
	}
	return routine.Clock{At: in.at, Offset: in.offset}
}

func (p *panel) horizon(r int32) time.Duration { return p.join.instances[p.rows[r].instance].horizon }

func (p *panel) indexDays() {
	var days routine.Names[int32]
	for r := range p.rows {
		p.rows[r].day = days.ID(p.resolved[r].Day())
	}
	var ranks []int32
	p.days, ranks = sortedWithRanks(days.List)
	for r := range p.rows {
		p.rows[r].day = ranks[p.rows[r].day]
	}
}

// warmUp marks the rows that are past their person's warm-up, and counts those
// of them whose outcome has a new label.
func (p *panel) warmUp() {
	var warm, onNewLabels int
	starts := make([]firstOffer, len(p.people))
	for task := range p.tasks {
		from, to := p.taskRows[task], p.taskRows[task+1]
		findFirstOffers(p.resolved[from:to], starts)
		for r := from; r < to; r++ {
			in := &p.resolved[r]
			start := &starts[in.Person]
			p.rows[r].warm = int(in.Day()-start.day) >= p.opts.WarmUpDays
			if !p.rows[r].warm {
				continue
			}
			warm++
			if offered, late := start.lateLabels[in.Answers.IDs[in.Outcome]]; late && in.Day()-offered < newLabelDays {
				onNewLabels++
			}
		}
	}
	p.counts.NewLabelShare = float64(onNewLabels) / float64(warm)
}

const newLabelDays = 14

// A firstOffer is when a person began a task, and when each label that was not
// offered then first was.
type firstOffer struct {
	day           int32
	first, latest *routine.Set
	lateLabels    map[int32]int32
}

// findFirstOffers sets the offers of the people in instances, which are those of one task.
func findFirstOffers(instances []routine.Instance, offers []firstOffer) {
	for i := range instances {
		offers[instances[i].Person].first = nil
	}
	for i := range instances {
		in := &instances[i]
		offer := &offers[in.Person]
		if offer.first == nil {
			*offer = firstOffer{day: in.Day(), first: in.Answers.Set, latest: in.Answers.Set, lateLabels: map[int32]int32{}}
		}
		offer.day = min(offer.day, in.Day())
		if offer.latest == in.Answers.Set {
			continue
		}
		offer.latest = in.Answers.Set
		for _, label := range in.Answers.IDs {
			if _, seen := offer.lateLabels[label]; !seen && !slices.Contains(offer.first.IDs, label) {
				offer.lateLabels[label] = in.Day()
			}
		}
	}
}

func (p *panel) scoreBaselines(ctx context.Context) error {
	var size int
	for r := range p.rows {
		p.rows[r].routineLogs = size
		size += len(p.resolved[r].Answers.Index)
	}
	p.routineLogs, p.habit = make([]float64, size), make([]float64, size)
	if len(p.opts.Scorers) > 0 {
		p.r1, p.r2 = make([]float64, size), make([]float64, size)
	}
	progress := parallel.NewCounter(p.opts.Progress, "baselines", len(p.tasks))
	return parallel.For(ctx, len(p.tasks), p.opts.Workers, func(_, task int) error {
		defer progress.Add(1)
		from, to := p.taskRows[task], p.taskRows[task+1]
		_, err := routine.Replay(ctx, p.opts.routineParams(), p.resolved[from:to], func(i int, predicted *routine.Prediction) {
			row, outcome := &p.rows[from+i], p.resolved[from+i].Outcome
			logs := p.routineLogs[row.routineLogs:]
			for k := range predicted.Routine {
				logs[k] = p.flooredLog(predicted.Routine, int32(k))
			}
			row.r1Loss = -p.flooredLog(predicted.Population, outcome)
			row.r2Loss = -logs[outcome]
			row.habitLoss = -p.flooredLog(predicted.Habit, outcome)
			copy(p.habit[row.routineLogs:], predicted.Habit)
			if p.r1 != nil {
				copy(p.r1[row.routineLogs:], predicted.Population)
				copy(p.r2[row.routineLogs:], predicted.Routine)
			}
		})
		return err
	})
}

func (s Settings) routineParams() routine.Params {
	return routine.Params{BucketHours: s.BucketHours, HalfLifeDays: [2]float64{s.FastHalfLifeDays, s.SlowHalfLifeDays}, LearningRate: s.LearningRate}
}

// flooredLog is log₂((1−ε)·q_k + ε/K).
func (p *panel) flooredLog(q []float64, k int32) float64 {
	return math.Log((1-p.opts.Floor)*q[k]+p.opts.Floor/float64(len(q))) * math.Log2E
}
