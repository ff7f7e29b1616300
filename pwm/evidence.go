package pwm

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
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

func (a anchor) foreign() error {
	return sealedlog.Damagef("%s has the key %s, which none of the ledgers has: it is of another ledger, or a ledger was left out, or made anew", a.name, a.Key)
}

// evidence is the checkpoints and stamps that a verifier brings.
type evidence struct {
	anchors  []anchor
	stamps   []namedStamp
	warnings warningList
}

type namedStamp struct {
	stamp.Stamp
	name string
}

// evidence reads the checkpoints, and dates each by its stamps.
func (o VerifyOptions) evidence() (*evidence, error) {
	e := &evidence{}
	for i, data := range o.Checkpoints {
		if err := e.addCheckpoint(fmt.Sprintf("checkpoint %d of %d", i+1, len(o.Checkpoints)), data); err != nil {
			return nil, err
		}
	}
	for i, data := range o.Stamps {
		if err := e.addStamp(fmt.Sprintf("stamp %d of %d", i+1, len(o.Stamps)), data); err != nil {
			return nil, err
		}
	}
	for _, path := range o.Published {
		if err := e.addPath(path); err != nil {
			return nil, err
		}
	}
	if len(o.Roots) == 0 {
		e.warnings.addIf(len(e.stamps) > 0, "stamps_unchecked", "%s went unchecked and uncounted: "+
			"give the authority's certificate as VerifyOptions.Roots.", wording.Count(len(e.stamps), "stamp"))
		return e, nil
	}
	e.warnings.addIf(len(e.stamps) == 0, "no_stamps", "Roots were given, but no stamp: give each %s file too, or the folder that holds them.", stampExtension)
	for _, s := range e.stamps {
		if err := e.date(s, o.Roots); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func (e *evidence) addCheckpoint(name string, data []byte) error {
	checkpoint, err := sealedlog.ParseCheckpoint(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	e.anchors = append(e.anchors, anchor{Checkpoint: checkpoint, name: name, given: data})
	return nil
}

func (e *evidence) addStamp(name string, data []byte) error {
	parsed, err := stamp.Parse(data)
	if err != nil {
		return sealedlog.Damagef("%s is no valid stamp: %v", name, err)
	}
	e.stamps = append(e.stamps, namedStamp{parsed, name})
	return nil
}

func (e *evidence) addPath(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return e.addFolder(path)
	}
	data, err := readEvidenceFile(path)
	switch {
	case err != nil:
		return err
	case isStampFile(path):
		return e.addStamp(path, data)
	}
	return e.addCheckpoint(path, data)
}

// companions are the extensions of files that are expected among published checkpoints.
var companions = []string{".tsq", ".pem", ".crt", ".cer", ".md"}

// addFolder adds the checkpoints and stamps at any depth, apart from hidden ones.
func (e *evidence) addFolder(dir string) error {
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
		switch {
		case isStampFile(path):
			return e.addStamp(path, data)
		case sealedlog.BeginsAsCheckpoint(data):
			return e.addCheckpoint(path, data)
		}
		others += oneIf(!slices.Contains(companions, filepath.Ext(path)))
		return nil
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

// earliest takes a zero time to mean never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// distinct returns one anchor for each checkpoint, with its earliest stamp, by key and size.
func distinct(anchors []anchor) []anchor {
	var merged []anchor
	for _, a := range slices.SortedStableFunc(slices.Values(anchors), func(a, b anchor) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Size, b.Size))
	}) {
		if last := len(merged) - 1; last >= 0 && merged[last].Equal(a.Checkpoint) {
			merged[last].stamped = earliest(merged[last].stamped, a.stamped)
		} else {
			merged = append(merged, a)
		}
	}
	return merged
}
