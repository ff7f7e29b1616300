package pwm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
	"github.com/holdout/holdout/pwm/internal/stamp"
)

const maxEvidenceBytes = 8 << 20

// ReadRoots reads the certificates that stamps are to be verified against, from
// files in PEM or DER. The system's own roots are never used.
func ReadRoots(paths ...string) ([]*x509.Certificate, error) {
	var roots []*x509.Certificate
	for _, path := range paths {
		encoded, err := readEvidenceFile(path)
		if err != nil {
			return nil, err
		}
		text, err := textfile.Read(path, maxEvidenceBytes, textfile.UTF8)
		if err != nil {
			text = encoded // DER, or PEM with comments in any encoding
		}
		if bytes.Contains(text, []byte("-----BEGIN")) {
			encoded = nil
			for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
				if block.Type == "CERTIFICATE" {
					encoded = append(encoded, block.Bytes...)
				}
			}
		}
		certificates, err := x509.ParseCertificates(encoded)
		if err != nil || len(certificates) == 0 {
			return nil, invalid.Errorf("%s holds no readable certificate: give the time-stamp authority's root certificate, in PEM or DER", path)
		}
		roots = append(roots, certificates...)
	}
	return roots, nil
}

func readEvidenceFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxEvidenceBytes {
		return nil, invalid.Errorf("%s is too large to be a checkpoint, stamp or certificate: check the path", path)
	}
	return os.ReadFile(path)
}

// An anchor is a checkpoint from outside the ledger.
type anchor struct {
	sealedlog.Checkpoint
	name string
	// given is the checkpoint as it came. It or Note may be what was stamped.
	given []byte
	// stamped is the time of its earliest verified stamp, or zero.
	stamped time.Time
}

// evidence is the key, checkpoints and stamps that a verifier brings.
type evidence struct {
	key string
	// anchors has each checkpoint once, with its earliest stamp, by key and size.
	anchors  []anchor
	stamps   []namedStamp
	warnings warningList
}

// checkKey refuses a signing key that is not the given one, if there is one.
func (e *evidence) checkKey(key string) error {
	if e.key != "" && e.key != key {
		return sealedlog.Damagef("the signing key is %s, and not %s: this is another ledger, or it was made anew", key, e.key)
	}
	return nil
}

// checkOwners refuses a checkpoint that has none of the keys.
func (e *evidence) checkOwners(keys ...string) error {
	for _, a := range e.anchors {
		if !slices.Contains(keys, a.Key) {
			return sealedlog.Damagef("%s has the key %s, which none of the ledgers has: "+
				"it is of another ledger, or a ledger was left out, or made anew", a.name, a.Key)
		}
	}
	return nil
}

// of returns the anchors of one ledger.
func (e *evidence) of(key string) []anchor {
	return slices.DeleteFunc(slices.Clone(e.anchors), func(a anchor) bool { return a.Key != key })
}

type namedStamp struct {
	stamp.Stamp
	name string
}

// evidence reads the checkpoints, and dates each by its stamps.
func (o VerifyOptions) evidence(ctx context.Context) (*evidence, error) {
	e := &evidence{key: strings.ToLower(strings.TrimSpace(o.PublicKey))}
	for i, data := range o.Checkpoints {
		if err := e.add(fmt.Sprintf("checkpoint %d of %d", i+1, len(o.Checkpoints)), data, false); err != nil {
			return nil, err
		}
	}
	for i, data := range o.Stamps {
		if err := e.add(fmt.Sprintf("stamp %d of %d", i+1, len(o.Stamps)), data, true); err != nil {
			return nil, err
		}
	}
	for _, path := range o.Published {
		if err := e.addPath(ctx, path); err != nil {
			return nil, err
		}
	}
	e.warnings.addIf(len(o.Roots) == 0 && len(e.stamps) > 0, "stamps_unchecked", "%s went unchecked and uncounted: "+
		"give the authority's certificate as VerifyOptions.Roots.", wording.Count(len(e.stamps), "stamp"))
	e.warnings.addIf(len(o.Roots) > 0 && len(e.stamps) == 0, "no_stamps",
		"Roots were given, but no stamp: give each %s file too, or the folder that holds them.", stampExtension)
	for i := 0; len(o.Roots) > 0 && i < len(e.stamps) && ctx.Err() == nil; i++ {
		if err := e.date(e.stamps[i], o.Roots); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(e.anchors, func(a, b anchor) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Size, b.Size), compareEarliest(a.stamped, b.stamped))
	})
	e.anchors = slices.CompactFunc(e.anchors, func(a, b anchor) bool { return a.Equal(b.Checkpoint) })
	return e, ctx.Err()
}

func (e *evidence) add(name string, data []byte, isStamp bool) error {
	if isStamp {
		parsed, err := stamp.Parse(data)
		if err != nil {
			return sealedlog.Damagef("%s is no valid stamp: %v", name, err)
		}
		e.stamps = append(e.stamps, namedStamp{parsed, name})
		return nil
	}
	checkpoint, err := sealedlog.ParseCheckpoint(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	e.anchors = append(e.anchors, anchor{Checkpoint: checkpoint, name: name, given: data})
	return nil
}

func (e *evidence) addPath(ctx context.Context, path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return e.addFolder(ctx, path)
	}
	data, err := readEvidenceFile(path)
	if err != nil {
		return err
	}
	return e.add(path, data, isStampFile(path))
}

// compareEarliest takes a zero time to mean never.
func compareEarliest(a, b time.Time) int {
	return cmp.Or(oneIf(a.IsZero())-oneIf(b.IsZero()), a.Compare(b))
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, compareEarliest) }

// companions are the extensions of files that are expected among published checkpoints.
var companions = []string{".tsq", ".pem", ".crt", ".cer", ".md"}

// addFolder adds the checkpoints and stamps at any depth, apart from hidden ones.
func (e *evidence) addFolder(ctx context.Context, dir string) error {
	before, others := len(e.anchors)+len(e.stamps), 0
	top := dir + string(filepath.Separator) // with which a link to a folder is followed
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != top && strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || entry.IsDir():
			return err
		}
		var data []byte
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= stamp.MaxBytes {
			if data, err = os.ReadFile(path); err != nil {
				return err
			}
		}
		if ctx.Err() == nil && (isStampFile(path) || sealedlog.BeginsAsCheckpoint(data)) {
			return e.add(path, data, isStampFile(path))
		}
		others += oneIf(!slices.Contains(companions, filepath.Ext(path)))
		return ctx.Err()
	})
	if err == nil && len(e.anchors)+len(e.stamps) == before {
		return invalid.Errorf("%s holds no checkpoint: name the folder in which they were published", dir)
	}
	e.warnings.addIf(others > 0, "evidence_skipped",
		"A folder of checkpoints has files that are neither a checkpoint nor a %s stamp: %d, which were passed over.", stampExtension, others)
	return err
}

// date verifies a stamp, and gives its time to the checkpoints that it stamps.
func (e *evidence) date(s namedStamp, roots []*x509.Certificate) error {
	if err := s.Verify(roots); err != nil {
		return sealedlog.Damagef("%s does not verify: %v", s.name, err)
	}
	matched := false
	for i := range e.anchors {
		if a := &e.anchors[i]; s.Of(a.Note) || s.Of(a.given) {
			matched = true
			a.stamped = earliest(a.stamped, s.Time())
		}
	}
	if !matched {
		return sealedlog.Damagef("%s stamps none of the given checkpoints: its checkpoint was left out, changed or swapped", s.name)
	}
	return nil
}

const stampExtension = ".tsr"

// StampOptions configure [StampCheckpoint]. The zero value is the default.
type StampOptions struct {
	// Roots, if any, must vouch for the stamp, so that a useless one is noticed
	// while there is time to ask again.
	Roots []*x509.Certificate
	// Client makes the request. Nil means one that waits 30 seconds and follows no redirect.
	Client *http.Client
}

// StampCheckpoint has the RFC 3161 authority at a URL stamp a checkpoint, and
// returns the reply. Only a hash is sent. There is no default authority. The
// call changes nothing, so one that fails can be repeated.
func StampCheckpoint(ctx context.Context, checkpoint []byte, authority string, opts StampOptions) ([]byte, error) {
	parsed, err := sealedlog.ParseCheckpoint(checkpoint)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(authority)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, invalid.Errorf("the time-stamp authority is not a URL: give one that starts with https:// or http://")
	}
	reply, granted, err := stamp.Request(ctx, opts.Client, authority, parsed.Note)
	if err != nil {
		return nil, fmt.Errorf("no stamp came from %s: %w; nothing is lost, so check the URL and repeat the call", address.Redacted(), err)
	}
	if err := granted.Verify(opts.Roots); err != nil && len(opts.Roots) > 0 {
		return nil, sealedlog.Damagef("the stamp from %s does not verify: %v", address.Redacted(), err)
	}
	return reply, nil
}

// SaveCheckpoint writes a checkpoint to a file. A different checkpoint that is
// there is evidence, and is kept beside it with its stamp: day.txt and day.tsr
// become day.1.txt and day.1.tsr. It refuses to replace any other file.
func SaveCheckpoint(path string, checkpoint []byte) error {
	parsed, err := sealedlog.ParseCheckpoint(checkpoint)
	if err != nil {
		return err
	}
	if isStampFile(path) {
		return invalid.Errorf("%s has the extension of a stamp: give the checkpoint another, such as .txt", path)
	}
	if !safefile.IsEmpty(path) {
		if err := safefile.Checkpoint.Check(path); err != nil {
			return err
		}
		if old, err := sealedlog.ParseCheckpoint(safefile.Head(path)); err == nil && old.Equal(parsed) {
			return nil // its very bytes may have been stamped
		}
		if err := setAside(path, stampPath(path)); err != nil {
			return err
		}
	}
	return safefile.Checkpoint.Write(path, checkpoint)
}

// SaveStamp writes a stamp beside the file of its checkpoint, with the extension
// .tsr. An earlier stamp is kept beside it, as by [SaveCheckpoint].
func SaveStamp(checkpointPath string, reply []byte) error {
	if _, err := stamp.Parse(reply); err != nil {
		return invalid.Errorf("the stamp cannot be saved: %v", err)
	}
	if err := safefile.Checkpoint.Check(checkpointPath); err != nil {
		return err
	}
	path := stampPath(checkpointPath)
	if bytes.Equal(safefile.Head(path), reply) {
		return nil
	}
	if err := setAside(path); err != nil {
		return err
	}
	return safefile.Write(path, reply, 0o644)
}

func isStampFile(path string) bool { return strings.EqualFold(filepath.Ext(path), stampExtension) }

// stampPath replaces only .txt, since the end of a name such as 2025.03.04 is no extension.
func stampPath(path string) string { return strings.TrimSuffix(path, ".txt") + stampExtension }

// setAside copies files to names that have the first free number before the
// extension, and then removes all but the first, which the caller replaces.
func setAside(paths ...string) error {
	numbered := func(path string, n int) string {
		extension := filepath.Ext(path)
		if extension != ".txt" && extension != stampExtension {
			extension = ""
		}
		return fmt.Sprint(strings.TrimSuffix(path, extension), ".", n, extension)
	}
	n := 1
	for slices.ContainsFunc(paths, func(path string) bool {
		_, err := os.Lstat(numbered(path, n))
		return err == nil
	}) {
		n++
	}
	for i, path := range paths {
		if safefile.IsEmpty(path) {
			continue
		}
		data, err := readEvidenceFile(path)
		if err == nil {
			err = safefile.Write(numbered(path, n), data, 0o644)
		}
		if err == nil && i > 0 {
			err = os.Remove(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
