package pvu

// The codes of the warnings that evaluation gives.
const (
	warnSynthetic        = "synthetic_data"
	warnRehearsal        = "rehearsal"
	warnSkipped          = "cases_skipped"
	warnSingleOrigin     = "single_origin_p_values"
	warnSerialLoss       = "serially_correlated_losses"
	warnShortTest        = "short_test_part"
	warnClipped          = "forecasts_clipped"
	warnNaiveF1          = "naive_f1_clears_bar"
	warnChanceF1         = "chance_f1_clears_bar"
	warnInconsistent     = "inconsistent_across_seeds"
	warnDependent        = "units_not_independent"
	warnCorrelatedErrors = "errors_correlate_across_units"
	warnLLMTraining      = "llm_may_know_test_period"
	warnLLMWalkForward   = "llm_walk_forward"
	warnTableWalkForward = "table_walk_forward"
	warnUnusedForecasts  = "forecasts_unused"
)
