package stats

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/invalid"
)

// PairwiseRelativeLoss ranks models that forecast different targets, as forecast
// hubs do (Cramer and others, 2022). losses[m][t] is the loss of model m on target
// t, or NaN if it has none. With rᵢⱼ the ratio of i's mean loss to j's on the
// targets that those two share, θᵢ is the geometric mean of rᵢⱼ over the models j
// that overlap with i, itself included. The result is θᵢ ÷ the baseline's θ, or θᵢ
// itself for a baseline of −1.
//
// It is NaN for a model that overlaps with no other, and where a ratio is of zero.
func PairwiseRelativeLoss(losses [][]float64, baseline int) ([]float64, error) {
	hasBaseline := baseline != -1
	if !hasBaseline {
		baseline = 0
	}
	if err := checkRelative(losses, baseline); err != nil {
		return nil, err
	}
	logs, partners := make([]float64, len(losses)), make([]float64, len(losses))
	for i, first := range losses {
		// In a large hub, each model forecasts few of the targets.
		targets, _ := floats.Find(nil, func(loss float64) bool { return !math.IsNaN(loss) }, first, -1)
		for j, second := range losses[:i] {
			var a, b float64
			overlap := false
			for _, t := range targets {
				if !math.IsNaN(second[t]) {
					a, b, overlap = a+first[t], b+second[t], true
				}
			}
			if overlap {
				log := math.Log(ratioOfLosses(a, b))
				logs[i], logs[j] = logs[i]+log, logs[j]-log
				partners[i]++
				partners[j]++
			}
		}
	}
	relative := make([]float64, len(losses))
	for i := range relative {
		log := logs[i] / (partners[i] + 1)
		if hasBaseline {
			log -= logs[baseline] / (partners[baseline] + 1)
		}
		relative[i] = math.Exp(log)
		if partners[i] == 0 || hasBaseline && partners[baseline] == 0 || !isFinite(log) {
			relative[i] = math.NaN()
		}
	}
	return relative, nil
}

// RelativeResult is the outcome of [RelativeSkill], with an element for each model.
type RelativeResult struct {
	// Skill is 1 − the geometric mean of the model's ratios.
	Skill []float64 `json:"skill"`
	// WinRate is the share of tasks and other models in which it has the lower ratio. A tie is ½.
	WinRate []float64 `json:"win_rate"`
	// Missing counts the tasks for which it has no loss.
	Missing []int `json:"missing"`
	// LogRatios[m][t] is the natural logarithm of a ratio, ready for [ComparePairs].
	LogRatios [][]float64 `json:"-"`
}

// RelativeSkill ranks models over tasks of any scale, as the fev benchmark does.
// losses[m][t] is the loss of model m on task t, or NaN if it has none. Each is
// divided by the baseline's and clipped to [0.01, 100]. A missing one counts as 1.
func RelativeSkill(losses [][]float64, baseline int) (RelativeResult, error) {
	if err := checkRelative(losses, baseline); err != nil {
		return RelativeResult{}, err
	}
	if _, err := largestFinite("the baseline's losses", losses[baseline]); err != nil {
		return RelativeResult{}, err
	}
	models, tasks := len(losses), len(losses[0])
	r := RelativeResult{Skill: make([]float64, models), WinRate: make([]float64, models), Missing: make([]int, models), LogRatios: make([][]float64, models)}
	for i, own := range losses {
		logs := make([]float64, tasks)
		for t, loss := range own {
			if math.IsNaN(loss) {
				r.Missing[i]++
			} else {
				logs[t] = math.Log(min(max(ratioOfLosses(loss, losses[baseline][t]), 0.01), 100))
			}
		}
		r.LogRatios[i], r.Skill[i] = logs, 0-math.Expm1(sumOf(logs)/float64(tasks))
	}
	sorted := make([]float64, models)
	for t := range tasks {
		for i, logs := range r.LogRatios {
			sorted[i] = logs[t]
		}
		slices.Sort(sorted)
		for i, logs := range r.LogRatios {
			lower := sort.SearchFloat64s(sorted, logs[t])
			higher := models - sort.Search(models, func(k int) bool { return sorted[k] > logs[t] })
			r.WinRate[i] += float64(higher) + float64(models-1-lower-higher)/2
		}
	}
	for i := range r.WinRate {
		r.WinRate[i] /= float64(tasks * (models - 1))
	}
	return r, nil
}

// ratioOfLosses takes two perfect scores to be equal.
func ratioOfLosses(a, b float64) float64 {
	if a == b {
		return 1
	}
	return a / b
}

func checkRelative(losses [][]float64, baseline int) error {
	if len(losses) < 2 || baseline < 0 || baseline >= len(losses) || len(losses[0]) == 0 {
		return invalid.Errorf("the baseline is model %d of %d: give the losses of at least two models, and the index of one", baseline, len(losses))
	}
	for m, own := range losses {
		if len(own) != len(losses[0]) {
			return invalid.Errorf("losses[%d] has %d values and losses[0] has %d: mark each gap with NaN", m, len(own), len(losses[0]))
		}
		for t, loss := range own {
			if loss < 0 || math.IsInf(loss, 0) {
				return invalid.Errorf("losses[%d][%d] is %v: a ratio needs losses that are finite and not negative", m, t, loss)
			}
		}
	}
	return nil
}
