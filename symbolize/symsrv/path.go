package symsrv

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/symkit/symkit/internal/download"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/symbolize/debugfind"
)

// A store is one folder or URL of a symbol path.
type store struct {
	server *download.Server
	dir    string // "" for a URL
	cache  string // "" if the system has no folder for one
	layout layout
	flat   bool // files may also lie in dir itself
}

// A layout gives the file that a store of one kind has for a request.
type layout func(debugfind.Request) (artifact, bool)

type pathParser struct {
	config       *Config
	defaultCache string
	cache        string // of elements that name none
	stores       []*store
}

// parsePath names a bad element by its place, since it may hold a password.
func parsePath(config *Config) ([]*store, error) {
	p := pathParser{config: config}
	if config.CacheDir != "" {
		p.defaultCache = regular.Absolute(config.CacheDir)
	} else if dir, err := os.UserCacheDir(); err == nil {
		p.defaultCache = filepath.Join(dir, "symkit", "symsrv")
	}
	p.cache = p.defaultCache
	for i, element := range strings.Split(config.Path, ";") {
		if err := p.addElement(strings.TrimSpace(element)); err != nil {
			return nil, fmt.Errorf("element %d of the symbol path: %w", i+1, err)
		}
	}
	if len(p.stores) == 0 {
		return nil, errors.New("the symbol path names no folder or server")
	}
	return p.stores, nil
}

func (p *pathParser) addElement(element string) error {
	parts := strings.Split(element, "*")
	keyword, places := strings.ToLower(parts[0]), parts[1:]
	switch {
	case element == "":
		return nil
	case len(places) == 0:
		return p.add(element, store{cache: p.cache, layout: inSymStore, flat: true})
	case keyword == "srv":
		return p.addChain(places, inSymStore)
	case keyword == "symsrv":
		return p.addChain(places[1:], inSymStore)
	case keyword == "breakpad":
		return p.addChain(places, inBreakpadStore)
	case keyword != "cache":
		return errors.New("it has a star, but starts with none of srv, symsrv, cache and breakpad")
	case len(places) > 1 || isURL(places[0]):
		return errors.New("a cache is one folder")
	}
	p.cache = p.folder(places[0])
	return p.addChain(places, inSymStore)
}

func (p *pathParser) addChain(places []string, layout layout) error {
	cache := p.cache
	if len(places) > 1 && !isURL(places[0]) {
		cache = p.folder(places[0])
	}
	for _, place := range places {
		if err := p.add(cmp.Or(place, p.defaultCache), store{cache: cache, layout: layout}); err != nil {
			return err
		}
	}
	return nil
}

func (p *pathParser) add(place string, s store) (err error) {
	switch {
	case place == "":
		return errNoCache
	case isURL(place):
		s.server, err = download.ParseServer(place, p.config.Header)
	default:
		s.dir = p.folder(place)
		s.server = download.Folder(s.dir)
	}
	p.stores = append(p.stores, &s)
	return err
}

// folder returns an absolute path, since a search may come after a change of directory.
func (p *pathParser) folder(place string) string {
	if place == "" {
		return p.defaultCache
	}
	return regular.Absolute(place)
}

func isURL(place string) bool { return strings.Contains(place, "://") }

var errNoCache = errors.New("the system has no folder for a cache, so the symbol path must name one")
