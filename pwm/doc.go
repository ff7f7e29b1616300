// Package pwm scores forecasts about individual people under the PWM-0.1
// protocol. It asks whether a system knows a person better than their own
// routine does, and reports only aggregates.
//
// # Where to start
//
//   - With forecast and outcome records, call [Evaluate], or [EvaluateFiles] to
//     stream them from disk. A [Join] takes them one at a time from anywhere else.
//   - With a model, call [WalkForward]. It asks the questions of a [Timeline] in
//     time order, shows the model nothing from the future, and returns forecasts.
//   - With neither, [SyntheticPanel] makes up a study to try things on.
//   - To run a study whose result others can trust, seal its forecasts in a
//     [Ledger] and score it with [EvaluateLedgers]. [Study.Power] gives its chances first.
//     With a [Plan], [Ledger.Tick] does the daily work.
//
// # Reading a result
//
// Each [System] of a [Result] has a [Verdict] from its coverage and three gates. [Skill] asks
// whether its log score beats three baselines: R1, what other people do, R2, the
// person's own routine, and the habit baseline, which counts and repeats their
// past answers. [Calibration] asks whether its probabilities come
// true as often as they say. [Permutation] asks whether its skill goes when
// identities are swapped. An undecided [Gate] says how much more data it needs.
//
// A pass is a statement about numbers. The claim, PersonalSkillBits, also needs
// a sealed study that has ended, since plain records cannot show that the
// forecasts came before the outcomes.
//
// [Result.WriteDir] writes metrics.json and the reports.
//
// # Warnings
//
// Those of a system are:
//
//   - few_days: there are too few days to decide a gate.
//   - zero_probability: an outcome had been given probability 0.
//   - partial_baseline: an added baseline skipped some scored instances.
//   - no_outcomes: none of its forecasts is resolved.
//
// Those of the records are:
//
//   - many_unresolved: over a third of the instances are unresolved or pending.
//   - near_miss_times: two instances under a minute apart may be one.
//   - similar_names: two names that were not refused look like one.
//   - repeated_records: a record was given twice.
//   - small_panel: there are fewer than 5 people. A system can have it too.
//   - synthetic_data: some outcome's resolution method is "synthetic".
//   - input_…: a reader warned about the files.
package pwm
