// Package baselines holds the reference forecasters that a model has to beat.
//
// For series, PVU-BS requires [Naive], [MovingAverage] with a window of 4, [AR1]
// and [RandomRegime]. [SeasonalNaive], [Drift] and [HistoricalMean] are the
// other usual benchmarks, and [DampedTrend] is a real model to try a pipeline
// with. Run any of them with [forecast.SingleOrigin] or [forecast.WalkForward].
// They count steps and ignore dates, do not clip their forecasts, are safe for
// concurrent use, and walk forward in time linear in the length of the series.
//
// For people, PWM-0.1 has [Population] (R1) and [Routine] (R2), and holdout adds
// [Habit]. Package pwm scores every system against them by itself.
package baselines
