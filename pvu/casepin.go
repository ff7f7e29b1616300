package pvu

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
)

// A casePin fixes a case without showing a value. Its hashes are of the parsed
// case, so the way that its files are saved does not matter.
type casePin struct {
	ID        string `json:"case"`
	ClusterID string `json:"cluster_id,omitempty"`
	NTrain    int    `json:"n_train"`
	NTest     int    `json:"n_test"`
	Excluded  bool   `json:"excluded,omitzero"`
	// MissingMetadata are the fields of §9 that the case lacked.
	MissingMetadata []string `json:"missing_metadata,omitempty"`
	Training        string   `json:"training_sha256"`
	Test            string   `json:"test_sha256"`
	Grouping        string   `json:"grouping_sha256"`
	Description     string   `json:"description_sha256"`
}

func (p *plan) pinCases(ctx context.Context) ([]casePin, error) {
	pins := make([]casePin, len(p.cases))
	scratch := make([]hasher, parallel.Workers(p.cfg.Workers))
	return pins, parallel.For(ctx, len(pins), len(scratch), func(worker, i int) error {
		c, h := &p.cases[i], &scratch[worker]
		pins[i] = casePin{
			ID: c.ID, ClusterID: c.ClusterID, NTrain: c.nTrain, NTest: c.nTest(), Excluded: c.skipped(),
			MissingMetadata: missingMetadata(c.Case),
			Training:        h.points(c.Series, 0, c.nTrain),
			Test:            h.points(c.Series, c.nTrain, len(c.Values)),
			Grouping:        h.grouping(c.Case),
			Description:     h.description(c.Case),
		}
		return nil
	})
}

// missingMetadata lists the fields of §9 that c lacks. The note and the cluster may be empty.
func missingMetadata(c forecast.Case) []string {
	missing := slices.Clone(c.Absent)
	for _, field := range [][2]string{{"domain", c.Domain}, {"source", c.Source}, {"license", c.License}} {
		if strings.TrimSpace(field[1]) == "" {
			missing = append(missing, field[0])
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// allCases is the place of the one difference of cases that are another study's.
const allCases = "cases"

// compareCases sets the cases of a run beside those pinned earlier. It returns
// what differs, and the amendments, which are changes that affect no figure.
func compareCases(pinned, now []casePin) (differences []Difference, amendments []string) {
	unseen := make(map[string]casePin, len(now))
	for _, c := range now {
		unseen[c.ID] = c
	}
	if len(pinned) > 0 && !slices.ContainsFunc(pinned, func(c casePin) bool { return unseen[c.ID].ID != "" }) {
		return []Difference{{allCases, fmt.Sprintf("none is among the %s recorded, such as %q: name the folder that holds those", wording.Count(len(pinned), "case"), pinned[0].ID)}}, nil
	}
	differ := func(id, message string) {
		differences = append(differences, Difference{"case " + id, message})
	}
	for _, was := range pinned {
		c, ok := unseen[was.ID]
		delete(unseen, was.ID)
		if !ok {
			differ(was.ID, "it is missing")
			continue
		}
		if c.Training != was.Training {
			differ(c.ID, "its training part has changed")
		}
		if c.Test != was.Test {
			differ(c.ID, "its test part has changed")
		}
		if c.Grouping != was.Grouping {
			differ(c.ID, "its grouping has changed (cluster_id, population, platform, shocks, network, or whether it is synthetic)")
		}
		if c.Description != was.Description {
			amendments = append(amendments, c.ID)
		}
	}
	for _, c := range now {
		if _, added := unseen[c.ID]; added {
			differ(c.ID, "it has been added")
		}
	}
	return differences, amendments
}
