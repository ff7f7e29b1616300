// Package stats holds tests, intervals and corrections for judging forecasts.
// It works on plain slices and knows nothing of cases, people or files.
//
// Start from the question:
//
//   - Is one forecaster better than another? [DieboldMariano] on their losses,
//     or [DieboldMarianoCluster] for several series that move together.
//   - Did one do better period after period? [Ahead].
//   - And if I look again every day? [Monitor].
//   - Which of many are best? [ModelConfidenceSet].
//   - Does a finding survive the number of tests made? [Holm], or [BenjaminiHochberg].
//   - How uncertain is a score? [BootstrapMean], [BootstrapRatio], [Bootstrap]
//     for any statistic, or [DayBlockedInterval] for scores that come in days.
//   - Could a difference be chance? [TTest], [SignFlip], [TwoSamplePermutation]
//     and [IdentityPermutation].
//   - Do the probabilities mean what they say? [CORP] and [BinnedCalibration].
//
// The zero value of every options struct is its default. A result records how
// it was made, and its Warnings give the reasons to doubt it. Data that cannot
// support a test, such as two identical series of losses, give a result marked
// Degenerate whose p-value is NaN, and so never below any threshold. Data that
// are malformed give an error that matches [ErrInvalid] and names the place.
//
// Whole results pass through encoding/json and log/slog as they are. An undefined
// or infinite figure is written as null, and read back as NaN. In a struct of
// your own, give a result a field name: embedded, its JSON would be the
// whole struct's.
//
// Functions are safe for concurrent use and leave their inputs as they were.
// Resampling uses every core; its result depends on the seed, and not on the
// number of workers. It refuses more than 10,000,000 draws unless MaxDraws is raised.
package stats
