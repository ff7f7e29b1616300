package baselines

import (
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/routine"
)

// Population returns R1 of PWM-0.1, the prior of everyone but the person asked
// about. For K answers it is (o_k + 1/K)/(Σo + 1), where o_k = Σ n_jk/(n_j + K)
// over the other people j and their outcomes of the task with the same set of
// answers. If no one else has any, answers are pooled by position among sets
// of size K. With none again it is uniform.
//
// It is a [forecast.Learner] of [forecast.Observation] and a [forecast.Renewer],
// and ignores evidence.
func Population() forecast.ChoiceForecaster {
	return newChoiceLearner("R1", func(p *routine.Prediction) []float64 { return p.Population })
}
