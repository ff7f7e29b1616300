package repotest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// A browser is one tab of Chromium, driven by the DevTools protocol over a
// pair of pipes: JSON messages, each ended by a zero byte.
type browser struct {
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string
	loaded   bool
	// requests holds every address that the current page has asked for.
	requests []string
}

type params map[string]any

type message struct {
	ID     int
	Method string
	Params struct{ Request struct{ URL string } }
	Result json.RawMessage
	Error  *struct{ Message string }
}

const patience = 2 * time.Minute

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser"} {
		// Windows cannot hand a child the extra pipes.
		if path, err := exec.LookPath(name); err == nil && runtime.GOOS != "windows" {
			return path
		}
	}
	if os.Getenv("HOLDOUT_REQUIRE_BROWSER") != "" {
		t.Fatal("HOLDOUT_REQUIRE_BROWSER is set, but chromium is not on PATH")
	}
	t.Skip("chromium is not on PATH")
	return ""
}

func startBrowser(t *testing.T) *browser {
	cmd := exec.Command(findChromium(t), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--hide-scrollbars",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--remote-debugging-pipe")
	profile, err := os.MkdirTemp("", "holdout-chromium")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(profile) }) // not t.TempDir, which fails if a helper process is still writing
	cmd.Args = append(cmd.Args, "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // Chromium will not start as root otherwise
	}
	childIn, commands, err := os.Pipe()
	must(t, err)
	replies, childOut, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles = []*os.File{childIn, childOut}
	must(t, cmd.Start())
	childIn.Close()
	childOut.Close()
	t.Cleanup(func() {
		commands.Close() // Chromium exits when its pipe closes
		stuck := time.AfterFunc(10*time.Second, func() { cmd.Process.Kill() })
		cmd.Wait()
		stuck.Stop()
		replies.Close()
	})

	b := &browser{commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call(t, "Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call(t, "Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call(t, "Page.enable", nil, nil)
	b.call(t, "Network.enable", nil, nil)
	// The page's own policy would hide a failure of its escaping.
	b.call(t, "Page.setBypassCSP", params{"enabled": true}, nil)
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *browser) call(t *testing.T, method string, arguments params, result any) {
	t.Helper()
	b.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.lastID, method, arguments, b.session})
	must(t, err)
	_, err = b.commands.Write(append(command, 0))
	must(t, err)
	reply := b.receive(t)
	for reply.ID != b.lastID {
		reply = b.receive(t)
	}
	if reply.Error != nil {
		t.Fatalf("%s: %s", method, reply.Error.Message)
	}
	if result != nil {
		must(t, json.Unmarshal(reply.Result, result))
	}
}

func (b *browser) receive(t *testing.T) message {
	t.Helper()
	must(t, b.replies.SetReadDeadline(time.Now().Add(patience)))
	data, err := b.reader.ReadBytes(0)
	if err != nil {
		t.Fatalf("Chromium stopped answering: %v", err)
	}
	var m message
	must(t, json.Unmarshal(data[:len(data)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		b.requests = append(b.requests, m.Params.Request.URL)
	}
	return m
}

func (b *browser) open(t *testing.T, url string) {
	b.loaded, b.requests = false, nil
	b.call(t, "Page.navigate", params{"url": url}, nil)
	for !b.loaded {
		b.receive(t)
	}
}

func (b *browser) resize(t *testing.T, width int) {
	b.call(t, "Emulation.setDeviceMetricsOverride", params{"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false}, nil)
}

func (b *browser) evaluate(t *testing.T, script string, value any) {
	t.Helper()
	var reply struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	b.call(t, "Runtime.evaluate", params{"expression": script, "returnByValue": true}, &reply)
	if reply.ExceptionDetails != nil {
		t.Fatalf("the script failed: %s", reply.ExceptionDetails)
	}
	must(t, json.Unmarshal(reply.Result.Value, value))
}

// screenshot saves the top of the page, if HOLDOUT_SCREENSHOTS asks for it.
func (b *browser) screenshot(t *testing.T, name string, width int) {
	dir := os.Getenv("HOLDOUT_SCREENSHOTS")
	if dir == "" {
		return
	}
	var height int
	b.evaluate(t, "document.documentElement.scrollHeight", &height)
	var image struct{ Data []byte }
	b.call(t, "Page.captureScreenshot", params{"captureBeyondViewport": true,
		"clip": params{"x": 0, "y": 0, "width": width, "height": min(height, 12_000), "scale": 1}}, &image)
	must(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, width)), image.Data, 0o644))
}
