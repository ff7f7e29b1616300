package pvu

import (
	"os"
	"slices"
	"testing"

	"github.com/holdout/holdout/internal/subprocess"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
)

func TestACommandIsOneModelFromAnyFolder(t *testing.T) {
	study := testkit.NewRepo(t)
	for name, text := range map[string]string{
		"my models/a.py": "#!/usr/bin/env python3\n", "copy/b.py": "#!/usr/bin/env python3\n",
		"copy/edited.py": "#!/usr/bin/env python3\npass\n", "w.bin": "1", "sub/note": "",
	} {
		study.Write(name, text)
	}
	repo, err := gitrepo.Find(t.Context(), study.Dir)
	if err != nil {
		t.Fatal(err)
	}
	pin := func(dir, line string) modelPin {
		t.Helper()
		t.Chdir(study.Path(dir))
		model, err := Command(line, CommandOptions{})
		if err != nil {
			t.Fatal(err)
		}
		pin, err := pinModel(model, repo, nil)
		if err != nil {
			t.Fatal(err)
		}
		return pin
	}
	const interpreted, direct = `python3 "my models/a.py" --weights=w.bin`, `"my models/a.py"`
	for _, tc := range []struct {
		registered, dir, line string
		same                  bool
	}{
		{interpreted, ".", `python3   './my models/a.py' --weights=./w.bin`, true},
		{interpreted, "sub", `python3 "../my models/a.py" --weights=../w.bin`, true},
		{interpreted, "copy", `python3 b.py --weights=../w.bin`, true},
		{interpreted, "copy", `python3 edited.py --weights=../w.bin`, false},
		{interpreted, ".", `python3 w.bin "--weights=my models/a.py"`, false},
		{interpreted, ".", interpreted + " -n 3", false},
		{direct, "sub", `"../my models/a.py"`, true},
		{direct, "sub", `"` + study.Path("my models/a.py") + `"`, true},
		{direct, "sub", `../copy/edited.py`, false},
	} {
		was, now := pin(".", tc.registered), pin(tc.dir, tc.line)
		if was.Name != tc.registered || len(now.Files) != len(was.Files) || (was.digest() == now.digest()) != tc.same {
			t.Errorf("%s in %s: the same model should be %v:\n%+v\n%+v", tc.line, tc.dir, tc.same, was, now)
		}
	}
}

func TestARespeltCommandLineSplitsIntoTheSameWords(t *testing.T) {
	words := []string{os.Args[0], "", "two words", `it's "so"`, "a|b", `C:\models`}
	if got, err := subprocess.Split(subprocess.Join(words)); err != nil || !slices.Equal(got, words) {
		t.Errorf("%q, %v", got, err)
	}
}
