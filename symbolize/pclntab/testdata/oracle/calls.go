package main

// The tests know the line numbers in this file.

var total int

func leaf(n int) {
	total += n
	dumpCaller()
}

func middle(n int) { leaf(n) }

//go:noinline
func outer(n int) {
	middle(n)
	directed(n)
}

func directed(n int) {
	total ^= n
//line grammar.y:700000
	dumpCaller()
}
