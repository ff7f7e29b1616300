package pvu

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

const warnHistoryUnchecked = "history_unchecked"

// checkRegistration sets the archive against the registration that it holds.
func (v *verifier) checkRegistration() {
	r, err := decodeRegistration(v.files[registrationName], registrationName)
	if err != nil {
		v.differ(registrationName, "%v", err)
		return
	}
	v.registration = r
	if r.ID != v.manifest.Registration.ID || r.ID != v.RegistrationID || r.By != v.RegisteredBy {
		v.differ(registrationName, "it is not the registration that the run names")
	}
	cases, _ := compareCases(r.file.Cases, v.manifest.Cases)
	for _, d := range slices.Concat(r.compareSettings(v.cfg, r.file.ExtraBaselines), r.compareModel(v.manifest.Model), cases) {
		v.differ(registrationName+", "+d.Where, "%s", d.Message)
	}
	if v.Level == Gold && v.Replication != nil {
		v.warn("replication_unchecked", "Gold rests on a replication by %s, whose archive is no part of this one: verify that archive too", v.Replication.By)
	}
	if v.cfg.WalkForward > 0 && v.manifest.Model.LLM && len(v.Leaks) == 0 {
		v.differ(summaryName, "it names no leak, though a language model was walked forward")
	}
}

// checkLog asks the study's repository whether the run was as clean as it says.
// The archive cannot show that by itself.
func (v *verifier) checkLog(ctx context.Context, dir string) error {
	const advice = "so that the run was clean rests on the archive's word: verify it in a full clone of the study's repository"
	repo, err := gitrepo.Find(ctx, cmp.Or(dir, v.dir))
	if errors.Is(err, gitrepo.ErrNotFound) {
		v.warn(warnHistoryUnchecked, "there is no git repository here, %s", advice)
		return nil
	}
	if err != nil {
		v.warn(warnHistoryUnchecked, "git failed (%v), %s", err, advice)
		return ctx.Err()
	}
	ref := v.manifest.Registration
	_, notCommitted := v.registration.committedAs(ctx, repo, repo.Abs(ref.Path))
	log := runlog.Log{Path: repo.Abs(runlog.FileName), Repo: repo}
	if pinned := v.registration.file.Log.Path; filepath.IsLocal(pinned) {
		log.Path = repo.Abs(pinned)
	}
	entries, err := log.Entries(ctx)
	if err != nil {
		return err
	}
	judge, err := newLeakJudge(v.plan, v.manifest.Model, ref.ID)
	if err != nil {
		return err
	}
	logged := slices.ContainsFunc(entries, judge.owns)
	if notCommitted != nil && !logged {
		v.warn(warnHistoryUnchecked, "this repository has neither the registration nor its run, %s", advice)
		return nil
	}
	if notCommitted != nil {
		v.warn("registration_moved", "the commit that is checked out does not have the registration as %s; the run found it in commit %s", ref.Path, ref.Commit)
	}
	v.checkVerdict(judge.judge(entries, v.forecasts.sketch()), logged)
	return nil
}

func (v *verifier) checkVerdict(verdict leakVerdict, logged bool) {
	log := v.registration.file.Log.Path
	switch {
	case verdict.original == nil && logged:
		v.differ(log, "no run of this registration gave the archived forecasts")
	case len(verdict.leaks) > 0 && len(v.Leaks) == 0:
		v.differ(log, "the archive says that the run was clean, but it broke §3.%d. %s", verdict.leaks[0].Rule, verdict.leaks[0].Message)
	case verdict.original == nil:
		v.warn(warnHistoryUnchecked, "the run log %s does not have this run, so that it was clean rests on the archive's word: ask for the log to be committed", log)
	}
}
