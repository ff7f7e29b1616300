// Package casefmt reads and writes holdout's data files.
//
// For PVU-BS, start with [ReadCases]; [ReadForecastTable] and [ReadOpinions]
// read the tables that go with cases. For PWM-0.1, [ReadForecasts] and
// [ReadOutcomes] stream records, and [ReadQuestions] and [ReadEvidence] the
// input of a walk-forward run. [ReadAnswers] reads a survey's export, and [ReadTable]
// a table of several models' forecasts. Results leave as a [TidyTable] or a [Chart].
//
// Every reader takes files as spreadsheets and data frames save them, and the
// same [Options]. What is ambiguous or wrong is refused with an [*InputError]
// that lists the problems. What was corrected, such as rows out of order, comes
// back as warnings, which name no file and quote nothing from a PWM record, so
// that they can be published.
//
// Ids and labels are read without surrounding space and in Unicode form NFC.
//
// The warnings' codes are unsorted_rows, repeated_rows, dropped_rows, irregular_spacing, maybe_cut_short,
// missing_metadata, null_like_cluster, skipped_column, skipped_file, skipped_folder, empty_file, network_layout,
// edges_unread, similar_nodes, unweighted, step_numbers, unknown_fields, no_protocol_version and no_evidence_tier.
package casefmt
