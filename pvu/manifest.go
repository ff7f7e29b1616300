package pvu

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

const (
	manifestFormat = "PVU-BS 1.0 archive"
	// The manifest has no version 2.
	manifestVersion = 3
)

// A manifest says how an archive was made (§7), and hashes its inputs and
// files. It is the only file that a rerun does not give byte for byte.
type manifest struct {
	FormatVersion int              `json:"format_version"`
	Format        string           `json:"format"`
	RunID         string           `json:"run_id"`
	RunKind       RunKind          `json:"run_kind"`
	Created       time.Time        `json:"created"`
	Seed          uint64           `json:"seed"`
	Git           *gitState        `json:"git"`
	Build         buildState       `json:"build"`
	Registration  *registrationRef `json:"registration"`
	Model         modelPin         `json:"model"`
	// IgnoredCode is what the model seems to use and git ignores, so that it is not pinned.
	IgnoredCode []string     `json:"ignored_code,omitempty"`
	LLM         *llmRef      `json:"llm"`
	Environment *environment `json:"environment,omitempty"`
	Files       []filePin    `json:"files"`
	Cases       []casePin    `json:"cases"`
	// Scored lets the cases of a registered run be told from those of its replication.
	Scored []runlog.Part `json:"scored,omitempty"`
}

type gitState struct {
	Commit string `json:"commit"`
	Dirty  bool   `json:"dirty"`
}

type buildState struct {
	Go       string `json:"go"`
	Platform string `json:"platform"`
	// Git is the stamp of the program that ran, which need not come from the study's repository.
	Git     *gitState       `json:"git"`
	Modules []moduleVersion `json:"modules"`
}

type moduleVersion struct {
	Path    string `json:"path"`
	Version string `json:"version"`
	Sum     string `json:"sum,omitempty"`
}

type registrationRef struct {
	ID     string `json:"id"`
	Path   string `json:"path"`
	Commit string `json:"commit"`
}

type llmRef struct {
	Provider    string      `json:"provider"`
	Model       string      `json:"model"`
	Temperature string      `json:"temperature"`
	Served      []servedRef `json:"served,omitempty"`
}

type servedRef struct {
	Model            string `json:"model"`
	Provider         string `json:"provider"`
	Replies          int    `json:"replies"`
	PromptTokens     int    `json:"prompt_tokens"`
	CompletionTokens int    `json:"completion_tokens"`
}

// describe fills in the manifest, before the run itself changes the work tree.
func (r *runner) describe(ctx context.Context) error {
	m, repo := &r.manifest, r.log.Repo
	out, err := filepath.Abs(r.opts.Out)
	if err != nil {
		return err
	}
	m.FormatVersion, m.Format = manifestVersion, manifestFormat
	m.RunID, m.Seed, m.Build = filepath.Base(out), r.plan.cfg.Seed, currentBuild()
	m.Git = m.Build.Git
	if repo != nil {
		m.Git = new(gitState)
		log, _ := repo.Rel(r.log.Path) // an earlier run, such as a family member's, has added to it
		if m.Git.Commit, m.Git.Dirty, err = repo.State(ctx, log); err != nil {
			return err
		}
	}
	if m.Model, m.IgnoredCode, err = pinModel(ctx, r.model, r.sources()); err != nil {
		return err
	}
	if repo != nil && len(m.Model.Files)+len(r.sources().roots) > 0 {
		if r.uncommitted, err = repo.Uncommitted(ctx); err != nil {
			return err
		}
		isUncommitted := func(f filePin) bool { return slices.Contains(r.uncommitted, f.Name) }
		m.Git.Dirty = m.Git.Dirty || slices.ContainsFunc(m.Model.Files, isUncommitted)
	}
	if m.Model.LLM {
		m.LLM = &llmRef{Provider: m.Model.setting("provider"), Model: m.Model.setting("model"), Temperature: m.Model.setting("temperature")}
	}
	m.Cases, err = r.plan.pinCases(ctx)
	if r.registration != nil && !r.registration.pinsWholeCases() {
		m.dropVersion3Pins()
	}
	return err
}

// dropVersion3Pins leaves what an older registration can be compared with.
func (m *manifest) dropVersion3Pins() {
	m.Model.Settings = slices.DeleteFunc(m.Model.Settings, func(s settingPin) bool { return m.Model.LLM && s.Name == cutoffSetting })
	for i := range m.Cases {
		m.Cases[i].Network, m.Cases[i].Context = "", ""
	}
}

func currentBuild() buildState {
	build := buildState{Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return build
	}
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		used := cmp.Or(module.Replace, module)
		build.Modules = append(build.Modules, moduleVersion{module.Path, used.Version, used.Sum})
	}
	var stamp gitState
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			stamp.Commit, build.Git = setting.Value, &stamp
		case "vcs.modified":
			stamp.Dirty = setting.Value == "true"
		}
	}
	return build
}

func decodeManifest(data []byte, path string) (*manifest, error) {
	var m manifest
	if err := decodeStored(withoutBOM(data), "the archive's manifest "+path, manifestVersion, &m); err != nil {
		return nil, err
	}
	if m.Format != manifestFormat || (m.RunKind == RunRegistered) != (m.Registration != nil) {
		return nil, invalid.Errorf("%s is not the manifest of a PVU archive: restore it as holdout wrote it", path)
	}
	for _, file := range m.Files {
		if !filepath.IsLocal(filepath.FromSlash(file.Name)) {
			return nil, invalid.Errorf("%s lists %q, which lies outside the archive: restore it as holdout wrote it", path, file.Name)
		}
	}
	return &m, nil
}
