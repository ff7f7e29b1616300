package chat

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A completion is the part of a reply's body that matters here.
type completion struct {
	Error   *errorObject `json:"error"`
	Choices []struct {
		Error        *errorObject `json:"error"`
		FinishReason string       `json:"finish_reason"`
		Message      struct {
			Content *jsontext.Value `json:"content"`
			Refusal string          `json:"refusal"`
		} `json:"message"`
	} `json:"choices"`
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
	// OpenRouter's message says only that the provider failed.
	var metadata map[string]jsontext.Value
	if json.Unmarshal(fields["metadata"], &metadata) == nil && textOf(metadata["raw"]) != "" {
		e.Message += ": " + strings.Join(strings.Fields(textOf(metadata["provider_name"])+" "+textOf(metadata["raw"])), " ")
	}
	return nil
}

// textOf reads a string or null as text, and leaves any other value as JSON.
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
	client *Client
	// retryAfter is 0 unless the server names a wait.
	retryAfter time.Duration
}

// failure is nil for a reply with status 200 and no error object, and else a [serverError].
func (r response) failure(client *Client) error {
	var body completion
	json.Unmarshal([]byte(r.body), &body) // a proxy's error page is not JSON
	object := body.Error
	for _, choice := range body.Choices {
		object = cmp.Or(object, choice.Error)
	}
	if object == nil && r.status == http.StatusOK {
		return nil
	}
	object = cmp.Or(object, &errorObject{Message: strings.TrimSpace(r.body)})
	if code, err := strconv.Atoi(object.Code); err == nil && r.status == http.StatusOK {
		r.status = code
	}
	return &serverError{r.status, *object, client, retryAfter(r.header)}
}

// retryAfter reads OpenAI's retry-after-ms, or else Retry-After in seconds or as a date.
func retryAfter(header http.Header) time.Duration {
	const year = 365 * 24 * 3600
	ms, _ := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64)
	seconds, _ := strconv.ParseFloat(header.Get("Retry-After"), 64)
	if seconds = cmp.Or(ms/1000, seconds); seconds > 0 {
		return time.Duration(min(seconds, year) * float64(time.Second))
	}
	if when, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(when)
	}
	return 0
}

// outOfCredit is false for a 402 that names a wait: OpenRouter sends one while
// requests in flight hold the account's budget.
func (e *serverError) outOfCredit() bool {
	return e.status == http.StatusPaymentRequired && e.retryAfter <= 0 || e.Type == "insufficient_quota" || e.Code == "insufficient_quota"
}

// transient reports whether the same request may succeed later.
func (e *serverError) transient() bool {
	retried := []int{http.StatusPaymentRequired, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}
	return !e.outOfCredit() && !e.says(contextOverflow) && (slices.Contains(retried, e.status) || e.status/100 == 5)
}

// These match what OpenAI, OpenRouter, Anthropic, vLLM, llama.cpp and Ollama say.
var (
	contextOverflow = regexp.MustCompile(`(?i)context[ _](length|size|window)|prompt is too long|maximum model length`)
	unknownModel    = regexp.MustCompile(`(?i)model_not_found|invalid.model|unknown model|no such model|not a valid model|` +
		`no endpoints found for|\bmodel\b \S+ (does not exist|not found)`)
	noProvider = regexp.MustCompile(`(?i)no endpoints found that can handle`)
)

func (e *serverError) says(pattern *regexp.Regexp) bool {
	return pattern.MatchString(e.Message + " " + e.Code + " " + e.Type)
}

func (e *serverError) Error() string {
	message := strings.TrimSuffix(e.Message+" ["+cmp.Or(e.Code, e.Type)+"]", " []")
	said := fmt.Sprintf("status %d: %s", e.status, e.client.Store.quote(strings.TrimSpace(message)))
	switch {
	case e.status == http.StatusUnauthorized:
		// Its message is left out, since servers quote parts of the key in it.
		return fmt.Sprintf("the LLM server did not accept the key (status 401): check %s", e.client.Endpoint.keyVariable)
	case e.outOfCredit():
		return fmt.Sprintf("the LLM account is out of credit (%s): add some, and run again to resume", said)
	case e.status/100 == 3:
		return fmt.Sprintf("the LLM server redirects (status %d), which is never followed: give the final URL", e.status)
	case e.says(contextOverflow):
		return fmt.Sprintf("the prompt and the reply do not fit the LLM's context (%s): allow the reply fewer tokens, or use a longer context", said)
	case e.says(unknownModel):
		return fmt.Sprintf("the LLM server does not know the model (%s): check its name", said)
	case e.says(noProvider):
		return fmt.Sprintf("no provider of this model honours all of the temperature, the seed and the limit on tokens (%s): "+
			"omit one, or use another model", said)
	case e.refusedParameter() != "":
		return fmt.Sprintf("the LLM server refuses the parameter %q (%s): change or omit that setting, or use another model", e.refusedParameter(), said)
	}
	return "the LLM server reported a failure, " + said
}

// refusedParameter falls back on the message, as few servers fill in param.
func (e *serverError) refusedParameter() string {
	if e.transient() {
		return ""
	}
	if e.Param != "" {
		return e.Param
	}
	for _, name := range []string{"temperature", "max_completion_tokens", "max_tokens", "seed"} {
		if strings.Contains(strings.ToLower(e.Message), name) {
			return name
		}
	}
	return ""
}

// refusesMaxTokens reports whether the server asks for OpenAI's name in place of max_tokens.
func (e *serverError) refusesMaxTokens() bool {
	namesBoth := strings.Contains(e.Message, "max_tokens") && strings.Contains(e.Message, "max_completion_tokens")
	return namesBoth && e.status/100 == 4 && !e.transient() && !e.says(contextOverflow)
}

// A Reply is a completion, with what the server says of how it was made.
type Reply struct {
	// Provider is the one that OpenRouter chose.
	Model, Provider                string
	PromptTokens, CompletionTokens int

	content string
}

// parseReply reads a body that had status 200 and no error object.
func (c *Client) parseReply(body string) (Reply, error) {
	var reply completion
	if err := json.Unmarshal([]byte(body), &reply); err != nil {
		return Reply{}, fmt.Errorf("the LLM server sent %s, which is not a chat completion: check its URL", c.Store.quote(body))
	}
	if len(reply.Choices) == 0 {
		return Reply{}, errors.New("the LLM's reply has no choices: run again to resume")
	}
	choice := reply.Choices[0]
	switch {
	case choice.Message.Refusal != "":
		return Reply{}, fmt.Errorf("the LLM refused, saying %s: change the prompt or the model", c.Store.quote(choice.Message.Refusal))
	case choice.FinishReason == "length":
		return Reply{}, errors.New("the LLM's reply was cut short (finish_reason length): allow it more tokens")
	case choice.FinishReason == "content_filter":
		return Reply{}, errors.New("the LLM's reply was withheld (finish_reason content_filter): change the prompt or the model")
	case choice.FinishReason == "error":
		return Reply{}, errors.New("the LLM failed while replying (finish_reason error): run again to resume")
	case choice.Message.Content == nil:
		return Reply{}, errors.New("the LLM's reply has null content: run again to resume")
	}
	var served struct {
		Model    string `json:"model"`
		Provider string `json:"provider"`
		Usage    struct {
			Prompt     int `json:"prompt_tokens"`
			Completion int `json:"completion_tokens"`
		} `json:"usage"`
	}
	json.Unmarshal([]byte(body), &served) // these are optional, and an odd one must not cost the reply
	r := Reply{Model: served.Model, Provider: served.Provider, PromptTokens: served.Usage.Prompt, CompletionTokens: served.Usage.Completion}
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	content := *choice.Message.Content
	if json.Unmarshal(content, &r.content) != nil && json.Unmarshal(content, &parts) != nil {
		return Reply{}, fmt.Errorf("the LLM's content is %s, which is neither text nor an array of parts: check the server's URL",
			c.Store.quote(string(content)))
	}
	for _, part := range parts {
		if part.Type == "text" || part.Type == "output_text" { // others hold reasoning
			r.content += part.Text
		}
	}
	return r, nil
}

var wordStart = regexp.MustCompile(` \pL`)

// checkUncut holds the server's count against a lower bound. In the common tokenizers
// a run of digits is a token at the least, and so is the mark after it, or a word.
func (r Reply) checkUncut(messages []Message) error {
	if r.PromptTokens <= 0 || len(messages) == 0 {
		return nil
	}
	prompt := messages[len(messages)-1].Content
	numbers := len(strings.FieldsFunc(prompt, func(r rune) bool { return r < '0' || r > '9' }))
	if least := numbers + max(numbers, len(wordStart.FindAllStringIndex(prompt, -1))); r.PromptTokens < least {
		return PromptCut(fmt.Sprintf("it counted %d tokens where there are at least %d", r.PromptTokens, least))
	}
	return nil
}

// PromptCut returns the error for a prompt that the server did not read whole.
func PromptCut(evidence string) error {
	return fmt.Errorf("the LLM server cut the prompt, as Ollama does to one longer than its context (%s): "+
		"lengthen the context, and keep the new replies in another folder", evidence)
}

var (
	// Some chat templates put the opening <think> in the prompt, so only the end is looked for.
	reasoning      = regexp.MustCompile(`(?is)^.*(</(think|thinking|reasoning)>|\[/think\])`)
	reasoningStart = regexp.MustCompile(`(?i)<(think|thinking|reasoning)>|\[think\]`)
)

// AfterReasoning returns what a model wrote once it had finished thinking aloud.
func AfterReasoning(content string) (string, error) {
	text := reasoning.ReplaceAllString(content, "")
	if reasoningStart.MatchString(text) {
		return "", errors.New("its reasoning does not end")
	}
	return text, nil
}

// Unfenced returns JSON without the spaces and the code fence, if any, around it.
func Unfenced(content string) string {
	text := strings.TrimSpace(content)
	if inner, fenced := strings.CutPrefix(text, "```"); fenced {
		return strings.TrimSpace(strings.TrimLeft(strings.TrimSuffix(inner, "```"), "jsonJSON"))
	}
	return text
}
