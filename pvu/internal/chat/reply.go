package chat

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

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

// An errorObject is a server's account of a failure. Some servers send a bare string.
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
