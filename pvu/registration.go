package pvu

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/jsondiff"
	"github.com/holdout/holdout/pvu/internal/texthash"
)

const (
	registrationFormat  = "PVU-BS 1.0 pre-registration"
	registrationVersion = 1
)

// A Registration is a pre-registration (§3): what will be tested, and how,
// written down before the test parts are opened.
type Registration struct {
	// ID is a hash of the file that white space and line ends do not change.
	ID string
	By string
	// Config holds the frozen settings. Extra baselines are frozen by name only.
	Config Config
	// Attainable is the highest level that a run could still earn, if the
	// model were good enough and, for Gold, replicated.
	Attainable Level
	// Blockers are the criteria that rule out the levels above it.
	Blockers []Criterion
	// Warnings are set by [Register] alone.
	Warnings []forecast.Warning

	file registrationFile
	data []byte
}

// A registrationFile is the stored form. People and programs read the same
// fields, so the text cannot say one thing while another is checked.
type registrationFile struct {
	FormatVersion  int         `json:"format_version"`
	Format         string      `json:"format"`
	By             string      `json:"registered_by"`
	Hypothesis     string      `json:"hypothesis"`
	AnalysisPlan   []string    `json:"analysis_plan"`
	ExclusionRule  string      `json:"exclusion_rule"`
	Attainable     Level       `json:"highest_attainable_level"`
	Blockers       []Criterion `json:"blockers"`
	Config         Config      `json:"config"`
	ExtraBaselines []string    `json:"extra_baselines"`
	Model          modelPin    `json:"model"`
	// Sources are the files and folders whose Go code is among the model's files.
	Sources []string  `json:"sources"`
	Log     logPin    `json:"run_log"`
	Cases   []casePin `json:"cases"`
}

// A logPin names the run log, and the entries that it may never lose.
type logPin struct {
	Path    string   `json:"path"`
	Entries []string `json:"entries"`
}

// ReadRegistration reads a file that [Register] wrote. It does not ask git about it.
func ReadRegistration(path string) (*Registration, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the registration: %w", err)
	}
	return decodeRegistration(data, path)
}

func decodeRegistration(data []byte, name string) (*Registration, error) {
	data = withoutBOM(data)
	if err := strictjson.CheckVersion(data, "the registration "+name, registrationVersion); err != nil {
		return nil, err
	}
	// Settings that a later release adds keep their defaults.
	file := registrationFile{Config: DefaultConfig()}
	if err := strictjson.Unmarshal(data, &file); err != nil {
		return nil, invalid.Errorf("the registration %s is damaged (%v): restore it from git", name, err)
	}
	if file.Format != registrationFormat || len(file.Cases) == 0 || file.Log.Path == "" {
		return nil, invalid.Errorf("%s is not a registration: name the file that pvu-register wrote", name)
	}
	compact := jsontext.Value(slices.Clone(data))
	if err := compact.Compact(); err != nil {
		return nil, err
	}
	return &Registration{
		ID: texthash.Sum(compact), By: file.By, Config: file.Config, Attainable: file.Attainable, Blockers: file.Blockers,
		file: file, data: []byte(strings.ReplaceAll(string(data), "\r\n", "\n")),
	}, nil
}

// committedAs returns the registration's name in repo, unless the commit that
// is checked out lacks it or has another version.
func (r *Registration) committedAs(ctx context.Context, repo *gitrepo.Repo, path string) (string, error) {
	name, _ := repo.Rel(path)
	data, found, err := repo.Committed(ctx, name)
	if err != nil {
		return "", err
	}
	if !found {
		return "", invalid.Errorf("the registration %s is not committed, and §3 needs it in git before a test part is opened: git add and git commit it", path)
	}
	if committed, err := decodeRegistration(data, name); err != nil || committed.ID != r.ID {
		return "", invalid.Errorf("the registration %s has changed since it was committed: commit the change, or undo it with git restore", path)
	}
	return name, nil
}

// compareSettings says how a run's configuration departs from the registered one.
func (r *Registration) compareSettings(cfg Config, extraBaselines []string) []Difference {
	differences := compareValues("setting", r.Config, cfg.settings())
	if !slices.Equal(r.file.ExtraBaselines, extraBaselines) {
		differences = append(differences, Difference{"extra baselines", fmt.Sprintf("registered %q, now %q", r.file.ExtraBaselines, extraBaselines)})
	}
	return differences
}

func (r *Registration) compareModel(model modelPin) []Difference {
	if model.digest() == r.file.Model.digest() {
		return nil
	}
	if was := r.file.Model; was.Kind != model.Kind {
		return []Difference{{"model", fmt.Sprintf("registered %q (%s), now %q (%s): name the model as you did to register it", was.Name, was.Kind.inWords(), model.Name, model.Kind.inWords())}}
	}
	return compareValues("model", r.file.Model, model)
}

func compareValues[T Config | modelPin](what string, registered, now T) []Difference {
	// Both types hold only what JSON can express.
	before, _ := strictjson.MarshalLine(registered)
	after, _ := strictjson.MarshalLine(now)
	changes, err := jsondiff.Compare(before, after, jsondiff.Options{Keys: []string{"name"}})
	if err != nil {
		return []Difference{{what, err.Error()}}
	}
	var differences []Difference
	for _, change := range changes {
		message := fmt.Sprintf("registered %s, now %s", change.Old, change.New)
		file, edited := strings.CutSuffix(change.Path, ".sha256")
		if edited {
			message = "the file has changed"
		}
		differences = append(differences, Difference{what + " " + file, message})
	}
	return differences
}
