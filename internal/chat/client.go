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
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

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

// A Request is what a call asks for.
type Request struct {
	Model    string
	Messages []Message
	// Temperature is sent even when it is 0, and left out when it is nil.
	Temperature *float64
	// MaxTokens is left out when it is 0.
	MaxTokens int
	// Seed tells draws apart in the store even when OmitSeed keeps it from the server.
	Seed     int32
	OmitSeed bool
}

// A requestBody names stored replies by its bytes, so its fields keep their order.
type requestBody struct {
	Model               string    `json:"model"`
	Messages            []Message `json:"messages"`
	Temperature         *float64  `json:"temperature,omitzero"`
	MaxCompletionTokens int       `json:"max_completion_tokens,omitzero"`
	MaxTokens           int       `json:"max_tokens,omitzero"`
	Seed                *int32    `json:"seed,omitzero"`
	Provider            struct {
		RequireParameters bool `json:"require_parameters"`
	} `json:"provider,omitzero"`
}

// spellings returns the request as the server's documentation spells its limit on tokens. For an unknown
// server that is max_tokens, the only name that Ollama reads, and then OpenAI's name, for a gateway that refuses the first.
func (c *Client) spellings(r Request) []requestBody {
	common := requestBody{Model: r.Model, Messages: r.Messages, Temperature: r.Temperature}
	if !r.OmitSeed {
		common.Seed = &r.Seed
	}
	openAI := common
	common.MaxTokens, openAI.MaxCompletionTokens = r.MaxTokens, r.MaxTokens
	switch c.Endpoint.Provider {
	case "openrouter":
		common.Provider.RequireParameters = true
		return []requestBody{common}
	case "openai":
		return []requestBody{openAI}
	}
	return []requestBody{common, openAI}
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

// Complete returns the first reply whose content accept takes. Stored replies
// come first, so a rerun gets the answer that the first run got. When accept
// refuses a new reply, the request is made again, a few times. It is an error
// if the server counted too few tokens to have read the last message whole.
func (c *Client) Complete(ctx context.Context, request Request, accept func(content string) error) (Reply, error) {
	for attempt, paid := 1, 0; ; attempt++ {
		text, stored, err := c.answer(ctx, request, attempt)
		if err != nil {
			return Reply{}, err
		}
		reply, err := c.parseReply(text)
		if err != nil && stored {
			continue
		} else if err != nil {
			return Reply{}, err
		}
		if err = accept(reply.content); err == nil {
			return reply, reply.checkUncut(request.Messages)
		}
		if !stored {
			paid++
		}
		if paid == maxUnusable {
			return Reply{}, fmt.Errorf("the LLM gave %d unusable replies in a row, the last being %s: %w", paid, c.Store.quote(reply.content), err)
		}
	}
}

// answer returns the stored reply to any spelling of a request, or else a new reply.
func (c *Client) answer(ctx context.Context, r Request, attempt int) (text string, stored bool, err error) {
	var unanswered []exchange
	for _, spelling := range c.spellings(r) {
		body, err := strictjson.MarshalLine(spelling)
		if err != nil {
			return "", false, err
		}
		e := exchange{FormatVersion: exchangeVersion, URL: c.Endpoint.URL, Request: bytes.TrimSpace(body)}
		if text, stored, err := c.Store.load(e.fileName(r.Seed, attempt), e.Request); stored || err != nil {
			return text, stored, err
		}
		unanswered = append(unanswered, e)
	}
	for _, e := range unanswered {
		if e.Reply, err = c.fetch(ctx, fmt.Appendln(nil, string(e.Request))); err == nil {
			return e.Reply, false, c.Store.save(e.fileName(r.Seed, attempt), e)
		}
		if failure, ok := errors.AsType[*serverError](err); !ok || !failure.refusesMaxTokens() {
			break
		}
	}
	return "", false, err
}

// fetch returns the body of a reply with status 200 and no error object.
func (c *Client) fetch(ctx context.Context, body []byte) (string, error) {
	if err := errors.Join(c.Endpoint.checkKey(), c.Store.checkWritable()); err != nil {
		return "", err
	}
	for try := 1; ; try++ {
		reply, err := c.post(ctx, body)
		wait := time.Second << (try - 1)
		if failure, ok := errors.AsType[*serverError](err); ok && failure.transient() {
			wait = max(wait, failure.retryAfter)
			if failure.status == http.StatusTooManyRequests && try >= maxTries-2 {
				wait = max(wait, time.Minute) // a limit for each minute need not say when it ends
			}
		} else if !errors.Is(err, errDropped) {
			return reply, err
		}
		switch {
		case try == maxTries:
			return "", fmt.Errorf("%w (tried %d times: run again to resume)", err, try)
		case wait > maxWait:
			return "", fmt.Errorf("%w (it asks for a wait of %v: run again after that to resume)", err, wait.Round(time.Second))
		}
		if err := c.wait(ctx, wait); err != nil {
			return "", err
		}
	}
}

var errDropped = errors.New("the LLM server dropped the connection")

// isDropped reports whether a connection that was open ended before the reply did.
func isDropped(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	wasOpen := ok && (op.Op == "read" || op.Op == "write")
	endedEarly := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return wasOpen || endedEarly || droppedText.MatchString(err.Error())
}

// droppedText matches the errors that net/http does not export.
var droppedText = regexp.MustCompile(`stream error: |GOAWAY|server closed idle connection|connection lost`)

// A response has had the key removed from its body.
type response struct {
	status int
	header http.Header
	body   string
}

func (c *Client) post(parent context.Context, body []byte) (string, error) {
	timeout := cmp.Or(c.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	reply, err := c.roundTrip(ctx, body)
	switch {
	case err == nil:
		return reply.body, reply.failure(c)
	case parent.Err() != nil:
		return "", parent.Err()
	case ctx.Err() != nil:
		return "", fmt.Errorf("the LLM server gave no complete reply within %v: raise the time-out, and run again to resume", timeout)
	case isDropped(err):
		return "", fmt.Errorf("%w: %s", errDropped, c.Endpoint.redact(err.Error()))
	}
	return "", fmt.Errorf("the request to the LLM server failed: %s", c.Endpoint.redact(err.Error()))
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
