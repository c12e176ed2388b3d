package wasmfiles

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/andybalholm/brotli"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/internal/textio"
	"github.com/symkit/symkit/symbolize"
)

// Engines refuse a module larger than 1 GiB; this leaves room for its DWARF.
const maxFile = 1<<31 - 1<<10

// packedSuffixes end the names of compressed files. Unity's own may be either kind.
var packedSuffixes = []string{".gz", ".br", ".unityweb"}

func trimPacked(name string) string {
	for _, suffix := range packedSuffixes {
		if plain, ok := strings.CutSuffix(name, suffix); ok {
			return plain
		}
	}
	return name
}

// storedSize fails if the file cannot be opened.
func storedSize(path regular.Path) (int64, error) {
	file, info, err := path.Open()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return regular.Stored(file, info.Size()), nil
}

// contents are the bytes of a file after decompression.
type contents struct {
	data   []byte
	stored int64
	cut    error // says where the compressed stream broke off
}

func readFile(path regular.Path, limit int64) (contents, error) {
	file, info, err := path.Open()
	if err != nil {
		return contents{}, err
	}
	defer file.Close()
	switch {
	case info.Size() > maxFile:
		return contents{}, fmt.Errorf("%s is too large: the limit is 2 GiB less 1 KiB", path)
	case info.Size() > limit:
		return contents{}, textio.LimitError(limit)
	}
	c := contents{stored: regular.Stored(file, info.Size())}
	account := budget.New(c.stored, 0)
	if err := account.Fits(info.Size()); err != nil { // it is mostly holes
		return contents{}, section.Exceeded("file", 0, err)
	}
	c.data = make([]byte, info.Size())
	if _, err := io.ReadFull(file, c.data); err != nil {
		return contents{}, err
	}
	err = c.unpack(path.Name, min(limit, account.MemoryLimit()/4), account)
	return c, err
}

// unpack goes by the bytes, since a browser saves a file that it has decompressed
// under its old name. Brotli has no signature, so all that is left is tried as that.
func (c *contents) unpack(name string, limit int64, account *budget.Account) error {
	packed, format := c.data, "Brotli stream"
	open := func() (io.Reader, error) { return brotli.NewReader(bytes.NewReader(packed)), nil }
	switch {
	case bytes.HasPrefix(packed, []byte("\x1f\x8b")):
		format = "gzip stream"
		open = func() (io.Reader, error) { return gzip.NewReader(bytes.NewReader(packed)) }
	case bytes.HasPrefix(packed, []byte("\x00asm")), isText(packed):
		return nil
	}
	data, err := readAtMost(open, limit, int64(len(packed)))
	switch {
	case err == errTooLong:
		return section.Exceeded(format, 0, account.OutOfMemory())
	case err == nil:
	case format == "Brotli stream" && trimPacked(name) == name: // UTF-16, or nothing that we know
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF) && len(data) > 0:
		c.cut = &symbolize.DamageError{Section: format, Offset: uint64(len(data)), Cause: "the compressed file is cut short"}
	default:
		return &symbolize.DamageError{Section: format, Offset: uint64(len(data)), Cause: fmt.Sprint("cannot decompress: ", err)}
	}
	c.data = data
	return nil
}

func isText(data []byte) bool {
	const enough = 256
	for rest := data; len(rest) > 0 && len(data)-len(rest) < enough; {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError || r < '\t' || r > '\r' && r < ' ' {
			return false
		}
		rest = rest[size:]
	}
	return true
}

var errTooLong = errors.New("too long")

// readAtMost keeps only as much as is usual for the packed size, and counts the
// rest before it makes room, so that a bomb costs little memory.
func readAtMost(open func() (io.Reader, error), limit, packed int64) ([]byte, error) {
	const usualRatio = 20
	r, err := open()
	if err != nil {
		return nil, err
	}
	usual := min(usualRatio*packed, limit)
	data, err := io.ReadAll(io.LimitReader(r, usual))
	if err != nil || int64(len(data)) < usual {
		return data, err
	}
	rest, err := io.Copy(io.Discard, io.LimitReader(r, limit+1-usual))
	switch {
	case usual+rest > limit:
		return nil, errTooLong
	case rest > 0:
		data = make([]byte, usual+rest)
		r, _ = open()        // which worked the first time
		io.ReadFull(r, data) // and so did this
	}
	return data, err
}

// A mapStream gives a map's text to package wasmmap, and then says if it was cut.
type mapStream struct{ contents }

func openMap(path regular.Path) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		c, err := readFile(path, textio.MaxText)
		if err != nil {
			return nil, err
		}
		return &mapStream{c}, nil
	}
}

func (s *mapStream) Read(p []byte) (int, error) {
	if len(s.data) == 0 {
		return 0, cmp.Or(s.cut, io.EOF)
	}
	n := copy(p, s.data)
	s.data = s.data[n:]
	return n, nil
}

func (s *mapStream) Close() error { return nil }

// Sizes implements symbolmaps.Unpacked.
func (s *mapStream) Sizes() (unpacked, stored int64) { return int64(len(s.data)), s.stored }
