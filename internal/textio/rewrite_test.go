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

// copyLines rewrites without a change, and returns the texts and the copy.
func copyLines(t *testing.T, src io.Reader) (texts []string, copied []byte) {
	var out bytes.Buffer
	err := textio.Rewrite(&out, src, func(l *textio.Line) {
		texts = append(texts, l.Text)
		l.End() // it looks ahead, which must lose nothing
		l.Replace(len(l.Text)/2, len(l.Text)/2, "")
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts, out.Bytes()
}

func TestRewriteGivesBackEveryByte(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	const alphabet = "\x00\x00\x00\r\na\xff\xfe\xd8\xdc\xed\xa0"
	for range 2000 {
		input := make([]byte, rng.IntN(24))
		for i := range input {
			input[i] = alphabet[rng.IntN(len(alphabet))]
		}
		for _, src := range []io.Reader{bytes.NewReader(input), iotest.OneByteReader(bytes.NewReader(input))} {
			if _, got := copyLines(t, src); !bytes.Equal(got, input) {
				t.Fatalf("%q came back as %q", input, got)
			}
		}
	}
}

func TestRewriteText(t *testing.T) {
	longest := strings.Repeat("x", textio.MaxLine)
	for input, want := range map[string][]string{
		"a\r\nb\rc":                           {"a", "b", "c"},
		"\xff\xfe\x3d\xd8\x00\xde\n\x00b\x00": {"\ufeff😀", "b"},
		longest + "\nx" + longest + "\ny":     {longest, "y"},
	} {
		texts, copied := copyLines(t, strings.NewReader(input))
		if !slices.Equal(texts, want) || string(copied) != input {
			t.Errorf("%.20q: got %.20q", input, texts)
		}
	}
}

func TestRewriteAddsLinesInTheStyleOfItsSource(t *testing.T) {
	for input, want := range map[string]string{
		"a\r\na\ra\na":        "é\r\n\r\né\r\ré\n\né\n",
		"b\r\na":              "b\r\né\r\n",
		"\xfe\xff\x00a\x00\r": "\xfe\xff\x00\xe9\x00\r\x00\r",
		// Unpaired surrogates come before the change, and half a character after it.
		"\xff\xfe\x00\xdc\x00\xdc\x00\xd8a\x00\r\x00\n\x00z": "\xff\xfe\x00\xdc\x00\xdc\x00\xd8\xe9\x00\r\x00\n\x00\r\x00\n\x00z",
	} {
		for _, src := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			var out strings.Builder
			err := textio.Rewrite(&out, src, func(l *textio.Line) {
				if i := strings.IndexByte(l.Text, 'a'); i >= 0 {
					l.Replace(i, i+1, "é"+l.End())
				}
			})
			if err != nil || out.String() != want {
				t.Errorf("%q: got %q, %v; want %q", input, out.String(), err, want)
			}
		}
	}
}
