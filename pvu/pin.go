package pvu

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/subprocess"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
	"github.com/holdout/holdout/pvu/internal/texthash"
)

// A casePin identifies a case by hashes, which reveal no value. Its hashes are of the parsed
// case, so the way that its files are saved does not matter.
type casePin struct {
	ID        string `json:"case"`
	ClusterID string `json:"cluster_id,omitempty"`
	NTrain    int    `json:"n_train"`
	NTest     int    `json:"n_test"`
	Excluded  bool   `json:"excluded,omitzero"`
	// MissingMetadata are the fields of §9 that the case lacked.
	MissingMetadata []string `json:"missing_metadata,omitempty"`
	Training        string   `json:"training_sha256"`
	Test            string   `json:"test_sha256"`
	Grouping        string   `json:"grouping_sha256"`
	Description     string   `json:"description_sha256"`
	// Network and Context are empty before version 3, and in a run of such a registration.
	Network string `json:"network_sha256,omitempty"`
	Context string `json:"context_sha256,omitempty"`
}

func (p *plan) pinCases(ctx context.Context) ([]casePin, error) {
	pins := make([]casePin, len(p.all))
	scratch := make([]hasher, parallel.Workers(p.cfg.Workers))
	return pins, parallel.For(ctx, len(pins), len(scratch), func(worker, i int) error {
		c, h := p.all[i], &scratch[worker]
		pins[i] = casePin{
			ID: c.ID, ClusterID: c.ClusterID, NTrain: c.nTrain, NTest: c.nTest(), Excluded: c.skipReason != "",
			MissingMetadata: missingMetadata(c.Case),
			Training:        h.points(c.Series, 0, c.nTrain),
			Test:            h.points(c.Series, c.nTrain, len(c.Values)),
			Grouping:        h.grouping(c.Case),
			Description:     h.description(c.Case),
			Network:         h.network(c.Case),
			Context:         h.context(c.Case),
		}
		return nil
	})
}

// pinsWholeCases is false before version 3, which did not pin edges, announcements or domains.
func (r *Registration) pinsWholeCases() bool { return r.file.FormatVersion >= 3 }

// withoutVersion3Parts leaves out the edges and announcements, which an older registration does not pin.
func withoutVersion3Parts(c forecast.Case) forecast.Case {
	c.Edges, c.Interventions = nil, slices.Clone(c.Interventions)
	for k := range c.Interventions {
		c.Interventions[k].Announced = time.Time{}
	}
	return c
}

// missingMetadata lists the fields of §9 that c lacks. The note and the cluster may be empty.
func missingMetadata(c forecast.Case) []string {
	missing := slices.Clone(c.Absent)
	for _, field := range [][2]string{{"domain", c.Domain}, {"source", c.Source}, {"license", c.License}} {
		if strings.TrimSpace(field[1]) == "" {
			missing = append(missing, field[0])
		}
	}
	return distinct(missing)
}

// allCases is the Where of the one Difference reported when no case was recorded.
const allCases = "cases"

// compareCases compares the cases of a run with those pinned earlier. It returns
// what differs, and the amendments, which are changes that affect no figure.
func compareCases(pinned, now []casePin) (differences []Difference, amendments []string) {
	unseen := make(map[string]casePin, len(now))
	for _, c := range now {
		unseen[c.ID] = c
	}
	if len(pinned) > 0 && !slices.ContainsFunc(pinned, func(c casePin) bool { return unseen[c.ID].ID != "" }) {
		message := fmt.Sprintf("none is among the %s recorded, such as %q: name the folder that holds those",
			wording.Count(len(pinned), "case"), pinned[0].ID)
		return []Difference{{Where: allCases, Message: message}}, nil
	}
	note := func(differs bool, id, message string) {
		if differs {
			differences = append(differences, Difference{Where: "case " + id, Message: message})
		}
	}
	for _, was := range pinned {
		c, ok := unseen[was.ID]
		delete(unseen, was.ID)
		note(!ok, was.ID, "it is missing")
		if !ok {
			continue
		}
		note(c.Training != was.Training, c.ID, "its training part has changed")
		note(c.Test != was.Test, c.ID, "its test part has changed")
		note(c.Grouping != was.Grouping, c.ID,
			"its grouping has changed (cluster_id, population, platform, shocks, network, or whether it is synthetic)")
		note(was.Network != "" && c.Network != was.Network, c.ID, "its network has changed")
		note(was.Context != "" && c.Context != was.Context, c.ID,
			"its domain, its announced interventions or the order of its columns have changed")
		if c.Description != was.Description {
			amendments = append(amendments, c.ID)
		}
	}
	for _, c := range now {
		note(unseen[c.ID].ID != "", c.ID, "it has been added")
	}
	return differences, amendments
}

// A modelPin is an [Identity] in a form that holds on another machine: files
// by their hashes, and paths relative to the work tree.
type modelPin struct {
	Name       string       `json:"name"`
	Kind       ModelKind    `json:"kind"`
	Version    string       `json:"version"`
	Settings   []settingPin `json:"settings"`
	Prompt     string       `json:"prompt"`
	LLM        bool         `json:"llm"`
	Stochastic bool         `json:"stochastic"`
	Files      []filePin    `json:"files"`
}

type settingPin struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type filePin struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// pinModel hashes the model's own files and its sources. It also returns the
// code that the model seems to use and git ignores, which is not pinned.
func pinModel(ctx context.Context, model forecast.SeriesForecaster, sources sourceRule) (pin modelPin, ignored []string, err error) {
	id, repo := identify(model), sources.repo
	command, isCommand := findLayer[*commandModel](model)
	portable := func(text string) string {
		if repo != nil {
			text = strings.ReplaceAll(text, repo.Top+string(filepath.Separator), "")
		}
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	pin = modelPin{Name: portable(id.Name), Kind: id.Kind, Version: id.Version, Prompt: portable(id.Prompt), LLM: id.LLM, Stochastic: id.Stochastic}
	pin.Settings = mapped(id.Settings, func(s Setting) settingPin { return settingPin{s.Name, portable(s.Value)} })
	if isCommand {
		args, interpreter := command.portableArgs(repo)
		pin, id.Files = pin.withCommandLine(portable(subprocess.Join(args))), without(id.Files, []string{interpreter})
	}
	paths, err := sources.files(ctx)
	if err != nil {
		return pin, nil, err
	}
	paths = slices.Concat(id.Files, paths)
	// Of the Go code, all in the sources is pinned, so only other files are searched for names.
	searched := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return sources.goModel && filepath.Ext(path) == ".go" })
	var used []string
	if isCommand || slices.ContainsFunc(searched, isCode) {
		if used, ignored, err = usedFiles(ctx, repo, command.otherArguments(), searched); err != nil {
			return pin, nil, err
		}
	}
	err = pin.addFiles(repo, append(paths, used...))
	return pin, ignored, err
}

// addFiles hashes the files, and keeps those of m sorted and distinct.
func (m *modelPin) addFiles(repo *gitrepo.Repo, paths []string) error {
	for _, path := range paths {
		digest, err := texthash.File(path)
		if err != nil {
			return fmt.Errorf("cannot read a file of the model: %w", err)
		}
		if gitrepo.IsLFSPointer(fileStart(path)) {
			return invalid.Errorf("the model's file %s is a Git LFS pointer: run git lfs pull", path)
		}
		m.Files = append(m.Files, filePin{Name: portableName(repo, path), SHA256: digest})
	}
	slices.SortFunc(m.Files, func(a, b filePin) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.SHA256, b.SHA256)) })
	m.Files = slices.Compact(m.Files)
	return nil
}

func portableName(repo *gitrepo.Repo, path string) string {
	if name, inside := repo.Rel(path); inside {
		return name
	}
	return filepath.Base(path)
}

// compareModels says how a model departs from the files and settings that were
// pinned. A file may move, but two cannot trade names.
func compareModels(was, now modelPin) []Difference {
	if was.Kind != now.Kind {
		message := fmt.Sprintf("registered %q (%s), now %q (%s): name the model as you did to register it",
			was.Name, was.Kind.inWords(), now.Name, now.Kind.inWords())
		return []Difference{{Where: "model", Message: message}}
	}
	var differences []Difference
	for _, file := range was.Files {
		named, kept := now.has(file)
		if named && !kept {
			differences = append(differences, file.differs("the file has changed"))
		} else if !kept {
			differences = append(differences, file.differs("the file is missing, or the model no longer uses it"))
		}
	}
	apartFromFiles := func(was, now modelPin) []Difference {
		was.Files, now.Files = nil, nil
		return compareValues("model", was, now)
	}
	was, now = was.withPlainInterpreter(), now.withPlainInterpreter()
	byHash := apartFromFiles(was.withHashesForPaths(), now.withHashesForPaths())
	if len(byHash) == 0 {
		return differences
	}
	// Paths are easier to read than hashes, where they show the difference.
	if differences = append(differences, apartFromFiles(was, now)...); len(differences) > 0 {
		return differences
	}
	return byHash
}

const fileAdded = "the file has been added"

func (f filePin) differs(message string) Difference {
	return Difference{Where: "model files[" + f.Name + "]", Message: message}
}

// unlisted returns the files of now that m does not list, apart from those that have changed or moved.
func (m modelPin) unlisted(now modelPin) []filePin {
	gone := without(m.Files, now.Files)
	return slices.DeleteFunc(without(now.Files, m.Files), func(file filePin) bool {
		return slices.ContainsFunc(gone, func(old filePin) bool { return old.Name == file.Name || old.SHA256 == file.SHA256 })
	})
}

// has reports whether m has a file of that base name, and whether it has the
// contents: under that name or, if none has it, under any.
func (m modelPin) has(file filePin) (named, kept bool) {
	moved := false
	for _, other := range m.Files {
		sameName := path.Base(other.Name) == path.Base(file.Name)
		named = named || sameName
		kept = kept || sameName && other.SHA256 == file.SHA256
		moved = moved || other.SHA256 == file.SHA256
	}
	return named, kept || moved && !named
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
	files := mapped(m.Files, func(f filePin) string { return f.SHA256 })
	slices.Sort(files)
	h.texts(files...)
	return h.sum()
}

func (m modelPin) setting(name string) string {
	if i := slices.IndexFunc(m.Settings, func(s settingPin) bool { return s.Name == name }); i >= 0 {
		return m.Settings[i].Value
	}
	return ""
}

// A hasher builds the message of one hash after another. Registrations and
// archives store these hashes, so the encoding can never change.
type hasher struct{ message []byte }

func (h *hasher) sum() string {
	digest := sha256.Sum256(h.message)
	h.message = h.message[:0]
	return hex.EncodeToString(digest[:])
}

func (h *hasher) count(n int) { h.message = binary.AppendUvarint(h.message, uint64(n)) }

func (h *hasher) texts(texts ...string) {
	h.count(len(texts))
	for _, text := range texts {
		text = strings.ReplaceAll(text, "\r\n", "\n")
		h.count(len(text))
		h.message = append(h.message, text...)
	}
}

func (h *hasher) date(t time.Time) {
	h.message = binary.LittleEndian.AppendUint64(h.message, uint64(t.Unix()))
	h.count(t.Nanosecond())
}

func (h *hasher) numbers(values []float64) {
	for _, v := range values {
		// Zero and NaN each have several patterns of bits.
		bits := math.Float64bits(v)
		if v == 0 {
			bits = 0
		} else if math.IsNaN(v) {
			bits = math.MaxUint64
		}
		h.message = binary.LittleEndian.AppendUint64(h.message, bits)
	}
}

// points hashes the points from first up to end, and the interventions that
// are dated among them.
func (h *hasher) points(s forecast.Series, first, end int) string {
	h.count(end - first)
	for _, date := range s.Dates[first:end] {
		h.date(date)
	}
	h.numbers(s.Values[first:end])
	h.count(len(s.Columns))
	for _, column := range slices.SortedFunc(slices.Values(s.Columns), func(a, b forecast.Column) int { return strings.Compare(a.Name, b.Name) }) {
		h.texts(column.Name)
		h.numbers(column.Values[first:end])
	}
	datedBy := func(n int, event forecast.Intervention) bool { return n > 0 && !event.Date.After(s.Dates[n-1]) }
	for _, event := range s.Interventions {
		if datedBy(end, event) && !datedBy(first, event) {
			h.date(event.Date)
			h.texts(event.Label, event.Source)
		}
	}
	return h.sum()
}

func (h *hasher) grouping(c forecast.Case) string {
	h.texts(c.ClusterID, c.Population, c.Platform)
	h.texts(distinct(c.Shocks)...)
	h.texts(distinct(c.Nodes)...)
	if isSynthetic(c) {
		h.texts("synthetic")
	}
	return h.sum()
}

func (h *hasher) network(c forecast.Case) string {
	h.texts(c.Nodes...)
	for _, edge := range c.Edges {
		h.texts(edge.Source, edge.Target)
		h.numbers([]float64{edge.Weight})
	}
	return h.sum()
}

// context hashes what a query can hold that no other hash fixes.
func (h *hasher) context(c forecast.Case) string {
	h.texts(c.Domain)
	h.count(len(c.Columns))
	for _, column := range c.Columns {
		h.texts(column.Name)
	}
	for i, event := range c.Interventions {
		if !event.Announced.IsZero() {
			h.count(i)
			h.date(event.Announced)
			h.date(event.Date)
			h.texts(event.Label, event.Source)
		}
	}
	return h.sum()
}

func (h *hasher) description(c forecast.Case) string {
	h.texts(c.Domain, c.Source, c.License, c.Note)
	h.texts(missingMetadata(c)...)
	for _, field := range slices.SortedFunc(slices.Values(c.Extra), func(a, b forecast.Field) int { return strings.Compare(a.Name, b.Name) }) {
		h.texts(field.Name, field.JSON)
	}
	return h.sum()
}
