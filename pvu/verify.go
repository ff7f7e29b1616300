package pvu

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
)

// VerifyOptions are the options of [Verify].
type VerifyOptions struct {
	// Dir is a folder of the git work tree whose run log vouches for a
	// registered archive. The default is the archive's own folder.
	Dir string
	// Workers is the number of goroutines; 0 means all cores.
	Workers  int
	Progress forecast.Progress
}

// A Verification is what [Verify] found.
type Verification struct {
	// Claim is what the archive says, except that any difference makes its Level [NoLevel].
	Claim
	Differences []Difference `json:"differences"`
	// Warnings say what could not be checked, and what changed harmlessly.
	Warnings []forecast.Warning `json:"warnings"`
}

// OK reports whether the archive passed.
func (v *Verification) OK() bool { return len(v.Differences) == 0 }

func (v *Verification) differ(where, format string, args ...any) {
	v.Differences = append(v.Differences, Difference{where, fmt.Sprintf(format, args...)})
}

func (v *Verification) warn(code, format string, args ...any) {
	v.Warnings = append(v.Warnings, forecast.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

// Verify checks the archive in dir against the cases that it was made from. It
// checks the hashes, recomputes every figure and the level from the archived
// forecasts, and sets a registered run against its registration and the run
// log. It needs no model, and writes nothing.
//
// What differs is in the [Verification]. An error means that dir is no archive
// that this release can read.
func Verify(ctx context.Context, cases []forecast.Case, dir string, opts VerifyOptions) (*Verification, error) {
	a, err := openArchive(dir)
	if err != nil {
		return nil, err
	}
	v, err := a.verify(ctx, cases, opts)
	if err == nil && !v.OK() {
		v.Level = NoLevel
	}
	return v, err
}

// A verifier takes one archive through its checks.
type verifier struct {
	*archive
	*Verification
	cfg   Config
	model Identity
	// registration is nil unless the archive holds one that can be read.
	registration *Registration
	plan         *plan
}

func (a *archive) verify(ctx context.Context, cases []forecast.Case, opts VerifyOptions) (*Verification, error) {
	v, complete, err := a.readRecords()
	if err != nil {
		return nil, err
	}
	if !complete {
		return v.Verification, nil
	}
	v.cfg.Workers, v.cfg.Progress = opts.Workers, opts.Progress
	if v.plan, err = newPlan(cases, v.cfg); err != nil {
		return nil, err
	}
	pins, err := v.plan.pinCases(ctx)
	if err != nil {
		return nil, err
	}
	changed, amended := compareCases(a.manifest.Cases, pins)
	v.Differences = append(v.Differences, changed...)
	if len(changed) > 0 && changed[0].Where == allCases {
		return v.Verification, nil
	}
	if len(amended) > 0 {
		v.warn("metadata_amended", "descriptive metadata has changed since the run, which affects no figure: %s", wording.Quoted(amended))
	}
	if a.forecasts, err = decodeForecasts(v.plan, a.files[forecastsName]); err != nil {
		v.differ(forecastsName, "no figure can be recomputed: %v", err)
		return v.Verification, nil
	}
	if err := v.recompute(ctx); err != nil {
		return nil, err
	}
	if v.registration != nil {
		err = v.checkLog(ctx, opts.Dir)
	}
	return v.Verification, err
}

// verifyRecords makes the checks that need no cases.
func (a *archive) verifyRecords() (*Verification, error) {
	v, _, err := a.readRecords()
	if err != nil {
		return nil, err
	}
	return v.Verification, nil
}

// readRecords sets the archive's files against each other, and reports whether
// enough of them can be read to recompute the figures.
func (a *archive) readRecords() (v *verifier, complete bool, err error) {
	v = &verifier{archive: a, Verification: &Verification{Differences: slices.Clone(a.altered)}}
	added, err := unlisted(a.dir, a.manifest)
	if err != nil {
		return nil, false, err
	}
	if len(added) > 0 {
		v.warn("files_added", "these files are no part of the archive, and were not checked: %s", wording.Quoted(added))
	}
	if !v.hasFiles() {
		return v, false, nil
	}
	var summary struct {
		FormatVersion int `json:"format_version"`
		Claim
		Model Identity `json:"model"`
	}
	if err := strictjson.Unmarshal(a.files[summaryName], &summary); err != nil {
		v.differ(summaryName, "it cannot be read: %v", err)
		return v, false, nil
	}
	if summary.FormatVersion > resultVersion {
		return nil, false, strictjson.CheckVersion(a.files[summaryName], "the archive's "+summaryName, resultVersion)
	}
	a.claim, v.Claim, v.model = summary.Claim, summary.Claim, summary.Model
	if v.cfg, err = decodeConfig(a.files[configName], configName); err != nil {
		v.differ(configName, "it cannot be read: %v", err)
		return v, false, nil
	}
	v.checkManifest()
	if a.manifest.RunKind == RunRegistered {
		v.checkRegistration()
	}
	return v, true, nil
}

func (v *verifier) hasFiles() bool {
	needed := []string{configName, forecastsName, metricsName, summaryName}
	if v.manifest.RunKind == RunRegistered {
		needed = append(needed, registrationName)
	}
	complete := true
	for _, name := range needed {
		if _, ok := v.files[name]; !ok {
			complete = false
			if !slices.ContainsFunc(v.altered, func(d Difference) bool { return d.Where == name }) {
				v.differ(manifestName, "it does not list %s", name)
			}
		}
	}
	return complete
}

func (v *verifier) checkManifest() {
	m := v.manifest
	if m.RunKind != v.RunKind || (m.RunKind == RunRehearsal) != v.cfg.Rehearsal {
		v.differ(manifestName, "its kind of run, %s, is not that of %s and %s", m.RunKind, summaryName, configName)
	}
	if m.Seed != v.cfg.Seed {
		v.differ(manifestName, "its seed is %d, and that of %s is %d", m.Seed, configName, v.cfg.Seed)
	}
	if m.Model.Kind != v.model.Kind || m.Model.LLM != v.model.LLM {
		v.differ(manifestName, "its kind of model is not that of %s", summaryName)
	}
}
