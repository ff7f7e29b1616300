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
	"strconv"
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

// bodies returns the request as the server's documentation spells its limit on tokens. For an unknown
// server that is max_tokens, the only name that Ollama reads, and then OpenAI's name, for a gateway that refuses the first.
func (c *Client) bodies(r Request) (bodies [][]byte, err error) {
	common := requestBody{Model: r.Model, Messages: r.Messages, Temperature: r.Temperature}
	if !r.OmitSeed {
		common.Seed = &r.Seed
	}
	common.Provider.RequireParameters = c.Endpoint.Provider == "openrouter"
	openAI := common
	common.MaxTokens, openAI.MaxCompletionTokens = r.MaxTokens, r.MaxTokens
	spellings := []requestBody{common, openAI}
	switch c.Endpoint.Provider {
	case "openrouter":
		spellings = spellings[:1]
	case "openai":
		spellings = spellings[1:]
	}
	for _, spelling := range spellings {
		body, err := strictjson.MarshalLine(spelling)
		if err != nil {
			return nil, err
		}
		bodies = append(bodies, body)
	}
	return bodies, nil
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
// refuses a new reply, the request is made again, a few times.
func (c *Client) Complete(ctx context.Context, request Request, accept func(content string) error) (Reply, error) {
	bodies, err := c.bodies(request)
	if err != nil {
		return Reply{}, err
	}
	paid := 0
	for attempt := 1; ; attempt++ {
		text, stored, err := c.answer(ctx, bodies, request.Seed, attempt)
		if err != nil {
			return Reply{}, err
		}
		if !stored {
			paid++
		}
		reply, err := c.parseReply(text)
		if err != nil && stored {
			continue
		}
		if err != nil {
			return Reply{}, err
		}
		err = accept(reply.content)
		if err == nil {
			return reply, nil
		}
		if paid == maxUnusable {
			return Reply{}, fmt.Errorf("the LLM gave %d unusable replies in a row, the last being %s: %w", paid, c.Store.quote(reply.content), err)
		}
	}
}

// answer returns the stored reply to any spelling of a request, or else a new reply.
func (c *Client) answer(ctx context.Context, bodies [][]byte, seed int32, attempt int) (text string, stored bool, err error) {
	for _, body := range bodies {
		text, stored, err = c.Store.slot(c.Endpoint.URL, body, seed, attempt).load()
		if stored || err != nil {
			return text, stored, err
		}
	}
	for _, body := range bodies {
		text, err = c.fetch(ctx, body, c.Store.slot(c.Endpoint.URL, body, seed, attempt))
		if failure, ok := errors.AsType[*serverError](err); !ok || !failure.refusesMaxTokens() {
			break
		}
	}
	return text, false, err
}

// fetch returns the body of a reply with status 200, once it is in the store.
func (c *Client) fetch(ctx context.Context, body []byte, slot slot) (string, error) {
	if err := errors.Join(c.Endpoint.checkKey(), c.Store.checkWritable()); err != nil {
		return "", err
	}
	for try := 1; ; try++ {
		reply, err := c.post(ctx, body)
		wait := time.Second << (try - 1)
		if err == nil {
			failure := reply.failure(c)
			if failure == nil {
				return reply.body, slot.save(reply.body)
			}
			if !failure.transient() {
				return "", failure
			}
			err, wait = failure, max(wait, failure.retryAfter)
			if failure.status == http.StatusTooManyRequests && try >= maxTries-2 {
				wait = max(wait, time.Minute) // a limit for each minute need not say when it ends
			}
		} else if !errors.Is(err, errDropped) {
			return "", err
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
	case isDropped(err):
		return reply, fmt.Errorf("%w: %s", errDropped, c.Endpoint.redact(err.Error()))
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

// retryAfter reads OpenAI's retry-after-ms, or else Retry-After in seconds or as a date.
func retryAfter(header http.Header, now time.Time) time.Duration {
	const year = 365 * 24 * 3600
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		return time.Duration(min(ms/1000, year) * float64(time.Second))
	}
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
