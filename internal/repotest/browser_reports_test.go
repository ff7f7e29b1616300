package repotest

import (
	"bytes"
	_ "embed"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

//go:embed testdata/inspect.js
var inspectScript string

// A view is what inspectScript finds.
type view struct {
	Verdict, Text           string
	Charts                  int
	Elements, Links, Faults []string
}

// A site serves one page on loopback, and notes any other request.
type site struct {
	*httptest.Server
	mu     sync.Mutex
	page   []byte
	others []string
}

const pagePath = "/report.html"

func startSite(t *testing.T) *site {
	s := &site{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.URL.Path != pagePath {
			s.others = append(s.others, r.URL.Path)
			return
		}
		w.Header().Set("Content-Type", "text/html") // the page must name its own encoding
		w.Header().Set("Cache-Control", "no-store")
		w.Write(s.page)
	}))
	t.Cleanup(s.Close)
	return s
}

// load opens the page, and returns what it asked for besides itself.
func (s *site) load(t *testing.T, b *browser, page []byte) (requests []string) {
	s.mu.Lock()
	s.page, s.others = page, nil
	s.mu.Unlock()
	b.open(t, s.URL+pagePath)
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(append(b.requests, s.others...), func(url string) bool {
		return url == s.URL+pagePath || strings.HasPrefix(url, "data:")
	})
}

type result interface{ WriteHTML(io.Writer) error }

var ownElements = strings.Fields(`header nav main section div span h1 h2 h3 p a b small ul li dl dt dd details summary
	table thead tbody tr th td figure figcaption svg g path text`)

func TestReportsInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("the browser gains nothing from a second run")
	}
	b, s := startBrowser(t), startSite(t)
	hostile := `"'></text></svg></title><img src="` + s.URL + `/img"><script src="` + s.URL + `/js"></script>|=1&amp;../`

	t.Run("the test sees a page that does leak", func(t *testing.T) {
		requests := s.load(t, b, []byte(`<link rel="icon" href="data:,">`+hostile))
		if !slices.Contains(requests, s.URL+"/img") || !slices.Contains(requests, "/js") {
			t.Errorf("saw only %q", requests)
		}
	})
	for _, page := range pages(hostile) {
		t.Run(page.name, func(t *testing.T) {
			var html bytes.Buffer
			must(t, page.evaluate(t).WriteHTML(&html))
			if requests := s.load(t, b, html.Bytes()); len(requests) > 0 {
				t.Errorf("the page asked for %q", requests)
			}
			for _, width := range []int{1200, 360} {
				b.resize(t, width)
				var v view
				b.evaluate(t, inspectScript, &v)
				b.screenshot(t, page.name, width)
				page.check(t, v, width)
			}
		})
	}
}

func (p page) check(t *testing.T, v view, width int) {
	if !strings.Contains(v.Verdict, p.verdict) {
		t.Errorf("at %d px the verdict is %q, want it to hold %q", width, v.Verdict, p.verdict)
	}
	if v.Charts != p.charts {
		t.Errorf("at %d px there are %d charts, want %d", width, v.Charts, p.charts)
	}
	for _, text := range p.shows {
		if !strings.Contains(v.Text, text) {
			t.Errorf("the page does not show %q", text)
		}
	}
	for _, element := range v.Elements {
		if !slices.Contains(ownElements, element) {
			t.Errorf("the page holds a foreign element <%s>", element)
		}
	}
	for _, link := range v.Links {
		if !strings.HasPrefix(link, "#") {
			t.Errorf("the page links to %q", link)
		}
	}
	for _, fault := range v.Faults[:min(len(v.Faults), 10)] {
		t.Errorf("at %d px, %s", width, fault)
	}
}
