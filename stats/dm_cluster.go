package stats

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/invalid"
)

// A LossSeries holds two forecasters' losses on one series, at strictly
// ascending times.
type LossSeries struct {
	Times         []time.Time
	First, Second []float64
}

// ClusterResult is the outcome of [DieboldMarianoCluster]. N counts the pairs
// of losses in all the series.
type ClusterResult struct {
	DMResult
	// EffectiveN, between 1 and N, is how many pairs would say as much if the
	// series were independent of each other. It is NaN for a degenerate test.
	EffectiveN float64 `json:"effective_n"`
	// Groups is the number of distinct sets of times.
	Groups int `json:"groups"`
}

// DieboldMarianoCluster tests the mean loss difference over series that may be
// correlated with each other, such as several polls of one electorate. Joining
// them end to end would count the same evidence several times.
//
// Series with identical times form a group, whose differences are averaged at
// each time. Each group g gets its own mean, variance and degrees of freedom
// as in [DieboldMariano], and a weight w, its share of all pairs. Groups are
// then taken to be as correlated as their time windows allow:
//
//	C(g,k) = overlap / √(length(g)·length(k)),   s = w·√V,
//	a(g) = s(g)·Σₖ C(g,k)·s(k),   V = Σa,
//	df = V² / ΣΣ C(g,k)²·a(g)·a(k)/√(df(g)·df(k)).
//
// A window opens h median gaps before the group's first time. A degenerate
// group counts as one observation, and the test is degenerate if all are. With
// one series this is the plain test. The order of the series does not matter.
func DieboldMarianoCluster(series []LossSeries, opts DMOptions) (ClusterResult, error) {
	test, err := newDMTest(opts)
	if err != nil {
		return ClusterResult{}, err
	}
	if len(series) == 0 {
		return ClusterResult{}, invalid.Errorf("the cluster is empty: give at least one series")
	}
	members, n := make([]clusterMember, len(series)), 0
	for i, s := range series {
		if members[i], err = newClusterMember(i, s, test); err != nil {
			return ClusterResult{}, fmt.Errorf("series[%d]: %w", i, err)
		}
		n += len(s.Times)
	}
	// This fixes the order of every sum, whatever the caller's order.
	slices.SortFunc(members, func(a, b clusterMember) int {
		return cmp.Or(compareTimes(a, b), slices.Compare(a.First, b.First), slices.Compare(a.Second, b.Second))
	})
	groups, warnings, err := groupByTimes(members, n, test)
	if err != nil {
		return ClusterResult{}, err
	}
	estimate := combineGroups(groups)
	return ClusterResult{test.result(estimate, n, warnings), effectiveN(members, n, estimate.stdErr), len(groups)}, nil
}

type clusterMember struct {
	LossSeries
	index       int
	differences centred
	alone       meanEstimate
}

func newClusterMember(index int, s LossSeries, test dmTest) (member clusterMember, err error) {
	member = clusterMember{LossSeries: s, index: index}
	if member.differences, err = lossDifferences(nil, s.First, s.Second, rounding); err != nil {
		return member, err
	}
	if len(s.Times) != len(s.First) {
		return member, invalid.Errorf("%d times for %d pairs of losses: give one time for each pair", len(s.Times), len(s.First))
	}
	for i := 1; i < len(s.Times); i++ {
		if !s.Times[i].After(s.Times[i-1]) {
			return member, invalid.Errorf("Times[%d] (%s) is not after the one before: sort the series by time, with one pair of losses at each",
				i, s.Times[i].Format(time.RFC3339Nano))
		}
	}
	member.alone, _, err = test.estimate(member.differences)
	return member, err
}

func compareTimes(a, b clusterMember) int {
	return slices.CompareFunc(a.Times, b.Times, time.Time.Compare)
}

type clusterGroup struct {
	meanEstimate
	weight float64
	// The window, in seconds from the cluster's first time.
	from, to float64
}

// groupByTimes takes sorted members. It keeps the first warning of each kind.
func groupByTimes(members []clusterMember, n int, test dmTest) (groups []clusterGroup, warnings []Warning, err error) {
	for origin := members[0].Times[0]; len(members) > 0; {
		first, size := members[0], 1
		for size < len(members) && compareTimes(first, members[size]) == 0 {
			size++
		}
		estimate, doubts, err := test.estimate(averageDifferences(members[:size]))
		if err != nil {
			return nil, nil, fmt.Errorf("the series with the times of series[%d]: %w", first.index, err)
		}
		for _, doubt := range doubts {
			if !slices.ContainsFunc(warnings, func(w Warning) bool { return w.Code == doubt.Code }) {
				warnings = append(warnings, doubt)
			}
		}
		groups = append(groups, clusterGroup{
			meanEstimate: estimate,
			weight:       float64(size*len(first.Times)) / float64(n),
			from:         secondsBetween(origin, first.Times[0]) - float64(test.horizon)*medianGap(first.Times),
			to:           secondsBetween(origin, first.Times[len(first.Times)-1]),
		})
		members = members[size:]
	}
	return groups, warnings, nil
}

func averageDifferences(members []clusterMember) centred {
	average := centred{deviations: make([]float64, len(members[0].Times)), scale: math.Inf(1)}
	for _, member := range members {
		average.scale = min(average.scale, member.differences.scale)
	}
	for _, member := range members {
		d, size := member.differences, float64(len(members))
		rescale := average.scale / d.scale
		average.mean += d.mean / size
		average.noise = max(average.noise, d.noise*rescale)
		for t, deviation := range d.deviations {
			average.deviations[t] += deviation * rescale / size
		}
	}
	return average
}

// secondsBetween works for spans over 292 years, where Time.Sub saturates.
func secondsBetween(from, to time.Time) float64 {
	return float64(to.Unix()-from.Unix()) + float64(to.Nanosecond()-from.Nanosecond())/1e9
}

func medianGap(times []time.Time) float64 {
	gaps := make([]float64, len(times)-1)
	for i := range gaps {
		gaps[i] = secondsBetween(times[i], times[i+1])
	}
	slices.Sort(gaps)
	return (gaps[(len(gaps)-1)/2] + gaps[len(gaps)/2]) / 2
}

func (g clusterGroup) correlation(k clusterGroup) float64 {
	overlap := min(g.to, k.to) - max(g.from, k.from)
	if overlap <= 0 {
		return 0
	}
	return overlap / math.Sqrt((g.to-g.from)*(k.to-k.from))
}

// orOneObservation lets a degenerate estimate weigh as much as a single value.
func (e meanEstimate) orOneObservation() meanEstimate {
	if e.stdErr > 0 {
		return e
	}
	return meanEstimate{e.mean, math.Abs(e.mean), 1}
}

func combineGroups(groups []clusterGroup) meanEstimate {
	if len(groups) == 1 {
		return groups[0].meanEstimate
	}
	var mean, unit float64
	degenerate := true
	for i, g := range groups {
		degenerate = degenerate && g.stdErr == 0
		groups[i].meanEstimate = g.orOneObservation()
		mean += g.weight * g.mean
		unit = max(unit, groups[i].stdErr)
	}
	if degenerate {
		return meanEstimate{mean: mean, df: math.NaN()}
	}
	// Standard errors are in units of the largest, since df has their fourth power.
	shares := make([]float64, len(groups))
	for i, g := range groups {
		for _, k := range groups {
			shares[i] += g.correlation(k) * k.weight * (k.stdErr / unit)
		}
		shares[i] *= g.weight * (g.stdErr / unit)
	}
	var uncertainty float64
	for i, g := range groups {
		for j, k := range groups {
			c := g.correlation(k)
			uncertainty += c * c * shares[i] * shares[j] / math.Sqrt(g.df*k.df)
		}
	}
	variance := sumOf(shares)
	return meanEstimate{mean, unit * math.Sqrt(variance), variance * variance / uncertainty}
}

// effectiveN is n times the variance that independent series would give, over the actual one.
func effectiveN(members []clusterMember, n int, stdErr float64) float64 {
	if stdErr == 0 {
		return math.NaN()
	}
	var ratio float64
	for _, member := range members {
		share := float64(len(member.Times)) / float64(n) * (member.alone.orOneObservation().stdErr / stdErr)
		ratio += share * share
	}
	return min(max(float64(n)*ratio, 1), float64(n))
}
