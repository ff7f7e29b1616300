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
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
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

const fileMissing = "the file is missing"

var errLFSPointer = errors.New("the file is a Git LFS pointer: run git lfs pull")

// altered names the files of an archive that are not as they were written.
func (m *manifest) altered(dir string) (differences []Difference) {
	for _, file := range m.Files {
		path, message := filepath.Join(dir, filepath.FromSlash(file.Name)), "the file has changed since it was archived"
		switch digest, err := texthash.File(path); {
		case errors.Is(err, fs.ErrNotExist):
			message = fileMissing
		case err != nil:
			message = err.Error()
		case digest == file.SHA256:
			continue
		case gitrepo.IsLFSPointer(fileStart(path)):
			message = errLFSPointer.Error()
		}
		differences = append(differences, Difference{Where: file.Name, Message: message})
	}
	return differences
}

// unlisted returns the files in dir that m does not list, apart from
// those that file managers leave behind.
func unlisted(dir string, m *manifest) ([]string, error) {
	listed := map[string]bool{manifestName: true}
	for _, file := range m.Files {
		listed[file.Name] = true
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

func (r *runner) writeArchive(ctx context.Context, result *Result, forecasts *predictions) error {
	var table []byte
	var encoder sync.WaitGroup
	encoder.Go(func() { table = encodeForecasts(r.plan, forecasts) })
	files, err := result.files()
	encoder.Wait()
	if err != nil {
		return err
	}
	add := func(name string, data []byte) { files = append(files, safefile.File{Name: name, Data: data}) }
	add(forecastsName, table)
	add(configName, r.plan.cfg.stored().yaml())
	if r.registration != nil {
		add(registrationName, r.registration.data)
	}
	if env := r.manifest.Environment; env != nil && env.PackagesFrom != "" {
		add("environment.txt", env.packages)
	}
	if llm, ok := findLayer[*llmModel](r.model); ok {
		for _, reply := range llm.client.Store.Used() {
			add(repliesName+"/"+reply.Name, reply.Data)
		}
	}
	slices.SortFunc(files, func(a, b safefile.File) int { return strings.Compare(a.Name, b.Name) })
	return r.replaceOutput(ctx, files)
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
	header, columns := slices.Clone(forecastColumns), slices.Concat(f.ofModel, f.ofBaselines)
	for seed := 2; seed <= len(f.ofModel); seed++ {
		header = append(header, repeatColumn+strconv.Itoa(seed))
	}
	for _, name := range f.baselines {
		header = append(header, baselineColumn+name)
	}
	const longestCell = len(",-1.2345678901234567e-100")
	size := 0
	for _, c := range p.cases {
		size += c.nTest() * (len(c.ID) + (1+len(columns))*longestCell)
	}
	data := wording.AppendCSV(make([]byte, 0, size), header...)
	cells := make([][]byte, len(columns))
	for i, c := range p.cases {
		id := bytes.TrimSuffix(wording.AppendCSV(nil, wording.Cell(c.ID)), []byte("\n"))
		for t, date := range c.testDates() {
			data = append(append(append(data, id...), ','), formatDate(date)...)
			for k, column := range columns {
				if path := column[i]; t == 0 || path[t] != path[t-1] { // many forecasts are flat
					cells[k] = strconv.AppendFloat(append(cells[k][:0], ','), path[t], 'g', -1, 64)
				}
				data = append(data, cells[k]...)
			}
			data = append(data, '\n')
		}
	}
	return data
}

// decodeForecasts reads what encodeForecasts wrote for the same plan.
func decodeForecasts(p *plan, data []byte) (*predictions, error) {
	reader := csv.NewReader(bytes.NewReader(data))
	header, err := reader.Read()
	if err != nil || !hasPrefix(header, forecastColumns) {
		return nil, fmt.Errorf("its header does not begin with %s", strings.Join(forecastColumns, ","))
	}
	reader.ReuseRecord = true
	f := new(predictions)
	for _, name := range header[len(forecastColumns):] {
		if baseline, ok := strings.CutPrefix(name, baselineColumn); ok {
			f.baselines = append(f.baselines, baseline)
		} else if !strings.HasPrefix(name, repeatColumn) || len(f.baselines) > 0 {
			return nil, fmt.Errorf("it has an unknown column %q", name)
		}
	}
	if !hasPrefix(f.baselines, standardBaselines) || len(distinct(f.baselines)) < len(f.baselines) {
		return nil, fmt.Errorf("its baselines are %q, which are not %q followed by others", f.baselines, standardBaselines)
	}
	columns := mapped(header[2:], func(string) pathsByCase { return make(pathsByCase, len(p.cases)) })
	for i, c := range p.cases {
		if err := readCaseRows(reader, c, i, columns); err != nil {
			return nil, err
		}
	}
	if _, err := reader.Read(); err != io.EOF {
		return nil, errors.New("it has rows beyond the last test point")
	}
	seeds := len(columns) - len(f.baselines)
	f.ofModel, f.ofBaselines = columns[:seeds], columns[seeds:]
	return f, nil
}

func hasPrefix(names, prefix []string) bool {
	return slices.Equal(names[:min(len(names), len(prefix))], prefix)
}

// readCaseRows fills in the ith path of each column.
func readCaseRows(reader *csv.Reader, c *splitCase, i int, columns []pathsByCase) error {
	id := strings.ReplaceAll(wording.Cell(c.ID), "\r\n", "\n")
	for _, date := range mapped(c.testDates(), formatDate) {
		row, err := reader.Read()
		if err != nil {
			return fmt.Errorf("the row of case %q on %s cannot be read: %w", c.ID, date, err)
		}
		line, _ := reader.FieldPos(0)
		if row[0] != id || row[1] != date {
			return fmt.Errorf("line %d is of case %q on %s, where case %q on %s belongs", line, row[0], row[1], c.ID, date)
		}
		for k, cell := range row[2:] {
			value, err := strconv.ParseFloat(cell, 64)
			if err != nil || !isFinite(value) {
				return fmt.Errorf("line %d has %q for a forecast", line, cell)
			}
			columns[k][i] = append(columns[k][i], value)
		}
	}
	return nil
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
	if err := safefile.CheckWritable(filepath.Dir(out)); err != nil {
		return fmt.Errorf("cannot write the archive %s: %w", r.opts.Out, err)
	}
	return r.log.CheckPlace()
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
	old := new(manifest)
	if _, err := os.Lstat(filepath.Join(dir, manifestName)); err == nil {
		if old, err = readManifest(dir); err != nil {
			return invalid.Errorf("%s is not replaced, so choose another output folder: %w", name, err)
		}
	}
	if old.RunKind == RunRegistered {
		return invalid.Errorf("%s holds a registered run, which is never replaced: choose another output folder", name)
	}
	foreign, err := unlisted(dir, old)
	for _, edit := range where(old.altered(dir), func(d Difference) bool { return d.Message != fileMissing }) {
		foreign = append(foreign, edit.Where+" (edited)")
	}
	if err == nil && len(foreign) > 0 {
		return invalid.Errorf("%s holds files that are not an archive's own, which are never replaced (%s): "+
			"move them, or choose another output folder", name, wording.Quoted(foreign))
	}
	return err
}

// replaceOutput makes the output folder hold the files, all of them or none.
func (r *runner) replaceOutput(ctx context.Context, files []safefile.File) error {
	// Other archives can be made again, and are not worth a wait for the disk.
	name, durable := r.opts.Out, r.registration != nil
	dir, err := gitrepo.Resolve(name)
	if err != nil {
		return err
	}
	stage := filepath.Join(filepath.Dir(dir), ".tmp-"+rand.Text()) // from here a rename cannot cross file systems
	defer os.RemoveAll(stage)
	if err := fillStage(ctx, stage, files, r.manifest, durable); err != nil {
		return err
	}
	// The old folder is checked again after it is moved aside, where no other run can change it.
	aside := stage + ".old"
	switch err = os.Rename(dir, aside); {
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

// fillStage writes the files, and then the manifest with their hashes.
func fillStage(ctx context.Context, stage string, files []safefile.File, m manifest, durable bool) error {
	m.Created, m.Files = time.Now().UTC().Truncate(time.Second), make([]filePin, len(files))
	const writers = 8 // they wait for the disk, not for a core
	err := parallel.For(ctx, len(files), writers, func(_, i int) error {
		m.Files[i] = filePin{Name: files[i].Name, SHA256: texthash.Sum(files[i].Data)}
		return writeFile(filepath.Join(stage, files[i].Name), files[i].Data, durable)
	})
	if err != nil {
		return err
	}
	data, err := strictjson.Marshal(m)
	if err != nil {
		return err
	}
	if err := writeFile(filepath.Join(stage, manifestName), data, durable); err != nil || !durable {
		return err
	}
	for _, dir := range distinct(mapped(m.Files, func(f filePin) string { return filepath.Dir(f.Name) })) {
		if err := safefile.SyncDir(filepath.Join(stage, dir)); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, data []byte, durable bool) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
