package safefile

import "bytes"

// The outputs that are one file. A mark must go on matching what earlier releases wrote.
var (
	// Forecasts about individuals are private to their owner.
	Forecasts    = Kind{"file of forecast records", 0o600, firstLineHas(`"forecast_time":`, `"probabilities":`)}
	Checkpoint   = Kind{"checkpoint", 0o644, begins("holdout-pwm-ledger/")}
	Receipt      = Kind{"receipt", 0o600, has(`"holdout-pwm-receipt"`)}
	Registration = Kind{"registration", 0o644, has(`"PVU-BS 1.0 pre-registration"`)}
)

// The outputs that are a folder.
var (
	PVUReport = Folder{
		Name: "PVU report",
		Marked: map[string]Mark{
			"report.md":        has("\n*PVU-BS 1.0 report: "),
			"report.html":      has("<title>PVU-BS 1.0 report: "),
			"metrics.json":     has(`"cluster_id":`, `"n_train":`),
			"summary.json":     has(`"format_version":`, `"level_by_numbers":`),
			"charts/gains.svg": chart,
		},
		Unmarked: tables("criteria", "overall", "units", "unit_tests", "cases", "case_metrics", "case_tests"),
		Optional: map[string]Mark{"tables/scores.csv": begins("scope,id,scorer,")},
	}
	PWMReport = Folder{
		Name: "PWM report",
		Marked: map[string]Mark{
			"report.md":                       has("\n*PWM-0.1 report: "),
			"report.html":                     has("<title>PWM-0.1 report: "),
			"metrics.json":                    has(`"PWM-0.1"`, `"sealed":`, `"systems":`),
			"charts/leaderboard.svg":          chart,
			"charts/system-*-skill-r[12].svg": chart,
			"charts/system-*-reliability.svg": chart,
			"charts/system-*-permutation.svg": chart,
		},
		Unmarked: tables("systems", "gates", "skill", "leaderboard", "differences", "reliability", "permutation_null", "cumulative_skill", "breakdowns"),
		Optional: map[string]Mark{
			"tables/scores.csv":      firstLineHas("model,evidence_tier,", "scorer,"),
			"tables/tiers.csv":       firstLineHas("evidence_tier,", "step_bits,"),
			"tables/other_tasks.csv": firstLineHas("model,evidence_tier,", "habit_bits,"),
		},
	}
	Comparison = Folder{
		Name: "comparison",
		Marked: map[string]Mark{
			"report.md":                has("\n*Comparison of forecasters: "),
			"report.html":              has("<title>Comparison of forecasters: "),
			"comparison.json":          has(`"format_version":`, `"beats_baseline":`),
			"charts/ranking.svg":       chart,
			"charts/periods.svg":       chart,
			"charts/forecasts-*.svg":   chart,
			"charts/breakdown-*.svg":   chart,
			"charts/running.svg":       chart,
			"charts/monitor-*.svg":     chart,
			"charts/pairs.svg":         chart,
			"charts/calibration-*.svg": chart,
		},
		Unmarked: tables("models", "pairs"),
		Optional: map[string]Mark{
			"tables/breakdowns.csv":  begins("by,value,model,"),
			"tables/periods.csv":     begins("model,period,targets,mean_loss,"),
			"tables/series.csv":      begins("model,series,targets,mean_loss,"),
			"tables/targets.csv":     begins("model,series,time,origin,loss"),
			"tables/running.csv":     begins("model,period,running_difference"),
			"tables/calibration.csv": begins("model,level,share_below"),
		},
	}
	// A Case may have been made by hand, in any dialect, so any series marks one.
	Case = Folder{
		Name:     "case",
		Marked:   map[string]Mark{"timeseries.csv": has()},
		Unmarked: []string{"meta.json", "interventions.json", "network.csv"},
	}
)

var (
	chart           = firstLineHas(`<svg viewBox="0 0 `, `role="img"`, "<desc>")
	ledgerLog       = firstLineHas(`"holdout-pwm-ledger"`)
	archiveManifest = has("PVU-BS 1.0 archive")
)

func tables(names ...string) []string {
	for i, name := range names {
		names[i] = "tables/" + name + ".csv"
	}
	return names
}

func begins(text string) Mark {
	return func(head []byte) bool { return bytes.HasPrefix(head, []byte(text)) }
}

// has marks a file that holds all of the texts.
func has(texts ...string) Mark {
	return func(head []byte) bool {
		for _, text := range texts {
			if !bytes.Contains(head, []byte(text)) {
				return false
			}
		}
		return true
	}
}

func firstLineHas(texts ...string) Mark {
	return func(head []byte) bool {
		line, _, _ := bytes.Cut(head, []byte("\n"))
		return has(texts...)(line)
	}
}
