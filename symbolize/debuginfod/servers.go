package debuginfod

import (
	"errors"
	"fmt"
	"strings"

	"github.com/symkit/symkit/internal/download"
)

// A serverList is what the words of DEBUGINFOD_URLS come to.
type serverList struct {
	asked   []*download.Server
	signed  []error // one for each server that is left out for its signatures
	ignored []error // one for each word that is not valid
}

// parseServers names a bad URL by its place, since it may hold a password.
func parseServers(config *Config) (list serverList, _ error) {
	var enforcing bool
	var invalid error
	seen := map[string]bool{}
	for i, word := range config.URLs {
		// With an "@", it is a URL whose user is called ima.
		if policy, ok := strings.CutPrefix(word, "ima:"); ok && !strings.Contains(word, "@") {
			if policy == "enforcing" || policy == "ignore" {
				enforcing = policy == "enforcing"
			} else {
				list.ignored = append(list.ignored, fmt.Errorf("URL %d is left out: it is an unknown IMA policy", i+1))
			}
			continue
		}
		if !strings.Contains(word, "://") && !strings.HasPrefix(strings.ToLower(word), "file:/") {
			word = "http://" + word // as elfutils takes it
		}
		key := strings.TrimSuffix(word, "/")
		if seen[key] {
			continue
		}
		seen[key] = true
		server, err := download.ParseServer(word, config.Header)
		switch {
		case errors.Is(err, download.ErrBadHeader):
			return serverList{}, err
		case err != nil:
			invalid = fmt.Errorf("URL %d: %w", i+1, err)
			list.ignored = append(list.ignored, fmt.Errorf("URL %d is left out: %w", i+1, err))
		case enforcing && !config.AllowUnverified:
			list.signed = append(list.signed, fmt.Errorf("%s is left out: ima:enforcing demands signatures, which this client cannot check", server.Name))
		default:
			list.asked = append(list.asked, server)
		}
	}
	if len(list.asked) == 0 && len(list.signed) == 0 {
		return list, invalid
	}
	return list, nil
}
