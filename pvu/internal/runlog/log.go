// Package runlog keeps the log of which parts of which series have been scored,
// and recognises those parts again under other names, dates and splits.
package runlog

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
)

const formatVersion = 1

// An Entry is one line of the log. Entries are ordered by time and not by
// place, so the logs of two branches can be merged in any order.
type Entry struct {
	FormatVersion int       `json:"format_version"`
	Time          time.Time `json:"time"`
	Kind          string    `json:"kind"`
	Registration  string    `json:"registration,omitempty"`
	// Family is empty unless the registration shares α with others. It lists them all, sorted.
	Family []Member `json:"family,omitempty"`
	// Attempt is the id of the entry with which the same run began a walk forward.
	Attempt        string `json:"attempt,omitempty"`
	Model          string `json:"model,omitempty"`
	ModelDigest    string `json:"model_sha256,omitempty"`
	SettingsDigest string `json:"settings_sha256,omitempty"`
	// Forecasts is nil in an entry made before the forecasts were complete.
	Forecasts *Sketch `json:"forecasts,omitempty"`
	Parts     []Part  `json:"cases"`

	// ID is set once the entry has been written or read. It is a hash of its line.
	ID   string `json:"-"`
	line []byte
}

// A Member is one registration of a family.
type Member struct {
	Registration string `json:"registration"`
	Model        string `json:"model"`
}

// lineStart is how this release begins a line. The time follows.
const lineStart = `{"format_version":1,"time":"`

// stamp dates a new entry after every known one, whatever the clock says.
func (e *Entry) stamp(latest time.Time) error {
	e.FormatVersion, e.Time = formatVersion, time.Now().UTC()
	if !e.Time.After(latest) {
		e.Time = latest.Add(time.Microsecond).UTC()
	}
	line, err := strictjson.MarshalLine(e)
	e.setLine(bytes.TrimSpace(line))
	return err
}

func (e *Entry) setLine(line []byte) {
	digest := sha256.Sum256(line)
	e.ID, e.line = hex.EncodeToString(digest[:12]), line
}

// parseEntry reads a line, which errors describe as where.
func parseEntry(line []byte, where string) (*Entry, error) {
	var e Entry
	err := strictjson.Unmarshal(line, &e)
	if e.FormatVersion > formatVersion {
		return nil, invalid.Errorf("%s has format version %d, and this release reads up to version %d: %w",
			where, e.FormatVersion, formatVersion, errNewer)
	}
	if err != nil || e.FormatVersion < 1 || e.Time.IsZero() || len(e.Parts) == 0 {
		return nil, invalid.Errorf("%s is not an entry of a run log: restore the file from git, or name another in RunOptions.Log", where)
	}
	e.setLine(line)
	return &e, nil
}

// errNewer marks a line that is unreadable but not damaged.
var errNewer = errors.New("upgrade holdout")

// An entrySet has entries by their lines.
type entrySet map[string]*Entry

// conflictMarker lets a log be read while two branches' entries await a merge.
var conflictMarker = regexp.MustCompile(`^(<{7}|\|{7}|={7}|>{7})`)

// add takes in the lines of the named log. It passes over those that it cannot read, unless the error matches fatal.
func (s entrySet) add(data []byte, name string, fatal error) error {
	for i, raw := range bytes.Split(data, []byte("\n")) {
		line := trim(raw)
		if len(line) == 0 || s[string(line)] != nil || conflictMarker.Match(line) {
			continue
		}
		if e, err := parseEntry(line, fmt.Sprintf("%s, line %d,", name, i+1)); err == nil {
			s[string(line)] = e
		} else if errors.Is(err, fatal) {
			return err
		}
	}
	return nil
}

func (s entrySet) oldestFirst() []*Entry {
	return slices.SortedFunc(maps.Values(s), func(a, b *Entry) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
}

// content is what the entry says, whenever it was written.
func (e Entry) content() string {
	e.FormatVersion, e.Time = formatVersion, time.Time{}
	line, _ := strictjson.MarshalLine(e) // stamp reports an entry that cannot be written
	return string(line)
}

// FileName is the log's name unless the user gives another.
const FileName = "pvu-runs.jsonl"

// A Log is a log file together with the copies of its entries.
//
// In a git work tree every entry is also copied below the git folder, where
// switching branches, cleaning the tree or naming another log does not reach.
type Log struct {
	Path string
	// Repo is nil outside git.
	Repo *gitrepo.Repo
}

func (l Log) copyPath() string { return filepath.Join(l.Repo.GitDir, "holdout", FileName) }

// Entries returns, oldest first, every entry of the log, its copy, the work tree's default log, and all committed
// versions of the two logs. Unseen says what keeps it from seeing the whole history in this clone, and what to do.
func (l Log) Entries(ctx context.Context) (entries []*Entry, unseen string, err error) {
	entries, unfetched, err := l.entries(ctx, true)
	if err != nil || l.Repo == nil {
		return entries, "", err
	}
	causes, err := l.Repo.Omissions(ctx)
	if unfetched > 0 {
		causes = append(causes, fmt.Sprintf("the clone lacks %s of the run log in Git LFS (run git lfs fetch --all)", wording.Count(unfetched, "version")))
	}
	return entries, strings.Join(causes, ", and "), err
}

// entries also counts the versions in Git LFS that it lacks.
func (l Log) entries(ctx context.Context, withHistory bool) ([]*Entry, int, error) {
	paths, found := []string{l.Path}, entrySet{}
	if l.Repo != nil {
		paths = append(paths, l.Repo.Abs(FileName), l.copyPath())
	}
	for _, path := range paths {
		data, err := readFile(path)
		if err != nil {
			return nil, 0, err
		}
		if err := found.add(data, path, invalid.Err); err != nil {
			return nil, 0, err
		}
	}
	if !withHistory || l.Repo == nil {
		return found.oldestFirst(), 0, nil
	}
	name, _ := l.Repo.Rel(l.Path)
	lines, unfetched, err := l.Repo.PastLines(ctx, FileName, cmp.Or(name, FileName))
	if err != nil {
		return nil, 0, err
	}
	// History cannot be mended, so a torn line that was once committed is passed over.
	err = found.add([]byte(strings.Join(lines, "\n")), "the run log's history in git", errNewer)
	return found.oldestFirst(), unfetched, err
}

// Update passes [Log.Entries] to decide, and appends what that returns before
// any other process can. It may return known entries, which are put back if the
// log has lost them, and new ones, which get their time and ID.
func (l Log) Update(ctx context.Context, decide func(known []*Entry) ([]*Entry, error)) error {
	return l.update(ctx, true, decide)
}

// Note appends e, unless it has no parts or the log says the same already. Unlike
// [Log.Update] it does not search history.
func (l Log) Note(ctx context.Context, e *Entry) error {
	if len(e.Parts) == 0 {
		return nil
	}
	content := e.content()
	return l.update(ctx, false, func(known []*Entry) ([]*Entry, error) {
		if i := slices.IndexFunc(known, func(old *Entry) bool { return old.content() == content }); i >= 0 {
			return known[i : i+1], nil
		}
		return []*Entry{e}, nil
	})
}

func (l Log) update(ctx context.Context, withHistory bool, decide func(known []*Entry) ([]*Entry, error)) error {
	paths, lockBeside := []string{l.Path}, true
	if l.Repo != nil {
		// A git folder that cannot be written leaves the log itself, which is enough.
		if unlock, err := lock(ctx, l.copyPath()); err == nil {
			defer unlock()
			_, inside := l.Repo.Rel(l.Path)
			paths, lockBeside = append(paths, l.copyPath()), !inside
		}
	}
	if lockBeside {
		unlock, err := lock(ctx, l.Path)
		if err != nil {
			return fmt.Errorf("cannot write the run log: %w", err)
		}
		defer unlock()
	}
	known, _, err := l.entries(ctx, withHistory)
	if err != nil {
		return err
	}
	var latest time.Time
	if len(known) > 0 {
		latest = known[len(known)-1].Time
	}
	entries, err := decide(known)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.line == nil {
			if err := e.stamp(latest); err != nil {
				return err
			}
			latest = e.Time
		}
	}
	for _, path := range paths {
		if err := appendMissing(path, entries); err != nil {
			return fmt.Errorf("cannot write the run log: %w", err)
		}
	}
	return nil
}

// CheckPlace returns an error if the log could not be kept where it is meant to be.
func (l Log) CheckPlace() error {
	if safefile.IsStream(l.Path) {
		return invalid.Errorf("the run log %s is a pipe or a device, which cannot be read again: name a file", l.Path)
	}
	path, err := safefile.Resolve(l.Path)
	if err != nil {
		return err
	}
	return safefile.CheckPlace(filepath.Dir(path))
}

// lock takes a hidden file beside path. On Windows a lock on path itself would
// keep even its holder from reading it.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	dir, name := filepath.Split(path)
	if err := os.MkdirAll(filepath.Join(dir, "."), 0o755); err != nil {
		return nil, err
	}
	held := flock.New(filepath.Join(dir, "."+name+".lock"), flock.SetPermissions(0o644))
	if _, err := held.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { held.Close() }, nil
}

// readFile reads a log, which need not exist, without a torn last line.
func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the run log: %w", err)
	}
	if gitrepo.IsLFSPointer(data) {
		return nil, invalid.Errorf("the run log %s is a Git LFS pointer: run git lfs pull", path)
	}
	if last := bytes.LastIndexByte(data, '\n') + 1; isTorn(trim(data[last:])) {
		return data[:last], nil
	}
	return data, nil
}

func trim(raw []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\ufeff")))
}

// isTorn reports whether text is the beginning of an entry whose writer died.
// Such a run opened nothing, since a run goes on only once its entry is synced.
func isTorn(text []byte) bool {
	text = bytes.TrimRight(text, "\x00") // what some file systems leave after a power cut
	n := min(len(text), len(lineStart))
	if string(text[:n]) != lineStart[:n] {
		return false
	}
	_, err := parseEntry(text, "")
	return err != nil
}

// appendMissing adds the entries that a log lacks, and returns once they are on disk.
func appendMissing(path string, entries []*Entry) error {
	old, err := readFile(path)
	if err != nil {
		return err
	}
	var data []byte
	for _, e := range entries {
		if !bytes.Contains(old, e.line) {
			data = append(append(data, e.line...), '\n')
		}
	}
	if len(data) == 0 {
		return nil
	}
	if len(old) > 0 && !bytes.HasSuffix(old, []byte("\n")) {
		data = append([]byte{'\n'}, data...)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	if err = out.Truncate(int64(len(old))); err == nil {
		_, err = out.WriteAt(data, int64(len(old)))
	}
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil || len(old) > 0 {
		return err
	}
	return safefile.SyncDir(filepath.Dir(path))
}

// Nearby returns the entries of the other logs that a run on the study's cases
// is likely to have gone to: any in the work tree, as a run before git init
// leaves one beside its archive, and that of dir, where the user is working.
// These logs are not the study's own, so what cannot be read is passed over.
func (l Log) Nearby(ctx context.Context, dir string) ([]*Entry, error) {
	names, err := l.Repo.FilesNamed(ctx, FileName)
	if err != nil {
		return nil, err
	}
	paths := []string{filepath.Join(dir, FileName)}
	for _, name := range names {
		if path := l.Repo.Abs(name); path != l.Path {
			paths = append(paths, path)
		}
	}
	if other, err := gitrepo.Find(ctx, dir); err == nil && other.Top != l.Repo.Top {
		paths = append(paths, other.Abs(FileName), Log{Repo: other}.copyPath())
	}
	found := entrySet{}
	for _, path := range paths {
		data, _ := readFile(path)
		found.add(data, path, nil)
	}
	return found.oldestFirst(), nil
}
