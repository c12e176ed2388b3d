package download

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/escape"
)

const (
	userAgent    = "symkit"
	maxRedirects = 10
)

// A Server is a URL below which files can be asked for.
type Server struct {
	Name string // for messages: a path or query may hold a token

	dir     string   // if the URL is a file: one
	base    *url.URL // without its user and password, which are in header
	header  http.Header
	secrets []string // longest first
}

// ParseServer takes an http, https or file URL, and the header to send there.
// Its errors never quote the URL, which may hold a password.
func ParseServer(text string, header http.Header) (*Server, error) {
	u, err := url.Parse(text)
	switch {
	case err == nil && u.Scheme == "file":
		return parseFolder(u)
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("it is not a valid http, https or file URL")
	case u.User == nil && u.Port() != "" && strings.Contains(text, "@"):
		// In "user:12/34@host", the user and half the password pass for a host.
		return nil, errors.New("it is ambiguous: write @, /, ? and # in a password or path as %XX")
	}
	s := &Server{Name: escape.String(u.Scheme + "://" + u.Host), base: u, header: http.Header{}}
	for name, values := range header {
		for _, value := range values {
			if !ValidHeader(name, value) {
				return nil, ErrBadHeader
			}
			s.header.Add(name, value)
		}
	}
	if u.User != nil {
		password, _ := u.User.Password()
		s.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		s.secrets = append(s.secrets, u.User.Username(), password)
		u.User = nil
	}
	s.secrets = append(s.secrets, u.RawQuery, strings.Trim(u.EscapedPath(), "/"))
	for _, values := range s.header {
		for _, value := range values {
			s.secrets = append(s.secrets, strings.Fields(value)...)
		}
	}
	slices.SortFunc(s.secrets, func(a, b string) int { return len(b) - len(a) })
	s.header.Set("User-Agent", cmp.Or(s.header.Get("User-Agent"), userAgent))
	return s, nil
}

func parseFolder(u *url.URL) (*Server, error) {
	if u.User != nil || u.Host != "" && !strings.EqualFold(u.Host, "localhost") || !strings.HasPrefix(u.Path, "/") {
		return nil, errors.New("a file URL needs an absolute path, and no host")
	}
	dir := u.Path
	if filepath.IsAbs(dir[1:]) { // as in file:///C:/symbols
		dir = dir[1:]
	}
	return &Server{Name: escape.String("file://" + u.Path), dir: filepath.FromSlash(dir)}, nil
}

// Folder returns a server for the files below dir.
func Folder(dir string) *Server { return &Server{Name: escape.String(dir), dir: dir} }

// url escapes the elements of path, which may come from an input.
func (s *Server) url(path []string) string {
	escaped := make([]string, len(path))
	for i, element := range path {
		escaped[i] = strings.ReplaceAll(url.PathEscape(element), "+", "%2B") // which buckets take for a space
	}
	return s.base.JoinPath(escaped...).String()
}

// ErrBadHeader means that a header fails [ValidHeader].
var ErrBadHeader = errors.New("a header has a character that HTTP does not allow")

// ValidHeader reports whether HTTP can carry a header.
func ValidHeader(name, value string) bool {
	notToken := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	control := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	return name != "" && !strings.ContainsFunc(name, notToken) && !strings.ContainsFunc(value, control)
}

// redact takes credentials out of an error from net/http, which quotes URLs
// and whatever a confused server has sent back.
func (s *Server) redact(err error) error {
	for {
		u, ok := errors.AsType[*url.Error](err)
		if !ok || u.Err == nil {
			break
		}
		err = u.Err
	}
	text := err.Error()
	if strings.Contains(text, "Location header") {
		return errors.New("redirect to a URL that is not valid")
	}
	for _, secret := range s.secrets {
		if len(secret) >= 4 { // shorter ones would match by chance
			text = strings.ReplaceAll(text, secret, "xxxxx")
		}
	}
	if text != err.Error() {
		err = nil
	}
	return Reword(escape.String(text), err)
}

// Reword returns an error that matches cause, but shows text.
func Reword(text string, cause error) error { return &textError{text, cause} }

type textError struct {
	text  string
	cause error
}

func (e *textError) Error() string { return e.text }
func (e *textError) Unwrap() error { return e.cause }

// ErrRedirect means that a redirect was not followed.
var ErrRedirect = errors.New("redirect refused")

// guardRedirects keeps headers with the server that they were meant for.
// net/http drops only those that it knows, and not for another port or a subdomain.
func guardRedirects(client http.Client) http.Client {
	callers := client.CheckRedirect
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		first := via[0].URL
		elsewhere := func(r *http.Request) bool {
			return r.URL.Scheme != first.Scheme || !strings.EqualFold(r.URL.Host, first.Host)
		}
		if elsewhere(req) || slices.ContainsFunc(via, elsewhere) {
			req.Header = http.Header{"User-Agent": {userAgent}}
		}
		switch {
		case len(via) >= maxRedirects:
			return fmt.Errorf("%w: there were %d in a row", ErrRedirect, maxRedirects)
		case via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https":
			return fmt.Errorf("%w: it leaves https", ErrRedirect)
		case callers != nil:
			if err := callers(req, via); err == http.ErrUseLastResponse {
				return err
			} else if err != nil {
				return fmt.Errorf("%w: %w", ErrRedirect, err)
			}
		}
		return nil
	}
	return client
}
