package pvu

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/subprocess"
)

// commandSetting names the setting that holds a command line.
const commandSetting = "command"

// commandFiles returns the declared files and those that the arguments name.
func commandFiles(args []string, opts CommandOptions) []string {
	files := slices.Concat(opts.Files, argumentFiles(args, opts.Dir))
	files = slices.DeleteFunc(files, func(path string) bool { return path == "" })
	for i := range files {
		files[i] = filepath.Clean(files[i])
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// argumentFiles returns for each argument the file of the model that it names, or "".
func argumentFiles(args []string, dir string) []string {
	files := make([]string, len(args))
	for i, arg := range args {
		_, path := cutFlag(arg)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files[i] = path
		}
	}
	givenFile := slices.ContainsFunc(files[1:], func(path string) bool { return path != "" })
	if files[0] != "" && isInterpreter(args[0], files[0], dir, givenFile) {
		files[0] = ""
	}
	return files
}

// cutFlag splits --name=value after the sign. Any other argument is all value.
func cutFlag(arg string) (flag, value string) {
	if name, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(arg, "-") {
		return name + "=", value
	}
	return "", arg
}

// isInterpreter reports whether a program, as typed and as found at path, is
// the machine's and not the model's. That is one on the PATH, a link, or one at
// an absolute path outside dir, unless it is a script that is given no file to run.
func isInterpreter(program, path, dir string, givenFile bool) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || filepath.Base(program) == program {
		return true
	}
	dir, err = filepath.Abs(dir)
	if !filepath.IsAbs(program) || err == nil && strings.HasPrefix(program, dir+string(filepath.Separator)) {
		return false
	}
	return givenFile || !isScript(path)
}

func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 2))
	return string(start) == "#!"
}

// identityWith spells the command line in one way, with each file as rename
// calls it, so that it is the same from whichever folder it was typed.
func (m *commandModel) identityWith(rename func(path string) string) Identity {
	args := slices.Clone(m.process.Args)
	for i, path := range argumentFiles(args, m.process.Dir) {
		if flag, _ := cutFlag(args[i]); path != "" {
			args[i] = flag + rename(path)
		}
	}
	id := m.identity
	id.Name, id.Settings = respell(id.Name, id.Settings, args)
	return id
}

// withHashesForPaths puts each file's hash where the command line names the
// file, so that a replication may keep the model in another folder.
func (m modelPin) withHashesForPaths() modelPin {
	args, err := subprocess.Split(m.setting(commandSetting))
	if err != nil {
		return m
	}
	for i, arg := range args {
		flag, name := cutFlag(arg)
		if k := slices.IndexFunc(m.Files, func(f filePin) bool { return f.Name == name }); k >= 0 {
			args[i] = flag + m.Files[k].SHA256
		}
	}
	m.Name, m.Settings = respell(m.Name, m.Settings, args)
	return m
}

// respell replaces the command line by args, also in a name that merely repeats it.
func respell(name string, settings []Setting, args []string) (string, []Setting) {
	line := subprocess.Join(args)
	settings = slices.Clone(settings)
	for i, setting := range settings {
		if setting.Name != commandSetting {
			continue
		}
		if settings[i].Value = line; name == setting.Value {
			name = line
		}
	}
	return name, settings
}
