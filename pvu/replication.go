package pvu

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

// checkReplication judges the offered archive. One that does not count is
// reported, and only one that cannot be read is an error.
func (r *runner) checkReplication(ctx context.Context) error {
	if r.opts.Replication == "" {
		return nil
	}
	theirs, err := openArchive(r.opts.Replication)
	if err != nil {
		return fmt.Errorf("the replication: %w", err)
	}
	recompute := len(r.opts.ReplicationCases) > 0
	var v *Verification
	if recompute {
		v, err = theirs.verify(ctx, r.opts.ReplicationCases, VerifyOptions{Workers: r.plan.cfg.Workers})
	} else {
		v, err = theirs.verifyRecords()
	}
	if err != nil {
		return fmt.Errorf("the replication: %w", err)
	}
	r.replication = &Replication{
		RegistrationID: v.RegistrationID, By: v.RegisteredBy, Level: v.Level, Recomputed: recompute,
		Problems: r.replicationProblems(theirs.manifest, v),
	}
	return nil
}

func (r *runner) replicationProblems(theirs *manifest, v *Verification) []string {
	var problems []string
	note := func(holds bool, problem string) {
		if holds {
			problems = append(problems, problem)
		}
	}
	if !v.OK() {
		problems = append(problems, "its archive does not verify ("+v.Differences[0].String()+")")
	}
	if theirs.RunKind != RunRegistered {
		return append(problems, "it is not registered")
	}
	ours := r.registration.By
	note(len(v.Leaks) > 0, "it is not clean")
	note(v.Level < Silver, fmt.Sprintf("its level is %v", v.Level))
	note(ours == "" || v.RegisteredBy == "", "one of the two registrations names nobody")
	note(ours != "" && strings.EqualFold(strings.Join(strings.Fields(ours), " "), strings.Join(strings.Fields(v.RegisteredBy), " ")), "the same person registered it")
	note(theirs.Model.digest() != r.manifest.Model.digest(), "it tested another model")
	shared := r.casesSharedWith(theirs.Scored)
	note(len(shared) > 0, "it shares cases with this run ("+wording.Quoted(shared)+")")
	return problems
}

func (r *runner) casesSharedWith(parts []runlog.Part) []string {
	series := r.plan.scoredSeries()
	for i := range series {
		series[i].From = 0 // any stretch of the same series makes it the same case
	}
	index, shared := runlog.NewIndex(series), map[string]bool{}
	for _, part := range parts {
		for i := range index.Exposed(part) {
			shared[series[i].ID] = true
		}
	}
	return slices.Sorted(maps.Keys(shared))
}
