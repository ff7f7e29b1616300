package pvu

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pvu/internal/texthash"
)

// The files of an archive that are read again.
const (
	manifestName     = "manifest.json"
	configName       = "pvu.yaml"
	forecastsName    = "forecasts.csv"
	metricsName      = "metrics.json"
	summaryName      = "summary.json"
	registrationName = "registration.json"
	repliesName      = "replies"
)

// An archive is a folder that [Run] wrote, as it is now.
type archive struct {
	dir      string
	manifest *manifest
	// files are those of the manifest that are still there.
	files map[string][]byte
	// altered are those that are missing or no longer match their hash.
	altered []Difference

	// These are set by verification.
	claim     Claim
	forecasts *predictions
}

func readManifest(dir string) (*manifest, error) {
	path := filepath.Join(dir, manifestName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, invalid.Errorf("%s is not an archive, as it has no %s: name the output folder of a run", dir, manifestName)
	}
	if err != nil {
		return nil, err
	}
	return decodeManifest(data, path)
}

func openArchive(dir string) (*archive, error) {
	m, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	a := &archive{dir: dir, manifest: m, files: map[string][]byte{}}
	for _, file := range m.Files {
		data, err := os.ReadFile(filepath.Join(dir, filepath.FromSlash(file.Name)))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			a.altered = append(a.altered, Difference{file.Name, "the file is missing"})
			continue
		case err != nil:
			return nil, err
		case texthash.Sum(data) != file.SHA256:
			a.altered = append(a.altered, Difference{file.Name, "the file has changed since it was archived"})
		}
		a.files[file.Name] = withoutBOM(data)
	}
	return a, nil
}

// unlisted returns the files in dir that m does not list, apart from
// those that file managers leave behind. A nil manifest lists nothing.
func unlisted(dir string, m *manifest) ([]string, error) {
	listed := map[string]bool{}
	if m != nil {
		listed[manifestName] = true
		for _, file := range m.Files {
			listed[file.Name] = true
		}
	}
	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !listed[name] && !isLitter(name) {
			if names = append(names, name); len(names) == 100 {
				return fs.SkipAll // it may be someone's whole home folder
			}
		}
		return err
	})
	return names, err
}

// isLitter reports whether a file of an archive's folder holds nothing of anyone's.
func isLitter(name string) bool {
	return slices.Contains([]string{".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep"}, filepath.Base(name))
}

func (r *runner) writeArchive(ctx context.Context, result *Result, table func() []byte) error {
	files, err := r.archiveFiles(result, table)
	if err != nil {
		return err
	}
	m := r.manifest
	m.Created, m.Files = time.Now().UTC().Truncate(time.Second), make([]filePin, len(files))
	err = parallel.For(ctx, len(files), r.plan.cfg.Workers, func(_, i int) error {
		m.Files[i] = filePin{files[i].Name, texthash.Sum(files[i].Data)}
		return nil
	})
	if err != nil {
		return err
	}
	data, err := strictjson.Marshal(m)
	if err != nil {
		return err
	}
	files = append(files, safefile.File{Name: manifestName, Data: data})
	if err := r.replaceOutput(ctx, files); err != nil {
		return fmt.Errorf("cannot write the archive %s: %w", r.opts.Out, err)
	}
	return nil
}

func (r *runner) archiveFiles(result *Result, table func() []byte) ([]safefile.File, error) {
	files, err := result.files()
	var config bytes.Buffer
	if err := errors.Join(err, WriteConfig(&config, r.plan.cfg.settings())); err != nil {
		return nil, err
	}
	files = append(files, safefile.File{Name: configName, Data: config.Bytes()}, safefile.File{Name: forecastsName, Data: table()})
	if r.registration != nil {
		files = append(files, safefile.File{Name: registrationName, Data: r.registration.data})
	}
	files = append(files, modelFiles(r.model)...)
	slices.SortFunc(files, func(a, b safefile.File) int { return strings.Compare(a.Name, b.Name) })
	return files, nil
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }
