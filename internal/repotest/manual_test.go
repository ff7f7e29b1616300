package repotest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func manualPages(t *testing.T) []string {
	t.Helper()
	docs, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if err != nil || len(docs) == 0 {
		t.Fatalf("found no pages, error %v", err)
	}
	return append(docs, filepath.Join(root, "README.md"))
}

// flatten drops indentation and blank lines.
func flatten(code string) string {
	var b strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			b.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return b.String()
}

func TestEveryGoSnippetIsPartOfAnExample(t *testing.T) {
	var examples strings.Builder
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.Contains(entry.Name(), "example") && strings.HasSuffix(path, "_test.go") {
			examples.WriteString(flatten(read(t, filepath.Join(root, path))))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	snippet := regexp.MustCompile("(?s)```go\n(.*?)```")
	for _, page := range manualPages(t) {
		for _, match := range snippet.FindAllStringSubmatch(read(t, page), -1) {
			if !strings.Contains(examples.String(), flatten(match[1])) {
				t.Errorf("%s has a snippet that no Example holds:\n%s", page, match[1])
			}
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range manualPages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if match[2] != "" && !anchors(read(t, target))[match[2]] {
				t.Errorf("%s: %s has no heading #%s", page, target, match[2])
			}
		}
	}
}

func anchors(page string) map[string]bool {
	found, punctuation := map[string]bool{}, regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		found[strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")] = true
	}
	return found
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, filepath.Join(root, "README.md"))
	for _, page := range manualPages(t) {
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(readme, "(docs/"+name+")") {
			t.Errorf("the README does not link to docs/%s", name)
		}
	}
}

// A console block has a "go run" command, and then how its output begins, wrapped to fit the page.
// The page's charts are those that the command writes to --out.
func TestTheAnswersAndChartsShownAreThePrograms(t *testing.T) {
	t.Parallel()
	block := regexp.MustCompile("(?s)```console\n\\$ go run ([^\n]*)\n(.*?)```")
	chart := regexp.MustCompile(`\]\(([^)]*\.svg)\)`)
	unwrap := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, name := range []string{"README.md", "docs/monitor.md"} {
		page, out := filepath.Join(root, name), t.TempDir()
		text := read(t, page)
		shown := block.FindStringSubmatch(text)
		if shown == nil {
			t.Fatalf("%s shows no answer", name)
		}
		args := append([]string{"run", "-buildvcs=false"}, strings.Fields(shown[1])...)
		if i := slices.Index(args, "--out"); i >= 0 {
			args[i+1] = out
		}
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Stderr = root, &stderr
		printed, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, &stderr)
		}
		if !strings.HasPrefix(unwrap(string(printed)), unwrap(shown[2])) {
			t.Errorf("%s does not show how this answer begins:\n%s", name, printed)
		}
		for _, link := range chart.FindAllStringSubmatch(text, -1) {
			drawn := filepath.Join("charts", filepath.Base(link[1]))
			if read(t, filepath.Join(filepath.Dir(page), link[1])) != read(t, filepath.Join(out, drawn)) {
				t.Errorf("%s is stale: run the command in %s, and copy its %s", link[1], name, drawn)
			}
		}
	}
}
