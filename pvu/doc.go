// Package pvu validates a forecaster of time series under PVU-BS 1.0. It tests
// the forecaster against four baselines on held-out data, and grades it Bronze,
// Silver or Gold.
//
// Start with [Evaluate], which takes cases, a model and [DefaultConfig], and
// returns a [Result] with every figure and the level by the numbers. It works
// in memory. A Result writes its own reports.
//
// Cases come from [casefmt.ReadCases], from opinions through
// [PolarizationSeries], or from [SyntheticCases] to try a pipeline out. A model
// is a Go function ([forecast.SeriesFunc]), a program in any language
// ([Command]), a language model ([LLM]) or forecasts made elsewhere ([Table]).
//
// A level that others can check takes more than numbers. [Register] freezes the
// model, the settings and the cases before the test parts are opened, [Run]
// evaluates under that registration and writes an archive, and [Verify]
// recomputes the archive.
//
// Section numbers such as §4.4 are the protocol's. docs/pvu.md gives the method,
// and says where it interprets the protocol or adds to it.
package pvu
