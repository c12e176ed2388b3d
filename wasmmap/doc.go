// Package wasmmap names the functions in WebAssembly stack traces.
//
// It reads the symbol maps of Emscripten, .NET, Binaryen and Unity, the names
// within a module, the source maps of the scripts around it, and the trace text of
// browsers, Node, wasmtime, Wasmer, WAMR and wazero. A [SymbolMap] or a
// [ScriptMap] is not read until a lookup needs it, so an application that never
// crashes pays nothing for holding one.
//
// For a module's files, lines and inlined frames, use package wasmdebug. To find
// maps on disk, and for Brotli, use package wasmfiles.
//
// # Traces
//
// These are the shapes of a frame, with a function index N and an offset O. Only
// wazero's is a code offset.
//
//	V8            at NAME (URL:wasm-function[N]:0xO), also without NAME
//	  crash dump  WASM [URL], function #N ('NAME'), pc=... pos=O
//	  perf map    JS:wasm-function[N]-N-liftoff, JS:NAME-N-turbofan
//	  console     at NAME (FILE:0xO), also without NAME, and NAME @ FILE:0xO
//	.NET          at NAME (NAME (URL:wasm-function[N]:0xO))
//	SpiderMonkey  NAME@WHERE:wasm-function[N]:0xO
//	Safari        NAME@MODULE:wasm-function[N]
//	  older       MODULE.wasm-function[N]@[wasm code]
//	Unity         wasm-function[NAME@N] in any of these
//	WeChat        at jK (wasm-function[N]:0xO); K is the index, O counts if K is N
//	wasmtime      0: 0xO - MODULE!<wasm function N>, or MODULE!NAME
//	Wasmer        at NAME (MODULE[N]:0xO)
//	WAMR          #00: 0xO - $fN, or NAME; #00 $fN
//	wazero        MODULE.$N(i32) i32, with 0xO: FILE:LINE:COLUMN under it
//	JavaScript    at NAME (URL:LINE:COLUMN), also without NAME, and NAME@URL:LINE:COLUMN
//
// In Chrome's console, FILE has ".wasm" in it, or ends in ".unityweb" or in a hash,
// and the NAME $funcN gives an index. WAMR's offsets are [Location.Inexact], and a
// frame that it has named is rewritten only if the module agrees with the name.
//
// In NAME@WHERE, a log's prefix is taken to end at the last blank outside brackets
// and C++ syntax. wasmtime's frames that have lines already are parsed after the
// heading "wasm backtrace:", and never rewritten.
//
// A [Rewriter] puts each inlined call on a line of its own, with the log's prefix,
// unless the frame shares its line with other frames, later text or over 256 bytes
// of earlier text. It writes \xNN for control characters, direction marks, double
// quotes, bad UTF-8 and whatever could pass for a frame. JSON strings stay valid,
// up to three deep. In a folded stack, an inlined call is a frame of its own, and a
// semicolon in a name is \x3b.
//
// # Limits
//
// A map's text may have 256 MiB, and after a log's prefix an entry must start
// within 64 KiB. A gzipped map that is corrupt gives no answers, and one that is
// cut answers from what came before. A name of only digits counts as none, and
// __Z becomes _Z. A module's first 1,024 custom sections are read, and a name in
// V8's dump up to 1,024 bytes. Components, and compact and exact imports, are not
// supported. The shapes of the console, Wasmer and JavaScript may start up to 4,096
// bytes before their numbers. Index maps may lie eight deep, and their sections may
// not have a "url".
package wasmmap
