package dwarfidx

import (
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/rangetab"
)

// chooseEntry corrects the entry of the function e, whose several parts k has
// taken, where that is not the start of the first.
func (k *rangeSink) chooseEntry(e *entry, addr *uint64) error {
	if stated := e.get(attrEntryPC); stated.class != classNone {
		entry, err := k.address(k.s, stated)
		if stated.class == classConstant {
			entry += k.first
		}
		if err != nil {
			return err
		}
		// BOLT moves a function and leaves this attribute as it was.
		inside, err := k.covers(e.codeRef(), entry)
		if inside {
			*addr = entry
		}
		return err
	}
	// A rising list may have been sorted since, as by BOLT. Clang writes no
	// siblings, which spares gcc's cold parts the read.
	if k.last >= k.first || e.has(attrSibling) {
		return nil
	}
	producer, err := k.text(k.s, k.producer)
	if listsEntryLast(producer) {
		*addr = k.last
	}
	return err
}

// covers reads the ranges again, into a table of their own.
func (k *rangeSink) covers(code codeRef, addr uint64) (bool, error) {
	others := k.s.table
	defer func() { k.s.table = others }()
	k.s.table = rangetab.Builder{}
	again := rangeSink{header: k.header, s: k.s}
	err := again.addAll(code)
	own := k.s.table.Table()
	return own.Find(addr) != rangetab.None, err
}

// listsEntryLast reports whether a compiler that splits a function into sections
// lists the one with the entry after the others.
func listsEntryLast(producer string) bool {
	_, version, _ := strings.Cut(producer, "clang version ")
	major, _, _ := strings.Cut(version, ".")
	n, err := strconv.Atoi(major)
	return err == nil && n <= 19
}
