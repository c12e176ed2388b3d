// Package wazerotrace gives source positions for code that runs in wazero: a
// trap as an error that carries its frames, and stacks in a function listener.
//
// It works on both engines, and with everything that package wasmdebug reads.
// A trap needs no listener, so calls within a module cost what they did before.
// A [Stack] holds raw locations, and debug information is read only when its
// frames or its text are asked for.
//
// # How it works
//
// A listener is never told where an instruction trapped. wazero's error text has
// that offset, but only where its own DWARF reader finds a line. So
// [Tracer.Compile] appends DWARF that puts all the code on one line of a file named
// after the module's hash. That moves no code, and compilation caches still hit.
//
// wazero promises none of this. The tests pin each behaviour for v1.12.0: run them
// when you move to another version.
//
// # What is not known
//
// wazero gives at most 30 frames for each call from Go, and does not tell a full
// stack from a cut one. So a gap follows any 29 frames or more, except from the
// interpreter's iterator. On the compiler, a stack overflow has a gap for its
// innermost frame, and a listener's stack is one gap once its module is closed.
//
// A timeout or cancelled context has no stack. A trap in Go code has lines only
// for its callers, and one under WithDebugInfoEnabled(false) only wazero's names.
package wazerotrace
