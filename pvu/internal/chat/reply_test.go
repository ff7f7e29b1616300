package chat

import (
	"net/http"
	"testing"
)

func FuzzReply(f *testing.F) {
	f.Add(http.StatusOK, `{"choices":[{"finish_reason":"stop","message":{"content":"[1]"}}]}`)
	f.Add(http.StatusOK, `{"choices":[{"error":{"code":429,"message":null}}],"error":"busy"}`)
	f.Add(http.StatusBadGateway, `<html>`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		failure := response{status: status, body: body}.failure(Endpoint{})
		switch {
		case failure == nil && status != http.StatusOK:
			t.Errorf("status %d passes for a success", status)
		case failure == nil:
			if content, err := contentOf(body); err != nil && content != "" {
				t.Errorf("content %q comes with the error %v", content, err)
			}
		case failure.Error() == "" || status == http.StatusUnauthorized && failure.transient():
			t.Errorf("%+v is unexplained, or is retried with a bad key", failure)
		}
	})
}
