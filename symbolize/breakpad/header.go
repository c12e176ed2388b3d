package breakpad

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// ErrFormat means that a file does not start with a MODULE record.
var ErrFormat = errors.New("not a Breakpad symbol file")

// A Module is the build that a file describes, in the file's own spelling.
type Module struct {
	OS       string // such as "Linux", "mac" or "windows"
	Arch     string // such as "x86_64" or "arm64"
	DebugID  string // 32 hexadecimal digits, and then the age
	Name     string // of the file that the symbols came from, such as "app.pdb"
	CodeID   string // from INFO CODE_ID, or empty
	CodeFile string // from INFO CODE_ID, such as "app.exe", or empty
}

// headerSize is how far into a file the MODULE and INFO records are sought.
const headerSize = 8 << 10

type header struct {
	module  Module
	isUTF16 bool
	end     int64 // of the MODULE record, in the text that lookups read
}

func readHeader(r io.ReaderAt, size int64) (header, error) {
	raw := make([]byte, max(0, min(size, headerSize)))
	if err := read(context.Background(), r, raw, 0); err != nil {
		return header{}, err
	}
	text := toUTF8(raw)
	records := bytes.TrimLeft(text, " \t\r\n")
	line, rest, whole := bytes.Cut(records, []byte("\n"))
	first := parse(line)
	if !bytes.HasPrefix(line, []byte("MODULE ")) {
		return header{}, ErrFormat
	}

	h := header{isUTF16: bytes.Contains(raw[:4], []byte{0})}
	h.module = Module{OS: string(first.word()), Arch: string(first.word()), DebugID: string(first.word()), Name: string(first.rest)}
	start := int64(len(text) - len(records))
	if !h.isUTF16 {
		start += int64(len(raw) - len(text)) // the byte order mark
	}
	h.end = start + int64(len(line)) + 1
	switch {
	case !whole:
		return header{}, damage(start, "the MODULE record has no line break")
	case h.module.DebugID == "":
		return header{}, damage(start, "the MODULE record has no debug ID")
	}

	for line := range bytes.Lines(rest) {
		info := parse(line)
		if info.kind == "INFO" && !info.cut && string(info.word()) == "CODE_ID" {
			h.module.CodeID = string(info.word())
			h.module.CodeFile = string(info.rest)
			break
		}
	}
	return h, nil
}

func (h *header) memory() int64 {
	m := &h.module
	return int64(len(m.OS) + len(m.Arch) + len(m.DebugID) + len(m.Name) + len(m.CodeID) + len(m.CodeFile))
}
