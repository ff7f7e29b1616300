package chat

import (
	"net/url"
	"os"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
)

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
	if getenv == nil {
		getenv = os.Getenv
	}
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
	switch e.URL {
	case openRouterURL:
		e.Provider, e.keyVariable = "openrouter", openRouterKey
	case openAIURL:
		e.Provider = "openai"
	}
	hasRouterKey := e.keyVariable == openRouterKey && env(openRouterKey) != ""
	if e.URL == openAIHome && !hasRouterKey && (env(openAIKey) != "" || e.URL == openAIURL) {
		e.keyVariable = openAIKey
	}
	key := env(e.keyVariable)
	e.key = func() string { return key }
	return e, CheckURL(e.URL)
}

func baseOf(serverURL string) string {
	return strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(serverURL), "/"), "/chat/completions")
}

// CheckURL never quotes the URL, which may hold a secret.
func CheckURL(serverURL string) error {
	u, err := url.Parse(baseOf(serverURL))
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
