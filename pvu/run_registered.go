package pvu

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

// ErrRefused is matched by the error of a run that its registration does not
// allow: the file is not committed, or the cases, settings, model or log differ
// from it. No test part was opened. The error matches [forecast.ErrInvalid] too.
var ErrRefused = errors.New("the registration does not allow this run")

type refusal struct{ cause error }

func (e refusal) Error() string   { return e.cause.Error() }
func (e refusal) Unwrap() []error { return []error{e.cause, ErrRefused} }

// refusing marks what a check finds wrong, as opposed to its failures to find out.
func refusing(check func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		err := check(ctx)
		if errors.Is(err, forecast.ErrInvalid) {
			return refusal{err}
		}
		return err
	}
}

func (r *runner) findRegisteredLog(ctx context.Context) error {
	repo, err := findRegistrationRepo(ctx, r.opts.Registration)
	if err != nil {
		return err
	}
	name, err := r.registration.committedAs(ctx, repo, r.opts.Registration)
	if err != nil {
		return err
	}
	commit, err := repo.LastCommit(ctx, name)
	if err != nil {
		return err
	}
	r.manifest.Registration = &registrationRef{ID: r.registration.ID, Path: name, Commit: commit}
	pinned := r.registration.file.Log.Path
	r.log = runlog.Log{Path: repo.Abs(pinned), Repo: repo}
	// A registration may come from a stranger, and must not direct a write elsewhere.
	if _, inside := repo.Rel(r.log.Path); !inside || !filepath.IsLocal(pinned) || strings.HasPrefix(strings.ToLower(filepath.Clean(pinned)), ".git"+string(filepath.Separator)) {
		return invalid.Errorf("the registration names the run log %s, which is no file of the work tree: register again", pinned)
	}
	if given, _ := repo.Rel(r.opts.Log); r.opts.Log != "" && given != pinned {
		return invalid.Errorf("the registration pins the run log %s, so %s cannot be used: leave the log unset", pinned, r.opts.Log)
	}
	return nil
}

// checkRegistration refuses a run that is not the one registered.
func (r *runner) checkRegistration(ctx context.Context) error {
	registered := r.registration
	differences := slices.Concat(registered.compareSettings(r.plan.cfg, r.plan.cfg.extraBaselineNames()), registered.compareModel(r.manifest.Model))
	// Under another split every case would differ too, and hide the cause.
	if r.plan.cfg.TrainRatio == registered.Config.TrainRatio {
		var changed []Difference
		changed, r.amendments = compareCases(registered.file.Cases, r.manifest.Cases)
		differences = append(differences, changed...)
	}
	if len(differences) > 0 {
		return invalid.Errorf("the run differs from the registration %s:\n%s\nNo test part was opened. Undo the change or, if none has been opened yet, register again",
			r.opts.Registration, listDifferences(differences))
	}
	if err := r.checkSourcesCommitted(ctx); err != nil {
		return err
	}
	var err error
	if r.judge, err = newLeakJudge(r.plan, r.manifest.Model, registered.ID); err != nil {
		return err
	}
	return r.checkLogIntact(ctx)
}

func (r *runner) checkSourcesCommitted(ctx context.Context) error {
	roots := r.registration.file.Sources
	if len(roots) == 0 {
		return nil
	}
	changed, err := r.log.Repo.Uncommitted(ctx, roots...)
	changed = slices.DeleteFunc(changed, func(name string) bool { return !isSource(roots, name) })
	if err == nil && len(changed) > 0 {
		return invalid.Errorf("the model's sources are not committed (%s): commit them with the registration", wording.Quoted(changed))
	}
	return err
}

func (r *runner) checkLogIntact(ctx context.Context) error {
	known, err := r.log.Entries(ctx)
	if err != nil {
		return err
	}
	pin := r.registration.file.Log
	lost := slices.DeleteFunc(slices.Clone(pin.Entries), func(id string) bool {
		return slices.ContainsFunc(known, func(e *runlog.Entry) bool { return e.ID == id })
	})
	if len(lost) > 0 {
		return invalid.Errorf("the run log %s has lost or changed %d of the %d entries that it had at registration: restore it, or ask whoever registered to commit it", pin.Path, len(lost), len(pin.Entries))
	}
	return nil
}

// openArchived verifies the archive that a reproduction is to be checked against.
func (r *runner) openArchived(ctx context.Context) error {
	a, err := openArchive(r.opts.Out)
	if err != nil {
		return err
	}
	v, err := a.verify(ctx, r.cases, VerifyOptions{Workers: r.plan.cfg.Workers})
	if err != nil {
		return err
	}
	if !v.OK() {
		return invalid.Errorf("the registered archive %s does not verify:\n%s\nIt is never replaced: restore it, or choose another output folder", r.opts.Out, listDifferences(v.Differences))
	}
	r.archived = a
	return nil
}

// checkArchived ends a reproduction whose archive is in place.
func (r *runner) checkArchived(result *Result) {
	r.outcome.Checked = true
	was := r.archived.claim
	if len(was.Leaks) > 0 && len(result.Leaks) == 0 {
		// The archive remembers what a log that was never shared has not.
		result.Leaks = was.Leaks
		r.manifest.facts(r.plan, result).award(result)
	}
	if was.Level != result.Level {
		r.notice("archive_not_updated", fmt.Sprintf("the archive %s says level %v and is never replaced: choose another output folder to archive this run's level, %v", r.opts.Out, was.Level, result.Level))
	}
}
