package report

import (
	"cmp"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/symkit/symkit/symbolize/debugfind"
)

// A Module is an executable or library, as far as a report describes it.
type Module struct {
	debugfind.Identity
	// Path is where the file was on the machine that crashed, or "".
	Path string
	// ArchiveOffset is where the file starts, if Path is that of an APK.
	ArchiveOffset uint64
}

// String gives the module's name and ID, as in "libz.so.1 (build ID 983da642)".
func (m Module) String() string {
	name := cmp.Or(m.Name, m.Path, "unnamed module")
	if m.IsAnonymous() {
		return name
	}
	return name + " (" + m.Identity.String() + ")"
}

// A Kind says what an address counts from.
type Kind uint8

// The kinds of address.
const (
	LinkTime   Kind = iota // as nm prints it; Android and the sanitizers give these
	Relative               // from the start of the image, as from Apple, Windows and minidumps
	FileOffset             // from the start of the file
	FromSymbol             // from the start of [Frame.Symbol]
)

// A Frame is one address of a stack.
type Frame struct {
	Module Module
	Kind   Kind
	Addr   uint64
	// Return marks a return address that has not been moved back into its call,
	// and is therefore looked up less 1.
	Return bool

	// Symbol is the linkage name for [FromSymbol]. SymbolSize, unless it is 0, is
	// its size or the distance to the next symbol, and chooses among equal names.
	Symbol     string
	SymbolSize uint64

	// PC, unless it is 0, is the same address in the process. A module without an
	// ID is refused if it has the address elsewhere within its page.
	PC uint64
}

// moduleAt describes the module at a path, with an ID in hexadecimal or none.
func moduleAt(path, id string) Module {
	m := Module{Path: path}
	m.Name = baseName(path)
	if raw, err := hex.DecodeString(strings.ReplaceAll(id, "-", "")); err == nil && strings.Trim(id, "0-") != "" {
		m.BuildID = raw
	}
	return m
}

// baseName takes a path of any system, or into an archive.
func baseName(path string) string { return path[strings.LastIndexAny(path, `/\!`)+1:] }

// hexValue reads what a pattern has matched: up to 16 digits, perhaps after "0x".
func hexValue(digits string) uint64 {
	value, _ := strconv.ParseUint(strings.TrimPrefix(digits, "0x"), 16, 64)
	return value
}

// named describes a module of which a report gives only the name.
func named(name string) Module { return Module{Identity: debugfind.Identity{Name: name}} }
