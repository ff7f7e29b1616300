package pvu

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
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
			a.altered = append(a.altered, Difference{Where: file.Name, Message: "the file is missing"})
			continue
		case err != nil:
			return nil, err
		case gitrepo.IsLFSPointer(data):
			a.altered = append(a.altered, Difference{Where: file.Name, Message: "the file is a Git LFS pointer: run git lfs pull"})
			continue
		case texthash.Sum(data) != file.SHA256:
			a.altered = append(a.altered, Difference{Where: file.Name, Message: "the file has changed since it was archived"})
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
	const enough = 100
	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !listed[name] && !isSystemFile(name) {
			names = append(names, name)
			if len(names) == enough {
				return fs.SkipAll // it may be someone's whole home folder
			}
		}
		return err
	})
	return names, err
}

// isSystemFile reports whether name is a file that file managers or git users leave in any folder.
func isSystemFile(name string) bool {
	return slices.Contains([]string{".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep"}, filepath.Base(name))
}

func (r *runner) writeArchive(ctx context.Context, result *Result, table func() []byte) error {
	files, err := r.archiveFiles(result, table)
	if err != nil {
		return err
	}
	m := r.manifest
	m.Created = time.Now().UTC().Truncate(time.Second)
	for _, file := range files {
		m.Files = append(m.Files, filePin{Name: file.Name, SHA256: texthash.Sum(file.Data)})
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
	if err != nil {
		return nil, err
	}
	files = append(files,
		safefile.File{Name: configName, Data: r.plan.cfg.stored().yaml()},
		safefile.File{Name: forecastsName, Data: table()})
	if r.registration != nil {
		files = append(files, safefile.File{Name: registrationName, Data: r.registration.data})
	}
	if env := r.manifest.Environment; env != nil && env.PackagesFrom != "" {
		files = append(files, safefile.File{Name: "environment.txt", Data: env.packages})
	}
	files = append(files, modelFiles(r.model)...)
	slices.SortFunc(files, func(a, b safefile.File) int { return strings.Compare(a.Name, b.Name) })
	return files, nil
}

// decodeStored reads a JSON file that holdout wrote, which errors describe as what.
func decodeStored[T any](data []byte, what string, version int, file *T) error {
	if gitrepo.IsLFSPointer(data) {
		return invalid.Errorf("%s is a Git LFS pointer: run git lfs pull", what)
	}
	if err := strictjson.CheckVersion(data, what, version); err != nil {
		return err
	}
	if err := strictjson.Unmarshal(data, file); err != nil {
		return invalid.Errorf("%s is damaged (%v): restore it as holdout wrote it", what, err)
	}
	return nil
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

// forecasts.csv has a row for each test point, with every forecast as it was
// made, before clipping. Its first three columns are a table for [Table].
const (
	repeatColumn   = "repeat_"
	baselineColumn = "baseline_"
)

var forecastColumns = []string{"case_id", "date", "forecast"}

// encodeForecasts does not use casefmt.TidyTable, which escapes control characters in an id.
func encodeForecasts(p *plan, f *predictions) []byte {
	scored := p.scored()
	header := slices.Clone(forecastColumns)
	for i := range f.cases[scored[0]].repeats {
		header = append(header, repeatColumn+strconv.Itoa(i+2))
	}
	for _, name := range f.baselines {
		header = append(header, csvCell(baselineColumn+name))
	}
	data := bytes.NewBufferString(strings.Join(header, ",") + "\n")
	numbers := make([][]byte, len(header)-2)
	for _, i := range scored {
		c, id := &p.cases[i], csvCell(p.cases[i].ID)
		columns := slices.Concat([][]float64{f.cases[i].model}, f.cases[i].repeats, f.cases[i].baselines)
		for t, date := range c.Dates[c.nTrain:] {
			data.WriteString(id + "," + wording.Date(date.UTC()))
			for k, column := range columns {
				if t == 0 || column[t] != column[t-1] { // many forecasts are flat
					numbers[k] = strconv.AppendFloat(append(numbers[k][:0], ','), column[t], 'g', -1, 64)
				}
				data.Write(numbers[k])
			}
			data.WriteByte('\n')
		}
	}
	return data.Bytes()
}

func csvCell(text string) string {
	return strings.TrimSuffix(string(wording.AppendCSV(nil, wording.Cell(text))), "\n")
}

// decodeForecasts reads what encodeForecasts wrote for the same plan.
func decodeForecasts(p *plan, data []byte) (*predictions, error) {
	reader := csv.NewReader(bytes.NewReader(data))
	header, err := reader.Read()
	if err != nil || len(header) < len(forecastColumns) || !slices.Equal(header[:len(forecastColumns)], forecastColumns) {
		return nil, fmt.Errorf("its header does not begin with %s", strings.Join(forecastColumns, ","))
	}
	reader.ReuseRecord = true
	f := &predictions{cases: make([]casePredictions, len(p.cases))}
	repeats := 0
	for _, name := range header[len(forecastColumns):] {
		if baseline, ok := strings.CutPrefix(name, baselineColumn); ok {
			f.baselines = append(f.baselines, baseline)
		} else if strings.HasPrefix(name, repeatColumn) && len(f.baselines) == 0 {
			repeats++
		} else {
			return nil, fmt.Errorf("it has an unknown column %q", name)
		}
	}
	for i := range p.cases {
		if p.cases[i].skipped() {
			continue
		}
		columns, err := readCaseRows(reader, &p.cases[i])
		if err != nil {
			return nil, err
		}
		f.cases[i] = casePredictions{model: columns[0], repeats: columns[1 : 1+repeats], baselines: columns[1+repeats:]}
	}
	if _, err := reader.Read(); err != io.EOF {
		return nil, fmt.Errorf("it has rows beyond the last test point")
	}
	return f, nil
}

func readCaseRows(reader *csv.Reader, c *splitCase) ([][]float64, error) {
	columns := make([][]float64, reader.FieldsPerRecord-2)
	id := strings.ReplaceAll(wording.Cell(c.ID), "\r\n", "\n")
	for _, date := range c.Dates[c.nTrain:] {
		want := wording.Date(date.UTC())
		row, err := reader.Read()
		if err != nil {
			return nil, fmt.Errorf("the row of case %q on %s cannot be read: %w", c.ID, want, err)
		}
		line, _ := reader.FieldPos(0)
		if row[0] != id || row[1] != want {
			return nil, fmt.Errorf("line %d is of case %q on %s, where case %q on %s belongs", line, row[0], row[1], c.ID, want)
		}
		for k := range columns {
			value, err := strconv.ParseFloat(row[2+k], 64)
			if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
				return nil, fmt.Errorf("line %d has %q for a forecast", line, row[2+k])
			}
			columns[k] = append(columns[k], value)
		}
	}
	return columns, nil
}

// checkOutput finds out, before a test part is opened, that the archive can be
// written, or that this registration's archive is there to be checked.
func (r *runner) checkOutput(ctx context.Context) error {
	out, err := gitrepo.Resolve(r.opts.Out)
	if err != nil {
		return err
	}
	m, _ := readManifest(out)
	bothRegistered := m != nil && m.Registration != nil && r.registration != nil
	if bothRegistered && m.Registration.ID == r.registration.ID {
		return r.openArchived(ctx)
	}
	for _, other := range []string{".", r.log.Path} {
		other, _ = gitrepo.Resolve(other)
		if within, err := filepath.Rel(out, other); err == nil && filepath.IsLocal(within) {
			return invalid.Errorf("the output folder %s is replaced as a whole, so it cannot hold the current folder or the run log: name a new folder", r.opts.Out)
		}
	}
	if err := mayReplace(out, r.opts.Out); err != nil {
		return err
	}
	if err := safefile.CheckPlace(filepath.Dir(out)); err != nil {
		return err
	}
	if err := r.log.CheckPlace(); err != nil {
		return err
	}
	probe, err := makeStage(out)
	if err != nil {
		return fmt.Errorf("cannot write the archive %s: %w", r.opts.Out, err)
	}
	return os.Remove(probe)
}

// mayReplace returns an error, which calls dir by name, unless dir is absent,
// empty, or an untouched archive of an unregistered run.
func mayReplace(dir, name string) error {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return invalid.Errorf("%s is a file: name a folder for the archive", name)
	}
	var old *manifest
	if _, err := os.Stat(filepath.Join(dir, manifestName)); err == nil {
		if old, err = readManifest(dir); err != nil {
			return invalid.Errorf("%s is not replaced, so choose another output folder: %w", name, err)
		}
		if old.RunKind == RunRegistered {
			return invalid.Errorf("%s holds a registered run, which is never replaced: choose another output folder", name)
		}
	}
	foreign, err := unlisted(dir, old)
	if old != nil {
		foreign = append(foreign, editedFiles(dir, old)...)
	}
	if err == nil && len(foreign) > 0 {
		return invalid.Errorf("%s holds files that are not an archive's own, which are never replaced (%s): "+
			"move them, or choose another output folder", name, wording.Quoted(foreign))
	}
	return err
}

// editedFiles names the files of an archive that are there, and not as they were written.
func editedFiles(dir string, m *manifest) (edited []string) {
	for _, file := range m.Files {
		digest, err := texthash.File(filepath.Join(dir, filepath.FromSlash(file.Name)))
		if digest != file.SHA256 && !errors.Is(err, fs.ErrNotExist) {
			edited = append(edited, file.Name+" (edited)")
		}
	}
	return edited
}

// makeStage makes a hidden folder beside dir, from where a rename cannot cross file systems.
func makeStage(dir string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	stage := filepath.Join(filepath.Dir(dir), ".tmp-"+rand.Text())
	return stage, os.Mkdir(stage, 0o755)
}

// replaceOutput makes the output folder hold the files, all of them or none.
func (r *runner) replaceOutput(ctx context.Context, files []safefile.File) error {
	// Other archives can be made again, and are not worth a wait for the disk.
	name, durable := r.opts.Out, r.kind == RunRegistered
	dir, err := gitrepo.Resolve(name)
	if err != nil {
		return err
	}
	stage, err := makeStage(dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	if err := fillStage(ctx, stage, files, durable); err != nil {
		return err
	}
	// The old folder is checked again after it is moved aside, where no other run can change it.
	aside := stage + ".old"
	err = os.Rename(dir, aside)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = os.Rename(stage, dir)
	case err == nil:
		err = mayReplace(aside, name)
		if err == nil {
			err = os.Rename(stage, dir)
		}
		if err != nil {
			return errors.Join(err, os.Rename(aside, dir))
		}
		os.Rename(filepath.Join(aside, ".gitkeep"), filepath.Join(dir, ".gitkeep")) // seldom there
		err = os.RemoveAll(aside)
	}
	if err != nil || !durable {
		return err
	}
	return safefile.SyncDir(filepath.Dir(dir))
}

func fillStage(ctx context.Context, stage string, files []safefile.File, durable bool) error {
	write := os.WriteFile
	if durable {
		write = safefile.Write
	}
	const writers = 8 // they wait for the disk, not for a core
	return parallel.For(ctx, len(files), writers, func(_, i int) error {
		path := filepath.Join(stage, filepath.FromSlash(files[i].Name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return write(path, files[i].Data, 0o644)
	})
}
