package objfile

import "github.com/symkit/symkit/symbolize"

// An Option changes how a [File] is opened.
type Option func(*config)

type config struct {
	namesOnly bool
	edits     []func([]Link) []Link
}

// NamesOnly asks the symbol tables first, and DWARF only where they miss.
// That is for callers who need no lines or inlined frames, and spares them
// the time and memory of decoding DWARF.
func NamesOnly() Option {
	return func(c *config) { c.namesOnly = true }
}

// A Link is one resolver in the chain of a [File].
type Link struct {
	// Name is what the frames of a default link have as their Source.
	Name     string
	Resolver symbolize.Resolver
}

// EditChain adds, removes, wraps or reorders links. The function gets them in
// the order of asking and returns those to use, which take link-time addresses.
func EditChain(edit func(links []Link) []Link) Option {
	return func(c *config) { c.edits = append(c.edits, edit) }
}
