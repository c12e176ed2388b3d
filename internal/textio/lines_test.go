package textio

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/quick"
	"unicode/utf16"
)

func toUTF16(order binary.AppendByteOrder, text string) (data []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

var encodings = []func(string) []byte{
	func(s string) []byte { return []byte(s) },
	func(s string) []byte { return toUTF16(binary.LittleEndian, s) },
	func(s string) []byte { return toUTF16(binary.BigEndian, s) },
}

const tooLong = "(too long)"

func readAll(t *testing.T, src io.Reader) (lines []string) {
	for r := NewReader(src); ; {
		line, err := r.Line()
		switch err {
		case io.EOF:
			return lines
		case ErrTooLong:
			line = []byte(tooLong)
		case nil:
		default:
			t.Fatal(err)
		}
		if lines = append(lines, string(line)); r.Number() != len(lines) {
			t.Fatalf("line %d has number %d", len(lines), r.Number())
		}
	}
}

func TestEveryWayOfSavingGivesTheSameLines(t *testing.T) {
	property := func(lines []string, encoding, ending uint8, mark, finalEnd, trickle bool) bool {
		for i, line := range lines {
			lines[i] = strings.NewReplacer("\r", "", "\n", "", byteOrderMark, "").Replace(line)
		}
		lines = slices.Concat([]string{"first"}, lines, []string{"", "läst"})
		end := []string{"\n", "\r\n", "\r"}[ending%3]
		text := strings.Join(lines, end)
		if mark {
			text = byteOrderMark + text
		}
		if finalEnd {
			text += end
		}
		var src io.Reader = bytes.NewReader(encodings[encoding%3](text))
		if trickle {
			src = iotest.DataErrReader(iotest.OneByteReader(src))
		}
		return slices.Equal(readAll(t, src), lines)
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 300, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestOddInput(t *testing.T) {
	longest := strings.Repeat("x", MaxLine)
	for input, want := range map[string][]string{
		"":                            nil,
		"x":                           {"x"},
		"\n":                          {""},
		"caf\xe9\n":                   {"caf\xe9"},
		"\uFEFFa\n\uFEFFb\n":          {"a", "b"},
		"a\r\n\rb\n\r\n":              {"a", "", "b", ""},
		"\xff\xfea\x00b":              {"a\uFFFD"},
		"\xff\xfe\x00\xd8\n\x00a\x00": {"\uFFFD", "a"},
		longest + "\na":               {longest, "a"},
		longest + "x\na":              {tooLong, "a"},
		strings.Repeat(longest, 5):    {tooLong},
		strings.Repeat("ab\r\n", 5e5): slices.Repeat([]string{"ab"}, 5e5),
	} {
		if got := readAll(t, strings.NewReader(input)); !slices.Equal(got, want) {
			t.Errorf("%.20q gave %.20q", input, got[:min(len(got), 5)])
		}
	}
}

func TestLongLinesAreNotKept(t *testing.T) {
	r := NewReader(bytes.NewReader(bytes.Repeat([]byte("x"), 20*MaxLine)))
	if _, err := r.Line(); err != ErrTooLong || r.lines.Memory() > 4*MaxLine {
		t.Errorf("got error %v with a buffer of %d bytes", err, r.lines.Memory())
	}
}

func TestReadsNoFurtherThanALineEnd(t *testing.T) {
	for _, encode := range encodings {
		for _, text := range []string{"\n", "1\n", "1\r", "1\r\n", "\uFEFF1\n2"} {
			unread := strings.NewReader("more")
			r := NewReader(io.MultiReader(bytes.NewReader(encode(text)), unread))
			if _, err := r.Line(); err != nil || r.Ready() || unread.Len() == 0 {
				t.Errorf("%q: error %v, ready %v, %d bytes unread", encode(text), err, r.Ready(), unread.Len())
			}
		}
	}
}

func TestFailedReadDropsTheUnfinishedLine(t *testing.T) {
	r := NewReader(io.MultiReader(strings.NewReader("0x10\n0x2"), iotest.ErrReader(io.ErrClosedPipe)))
	if line, err := r.Line(); string(line) != "0x10" || err != nil {
		t.Errorf("got %q, %v", line, err)
	}
	if line, err := r.Line(); line != nil || err != io.ErrClosedPipe {
		t.Errorf("got %q, %v; want the read error", line, err)
	}
}

func FuzzReader(f *testing.F) {
	for _, encode := range encodings {
		f.Add(encode("\uFEFFa\r\n\U0001F600\rb\n\n"), uint(3))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		whole := readAll(t, bytes.NewReader(data))
		if strings.ContainsAny(strings.Join(whole, ""), "\r\n") {
			t.Errorf("line ends remain in %q", whole)
		}
		// The first read decides the encoding, so it gets two bytes.
		at := min(2+int(cut%64), len(data))
		parts := readAll(t, io.MultiReader(bytes.NewReader(data[:at]), iotest.OneByteReader(bytes.NewReader(data[at:]))))
		if !slices.Equal(whole, parts) {
			t.Errorf("read whole: %q\nin parts: %q", whole, parts)
		}
	})
}
