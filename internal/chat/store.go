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

	mu   sync.Mutex
	used map[string][]byte
}

// NewStore returns the store in dir, which is made when the first request is.
func NewStore(dir string) *Store { return &Store{dir: dir, used: map[string][]byte{}} }

// NewPrivateStore is [NewStore] for requests about a person, which any reply may repeat.
func NewPrivateStore(dir string) *Store {
	s := NewStore(dir)
	s.private = true
	return s
}

// perm narrows the permissions of a private store's file or folder to its owner.
func (s *Store) perm(usual fs.FileMode) fs.FileMode {
	if s.private {
		return usual & 0o700
	}
	return usual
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
	if err := safefile.CheckPlace(s.dir); err != nil {
		return err
	}
	err := os.MkdirAll(s.dir, s.perm(0o777))
	if err == nil {
		var probe *os.File
		if probe, err = os.CreateTemp(s.dir, ".probe"); err == nil {
			err = errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
	}
	if err != nil {
		return fmt.Errorf("cannot keep the LLM's replies in %s: %w", s.dir, err)
	}
	return nil
}

// An exchange is the content of a stored file. It has no time, so a rerun archives the same bytes.
type exchange struct {
	FormatVersion int            `json:"format_version"`
	URL           string         `json:"url"`
	Request       jsontext.Value `json:"request"`
	Reply         string         `json:"reply"`
}

// A slot is the file of one attempt at one request.
type slot struct {
	store     *Store
	name, url string
	request   []byte
}

func (s *Store) slot(url string, request []byte, seed int32, attempt int) slot {
	request = bytes.TrimSpace(request)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%d\n%s", url, seed, request))
	return slot{s, fmt.Sprintf("%x-%d.json", sum[:16], attempt), url, request}
}

func (s slot) path() string { return filepath.Join(s.store.dir, s.name) }

func (s slot) load() (reply string, found bool, err error) {
	if s.store.dir == "" {
		return "", false, nil
	}
	data, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("cannot read the LLM's replies: %w", err)
	}
	if err := strictjson.CheckVersion(data, "the stored reply "+s.path(), exchangeVersion); err != nil {
		return "", false, err
	}
	var stored exchange
	if strictjson.Unmarshal(data, &stored) != nil || stored.Request.Compact() != nil || !bytes.Equal(stored.Request, s.request) {
		return "", false, invalid.Errorf("the stored reply %s does not hold the request that it is named for: restore the file as holdout wrote it", s.path())
	}
	s.markUsed(data)
	return stored.Reply, true, nil
}

func (s slot) save(reply string) error {
	data, err := strictjson.Marshal(exchange{exchangeVersion, s.url, s.request, reply})
	if err == nil {
		err = safefile.Write(s.path(), data, s.store.perm(0o644))
	}
	if err != nil {
		return fmt.Errorf("cannot keep the LLM's reply: %w", err)
	}
	s.markUsed(data)
	return nil
}

func (s slot) markUsed(data []byte) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.store.used[s.name] = data
}
