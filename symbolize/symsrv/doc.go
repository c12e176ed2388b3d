// Package symsrv finds PDB files and PE images in stores of Microsoft's symbol
// server layout, and .sym files in Breakpad's, over HTTP or in folders. A [Client]
// is a [debugfind.Finder]. No server is built in, and no symbol path is read from
// the environment.
//
// # The symbol path
//
// [Config.Path] is written like _NT_SYMBOL_PATH. Semicolons separate its elements,
// which are searched from left to right:
//
//	DIR                      a store, or a folder with the files themselves
//	URL                      the same as srv*URL
//	srv*STORE                a store: a folder, or an http, https or file URL
//	srv*DIR*...*STORE        several stores, of which DIR is the cache of the rest
//	symsrv*symsrv.dll*...    the same as srv*...
//	cache*DIR                the cache of later elements that name none
//	breakpad*...             like srv*..., for Breakpad's layout
//
// An empty DIR after a star means [Config.CacheDir]. Windows does not know the last form.
//
// # Stores
//
// A file is at NAME/KEY/NAME, where KEY is a PDB's GUID and age, or an image's time
// stamp and size. The client tries the letter case of SymStore and then lower case,
// and each again with "_" as the last character, for an MSZIP cabinet or a ZIP
// archive of one file. LZX cabinets are an error. A store that has index2.txt may
// keep NAME in a folder named by its first two characters. A file.ptr is never
// followed. Breakpad's layout is NAME/DEBUGID/NAME.sym, without a final ".pdb" in
// the last part.
//
// A server learns the name and ID of each file that is asked for. An ID is no
// signature, so use https and servers that you trust. Credentials in a URL and
// [Config.Header] do not follow a redirect to another host.
//
// # The cache
//
// What is downloaded or unpacked goes into one cache, which is itself a store. A
// file gets its name there only once it is whole and has the ID that was asked
// for. A plain file in a folder is read where it is. Nothing is ever evicted.
// A client remembers for ten minutes that a server lacks a file.
package symsrv
