package pvu

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/texthash"
)

// A modelPin is an [Identity] in a form that holds on another machine: files
// by their hashes, and paths relative to the work tree.
type modelPin struct {
	Name       string    `json:"name"`
	Kind       ModelKind `json:"kind"`
	Version    string    `json:"version"`
	Settings   []Setting `json:"settings"`
	Prompt     string    `json:"prompt"`
	LLM        bool      `json:"llm"`
	Stochastic bool      `json:"stochastic"`
	Files      []filePin `json:"files"`
}

type filePin struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// pinModel hashes the model's own files, and the given sources of repo, which may be nil.
func pinModel(model forecast.SeriesForecaster, repo *gitrepo.Repo, sources []string) (modelPin, error) {
	id := identify(model)
	if command, ok := model.(*commandModel); ok {
		id = command.identityWith(func(path string) string { return portableName(repo, path) })
	}
	portable := func(text string) string {
		if repo != nil {
			text = strings.ReplaceAll(text, repo.Top+string(filepath.Separator), "")
		}
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	pin := modelPin{Name: portable(id.Name), Kind: id.Kind, Version: id.Version, Prompt: portable(id.Prompt), LLM: id.LLM, Stochastic: id.Stochastic}
	for _, setting := range id.Settings {
		pin.Settings = append(pin.Settings, Setting{setting.Name, portable(setting.Value)})
	}
	paths := slices.Clone(id.Files)
	for _, name := range sources {
		paths = append(paths, repo.Abs(name))
	}
	for _, path := range paths {
		digest, err := texthash.File(path)
		if err != nil {
			return pin, fmt.Errorf("cannot read a file of the model: %w", err)
		}
		pin.Files = append(pin.Files, filePin{portableName(repo, path), digest})
	}
	slices.SortFunc(pin.Files, func(a, b filePin) int { return strings.Compare(a.Name+"\x00"+a.SHA256, b.Name+"\x00"+b.SHA256) })
	pin.Files = slices.Compact(pin.Files)
	return pin, nil
}

func portableName(repo *gitrepo.Repo, path string) string {
	if repo != nil {
		if name, inside := repo.Rel(path); inside {
			return name
		}
	}
	return filepath.Base(path)
}

// digest is the same for the same model, wherever its files lie.
func (m modelPin) digest() string {
	if m.Kind == KindCommand {
		m = m.withHashesForPaths()
	}
	var h hasher
	h.texts(m.Name, string(m.Kind), m.Version, m.Prompt, fmt.Sprint(m.LLM, m.Stochastic))
	for _, setting := range m.Settings {
		h.texts(setting.Name, setting.Value)
	}
	var files []string
	for _, file := range m.Files {
		files = append(files, file.SHA256)
	}
	slices.Sort(files)
	h.texts(files...)
	return h.sum()
}

func (m modelPin) setting(name string) string {
	if i := slices.IndexFunc(m.Settings, func(s Setting) bool { return s.Name == name }); i >= 0 {
		return m.Settings[i].Value
	}
	return ""
}

// settingsDigest stands for a configuration in the run log.
func settingsDigest(cfg Config) (string, error) {
	cfg = cfg.settings()
	cfg.IndependenceStatement = ""
	data, err := strictjson.MarshalLine(cfg)
	return texthash.Sum(data), err
}

// definedByGoSources reports whether nothing but the user's Go code says what the model does.
func definedByGoSources(model forecast.SeriesForecaster) bool {
	builtIn := reflect.TypeOf(model) == reflect.TypeOf(baselines.DampedTrend())
	return identify(model).Kind == KindGo && !builtIn
}

// goSources lists the files that are named in roots, and the Go code in the folders there.
func goSources(ctx context.Context, repo *gitrepo.Repo, roots []string) ([]string, error) {
	if len(roots) == 0 {
		return nil, nil
	}
	names, err := repo.Files(ctx, roots...)
	return slices.DeleteFunc(names, func(name string) bool {
		_, err := os.Stat(repo.Abs(name))
		return !isSource(roots, name) || errors.Is(err, fs.ErrNotExist)
	}), err
}

func isSource(roots []string, name string) bool {
	base := path.Base(name)
	return path.Ext(base) == ".go" || base == "go.mod" || base == "go.sum" || slices.Contains(roots, name)
}

// sourceRoots turns [RegisterOptions.Sources] into names of the work tree.
func sourceRoots(ctx context.Context, repo *gitrepo.Repo, model forecast.SeriesForecaster, paths []string) ([]string, error) {
	if len(paths) == 0 && definedByGoSources(model) {
		return []string{"."}, nil
	}
	var roots []string
	for _, path := range paths {
		name, inside := repo.Rel(path)
		if !inside {
			return nil, invalid.Errorf("the source %s lies outside the work tree %s: commit the model beside its registration", path, repo.Top)
		}
		files, err := goSources(ctx, repo, []string{name})
		if err != nil {
			return nil, err
		}
		if len(files) == 0 {
			return nil, invalid.Errorf("the source %s is neither a file nor a folder of Go code that git would commit: check the path and .gitignore", path)
		}
		roots = append(roots, name)
	}
	return roots, nil
}
