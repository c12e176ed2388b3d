// Package etw follows JIT code through Event Tracing for Windows, on any system.
//
// It knows the events of Node up to version 18, of today's V8, of JScript and
// of .NET. A [Tracker] keeps one [jit.Map] for each process, and takes whole
// .etl files, raw records from a live session, or events whose fields are
// already parsed. An [Encoder] makes Node's events, for a host to emit.
//
// # Sessions
//
// This package opens none. In your own, enable these, and pass each EVENT_RECORD
// to [Tracker.ApplyRecord]. Its WordSize is 4 if the header has
// EVENT_HEADER_FLAG_32_BIT_HEADER, and else 8.
//
//	NodeProvider        level 4
//	JScriptProvider     level 4, keyword 0x1; V8 needs --enable-etw-stack-walking
//	CLRProvider         level 5, keywords 0x10 (JIT) and 0x20 (NGen)
//	CLRRundownProvider  the same, and 0x40 (start) or 0x100 (end)
//	ProcessProvider     process events
//
// No provider gives the line of an address. Anonymous functions and .NET's events
// 141 and 142 have no name. A helper of the CLR has no class: @NewObject. Today's V8 sends no moves or unloads, so its code
// stays until other code overlaps it.
//
// # Limits
//
// A buffer may have 16 MiB, plain or compressed with Xpress, and expands within
// the budget of the bytes read so far. Unpack .zip and .gz files first. Script
// URLs are kept for the last 16 to 32 MiB used, and new code from an older script
// has no file. The Encoder cuts names at 32,000 UTF-16 units, where Node cut at 128.
package etw
