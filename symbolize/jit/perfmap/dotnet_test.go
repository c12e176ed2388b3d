package perfmap_test

import (
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/jit/perfmap"
)

// .NET 10 prints such a line from freed memory, so the junk is any 16 bytes.
func TestJunkOfDotNet(t *testing.T) {
	const (
		first = "0x7f0000001000 40 void [a] P::First()[Optimized]\n"
		name  = " int64 [a] P::Größe()[Optimized"
		next  = "0x7f0000003000 40 void [a] P::Next()[Optimized]\n"
		junk  = "N|\xd0\xc2\xbdU\x00\x00r\xb7m\xc7)\x8bW\xa2"
	)
	for title, c := range map[string]struct{ broken, wantAt2000 string }{
		"as seen":            {junk + name, ""},
		"with a size":        {"\xd1\xc4\x00\x00 63" + name, ""},
		"with a line end":    {"N|\n" + junk + name, ""},
		"twice":              {junk + name + junk + name, ""},
		"cut in the class":   {junk + " void [a] 日本語日本語日本語日本語\xe6", ""},
		"with its own start": {"0x7f0000002000 40" + name, name[1:]},
	} {
		t.Run(title, func(t *testing.T) {
			text := first + c.broken + next
			if !perfmap.Detect([]byte(text)) {
				t.Error("it is not detected")
			}
			file, err := perfmap.Read(strings.NewReader(text))
			if err != nil {
				t.Fatal(err)
			}
			for addr, want := range map[uint64]string{
				0x7f0000001010: "void [a] P::First()[Optimized]", 0x7f0000002010: c.wantAt2000, 0x7f0000003010: "void [a] P::Next()[Optimized]",
			} {
				if code, _ := file.Map().Find(addr); code.Name != want {
					t.Errorf("at %#x: got %q, want %q", addr, code.Name, want)
				}
			}
			problems := file.Problems()
			if len(problems) == 0 || !strings.Contains(problems[len(problems)-1].Error(), ".NET garbled") {
				t.Errorf("got the problems %v", problems)
			}
		})
	}
}

func TestNumbersInANameStayThere(t *testing.T) {
	for _, name := range []string{"void [a] P::F0x7f0000003000 40 G", "void [a] P::Größe 0x7f0000003000 40 G"} {
		expect(t, read(t, strings.NewReader("0x7f0000001000 40 "+name+"\n")), map[uint64]string{0x7f0000001000: name})
	}
}
