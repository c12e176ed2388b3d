package debuginfod

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/download"
)

func withCredentials(url string) string {
	return strings.Replace(url, "://", "://secret-user:secret-word@", 1) + "/secret-path?key=secret-key"
}

var tokenHeader = http.Header{"x-token": {"secret-token"}}

func TestCredentialsStayWithTheirServer(t *testing.T) {
	data, id := sample(t, "gcc5.debug")
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if text := fmt.Sprint(r.URL, r.Header); strings.Contains(text, "secret") || r.Header.Get("Authorization") != "" {
			t.Errorf("another server got %s", text)
		}
		if r.URL.Path == "/first" {
			http.Redirect(w, r, "/second", http.StatusFound)
			return
		}
		w.Write(data)
	})
	own := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if user != "secret-user" || password != "secret-word" || r.Header.Get("X-Token") != "secret-token" || r.URL.RawQuery != "key=secret-key" {
			t.Errorf("the server got %s, %v", r.URL, r.Header)
		}
		to := "/moved?key=secret-key"
		if r.URL.Path == "/moved" {
			to = other.URL + "/first"
		}
		http.Redirect(w, r, to, http.StatusFound)
	})
	expectFile(t, newClient(t, Config{Header: tokenHeader}, withCredentials(own.URL)), id, data)
	own.expect(t, 2)
	other.expect(t, 2)
}

func TestCredentialsStayOutOfErrors(t *testing.T) {
	raw := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, reply)
			conn.Close()
		}
	}
	for _, handle := range []http.HandlerFunc{
		status(401), raw(""), raw("secret-token\r\n\r\n"),
		raw("HTTP/1.1 500 secret-word\r\n\r\n"),
		raw("HTTP/1.1 302 Found\r\nLocation: /%zz?secret-signature\r\n\r\n"),
	} {
		c := newClient(t, Config{Header: tokenHeader, Retries: -1}, withCredentials(serve(t, handle).URL))
		if _, err := c.DebugInfo(t.Context(), []byte{1}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
	for _, url := range []string{
		"ftp://u:secret@127.0.0.1", "http://u:secret%zz@127.0.0.1", "http://secret:12/3@127.0.0.1", "http://", "file://secret/path",
	} {
		if _, err := New(Config{URLs: []string{url}}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestRedirectPolicy(t *testing.T) {
	plain := serve(t, status(404))
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL, http.StatusFound))
	defer secure.Close()
	if _, err := newClient(t, Config{HTTPClient: secure.Client()}, secure.URL).DebugInfo(t.Context(), []byte{1}); !errors.Is(err, download.ErrRedirect) {
		t.Errorf("from https to http: %v", err)
	}
	refusal := errors.New("the caller's policy")
	strict := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return refusal }}
	s := serve(t, http.RedirectHandler(plain.URL, http.StatusFound).ServeHTTP)
	if _, err := newClient(t, Config{HTTPClient: strict}, s.URL).DebugInfo(t.Context(), []byte{1}); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
	s.expect(t, 1)
	plain.expect(t, 0)
}
