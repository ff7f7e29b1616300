package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

// A chatServer draws a new forecast for every request, as a language model may.
type chatServer struct {
	mu       sync.Mutex
	answered map[string]int
	// After stallAfter replies, one request is never answered, and stalled is closed.
	stallAfter int
	stalled    chan struct{}
}

var targetCount = regexp.MustCompile(`number_of_targets\\":(\d+)`)

func (s *chatServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	if len(s.answered) == s.stallAfter {
		s.stallAfter = -1
		s.mu.Unlock()
		close(s.stalled)
		<-r.Context().Done()
		return
	}
	defer s.mu.Unlock()
	s.answered[string(body)]++
	steps, _ := strconv.Atoi(string(targetCount.FindSubmatch(body)[1]))
	values := strings.Repeat(fmt.Sprintf(",0.5%02d", len(s.answered)), steps)[1:]
	fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"content":"{\"forecast\":[%s]}"}}]}`, values)
}

func TestAKilledRunResumesWithoutAskingAgain(t *testing.T) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	repo := testkit.NewRepo(t)
	t.Chdir(repo.Dir)
	const key = "key-for-the-loopback-server"
	t.Setenv("HOLDOUT_LLM_KEY", key)
	chat := &chatServer{answered: map[string]int{}, stallAfter: 10, stalled: make(chan struct{})}
	server := httptest.NewServer(chat)
	defer server.Close()

	cases := writeCases(t, "cases", pvu.SyntheticOptions{Cases: 4, Length: 40})
	model, err := pvu.LLM(pvu.LLMOptions{Model: "tiny", URL: server.URL})
	if err == nil {
		_, err = pvu.Register(t.Context(), cases, model, pvu.DefaultConfig(), pvu.RegisterOptions{Out: "plan.json"})
	}
	if err != nil {
		t.Fatal(err)
	}
	repo.Write(".gitignore", "*.replies/\n")
	repo.Commit()
	args := strings.Fields("--cases cases --registration plan.json --out final --llm --llm-model tiny --llm-concurrency 1 --llm-url " + server.URL)

	killed := exec.Command(program, args...)
	killed.Env = append(os.Environ(), asProgram+"=1")
	if err := killed.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- killed.Wait() }()
	select {
	case <-chat.stalled:
		killed.Process.Kill()
		<-ended
	case err := <-ended:
		t.Fatalf("the run ended before it could be killed: %v", err)
	}
	if left := repo.Git("status", "--porcelain"); left != "" {
		t.Errorf("the killed run left more than its replies: %s", left)
	}

	invoke(t, 0, args...)
	if got := readJSON[pvu.Result](t, "final/summary.json"); len(got.Leaks) > 0 || got.Consistency == nil {
		t.Errorf("leaks %v, consistency %v", got.Leaks, got.Consistency)
	}
	if manifest := repo.Read("final/manifest.json"); !strings.Contains(manifest, `"temperature": "0"`) || strings.Contains(manifest, key) {
		t.Errorf("the manifest lacks the temperature or holds the key:\n%s", manifest)
	}

	// Gold takes a second archive of the run, which must not draw anew.
	if out := invoke(t, 0, append(args, "--out", "again")...); !strings.Contains(out.Stdout, "This is a reproduction") {
		t.Error(out.Stdout)
	}

	// A colleague reproduces the run from the replies in its archive.
	repo.Commit()
	t.Chdir(repo.Clone("core.autocrlf=true").Dir)
	if out := invoke(t, 0, args...); !strings.Contains(out.Stdout, "This is a reproduction") {
		t.Error(out.Stdout)
	}

	server.Close()
	requests := 0
	for _, times := range chat.answered {
		requests += times
	}
	archived, _ := filepath.Glob("final/replies/*.json")
	if requests != 4*5 || len(archived) != 4*5 {
		t.Errorf("%d requests were answered and %d archived, want 4 cases × 5 seeds", requests, len(archived))
	}
}
