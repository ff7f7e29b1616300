// Package forecast says what a forecaster is, scores its forecasts, and
// compares it with others.
//
// To learn which of several models is better, start with [CompareTable], which
// takes a [Table] of forecasts of any kind, or [Compare], which takes losses.
//
// To make forecasts that cannot have seen the future, wrap a function in
// [SeriesFunc] and run it with [WalkForward] or [SingleOrigin]. Package
// baselines has the forecasters to beat. [RollingOrigin] backtests many models
// and series at once, and a [Monitor] watches them day by day.
//
// A [Scorer] gives the loss of one forecast, and [Losses] applies it to many:
//
//   - points: [SquaredError], [AbsoluteError], [SymmetricPercentageError]
//   - the probability of an event: [EventBrier], [EventLogLoss]
//   - quantiles and intervals: [Pinball], [IntervalScore], [WeightedIntervalScore]
//   - samples: [CRPS]
//   - a [Distribution] over answers: [LogScore], [Brier], [RankedProbabilityScore]
//
// [MAE], [RMSE], [Bias], [MAPE], [SMAPE], [MASE], [RMSSE], [IntervalCoverage],
// [DirectionalAccuracy] and [ScoreTurningPoints] sum up a whole run of forecasts.
//
// [Case] is the input of PVU-BS, and [Forecast] and [Outcome] are the records
// of PWM-0.1. Package casefmt reads and writes them.
package forecast

import (
	"github.com/holdout/holdout/stats"
)

// ErrInvalid is matched, through [errors.Is], by every error that blames the
// data or options given to a call. It is the same value in every package.
var ErrInvalid = stats.ErrInvalid

// A Warning qualifies a result or an input. It is the same type in every package.
type Warning = stats.Warning

// Progress is told how far long work has come. It is the same type in every package.
type Progress = stats.Progress
