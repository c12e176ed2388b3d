package textio_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/symkit/symkit/internal/textio"
)

// copyVerbatim decodes and encodes each line, and returns the texts and the copy.
func copyVerbatim(t *testing.T, src io.Reader) (texts []string, copied []byte) {
	lines := textio.NewVerbatim(src)
	for {
		if _, err := lines.Next(); err == io.EOF {
			return texts, copied
		} else if err != nil {
			t.Fatal(err)
		}
		text, rest := lines.Text()
		lines.LineEnd() // it looks ahead, which must lose nothing
		texts, copied = append(texts, text), append(lines.Encode(copied, text), rest...)
	}
}

func TestVerbatimGivesBackEveryByte(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	const alphabet = "\x00\x00\x00\r\na\xff\xfe\xd8\xdc\xed\xa0"
	for range 2000 {
		input := make([]byte, rng.IntN(24))
		for i := range input {
			input[i] = alphabet[rng.IntN(len(alphabet))]
		}
		for _, src := range []io.Reader{bytes.NewReader(input), iotest.OneByteReader(bytes.NewReader(input))} {
			if _, got := copyVerbatim(t, src); !bytes.Equal(got, input) {
				t.Fatalf("%q came back as %q", input, got)
			}
		}
	}
}

func TestVerbatimText(t *testing.T) {
	longest := strings.Repeat("x", textio.MaxLine)
	for input, want := range map[string][]string{
		"a\r\nb\rc":                           {"a", "b", "c"},
		"\xff\xfe\x3d\xd8\x00\xde\n\x00b\x00": {"\ufeff😀", "b"},
		longest + "\nx" + longest + "\ny":     {longest, "y"},
	} {
		texts, copied := copyVerbatim(t, strings.NewReader(input))
		if texts = slices.DeleteFunc(texts, func(s string) bool { return s == "" }); !slices.Equal(texts, want) || string(copied) != input {
			t.Errorf("%.20q: got %.20q", input, texts)
		}
	}
}
