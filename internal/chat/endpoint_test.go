package chat

import (
	"strings"
	"testing"
)

type environment map[string]string

func (e environment) get(name string) string { return e[name] }

// Resolve makes no connection, so the providers' addresses are only compared here.
func TestEachKeyGoesOnlyToItsOwnServer(t *testing.T) {
	const local, gateway = "http://127.0.0.1:8000/v1", "http://127.0.0.1:9000/v1"
	all := environment{openRouterKey: "router", openAIKey: "openai", otherKey: "other"}
	withBase := environment{openAIKey: "openai", otherKey: "other", openAIBase: gateway + "/"}
	tests := []struct {
		url              string
		env              environment
		wantURL, wantKey string
	}{
		{"", all, openRouterURL, "router"},
		{"", environment{openAIKey: " openai\n", otherKey: "other"}, openAIURL, "openai"},
		{"", withBase, gateway, "openai"},
		{"", environment{openRouterKey: "router", openAIBase: gateway}, openRouterURL, "router"},
		{"", environment{openRouterKey: "router", openAIKey: "openai", openAIBase: openRouterURL}, openRouterURL, "router"},
		{"", environment{openAIKey: "openai", openAIBase: openRouterURL}, openRouterURL, "openai"},
		{openAIURL + "/", all, openAIURL, "openai"},
		{openRouterURL + "/chat/completions", all, openRouterURL, "router"},
		{gateway, withBase, gateway, "openai"},
		{gateway, environment{openAIBase: gateway}, gateway, ""},
		{openAIURL, withBase, openAIURL, "other"},
		{local, withBase, local, "other"},
		{local, all, local, "other"},
		{local, environment{openRouterKey: "router", openAIKey: "openai"}, local, ""},
		{"http://api.openai.com/v1", all, "http://api.openai.com/v1", "other"},
		{"https://openrouter.ai.example/api/v1", all, "https://openrouter.ai.example/api/v1", "other"},
	}
	for _, test := range tests {
		e, err := Resolve(test.url, test.env.get)
		if err != nil || e.URL != test.wantURL || e.key() != test.wantKey || e.checkKey() != nil {
			t.Errorf("%q with %v: got %s with key %q (%v), want %s with %q", test.url, test.env, e.URL, e.key(), err, test.wantURL, test.wantKey)
		}
	}
}

func TestAMissingKeyIsAnError(t *testing.T) {
	if _, err := Resolve("", environment{otherKey: "other"}.get); err == nil || !strings.Contains(err.Error(), openRouterKey) {
		t.Errorf("no provider's key: got %v", err)
	}
	for _, test := range [][3]string{{openAIURL, openRouterKey, openAIKey}, {openRouterURL, openAIKey, openRouterKey}} {
		url, set, missing := test[0], test[1], test[2]
		e, err := Resolve(url, environment{set: "key", otherKey: "other"}.get)
		if err != nil {
			t.Fatal(err)
		}
		if err := e.checkKey(); err == nil || !strings.Contains(err.Error(), missing+" is not set") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestAURLThatCouldHoldASecretIsRefusedUnquoted(t *testing.T) {
	for _, url := range []string{"http://me:secret@127.0.0.1/v1", "http://127.0.0.1/v1?key=secret", "secret", "ftp://secret", "http://%secret"} {
		if _, err := Resolve(url, environment{}.get); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
