package pvu

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/runlog"
	"github.com/holdout/holdout/pvu/internal/texthash"
)

// ErrRefused is matched by the error of a run that its registration does not
// allow: the file is not committed, the cases, settings, model or log differ
// from it, or the clone lacks part of the log's history. No test part was opened.
// The error matches [forecast.ErrInvalid] too.
var ErrRefused = errors.New("the registration does not allow this run")

type refusal struct{ cause error }

func (e refusal) Error() string   { return e.cause.Error() }
func (e refusal) Unwrap() []error { return []error{e.cause, ErrRefused} }

// refusing adds ErrRefused to the errors of check that blame the input, and not to failures of git or the disk.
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
	// A registration is untrusted input, and must not cause a write outside the work tree.
	_, inside := repo.Rel(r.log.Path)
	inGitDir := strings.HasPrefix(strings.ToLower(filepath.Clean(pinned)), ".git"+string(filepath.Separator))
	if !inside || !filepath.IsLocal(pinned) || inGitDir {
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
	differences, err := r.checkModel(ctx)
	if err != nil {
		return err
	}
	differences = append(registered.compareSettings(r.plan.cfg, namesOf(r.plan.cfg.ExtraBaselines)), differences...)
	// Under another split every case would differ too, and hide the cause.
	if r.plan.cfg.TrainRatio == registered.Config.TrainRatio {
		var changed []Difference
		changed, r.claim.Amendments = compareCases(registered.file.Cases, r.manifest.Cases)
		differences = append(differences, changed...)
	}
	if !registered.pinsWholeCases() {
		for _, id := range r.claim.Amendments {
			const message = "its meta.json has changed, and a registration before version 3 cannot show that the domain has not"
			differences = append(differences, Difference{Where: "case " + id, Message: message})
		}
	}
	if len(differences) > 0 {
		return invalid.Errorf("the run differs from the registration %s:\n%s\nNo test part was opened. "+
			"Undo the change or, if none has been opened yet, register again",
			r.opts.Registration, listDifferences(differences))
	}
	if changed := where(r.uncommitted, r.sources().covers); len(changed) > 0 {
		return invalid.Errorf("the model's sources are not committed (%s): commit them with the registration", wording.Quoted(changed))
	}
	return r.checkLog(ctx)
}

// checkLog refuses a log that could hide an earlier look, and takes the run's family from it.
func (r *runner) checkLog(ctx context.Context) error {
	known, unseen, err := r.log.Entries(ctx)
	if err != nil {
		return err
	}
	if unseen != "" {
		return invalid.Errorf("no test part was opened, because an earlier look at them could be hidden: %s", unseen)
	}
	pin := r.registration.file.Log
	if lost := without(pin.Entries, mapped(known, func(e *runlog.Entry) string { return e.ID })); len(lost) > 0 {
		return invalid.Errorf("the run log %s has lost or changed %d of the %d entries that it had at registration: "+
			"restore it, or ask whoever registered to commit it", pin.Path, len(lost), len(pin.Entries))
	}
	r.checker = newLeakChecker(r.plan, r.manifest.Model, r.registration.ID)
	return r.findFamily(ctx, known)
}

// checkModel hashes the files that the registration lists. The model may declare
// no other, and any that it is found to use must be as the registration's commit has it.
func (r *runner) checkModel(ctx context.Context) ([]Difference, error) {
	was, now, repo := r.registration.file.Model, &r.manifest.Model, r.log.Repo
	var listed []string
	for _, file := range was.Files {
		if _, kept := now.has(file); !kept && filepath.IsLocal(file.Name) && isFile(repo.Abs(file.Name)) {
			listed = append(listed, repo.Abs(file.Name))
		}
	}
	if err := now.addFiles(repo, listed); err != nil {
		return nil, err
	}
	differences, declared := compareModels(was, *now), identify(r.model).Files
	for _, file := range was.unlisted(*now) {
		data, found, err := repo.Committed(ctx, r.manifest.Registration.Commit, file.Name)
		if err != nil {
			return nil, err
		}
		sameFile := func(path string) bool { return portableName(repo, path) == file.Name }
		if !found || slices.ContainsFunc(declared, sameFile) {
			differences = append(differences, file.differs(fileAdded))
		} else if texthash.Sum(data) != file.SHA256 {
			differences = append(differences, file.differs("the file has changed since the registration was committed"))
		}
	}
	return differences, nil
}

// sources are those of the registration. An unregistered run has none.
func (r *runner) sources() sourceRule {
	return newSourceRule(r.log.Repo, r.model, cmp.Or(r.registration, new(Registration)).file.Sources)
}

// openArchived verifies the archive that a reproduction is to be checked against.
func (r *runner) openArchived(ctx context.Context) (err error) {
	r.archived, err = verifyArchive(ctx, r.opts.Out, r.cases, false, VerifyOptions{Workers: r.plan.cfg.Workers})
	if err == nil && !r.archived.OK() {
		return invalid.Errorf("the registered archive %s does not verify:\n%s\nIt is never replaced: restore it, or choose another output folder",
			r.opts.Out, listDifferences(r.archived.Differences))
	}
	return err
}

// refuseUndeclared stops a registered model from calling an adapter that the
// registration does not pin. A command passes if it has files, all among the sources.
func (r *runner) refuseUndeclared(adapter Identity) error {
	unpinned := func(path string) bool {
		digest, _ := texthash.File(path) // a file that cannot be read matches none
		return !slices.ContainsFunc(r.manifest.Model.Files, func(f filePin) bool { return f.SHA256 == digest })
	}
	pinned := len(adapter.Files) > 0 && !slices.ContainsFunc(adapter.Files, unpinned)
	hidesLLM := adapter.LLM && !r.manifest.Model.LLM
	if adapter.Kind == KindCommand && pinned && !hidesLLM {
		return nil
	}
	err := invalid.Errorf("it calls %s, %q, that the registration does not pin: %s, and register again", adapter.Kind.inWords(), adapter.Name, addUnwrap)
	return stoppingError{err, 1}
}
