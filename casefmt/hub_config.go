package casefmt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

// readConfig leaves config as it is without the file.
func (s *tableSource) readConfig(name string, config any) {
	path := filepath.Join(s.path, "hub-config", name)
	text, err := textfile.ReadVerbatim(path, s.metadataBytes, s.encoding)
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if err == nil {
		err = json.Unmarshal(text, config)
	}
	line := 0
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line = lineOf(text, int(syntax.Offset))
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("the hubverse's schema allows no %s at %q", wrong.Value, wrong.Field)
	}
	if errors.Is(err, invalid.Err) {
		s.failIn(path, 0, "", "", err)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.failIn(path, line, "", "", invalid.New("it cannot be read: "+err.Error(), "correct the hub's configuration"))
	}
}

// A modelTask is an entry of model_tasks in tasks.json.
type modelTask struct {
	TaskIDs map[string]allowedIDs `json:"task_ids"`
	Outputs map[string]struct {
		IDs allowedIDs `json:"output_type_id"`
		// TypeIDs is their name before version 2 of the schema.
		TypeIDs allowedIDs `json:"type_id"`
	} `json:"output_type"`
	Targets []targetMetadata `json:"target_metadata"`
	// round is the task id that names the round, if one does.
	round string
}

type targetMetadata struct {
	ID       string              `json:"target_id"`
	Keys     map[string]configID `json:"target_keys"`
	Type     string              `json:"target_type"`
	Stepped  bool                `json:"is_step_ahead"`
	TimeUnit string              `json:"time_unit"`
}

type allowedIDs struct{ Required, Optional []configID }

// A configID is a string, a number or null, as a cell would have it.
type configID string

func (id *configID) UnmarshalJSON(text []byte) error {
	if !strings.ContainsRune(`"[{n`, rune(text[0])) {
		*id = configID(numbers.WholeText(string(text)))
		return nil
	}
	return json.Unmarshal(text, (*string)(id))
}

func (a allowedIDs) lists() [][]string {
	lists := make([][]string, 2)
	for i, ids := range [][]configID{a.Required, a.Optional} {
		for _, id := range ids {
			lists[i] = append(lists[i], label(string(id)))
		}
	}
	return lists
}

// categories has the required categories and the optional ones apart, as nothing orders the two together.
func (t modelTask) categories() [][]string {
	return slices.Concat(t.Outputs["pmf"].IDs.lists(), t.Outputs["pmf"].TypeIDs.lists())
}

type modelTasks []modelTask

func (s *tableSource) readTasks() (tasks modelTasks) {
	var config struct {
		Rounds []struct {
			FromVariable bool       `json:"round_id_from_variable"`
			ID           string     `json:"round_id"`
			Tasks        modelTasks `json:"model_tasks"`
		}
	}
	s.readConfig("tasks.json", &config)
	for _, round := range config.Rounds {
		for _, task := range round.Tasks {
			if round.FromVariable {
				task.round = round.ID
			}
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// forRows keeps the tasks and targets that a frame has forecasts of.
func (tasks modelTasks) forRows(f *frame.Frame) (kept modelTasks) {
	lacksKeys := len(tasks.keyless()) > 1
	for _, task := range tasks {
		isOther := func(target targetMetadata) bool {
			for name, value := range target.Keys {
				if c := columnNamed(f, name); c != nil && !hasLabel(c, string(value)) {
					return true
				}
			}
			return lacksKeys && len(target.Keys) == 0 && !task.fits(target, f)
		}
		described := len(task.Targets) > 0
		task.Targets = slices.DeleteFunc(slices.Clone(task.Targets), isOther)
		if len(task.Targets) > 0 || !described {
			kept = append(kept, task)
		}
	}
	return kept
}

// keyless returns the ids of the targets that no task id names.
func (tasks modelTasks) keyless() (ids []string) {
	for _, target := range tasks.targets() {
		if len(target.Keys) == 0 && !slices.Contains(ids, target.ID) {
			ids = append(ids, target.ID)
		}
	}
	return ids
}

// fits reports whether a frame has the task's output type, and a value that it allows in each task id.
func (t modelTask) fits(target targetMetadata, f *frame.Frame) bool {
	for _, c := range f.Columns {
		ids, isTaskID := t.TaskIDs[c.Name]
		allowed := slices.Concat(ids.lists()...)
		switch {
		case targetIDName.matches(c.Name):
			allowed = []string{target.ID}
		case outputTypeNames.matches(c.Name):
			allowed = slices.Collect(maps.Keys(t.Outputs))
		case !isTaskID:
			continue
		case len(allowed) == 0:
			allowed = []string{nullID}
		}
		if !slices.ContainsFunc(allowed, func(id string) bool { return hasLabel(c, id) }) {
			return false
		}
	}
	return true
}

func (tasks modelTasks) targets() (targets []targetMetadata) {
	for _, task := range tasks {
		targets = append(targets, task.Targets...)
	}
	return targets
}

// timeUnit is that of the horizons, or "" unless all targets have the same one.
func (tasks modelTasks) timeUnit() string {
	targets := tasks.targets()
	differs := func(t targetMetadata) bool { return !t.Stepped || t.TimeUnit != targets[0].TimeUnit }
	if len(targets) == 0 || slices.ContainsFunc(targets, differs) {
		return ""
	}
	return targets[0].TimeUnit
}

// require reports whether every task has values for a task id, and none of them is NA.
func (tasks modelTasks) require(name string) bool {
	return len(tasks) > 0 && !slices.ContainsFunc(tasks, func(task modelTask) bool {
		values := slices.Concat(task.TaskIDs[name].lists()...)
		return len(values) == 0 || slices.ContainsFunc(values, isNull)
	})
}

// order sorts categories as the tasks list them, and dates by the calendar. It fails
// for a nominal target, and unless some list has them all and no such list disagrees.
func (tasks modelTasks) order(categories []string) (ordered []string, ok bool) {
	isNoDate := func(category string) bool {
		_, err := time.Parse(time.DateOnly, category)
		return err != nil
	}
	if !slices.ContainsFunc(categories, isNoDate) {
		return slices.Sorted(slices.Values(categories)), true
	}
	for _, task := range tasks {
		for _, list := range task.categories() {
			list = slices.DeleteFunc(list, func(name string) bool { return !slices.Contains(categories, name) })
			if !slices.Equal(slices.Sorted(slices.Values(list)), slices.Sorted(slices.Values(categories))) {
				continue
			}
			if ordered != nil && !slices.Equal(ordered, list) {
				return nil, false
			}
			ordered = list
		}
	}
	isNominal := slices.ContainsFunc(tasks.targets(), func(t targetMetadata) bool { return t.Type == "nominal" })
	return ordered, ordered != nil && !isNominal
}

// An anySpelling stands for the cells of a column that may be one id: its nameKey, and their idKey.
type anySpelling struct{ column, id string }

// spellings has the values that the tasks allow in each task id, and as categories.
func (tasks modelTasks) spellings() map[anySpelling][]string {
	all := map[anySpelling][]string{}
	add := func(column string, lists [][]string) {
		for _, id := range slices.Concat(lists...) {
			if key := (anySpelling{column, idKey(id)}); !slices.Contains(all[key], id) {
				all[key] = append(all[key], id)
			}
		}
	}
	for _, task := range tasks {
		for name, allowed := range task.TaskIDs {
			add(nameKey(name), allowed.lists())
		}
		add(nameKey(outputIDNames[0]), task.categories())
	}
	return all
}

// taskIDs returns the names of the task ids of all rounds.
func (tasks modelTasks) taskIDs() (names columnNames) {
	for _, task := range tasks {
		names = slices.AppendSeq(names, maps.Keys(task.TaskIDs))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// idKey is the same for cells that may be one id, such as 1, 01 and 1.0.
func idKey(cell string) string {
	if isNull(cell) {
		return nullID
	}
	cell = numbers.WholeText(cell)
	if numbers.AllDigits(cell) {
		return strings.TrimLeft(cell[:len(cell)-1], "0") + cell[len(cell)-1:]
	}
	if x, err := strconv.ParseFloat(cell, 64); err == nil && strings.Contains(cell, ".") {
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	return cell
}

const nullID = "NA"

// isNull is false for none, which may well name a scenario or a category.
func isNull(cell string) bool { return numbers.Missing(cell) && !strings.EqualFold(cell, "none") }

func columnNamed(f *frame.Frame, names ...string) *frame.Column {
	if found := columnNames(names).in(namesOf(f.Columns)); found != nil {
		return f.Columns[found[0]]
	}
	return nil
}

func hasLabel(c *frame.Column, value string) bool {
	return !allCells(c, func(cell string) bool { return !sameLabel(cell, value) })
}
