// Package demangle turns the linkage names of C++ (Itanium ABI and MSVC) and
// Rust (legacy and v0) into source names, spelt as LLVM spells them.
// [Demangler.With] adds a [Scheme] for another language, such as that of package swift.
//
// What compilers and linkers append is treated alike in every scheme. A clone
// suffix starts with a dot, and only the [Full] form shows it: "f() (.isra.0)".
// A version or the mark of a stub, such as "@@V2", "@plt" or "$plt", is kept
// as it is. A scheme may spell the clone suffix in its own way.
//
// A name comes back unchanged if it is not mangled, is malformed, or is past
// a limit: 16 KiB mangled, under 256 KiB demangled, and for C++ 256 levels of
// nesting and 256 KiB mangled with its references written out. For Rust they
// are 16,384 levels and 2 MiB read in following references. For MSVC they are
// 256 levels and 8 MiB of text built on the way.
// The limits matter because names refer back to their own parts, so that a few
// hundred bytes can stand for terabytes.
//
// The short forms of an MSVC name also drop its access, calling convention and
// type. Hashed names ("??@…@"), C++/CLI, and template arguments of class or
// floating-point type stay as they are.
package demangle

import (
	"slices"
)

const (
	maxMangled    = 16 << 10
	maxOutputBits = 18
	maxOutput     = 1 << maxOutputBits
)

// A Form says how much of a name to spell out.
type Form uint8

// The forms, from longest to shortest.
const (
	Full        Form = iota // void ns::Box<int>::put<char>(char) const
	NoParams                // ns::Box<int>::put<char>
	NoTemplates             // ns::Box::put
)

// A Demangler demangles names and remembers up to 32 MiB of them. It is safe
// for concurrent use.
type Demangler struct {
	form  Form
	added []Scheme
	memo  memo
}

// New returns a Demangler that writes names in the given form.
func New(form Form) *Demangler {
	return &Demangler{form: form}
}

// With returns a new Demangler that tries the given schemes in order, and then
// those of d. The first to read a name wins.
func (d *Demangler) With(schemes ...Scheme) *Demangler {
	return &Demangler{form: d.form, added: slices.Concat(schemes, d.added)}
}

// Name returns the source name for a linkage name. It keeps a suffix such as
// "@plt" or "@@VERSION", drops the hash of a legacy Rust name, and accepts
// Mach-O's extra underscore. A remembered or plain name allocates nothing.
func (d *Demangler) Name(name string) string {
	if len(name) > maxMangled || !anyClaims(builtIn, name) && !anyClaims(d.added, name) {
		return name
	}
	if known, ok := d.memo.get(name); ok {
		return known
	}
	return d.memo.put(name, d.demangle(name))
}

func (d *Demangler) demangle(name string) string {
	for _, schemes := range [...][]Scheme{d.added, builtIn} {
		for i := range schemes {
			if text, ok := schemes[i].apply(name, d.form); ok {
				return text
			}
		}
	}
	return name
}
