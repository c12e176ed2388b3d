// Package wasmfiles makes a [wasmmap.Rewriter] from the files of a web build as
// they lie on disk: modules, their debug files and maps, and the source maps of
// scripts. Any of them may be compressed with gzip or Brotli.
//
// It is the only package that links a Brotli decoder, whose library imports net/http.
//
// # Files beside a module
//
// What [Files] leaves empty is looked for in the module's folder. Only the last
// part of a URL is used, nothing is fetched, and no symbolic link leads outside.
// For app.wasm, app.wasm.br and so on, these names are tried:
//
//	debug file   the one in external_debug_info, app.wasm.debug.wasm, app.debug.wasm
//	source map   the one in sourceMappingURL
//	symbol map   app.js.symbols, app.html.symbols, app.wasm.symbols, app.symbols,
//	             app.symbols.json
//
// Each may also end in .gz, .br or .unityweb. The fingerprints in the names of
// .NET's files are ignored, if that leaves one candidate.
//
// # Limits
//
// A module or a debug file may have 2 GiB less 1 KiB. A compressed file may grow to
// a quarter of the budget that its stored size earns. One that is cut answers
// from what came before, and one that is corrupt gives nothing. Brotli has no
// checksum, so it cannot always tell.
package wasmfiles
