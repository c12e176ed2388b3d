// Package nettrace reads the .nettrace files of EventPipe, the tracer that .NET
// has on every system, for their code and their samples.
//
// # Recording
//
//	DOTNET_EnableEventPipe=1
//	DOTNET_EventPipeOutputPath=app.nettrace
//	DOTNET_EventPipeConfig=Microsoft-DotNETCore-SampleProfiler:0:5,Microsoft-Windows-DotNETRuntime:0x20018:5
//
// The keywords are 0x8 for assemblies, 0x10 for methods and 0x20000 for the maps
// from native code to IL. The rundown at the end of a trace lists all three again,
// and it alone names precompiled (ReadyToRun) code. So a trace that is cut short
// names only what was compiled while it ran.
//
// # Frames
//
// A function is named as in package etw: Shop.Box`1[System.Int32].Open. With
// [Lines], code that the JIT compiled also has a file, line and column. They are
// as exact as the runtime's own: a Release build maps several statements to the
// first, and inlined code has the line of its call. There is no line for
// precompiled code, for IL that a profiler replaced, or where the runtime cut a map
// short at 7,000 entries. Nor is there for code that stands for no IL, such as an
// epilog, where the runtime may give the method's first line.
//
// # Limits
//
// Versions 4 to 6 are read, in one pass. Memory grows with the live code and the
// distinct stacks, within the budget of the bytes read so far. A block may have
// 16 MiB. Threads are written in turns, and up to 32 MiB of events wait to be put in
// order of time. Damage within a block costs the rest of that block, and damage
// between blocks the rest of the file. The kernel's samples in a trace of
// "dotnet-trace collect-linux" are not read.
package nettrace
