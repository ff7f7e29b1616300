package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Repo is a work tree in a temporary folder.
type Repo struct {
	Dir string
	t   testing.TB
}

// NewRepo returns an empty repository, or skips the test when git is missing.
func NewRepo(t testing.TB) *Repo {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	repo := &Repo{t.TempDir(), t}
	repo.Git("init", "--quiet", "--template=")
	return repo
}

// Clone returns a clone in another folder. Settings are given as "name=value".
func (r *Repo) Clone(settings ...string) *Repo {
	r.t.Helper()
	clone := &Repo{r.t.TempDir(), r.t}
	args := []string{"clone", "--quiet", "--template="}
	for _, setting := range settings {
		args = append(args, "--config", setting)
	}
	clone.Git(append(args, r.Dir, ".")...)
	return clone
}

// Git runs git there, untouched by the user's own settings, and returns its output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	cmd.Env = append(cmd.Env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit commits everything in the work tree.
func (r *Repo) Commit() {
	r.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", "Record the study")
}

// Path returns where a file of the work tree lies.
func (r *Repo) Path(name string) string { return filepath.Join(r.Dir, filepath.FromSlash(name)) }

// Write writes a file, with the folders above it.
func (r *Repo) Write(name, text string) {
	r.t.Helper()
	must(r.t, os.MkdirAll(filepath.Dir(r.Path(name)), 0o755))
	must(r.t, os.WriteFile(r.Path(name), []byte(text), 0o644))
}

// Read returns a file's text.
func (r *Repo) Read(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(r.Path(name))
	must(r.t, err)
	return string(data)
}

// Remove deletes a file or folder.
func (r *Repo) Remove(name string) {
	r.t.Helper()
	must(r.t, os.RemoveAll(r.Path(name)))
}
