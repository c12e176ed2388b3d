package etw

import "fmt"

// Source is the source of this package's frames.
const Source = "etw"

// A GUID names a provider. A windows.GUID converts to it.
type GUID struct {
	Data1        uint32
	Data2, Data3 uint16
	Data4        [8]byte
}

// String returns the usual form, without braces.
func (g GUID) String() string {
	return fmt.Sprintf("%08x-%04x-%04x-%x-%x", g.Data1, g.Data2, g.Data3, g.Data4[:2], g.Data4[2:])
}

// The providers whose events [Decode] knows.
var (
	// NodeProvider is that of Node up to version 18.
	NodeProvider = GUID{0x77754e9b, 0x264b, 0x4d8d, [8]byte{0xb9, 0x81, 0xe4, 0x13, 0x5c, 0x1e, 0xcb, 0x0c}}
	// JScriptProvider is that of Chakra, which today's V8 uses too.
	JScriptProvider = GUID{0x57277741, 0x3638, 0x4a4b, [8]byte{0xbd, 0xba, 0x0a, 0xc6, 0xe4, 0x5d, 0xa5, 0x6c}}
	// CLRProvider tells what .NET loads and unloads.
	CLRProvider = GUID{0xe13c0d23, 0xccbc, 0x4e12, [8]byte{0x93, 0x1b, 0xd9, 0xcc, 0x2e, 0xee, 0x27, 0xe4}}
	// CLRRundownProvider lists what .NET has loaded.
	CLRRundownProvider = GUID{0xa669021c, 0xc450, 0x4609, [8]byte{0xa0, 0x35, 0x5a, 0xf5, 0x9a, 0xf4, 0xdf, 0x18}}
	// ProcessProvider is the kernel's, and tells when a process ID is used again.
	ProcessProvider = GUID{0x3d6fa8d0, 0xfe05, 0x11d0, [8]byte{0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}}
)

// A Record is an event as Windows delivers it, with its payload still packed.
type Record struct {
	Provider GUID
	ID       uint16
	Version  uint8
	Opcode   uint8
	WordSize int // the producer's, 4 or 8
	PID      uint32
	Time     uint64 // on the trace's clock
	Payload  []byte
	Offset   uint64 // in the file as if uncompressed, for error messages only
}

// A Kind is what an [Event] does.
type Kind uint8

// The kinds of event, with the fields that each uses beside PID and Time.
const (
	KindOther        Kind = iota // not about code
	KindAdd                      // Start, Size, Name, and if known Context, SourceID, Line, Column
	KindRundown                  // as KindAdd, for code that was loaded some time before
	KindRemove                   // Start
	KindMove                     // Start, To
	KindReset                    // all the process's code is gone
	KindSourceLoad               // Context, SourceID, and the URL as Name
	KindSourceUnload             // Context, SourceID
)

// An Event is a record's meaning, the same for all providers.
type Event struct {
	Kind Kind
	PID  uint32
	Time uint64

	Start, Size uint64
	To          uint64
	Name        string
	Signature   string // of a .NET method; not part of its frames

	MethodID, ModuleID uint64 // of a .NET method, as other events of the runtime refer to them
	Token              uint32 // of a .NET method, within its module

	Context      uint64 // the isolate or script context, within which SourceID is unique
	SourceID     uint64
	Line, Column int // where the function starts, from 1, or 0
}
