package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const testKey = "sk-test/0123456789abcdef"

// A scene is a loopback server that plays its replies in turn, repeating the last.
type scene struct {
	client *Client
	dir    string
	waits  []time.Duration

	mu     sync.Mutex
	bodies []string
}

func play(t *testing.T, replies ...http.HandlerFunc) *scene {
	t.Helper()
	s := &scene{dir: t.TempDir()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer "+testKey {
			t.Errorf("request to %s with authorization %q", r.URL.Path, r.Header.Get("Authorization"))
		}
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.bodies = append(s.bodies, string(body))
		reply := replies[min(len(s.bodies), len(replies))-1]
		s.mu.Unlock()
		reply(w, r)
	}))
	t.Cleanup(server.Close)
	endpoint, err := Resolve(server.URL+"/v1", environment{otherKey: testKey}.get)
	if err != nil {
		t.Fatal(err)
	}
	s.client = &Client{Endpoint: endpoint, Store: NewStore(s.dir), sleep: func(_ context.Context, d time.Duration) error {
		s.waits = append(s.waits, d)
		return nil
	}}
	return s
}

func (s *scene) requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.bodies)
}

// ask accepts only content that starts with "good".
func (s *scene) ask() (got string, err error) {
	_, err = s.client.Complete(context.Background(), Request{Model: "m", Messages: []Message{{"user", "<é>\u2028"}}}, func(content string) error {
		if got = content; !strings.HasPrefix(content, "good") {
			return errors.New("not good")
		}
		return nil
	})
	return got, err
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		io.WriteString(w, body)
	}
}

func says(content string) http.HandlerFunc {
	return answer(200, fmt.Sprintf("\n \n"+`{"error":null,"choices":[{"finish_reason":"stop","message":{"content":%q,"refusal":null}}]}`, content))
}

func TestFailuresThatAreNotRetried(t *testing.T) {
	tests := []struct {
		status     int
		body, want string
	}{
		{401, `{"error":{"message":"Incorrect key sk-test/01***cdef"}}`, "check HOLDOUT_LLM_KEY"},
		{402, `{"error":{"message":"pay up","code":402}}`, "out of credit"},
		{429, `{"error":{"message":"quota","type":"insufficient_quota","code":null}}`, "out of credit"},
		{429, `{"error":{"message":"quota","code":"insufficient_quota"}}`, "out of credit"},
		{400, `{"error":{"message":"Unsupported value","param":"temperature"}}`, `refuses the parameter "temperature"`},
		{422, `{"detail":"extra field max_completion_tokens"}`, `refuses the parameter "max_completion_tokens"`},
		{404, `{"error":"no such model"}`, "no such model"},
		{400, `{"error":{"message":"Too many tokens","param":"messages","code":"context_length_exceeded"}}`, "do not fit the LLM's context"},
		{400, `{"message":"'max_completion_tokens' is too large: 8192. This model's maximum context length is 4096"}`, "do not fit the LLM's context"},
		{500, `{"error":{"message":"too long","type":"exceed_context_size_error"}}`, "do not fit the LLM's context"},
		{404, `{"error":{"message":"The model x does not exist.","param":"model","code":404}}`, "does not know the model"},
		{404, `{"error":{"message":"model \"seed-oss\" not found, try pulling it first"}}`, "does not know the model"},
		{400, `{"error":{"message":"a/seed-1 is not a valid model ID","code":400}}`, "does not know the model"},
		{404, `{"error":{"message":"No endpoints found that can handle the requested parameters.","code":404}}`, "no provider of this model honours"},
		{200, `{"error":{"message":"oops","code":"bad_thing"}}`, "oops [bad_thing]"},
		{200, `{"error":{"message":"oops","code":null}}`, "oops"},
		{200, `{"error":{"message":"oops","code":402}}`, "out of credit"},
		{200, `{"error":{"message":"oops","code":"401"}}`, "did not accept the key"},
		{200, `{"choices":[{"error":{"message":"upstream","code":400},"message":{"content":"good"}}]}`, "upstream"},
		{400, `{"error":{"message":"Provider returned error","metadata":{"provider_name":"P","raw":"bad role"}}}`, "error: P bad role"},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":{"detail":"prompt is too long"}}}}`, "do not fit the LLM's context"},
		{200, `{"choices":[]}`, "no choices"},
		{200, `{}`, "no choices"},
		{200, `{"choices":[{"message":{"content":null}}]}`, "null content"},
		{200, `{"choices":[{"message":{"content":null,"refusal":"I cannot"}}]}`, "I cannot"},
		{200, `{"choices":[{"finish_reason":"length","message":{"content":"good"}}]}`, "finish_reason length"},
		{200, `{"choices":[{"finish_reason":"content_filter","message":{"content":"good"}}]}`, "finish_reason content_filter"},
		{200, `{"choices":[{"finish_reason":"error","message":{"content":"good"}}]}`, "finish_reason error"},
		{200, `<html>Welcome</html>`, `"<html>Welcome</html>", which is not a chat completion`},
	}
	for _, test := range tests {
		s := play(t, answer(test.status, test.body), says("good"))
		if _, err := s.ask(); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "sk-test") || s.requests() != 1 {
			t.Errorf("%d %s: %d requests and error %v, want one and %q", test.status, test.body, s.requests(), err, test.want)
		}
		if got, err := s.ask(); got != "good" || err != nil {
			t.Errorf("%d %s: running again gave %q, %v", test.status, test.body, got, err)
		}
	}
}

func TestTransientFailuresAreRetriedABoundedNumberOfTimes(t *testing.T) {
	for _, failure := range []http.HandlerFunc{
		answer(408, ""), answer(409, ""), answer(402, "", "Retry-After", "1"), hangUp(false), hangUp(true), answer(500, ""), answer(503, "<html>"),
		answer(200, `{"error":{"code":502,"message":"provider down"}}`),
	} {
		s := play(t, failure, failure, says("good"))
		if _, err := s.ask(); err != nil || s.requests() != 3 {
			t.Errorf("two failures: %d requests, error %v", s.requests(), err)
		}
		s = play(t, failure)
		if _, err := s.ask(); err == nil || !strings.Contains(err.Error(), "tried 5 times") || s.requests() != 5 {
			t.Errorf("endless failures: %d requests, error %v", s.requests(), err)
		}
		if want := []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second}; !cmp.Equal(s.waits, want) {
			t.Errorf("waited %v, want %v", s.waits, want)
		}
	}
}

func TestRetryAfterIsWaitedFor(t *testing.T) {
	inTwoMinutes := time.Now().Add(2 * time.Minute).UTC().Format(http.TimeFormat)
	s := play(t, answer(429, "", "Retry-After", "30"), answer(503, "", "Retry-After", inTwoMinutes), says("good"))
	if _, err := s.ask(); err != nil || len(s.waits) != 2 || s.waits[0] != 30*time.Second || s.waits[1] < time.Minute {
		t.Errorf("waited %v, error %v", s.waits, err)
	}
	s = play(t, answer(429, "", "Retry-After", "1e99"), says("good"))
	if _, err := s.ask(); err == nil || !strings.Contains(err.Error(), "asks for a wait") || s.requests() != 1 {
		t.Errorf("an endless wait: %d requests, error %v", s.requests(), err)
	}
}

func TestCancellingEndsAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := new(Client).wait(ctx, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestUnusableRepliesAreRetriedAndKept(t *testing.T) {
	s := play(t, says("bad"), says("bad"), says("bad"), says("bad"), says("good 1"), says("good 2"))
	if _, err := s.ask(); err == nil || !strings.Contains(err.Error(), "3 unusable replies") || s.requests() != 3 {
		t.Fatalf("%d requests, error %v", s.requests(), err)
	}
	for range 2 {
		s.client.Store = NewStore(s.dir)
		if got, err := s.ask(); got != "good 1" || err != nil || s.requests() != 5 || len(s.client.Store.Used()) != 5 {
			t.Fatalf("got %q, %v after %d requests, with %d files", got, err, s.requests(), len(s.client.Store.Used()))
		}
	}
}

func TestTheDeadlineCoversTheBody(t *testing.T) {
	s := play(t, func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, "  ")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	s.client.Timeout = 100 * time.Millisecond
	if _, err := s.ask(); err == nil || !strings.Contains(err.Error(), "no complete reply within 100ms") {
		t.Errorf("got %v", err)
	}
}

func TestTheBodyIsCapped(t *testing.T) {
	s := play(t, says("good"+strings.Repeat(" ", 1000)))
	s.client.MaxReplyBytes = 1000
	if _, err := s.ask(); err == nil || !strings.Contains(err.Error(), "limit of 1000 bytes") {
		t.Errorf("got %v", err)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	other := play(t, says("good"))
	for _, status := range []int{301, 302, 307, 308} {
		s := play(t, answer(status, "", "Location", other.client.Endpoint.URL+"/chat/completions"))
		if _, err := s.ask(); err == nil || !strings.Contains(err.Error(), "redirects") || other.requests() != 0 {
			t.Errorf("status %d: error %v, and the other server got %d requests", status, err, other.requests())
		}
	}
}

func TestAnEchoedKeyReachesNoFileOrError(t *testing.T) {
	escaped := strings.ReplaceAll(testKey, "/", `\/`)
	for _, echo := range []http.HandlerFunc{
		answer(403, "bad header "+testKey), answer(500, `{"error":{"message":"`+escaped+`"}}`), says(testKey),
		answer(200, `{"choices":[{"message":{"refusal":"`+escaped+`"}}]}`), answer(200, testKey),
	} {
		s := play(t, echo)
		_, err := s.ask()
		seen := fmt.Sprintf("%v %+v %#v", err, s.client.Endpoint, s.client.Endpoint)
		paths, _ := filepath.Glob(filepath.Join(s.dir, "*"))
		for _, path := range paths {
			data, _ := os.ReadFile(path)
			seen += string(data)
		}
		if strings.Contains(seen, "0123456789abcdef") || !strings.Contains(seen, "[key]") {
			t.Errorf("the key was not replaced in %s", seen)
		}
	}
}

func TestTheBodyHasTheParametersAskedFor(t *testing.T) {
	s := play(t, says("good"))
	for _, request := range []Request{
		{Model: "m", Temperature: new(0.0), MaxTokens: 9, Seed: 0},
		{Model: "m", MaxTokens: 9, Seed: 1, OmitSeed: true},
		{Model: "m", MaxTokens: 9, Seed: 2, OmitSeed: true},
	} {
		if _, err := s.client.Complete(t.Context(), request, func(string) error { return nil }); err != nil {
			t.Fatal(err)
		}
	}
	bare := `{"model":"m","messages":[],"max_tokens":9}` + "\n"
	want := []string{`{"model":"m","messages":[],"temperature":0,"max_tokens":9,"seed":0}` + "\n", bare, bare}
	if diff := cmp.Diff(want, s.bodies); diff != "" {
		t.Error(diff)
	}
}

func TestNothingIsPaidForThatCannotBeKept(t *testing.T) {
	s := play(t, says("good"))
	file := filepath.Join(s.dir, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{"", filepath.Join(file, "replies")} {
		s.client.Store = NewStore(dir)
		if _, err := s.ask(); err == nil || !strings.Contains(err.Error(), "the LLM's replies") || s.requests() != 0 {
			t.Errorf("folder %q: %d requests, error %v", dir, s.requests(), err)
		}
	}
}

func TestADamagedOrNewerStoredReplyIsRefused(t *testing.T) {
	for want, edit := range map[string][2]string{
		"format version 2":          {`"format_version": 1`, `"format_version": 2`},
		"does not hold the request": {`"model": "m"`, `"model": "n"`},
		"not valid JSON":            {`{`, ``},
	} {
		s := play(t, says("good"))
		if _, err := s.ask(); err != nil {
			t.Fatal(err)
		}
		file := s.client.Store.Used()[0]
		if err := os.WriteFile(filepath.Join(s.dir, file.Name), []byte(strings.Replace(string(file.Data), edit[0], edit[1], 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := s.ask(); err == nil || !strings.Contains(err.Error(), want) || s.requests() != 1 {
			t.Errorf("%d requests, error %v, want %q", s.requests(), err, want)
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add(http.StatusOK, `{"choices":[{"finish_reason":"stop","message":{"content":"[1]"}}]}`)
	f.Add(http.StatusOK, `{"choices":[{"error":{"code":429,"message":null}}],"error":"busy"}`)
	f.Add(http.StatusBadGateway, `<html>`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		client := &Client{Store: NewStore("")}
		failure, _ := response{status: status, body: body}.failure(client).(*serverError)
		switch {
		case failure == nil && status != http.StatusOK:
			t.Errorf("status %d passes for a success", status)
		case failure == nil:
			if reply, err := client.parseReply(body); err != nil && reply.content != "" {
				t.Errorf("content %q comes with the error %v", reply.content, err)
			}
		case failure.Error() == "" || status == http.StatusUnauthorized && failure.transient():
			t.Errorf("%+v is unexplained, or is retried with a bad key", failure)
		}
	})
}

// hangUp resets the connection, before the reply or in the middle of its body.
func hangUp(midway bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		if midway {
			io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{")
		} else {
			conn.(*net.TCPConn).SetLinger(0)
		}
		conn.Close()
	}
}

func TestRateLimitsAreWaitedOut(t *testing.T) {
	s := play(t, answer(429, "", "retry-after-ms", "2500"), says("good"))
	if _, err := s.ask(); err != nil || !cmp.Equal(s.waits, []time.Duration{2500 * time.Millisecond}) {
		t.Errorf("retry-after-ms: waited %v, error %v", s.waits, err)
	}
	s = play(t, answer(429, `{"error":{"code":"rate_limit_exceeded"}}`))
	if _, err := s.ask(); err == nil || !cmp.Equal(s.waits, []time.Duration{time.Second, 2 * time.Second, time.Minute, time.Minute}) {
		t.Errorf("a limit that names no wait: waited %v, error %v", s.waits, err)
	}
}

func TestContentMayBeAnArrayOfParts(t *testing.T) {
	s := play(t, answer(200, `{"model":"m-1","provider":"P","usage":{"prompt_tokens":7,"completion_tokens":2},"choices":[{"message":{"content":[
		{"type":"thinking","thinking":[{"type":"text","text":"bad"}]},{"type":"text","text":"go"},{"type":"text","text":"od"}]}}]}`))
	got, err := s.client.Complete(t.Context(), Request{}, func(string) error { return nil })
	if want := (Reply{"m-1", "P", 7, 2, "good"}); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOpenRouterMustHonourTheParameters(t *testing.T) {
	s := play(t, says("good"))
	s.client.Endpoint.Provider = "openrouter"
	for _, request := range []Request{{MaxTokens: 9, Seed: 2}, {Seed: 3}} {
		if _, err := s.client.Complete(t.Context(), request, func(string) error { return nil }); err != nil {
			t.Fatal(err)
		}
	}
	want := `{"model":"","messages":[],"max_tokens":9,"seed":2,"provider":{"require_parameters":true}}
{"model":"","messages":[],"seed":3,"provider":{"require_parameters":true}}
`
	if diff := cmp.Diff(want, strings.Join(s.bodies, "")); diff != "" {
		t.Error(diff)
	}
}

func TestTheLimitOnTokensGetsTheNameThatTheServerTakes(t *testing.T) {
	const common, openAI = `{"model":"","messages":[],"max_tokens":9,"seed":0}`, `{"model":"","messages":[],"max_completion_tokens":9,"seed":0}`
	refusal := answer(400, `{"error":{"message":"'max_tokens' is not supported with this model. Use 'max_completion_tokens'","param":"max_tokens"}}`)
	for provider, tc := range map[string]struct {
		s    *scene
		want []string
	}{"other": {play(t, refusal, says("good")), []string{common, openAI}}, "openai": {play(t, says("good")), []string{openAI}}} {
		// The second call is answered from the store.
		for _, provider := range []string{provider, "other"} {
			tc.s.client.Endpoint.Provider = provider
			_, err := tc.s.client.Complete(t.Context(), Request{MaxTokens: 9}, func(string) error { return nil })
			if got := strings.Fields(strings.Join(tc.s.bodies, "")); err != nil || !cmp.Equal(got, tc.want) {
				t.Errorf("%s: sent %q, error %v", provider, got, err)
			}
		}
	}
}
