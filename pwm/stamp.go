package pwm

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
	"github.com/holdout/holdout/pwm/internal/stamp"
)

const stampExtension = ".tsr"

// StampOptions configure [StampCheckpoint]. The zero value is the default.
type StampOptions struct {
	// Roots, if any, must vouch for the stamp, so that a useless one is noticed
	// while there is time to ask again.
	Roots []*x509.Certificate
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
	reply, granted, err := stamp.Request(ctx, authority, parsed.Note)
	if err != nil {
		return nil, fmt.Errorf("no stamp came from %s: %w; nothing is lost, so check the URL and repeat the call", address.Redacted(), err)
	}
	if len(opts.Roots) > 0 {
		if err := granted.Verify(opts.Roots); err != nil {
			return nil, sealedlog.Damagef("the stamp from %s does not verify: %v", address.Redacted(), err)
		}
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
	if err := safefile.Checkpoint.Check(path); err != nil {
		return err
	}
	if !safefile.IsEmpty(path) {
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
