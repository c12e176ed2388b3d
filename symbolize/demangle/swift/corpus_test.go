package swift_test

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/demangle/swift"
)

var (
	vectorsFile = flag.String("swift.vectors", "", "Swift's own test/Demangle/Inputs/manglings.txt")
	namesFile   = flag.String("swift.names", "", "the symbols of a real program, one to a line")
)

// swiftLines returns the lines of a file that start as Swift names do.
func swiftLines(t testing.TB, path string) []string {
	if path == "" {
		t.Skip("no file was given")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines := regexp.MustCompile(`(?m)^(_?\$[sSe]|@__swiftmacro_)[^\r\n]*`).FindAllString(string(data), -1)
	if len(lines) == 0 {
		t.Fatalf("%s has no Swift names", path)
	}
	return lines
}

func TestSwiftsOwnVectors(t *testing.T) {
	vector := regexp.MustCompile(`^(\S+) +-+> (?:\{\S*\} )?(.*)`)
	lines, right := swiftLines(t, *vectorsFile), 0
	for _, line := range lines {
		m := vector.FindStringSubmatch(line)
		switch got := full.Name(m[1]); got {
		case m[2]:
			right++
		case m[1]:
			t.Logf("%s stays mangled", m[1])
		default:
			t.Errorf("%s\n got %s\nwant %s", m[1], got, m[2])
		}
	}
	t.Logf("%d of %d are right", right, len(lines))
	if right < len(lines)*96/100 {
		t.Error("that is under 96%")
	}
}

func TestRealNames(t *testing.T) {
	names := swiftLines(t, *namesFile)
	for _, d := range forms {
		missed := 0
		for _, name := range names {
			if d.Name(name) == name {
				missed++
				t.Logf("%s stays mangled", name)
			}
		}
		t.Logf("%d of %d stay mangled", missed, len(names))
		if missed > len(names)/200 {
			t.Error("that is over 0.5%")
		}
	}
}

// BenchmarkName calls the scheme itself, since a Demangler remembers names.
func BenchmarkName(b *testing.B) {
	var names []string
	for _, c := range composed {
		names = append(names, c.name)
	}
	if *namesFile != "" {
		names = swiftLines(b, *namesFile)
	}
	for _, form := range []demangle.Form{demangle.Full, demangle.NoParams} {
		b.Run(strings.Fields("Full NoParams")[form], func(b *testing.B) {
			b.ReportAllocs()
			read := swift.Scheme().Demangle
			for i := 0; b.Loop(); i++ {
				read(names[i%len(names)], form)
			}
		})
	}
}
