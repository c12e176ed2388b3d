package main

import (
	"context"
	"slices"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/symkit/symkit/wasmmap"
	"github.com/symkit/symkit/wasmmap/wazerotrace"
)

// A node counts what happened at the stack that leads to it from the root.
type node struct {
	site                  wazerotrace.Site
	calls, objects, bytes int64
	bySite                map[wazerotrace.Site]*node
	children              []*node // in order of appearance, so that a run always gives the same profile
}

func (n *node) child(site wazerotrace.Site) *node {
	child := n.bySite[site]
	if child == nil {
		if n.bySite == nil {
			n.bySite = make(map[wazerotrace.Site]*node)
		}
		child = &node{site: site}
		n.bySite[site], n.children = child, append(n.children, child)
	}
	return child
}

// An allocator takes so many parameters, and those from firstFactor on
// multiply to the size.
type allocator struct{ params, firstFactor int }

var allocators = map[string]allocator{
	"malloc": {1, 0}, "calloc": {2, 0}, "realloc": {2, 1}, "aligned_alloc": {2, 1},
	"dlmalloc": {1, 0}, "dlcalloc": {2, 0}, "dlrealloc": {2, 1}, // Emscripten's names
}

// A recorder listens to one instance, which runs on one goroutine.
type recorder struct {
	tracer    *wazerotrace.Tracer
	root      node
	stack     wazerotrace.Stack // reused
	allocates map[wasmmap.FuncIndex]bool
}

func newRecorder(tracer *wazerotrace.Tracer) *recorder {
	return &recorder{tracer: tracer, allocates: make(map[wasmmap.FuncIndex]bool)}
}

func (r *recorder) NewFunctionListener(function api.FunctionDefinition) experimental.FunctionListener {
	var alloc allocator
	for _, name := range append([]string{function.Name()}, function.ExportNames()...) {
		if a, ok := allocators[name]; ok && a.params == len(function.ParamTypes()) {
			alloc, r.allocates[wasmmap.FuncIndex(function.Index())] = a, true
		}
	}
	return experimental.FunctionListenerFunc(func(_ context.Context, _ api.Module, _ api.FunctionDefinition, params []uint64, frames experimental.StackIterator) {
		r.stack = r.tracer.Stack(r.stack[:0], frames)
		n := &r.root
		for _, site := range slices.Backward(r.stack) {
			n = n.child(site)
		}
		n.calls++

		// An allocator that calls another, as calloc does malloc, counts once.
		if alloc.params > 0 && !slices.ContainsFunc(r.stack[1:], r.inAllocator) {
			size := uint32(1)
			for _, factor := range params[alloc.firstFactor:alloc.params] {
				size *= api.DecodeU32(factor)
			}
			n.objects++
			n.bytes += int64(size)
		}
	})
}

func (r *recorder) inAllocator(site wazerotrace.Site) bool {
	return site.Location.HasIndex && r.allocates[site.Location.Index]
}
