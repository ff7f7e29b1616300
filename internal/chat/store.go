package chat

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/strictjson"
)

const exchangeVersion = 1

// A Store is a folder with one file for each reply, named by the hash of the
// request and the number of the attempt. Files are only ever added.
type Store struct {
	dir string
	// private keeps the files from other users, and what a server or a model said out of errors.
	private bool
	perm    fs.FileMode // of the folder

	mu   sync.Mutex
	used map[string][]byte
}

// NewStore returns the store in dir, which is made when the first request is.
func NewStore(dir string) *Store { return &Store{dir: dir, perm: 0o777, used: map[string][]byte{}} }

// NewPrivateStore is [NewStore] for requests about a person, which any reply may repeat.
func NewPrivateStore(dir string) *Store {
	return &Store{dir: dir, private: true, perm: 0o700, used: map[string][]byte{}}
}

// quote gives the start of what a server or a model said, for an error.
func (s *Store) quote(said string) string {
	if s.private {
		return "[private text]"
	}
	return fmt.Sprintf("%.300q", said)
}

// Used returns the files that were read or written through s, sorted by name.
func (s *Store) Used() []safefile.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	var files []safefile.File
	for _, name := range slices.Sorted(maps.Keys(s.used)) {
		files = append(files, safefile.File{Name: name, Data: s.used[name]})
	}
	return files
}

// checkWritable finds out, before a reply is paid for, whether it can be kept.
func (s *Store) checkWritable() error {
	if s.dir == "" {
		return invalid.Errorf("no folder is named for the LLM's replies: name one, so that an interrupted run can resume")
	}
	if err := safefile.CheckWritable(s.dir); err != nil {
		return fmt.Errorf("cannot keep the LLM's replies: %w", err)
	}
	return os.MkdirAll(s.dir, s.perm)
}

// An exchange is the content of a stored file. It has no time, so a rerun archives the same bytes.
type exchange struct {
	FormatVersion int            `json:"format_version"`
	URL           string         `json:"url"`
	Request       jsontext.Value `json:"request"`
	Reply         string         `json:"reply"`
}

// fileName names the file of one attempt at the exchange's request.
func (e exchange) fileName(seed int32, attempt int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%d\n%s", e.URL, seed, []byte(e.Request)))
	return fmt.Sprintf("%x-%d.json", sum[:16], attempt)
}

// load returns the stored reply to a request, if there is one.
func (s *Store) load(name string, request []byte) (reply string, found bool, err error) {
	path := filepath.Join(s.dir, name)
	data, err := os.ReadFile(path)
	if s.dir == "" || errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	} else if err != nil {
		return "", false, fmt.Errorf("cannot read the LLM's replies: %w", err)
	}
	if err := strictjson.CheckVersion(data, "the stored reply "+path, exchangeVersion); err != nil {
		return "", false, err
	}
	var stored exchange
	if strictjson.Unmarshal(data, &stored) != nil || stored.Request.Compact() != nil || !bytes.Equal(stored.Request, request) {
		return "", false, invalid.Errorf("the stored reply %s does not hold the request that it is named for: restore the file as holdout wrote it", path)
	}
	s.markUsed(name, data)
	return stored.Reply, true, nil
}

func (s *Store) save(name string, e exchange) error {
	data, err := strictjson.Marshal(e)
	if err == nil {
		err = safefile.Write(filepath.Join(s.dir, name), data, s.perm&0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the LLM's reply: %w", err)
	}
	s.markUsed(name, data)
	return nil
}

func (s *Store) markUsed(name string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used[name] = data
}
