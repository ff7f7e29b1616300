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
//     [Ledger] and score it with [EvaluateLedgers].
//
// # Reading a result
//
// Each [System] of a [Result] has a [Verdict] from its coverage and three gates. [Skill] asks
// whether its log score beats two baselines: R1, what other people do, and R2,
// the person's own routine. [Calibration] asks whether its probabilities come
// true as often as they say. [Permutation] asks whether its skill goes when
// identities are swapped. An undecided [Gate] says how much more data it needs.
//
// A pass is a statement about numbers. The claim, PersonalSkillBits, also needs
// a sealed study that has ended, since plain records cannot show that the
// forecasts came before the outcomes.
//
// [Result.WriteDir] writes metrics.json and the reports.
package pwm
