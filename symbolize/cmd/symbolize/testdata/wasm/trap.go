// This program reads past the end of its memory, which is a trap and no panic.
package main

import "unsafe"

var address uintptr = 0xfffffff0

//go:noinline
func load() byte { return *(*byte)(unsafe.Add(nil, address)) }

type box struct{ sum byte }

func (b *box) inlined() {
	b.sum += load() // main.(*box).inlined
}

//go:noinline
func (b *box) outer() {
	b.inlined() // main.(*box).outer
}

func main() {
	new(box).outer() // main.main
}
