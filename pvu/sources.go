package pvu

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/runlog"
)

// hasUserCode reports whether the model's forecasts depend on the user's Go code, as a wrapper's do.
func hasUserCode(model forecast.SeriesForecaster) bool {
	return len(layers(model)) > 1 || identify(model).Kind == KindGo && !lifecycle.IsBuiltIn(model)
}

// sourceRoots turns [RegisterOptions.Sources] into names of the work tree.
func sourceRoots(ctx context.Context, repo *gitrepo.Repo, model forecast.SeriesForecaster, paths []string) ([]string, error) {
	if len(paths) == 0 && hasUserCode(model) {
		return []string{"."}, nil
	}
	var roots []string
	for _, path := range paths {
		name, inside := repo.Rel(path)
		if !inside {
			return nil, invalid.Errorf("the source %s lies outside the work tree %s: commit the model beside its registration", path, repo.Top)
		}
		files, err := newSourceRule(repo, model, []string{name}).files(ctx)
		if err != nil {
			return nil, err
		}
		if len(files) == 0 {
			return nil, invalid.Errorf("the source %s is neither a file nor a folder of the model's code that git would commit: check the path and .gitignore", path)
		}
		roots = append(roots, name)
	}
	return roots, nil
}

// A sourceRule says which files a registration's sources stand for.
type sourceRule struct {
	// repo may be nil if there are no roots.
	repo    *gitrepo.Repo
	roots   []string
	goModel bool
}

func newSourceRule(repo *gitrepo.Repo, model forecast.SeriesForecaster, roots []string) sourceRule {
	return sourceRule{repo, roots, hasUserCode(model)}
}

func (s sourceRule) covers(name string) bool {
	base := path.Base(name)
	isGo := path.Ext(base) == ".go" || base == "go.mod" || base == "go.sum"
	within := func(root string) bool { return root == "." || strings.HasPrefix(name, root+"/") }
	isModelCode := isGo || !s.goModel && isCode(name)
	return slices.Contains(s.roots, name) || isModelCode && slices.ContainsFunc(s.roots, within)
}

// files returns the paths of the sources.
func (s sourceRule) files(ctx context.Context) (paths []string, err error) {
	if len(s.roots) == 0 {
		return nil, nil
	}
	names, err := s.repo.Files(ctx)
	return where(mapped(where(names, s.covers), s.repo.Abs), isFile), err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

var (
	codeName     = regexp.MustCompile(`(?i)\.(py|pyx|r|jl|m|stan|[cm]?[jt]s|rb|pl|pm|lua|sh|bash|go|rs|c|cc|cpp|h|hpp|f90|java|scala|kt)$`)
	installed    = regexp.MustCompile(`(^|/)(site-packages|node_modules|\.venv)/`)
	unquotedName = regexp.MustCompile(`(?i)\.(sh|bash|ya?ml|ini|cfg)$`)
	settingsName = regexp.MustCompile(`(?i)\.(ya?ml|ini|cfg|toml|json)$`)
)

func isCode(name string) bool {
	return codeName.MatchString(name) && !installed.MatchString(filepath.ToSlash(name))
}

// The functions below find what a command's code uses without parsing any
// language, by the names in it. That may find too much, which only pins more.

var (
	word           = regexp.MustCompile(`[\pL\pN_]+`)
	fileName       = regexp.MustCompile(`([\pL\pN_.-]+)(["']?)`)
	commentLine    = regexp.MustCompile(`(?m)^[ \t]*(#[ #!]|//).*`)
	fileBeingSaved = regexp.MustCompile(`["'][^"'\n]*["'],\s*(mode\s*=\s*)?["'][wa][bt]?["']|\b(save\w*|to_csv|to_json|FileHandler)\(\s*["'][^"'\n]*["']`)
)

// Python reaches other code by its imports and by dotted or slashed names in
// quotes. Its other words count only once some file loads code in another way.
var (
	pythonReference = regexp.MustCompile(`(\bfrom[ \t]+[\pL\pN_.]+[\s\\]+)?\bimport\b[ \t]*(\([^)]*\)|(\\\r?\n|.)*)|["'][\pL\pN_-]*([./:][\pL\pN_-]*)+["']`)
	pythonLoader    = regexp.MustCompile(`\b(importlib|__import__|runpy|pkgutil|subprocess|exec\w*\(|eval\(|system\(|popen\()`)
)

// mentions are the names that a model's command line and files hold.
type mentions struct {
	// words name code, and files name data.
	words, files map[string]bool
	// otherWords are the rest of the words in Python files. They name code if loadsCode is set.
	otherWords map[string]bool
	loadsCode  bool
}

// add takes in a text. A data file counts only in quotes, unless the language needs none.
func (m *mentions) add(text string, python, unquoted bool) {
	text = fileBeingSaved.ReplaceAllString(commentLine.ReplaceAllString(text, ""), "")
	for _, match := range fileName.FindAllStringSubmatch(text, -1) {
		if unquoted || match[2] != "" {
			m.files[match[1]] = true
		}
	}
	if python {
		m.loadsCode = m.loadsCode || pythonLoader.MatchString(text)
		addWords(m.otherWords, text)
		text = strings.Join(pythonReference.FindAllString(text, -1), " ")
	}
	addWords(m.words, text)
}

func addWords(set map[string]bool, text string) {
	for _, w := range word.FindAllString(text, -1) {
		set[w] = true
	}
}

// addFile takes in a file of code or settings, and reports whether it is code.
func (m *mentions) addFile(path string) bool {
	const maxSettingsBytes = 1 << 20 // a larger file is data
	code, bareScript := codeName.MatchString(path), filepath.Ext(path) == "" && shebang(path) != ""
	info, err := os.Stat(path)
	isSettings := err == nil && settingsName.MatchString(path) && info.Size() <= maxSettingsBytes
	if code || bareScript || isSettings {
		text, _ := os.ReadFile(path) // hashing the file reports a failure
		m.add(string(text), filepath.Ext(path) == ".py", bareScript || unquotedName.MatchString(path))
	}
	return code || bareScript
}

// module reports whether a file's stem or a folder's name is mentioned.
func (m *mentions) module(name string) bool {
	parts := word.FindAllString(name, -1)
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part string) bool { return !m.words[part] && !(m.loadsCode && m.otherWords[part]) })
}

// code reports whether name is a file of code that is mentioned, or lies in a folder that is.
func (m *mentions) code(name string) bool {
	return isCode(name) && slices.ContainsFunc(strings.Split(strings.TrimSuffix(name, path.Ext(name)), "/"), m.module)
}

// data reports whether name is another file that is mentioned, and no log, case or archive.
func (m *mentions) data(repo *gitrepo.Repo, name string) bool {
	base := path.Base(name)
	hasExtension := len(path.Ext(base)) > 1
	isLog := path.Ext(base) == ".log" || base == runlog.FileName
	if !m.files[base] || !hasExtension || isLog || installed.MatchString(name) {
		return false
	}
	dir := filepath.Dir(repo.Abs(name))
	isCase := isFile(filepath.Join(dir, "meta.json")) && (isFile(filepath.Join(dir, "timeseries.csv")) || isFile(filepath.Join(dir, "opinions.csv")))
	_, notRegistration := ReadRegistration(repo.Abs(name))
	return !isCase && notRegistration != nil && !isArchive(dir) && !isArchive(filepath.Dir(dir))
}

func isArchive(dir string) bool {
	_, err := readManifest(dir)
	return err == nil
}

// usedFiles returns the files that args and the known files mention, those that
// these mention, and so on. They are the files of repo, which may be nil, and
// code beside a file outside it. Code that git ignores is returned apart.
func usedFiles(ctx context.Context, repo *gitrepo.Repo, args, known []string) (used, ignored []string, err error) {
	var names []string
	if repo != nil {
		if names, err = repo.Files(ctx); err != nil {
			return nil, nil, err
		}
	}
	m := &mentions{words: map[string]bool{}, files: map[string]bool{}, otherWords: map[string]bool{}}
	m.add(strings.Join(args, " "), false, true)
	seen, codeDirs := map[string]bool{}, map[string]bool{}
	isNew := func(path string) bool {
		path, _ = gitrepo.Resolve(path)
		defer func() { seen[path] = true }()
		return !seen[path] && isFile(path)
	}
	fresh := where(known, isNew)
	for first := true; first || len(fresh) > 0 && ctx.Err() == nil; first = false {
		for _, path := range fresh {
			if m.addFile(path) {
				codeDirs[filepath.Dir(path)] = true
			}
		}
		fresh = nil
		for _, name := range names {
			if (m.code(name) || m.data(repo, name)) && isNew(repo.Abs(name)) {
				fresh = append(fresh, repo.Abs(name))
			}
		}
		for dir := range codeDirs {
			for _, path := range where(m.codeIn(dir), isNew) {
				if name, inside := repo.Rel(path); inside {
					ignored = append(ignored, name)
				} else {
					fresh = append(fresh, path)
				}
			}
		}
		used = append(used, fresh...)
	}
	return used, distinct(ignored), ctx.Err()
}

// codeIn lists the code in dir that is mentioned, and all that is in its mentioned folders.
func (m *mentions) codeIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // the model cannot import from a folder that cannot be read
	for _, entry := range entries {
		top := filepath.Join(dir, entry.Name())
		if m.code(entry.Name()) {
			paths = append(paths, top)
		} else if m.module(entry.Name()) && !strings.HasPrefix(entry.Name(), ".") && !isFile(top) {
			fs.WalkDir(os.DirFS(top), ".", func(name string, _ fs.DirEntry, _ error) error {
				if isCode(name) {
					paths = append(paths, filepath.Join(top, name))
				}
				return nil
			})
		}
	}
	return paths
}
