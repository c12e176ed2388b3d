package debuginfod

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/escape"
)

const (
	userAgent    = "symkit"
	maxRedirects = 10
)

type server struct {
	name    string   // for messages: a path or query may hold a token
	base    *url.URL // without its user and password, which are in header
	header  http.Header
	secrets []string // longest first
}

// parseServers names a bad URL by its place, since it may hold a password.
func parseServers(urls []string, header http.Header) (servers []server, err error) {
	for i, text := range urls {
		switch {
		case text == "ima:ignore":
			continue
		case strings.HasPrefix(text, "ima:") && !strings.Contains(text, "@"):
			return nil, fmt.Errorf("URL %d asks for IMA signatures, which this client cannot check", i+1)
		case slices.Contains(urls[:i], text):
			continue
		case !strings.Contains(text, "://"):
			text = "http://" + text // as elfutils takes it
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("URL %d is not a valid http or https URL", i+1)
		}
		// In "user:12/34@host", the user and half the password pass for a host.
		if u.User == nil && u.Port() != "" && strings.Contains(text, "@") {
			return nil, fmt.Errorf("URL %d is ambiguous: write @, /, ? and # in a password or path as %%XX", i+1)
		}
		s := server{name: escape.String(u.Scheme + "://" + u.Host), base: u, header: http.Header{}}
		for name, values := range header {
			for _, value := range values {
				if !validHeader(name, value) {
					return nil, errors.New("a header has a character that HTTP does not allow")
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
		servers = append(servers, s)
	}
	return servers, nil
}

// redact takes credentials out of an error from net/http, which quotes URLs
// and whatever a confused server has sent back.
func (s *server) redact(err error) error {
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
	return &textError{escape.String(text), err}
}

// A textError matches its cause without showing its text.
type textError struct {
	text  string
	cause error
}

func (e *textError) Error() string { return e.text }
func (e *textError) Unwrap() error { return e.cause }

var errRedirect = errors.New("redirect refused")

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
			return fmt.Errorf("%w: there were %d in a row", errRedirect, maxRedirects)
		case via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https":
			return fmt.Errorf("%w: it leaves https", errRedirect)
		case callers != nil:
			if err := callers(req, via); err == http.ErrUseLastResponse {
				return err
			} else if err != nil {
				return fmt.Errorf("%w: %w", errRedirect, err)
			}
		}
		return nil
	}
	return client
}
