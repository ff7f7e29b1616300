package casefmt

import (
	"fmt"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/wording"
)

// A topic is a kind of warning. Its text has one %s, for where it applies.
type topic struct{ code, text string }

var (
	unsortedRows     = &topic{"unsorted_rows", "Rows were not in date order and were sorted (%s)."}
	repeatedRows     = &topic{"repeated_rows", "Rows that repeat another exactly count once (%s)."}
	droppedRows      = &topic{"dropped_rows", "Rows with a missing value were dropped, as asked (%s)."}
	irregularSpacing = &topic{"irregular_spacing", "Dates are unevenly spaced, so steps and horizons count observations, not days (%s)."}
	skippedColumn    = &topic{"skipped_column", "Columns were left out (%s)."}
	maybeCutShort    = &topic{"maybe_cut_short", "The last number has fewer decimals than every other and no line end, so check that the file was not cut short (%s)."}
	missingMetadata  = &topic{"missing_metadata", "meta.json lacks fields that PVU-BS §9 requires, and a level cannot be claimed without them (%s)."}
	nullLikeCluster  = &topic{"null_like_cluster", "A cluster_id is text that reads like no value, yet it groups cases as any id does; write null for no cluster (%s)."}
	skippedFolder    = &topic{"skipped_folder", "Folders with none of a case's files were not read (%s)."}
	networkLayout    = &topic{"network_layout", "Check that network.csv was read as meant; the header source,target, or node alone, leaves no doubt (%s)."}
	similarNodes     = &topic{"similar_nodes", "Nodes that differ only in letter case or punctuation count as different members (%s)."}
	stepNumbers      = &topic{"step_numbers", "Large whole numbers were read as step numbers; if they are serial dates or Unix times, only their order counts (%s)."}
	skippedFile      = &topic{"skipped_file", "Files that are named almost like those of a case were not read; rename them if they should be (%s)."}
	unweighted       = &topic{"unweighted", "No column is named weight, so every opinion counts alike; rename the column if one of these holds weights (%s)."}
)

// A remark is one occasion for a warning.
type remark struct {
	topic *topic
	// subject is the case, where several are read together.
	subject, detail string
}

// warnings makes one warning of each topic, so that a thousand cases saved
// alike do not bury the rest.
func warnings(remarks []remark) []forecast.Warning {
	var topics []*topic
	places := map[*topic][]string{}
	for _, r := range remarks {
		if !slices.Contains(topics, r.topic) {
			topics = append(topics, r.topic)
		}
		place := shorten(r.subject)
		if place != "" && r.detail != "" {
			place += ": "
		}
		places[r.topic] = append(places[r.topic], plaintext.Terminal(place+r.detail))
	}
	var all []forecast.Warning
	for _, t := range topics {
		all = append(all, forecast.Warning{Code: t.code, Message: fmt.Sprintf(t.text, wording.List(places[t], "; ", 8))})
	}
	return all
}
