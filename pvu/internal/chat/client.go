// Package chat calls an OpenAI-compatible /chat/completions endpoint, and keeps
// every reply so that none is paid for twice.
package chat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
)

// The limits that apply when a field of Client is zero.
const (
	DefaultTimeout       = 5 * time.Minute
	DefaultMaxReplyBytes = 16 << 20
)

const (
	// maxTries bounds the requests for one reply while the server is busy or failing.
	maxTries = 5
	// maxUnusable bounds the replies paid for in one call that the caller cannot use.
	maxUnusable = 3
	// maxWait is the longest Retry-After that is waited for.
	maxWait = 10 * time.Minute
)

// A Request is the body of a call.
type Request struct {
	Model    string    `json:"model"`
	Messages []Message `json:"messages"`
	// Temperature is sent even when it is 0, and left out when it is nil.
	Temperature *float64 `json:"temperature,omitzero"`
	MaxTokens   int      `json:"max_completion_tokens"`
	// Seed tells draws apart in the store even when OmitSeed keeps it from the server.
	Seed     int32 `json:"-"`
	OmitSeed bool  `json:"-"`
}

func (r Request) body() ([]byte, error) {
	if r.OmitSeed {
		return strictjson.MarshalLine(r)
	}
	return strictjson.MarshalLine(struct {
		Request
		Seed int32 `json:"seed"`
	}{r, r.Seed})
}

// A Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// A Client is safe for concurrent use.
type Client struct {
	Endpoint Endpoint
	Store    *Store
	// Timeout bounds one request, up to the end of the reply's body.
	Timeout       time.Duration
	MaxReplyBytes int

	// sleep, if not nil, stands in for waiting.
	sleep func(context.Context, time.Duration) error
}

// Complete hands accept the content of a reply. Stored replies come first, in
// the order in which they arrived, so a rerun gets the answer that the first run
// got. When accept refuses a new reply, the request is made again, a few times.
func (c *Client) Complete(ctx context.Context, request Request, accept func(content string) error) error {
	body, err := request.body()
	if err != nil {
		return err
	}
	for attempt, unusable := 1, 0; ; attempt++ {
		slot := c.Store.slot(c.Endpoint.URL, body, request.Seed, attempt)
		reply, stored, err := slot.load()
		if err == nil && !stored {
			reply, err = c.fetch(ctx, body, slot)
		}
		if err != nil {
			return err
		}
		content, failure := contentOf(reply)
		if failure != nil && !stored {
			return failure
		}
		if failure != nil {
			continue
		}
		if err = accept(content); err == nil {
			return nil
		}
		if !stored {
			unusable++
			if unusable == maxUnusable {
				return fmt.Errorf("the LLM gave %d unusable replies in a row, the last being %.120q: %w", unusable, content, err)
			}
		}
	}
}

// fetch returns the body of a reply with status 200, once it is in the store.
func (c *Client) fetch(ctx context.Context, body []byte, slot slot) (string, error) {
	if err := errors.Join(c.Endpoint.checkKey(), c.Store.checkWritable()); err != nil {
		return "", err
	}
	for try := 1; ; try++ {
		reply, err := c.post(ctx, body)
		if err != nil {
			return "", err
		}
		failure := reply.failure(c.Endpoint)
		if failure == nil {
			return reply.body, slot.save(reply.body)
		}
		wait := max(retryAfter(reply.header, time.Now()), time.Second<<(try-1))
		switch {
		case !failure.transient():
			return "", failure
		case try == maxTries:
			return "", fmt.Errorf("%w (tried %d times: run again to resume)", failure, try)
		case wait > maxWait:
			return "", fmt.Errorf("%w (it asks for a wait of %v: run again after that to resume)", failure, wait.Round(time.Second))
		}
		if err := c.wait(ctx, wait); err != nil {
			return "", err
		}
	}
}

// A response has had the key removed from its body.
type response struct {
	status int
	header http.Header
	body   string
}

func (c *Client) post(parent context.Context, body []byte) (response, error) {
	timeout := cmp.Or(c.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	reply, err := c.roundTrip(ctx, body)
	switch {
	case err == nil:
		return reply, nil
	case parent.Err() != nil:
		return reply, parent.Err()
	case ctx.Err() != nil:
		return reply, fmt.Errorf("the LLM server gave no complete reply within %v: raise the time-out, and run again to resume", timeout)
	}
	return reply, fmt.Errorf("the request to the LLM server failed: %s", c.Endpoint.redact(err.Error()))
}

func (c *Client) roundTrip(ctx context.Context, body []byte) (response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Endpoint.URL+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if key := c.Endpoint.key(); key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	// Following a redirect would send the key, or the data, to a server that nobody named.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	reply, err := client.Do(request)
	if err != nil {
		return response{}, err
	}
	defer reply.Body.Close()
	limit := cmp.Or(c.MaxReplyBytes, DefaultMaxReplyBytes)
	data, err := io.ReadAll(io.LimitReader(reply.Body, int64(limit)+1))
	if err != nil {
		return response{}, err
	}
	if len(data) > limit {
		return response{}, fmt.Errorf("its reply is longer than the limit of %d bytes", limit)
	}
	// Formatting undoes escapes that could hide the key. A body that is not JSON stays as it is.
	text := jsontext.Value(data)
	text.Format(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return response{reply.StatusCode, reply.Header, c.Endpoint.redact(string(text))}, nil
}

// retryAfter reads the header in both of its forms: seconds, or a date.
func retryAfter(header http.Header, now time.Time) time.Duration {
	const year = 365 * 24 * 3600
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, year) * float64(time.Second))
	}
	if when, err := http.ParseTime(value); err == nil {
		return when.Sub(now)
	}
	return 0
}

func (c *Client) wait(ctx context.Context, d time.Duration) error {
	if c.sleep != nil {
		return c.sleep(ctx, d)
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A completion is the part of a reply's body that matters here.
type completion struct {
	Error   *errorObject `json:"error"`
	Choices []struct {
		Error        *errorObject `json:"error"`
		FinishReason string       `json:"finish_reason"`
		Message      struct {
			Content *string `json:"content"`
			Refusal string  `json:"refusal"`
		} `json:"message"`
	} `json:"choices"`
}

func (c completion) firstError() *errorObject {
	found := c.Error
	for _, choice := range c.Choices {
		found = cmp.Or(found, choice.Error)
	}
	return found
}

// An errorObject is the error member of a reply. Some servers send a bare string.
type errorObject struct {
	Message, Type, Code, Param string
}

func (e *errorObject) UnmarshalJSON(data []byte) error {
	var fields map[string]jsontext.Value
	if json.Unmarshal(data, &fields) != nil {
		e.Message = textOf(data)
		return nil
	}
	*e = errorObject{textOf(fields["message"]), textOf(fields["type"]), textOf(fields["code"]), textOf(fields["param"])}
	return nil
}

// textOf reads a string, a number or null as text.
func textOf(value jsontext.Value) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// A serverError is a failure that the server reported, by its status or in its body.
type serverError struct {
	// status is the reply's or, under status 200, the one that the error's code gives.
	status int
	errorObject
	endpoint Endpoint
}

// failure is nil for a reply with status 200 and no error object.
func (r response) failure(endpoint Endpoint) *serverError {
	var body completion
	json.Unmarshal([]byte(r.body), &body) // a proxy's error page is not JSON
	object := body.firstError()
	switch {
	case object == nil && r.status == http.StatusOK:
		return nil
	case object == nil:
		return &serverError{r.status, errorObject{Message: strings.TrimSpace(r.body)}, endpoint}
	}
	if code, err := strconv.Atoi(object.Code); err == nil && r.status == http.StatusOK {
		r.status = code
	}
	return &serverError{r.status, *object, endpoint}
}

func (e *serverError) outOfCredit() bool {
	return e.status == http.StatusPaymentRequired || e.Type == "insufficient_quota" || e.Code == "insufficient_quota"
}

// transient reports whether the same request may succeed later.
func (e *serverError) transient() bool {
	return !e.outOfCredit() && (e.status == http.StatusRequestTimeout || e.status == http.StatusTooManyRequests || e.status/100 == 5)
}

func (e *serverError) Error() string {
	said := fmt.Sprintf("status %d: %.300q", e.status, strings.TrimSpace(e.Message+" "+e.label()))
	switch {
	case e.status == http.StatusUnauthorized:
		// Its message is left out, since servers quote parts of the key in it.
		return fmt.Sprintf("the LLM server did not accept the key (status 401): check %s", e.endpoint.keyVariable)
	case e.outOfCredit():
		return fmt.Sprintf("the LLM account is out of credit (%s): add some, and run again to resume", said)
	case e.status/100 == 3:
		return fmt.Sprintf("the LLM server redirects (status %d), which is never followed: give the final URL", e.status)
	case e.refusedParameter() != "":
		return fmt.Sprintf("the LLM server refuses the parameter %q (%s): change or omit that setting, or use another model", e.refusedParameter(), said)
	}
	return "the LLM server reported a failure, " + said
}

func (e *serverError) label() string {
	if label := cmp.Or(e.Code, e.Type); label != "" {
		return "[" + label + "]"
	}
	return ""
}

// refusedParameter falls back on the message, as few servers fill in param.
func (e *serverError) refusedParameter() string {
	if e.transient() {
		return ""
	}
	if e.Param != "" {
		return e.Param
	}
	for _, name := range []string{"temperature", "max_completion_tokens", "seed"} {
		if strings.Contains(strings.ToLower(e.Message), name) {
			return name
		}
	}
	return ""
}

// contentOf returns the text of a reply that had status 200 and no error object.
func contentOf(body string) (string, error) {
	var reply completion
	if err := json.Unmarshal([]byte(body), &reply); err != nil {
		return "", fmt.Errorf("the LLM server sent %.120q, which is not a chat completion: check its URL", body)
	}
	if len(reply.Choices) == 0 {
		return "", errors.New("the LLM's reply has no choices: run again to resume")
	}
	switch choice := reply.Choices[0]; {
	case choice.Message.Refusal != "":
		return "", fmt.Errorf("the LLM refused, saying %.300q: change the prompt or the model", choice.Message.Refusal)
	case choice.FinishReason == "length":
		return "", errors.New("the LLM's reply was cut short (finish_reason length): allow it more tokens")
	case choice.FinishReason == "content_filter":
		return "", errors.New("the LLM's reply was withheld (finish_reason content_filter): change the prompt or the model")
	case choice.FinishReason == "error":
		return "", errors.New("the LLM failed while replying (finish_reason error): run again to resume")
	case choice.Message.Content == nil:
		return "", errors.New("the LLM's reply has null content: run again to resume")
	default:
		return *choice.Message.Content, nil
	}
}

const (
	openRouterURL = "https://openrouter.ai/api/v1"
	openAIURL     = "https://api.openai.com/v1"

	openRouterKey = "OPENROUTER_API_KEY"
	openAIKey     = "OPENAI_API_KEY"
	openAIBase    = "OPENAI_BASE_URL"
	otherKey      = "HOLDOUT_LLM_KEY"

	// minSecret is the length below which a key is a placeholder, such as "none",
	// whose removal from a reply would garble it.
	minSecret = 8
)

// An Endpoint is a server with the one key that may be sent to it.
type Endpoint struct {
	// Provider is "openrouter", "openai" or "other".
	Provider string
	// URL is the base, without /chat/completions.
	URL string
	// keyVariable names the environment variable that key comes from.
	keyVariable string
	// key is a function so that printing an Endpoint, with any verb, cannot show it.
	key func() string
}

// Resolve chooses the server and its key. With no serverURL, the keys that are
// set choose the provider. A provider's key goes to that provider alone.
func Resolve(serverURL string, getenv func(string) string) (Endpoint, error) {
	env := func(name string) string { return strings.TrimSpace(getenv(name)) }
	openAIHome := openAIURL
	if env(openAIBase) != "" {
		openAIHome = baseOf(env(openAIBase))
	}
	switch {
	case serverURL != "":
	case env(openRouterKey) != "":
		serverURL = openRouterURL
	case env(openAIKey) != "":
		serverURL = openAIHome
	default:
		return Endpoint{}, invalid.Errorf("no LLM key is set: set %s or %s, or give the URL of a server", openRouterKey, openAIKey)
	}
	e := Endpoint{Provider: "other", URL: baseOf(serverURL), keyVariable: otherKey}
	switch {
	case e.URL == openRouterURL && env(openRouterKey) != "":
		e.keyVariable = openRouterKey
	case e.URL == openAIHome && (env(openAIKey) != "" || e.URL == openAIURL):
		e.keyVariable = openAIKey
	case e.URL == openRouterURL:
		e.keyVariable = openRouterKey
	}
	switch e.URL {
	case openRouterURL:
		e.Provider = "openrouter"
	case openAIURL:
		e.Provider = "openai"
	}
	key := env(e.keyVariable)
	e.key = func() string { return key }
	return e, checkURL(e.URL)
}

func baseOf(serverURL string) string {
	return strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(serverURL), "/"), "/chat/completions")
}

// checkURL never quotes the URL, which may hold a secret.
func checkURL(serverURL string) error {
	u, err := url.Parse(serverURL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return invalid.Errorf("the LLM server's URL must look like http://localhost:8000/v1")
	case u.User != nil || strings.ContainsAny(serverURL, "?#"):
		return invalid.Errorf("the LLM server's URL is archived, so it cannot have a password or a query: put the key in %s", otherKey)
	}
	return nil
}

// checkKey lets only a server that is not a known provider go without a key.
func (e Endpoint) checkKey() error {
	if e.key() == "" && e.Provider != "other" {
		return invalid.Errorf("%s is not set, and %s needs it", e.keyVariable, e.URL)
	}
	return nil
}

// redact removes the key from text that a server may have echoed it in.
func (e Endpoint) redact(text string) string {
	if len(e.key()) < minSecret {
		return text
	}
	return strings.ReplaceAll(text, e.key(), "[key]")
}
