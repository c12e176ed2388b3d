package report_test

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/report"
)

// known describes a fixture under another name.
func known(t testing.TB, file, name string) report.Module {
	t.Helper()
	ids, err := objfile.Identify(fixture.Path(t, file))
	if err != nil {
		t.Fatal(err)
	}
	ids[0].Name = name
	return report.Module{Identity: ids[0], Path: fixture.Path(t, file)}
}

func symbolizer(t testing.TB) *report.Symbolizer {
	program := known(t, "gcc5.elf", "program")
	program.GoBuildID = "made/up"
	return &report.Symbolizer{
		Options:  []objfile.Option{objfile.DebugDirs()},
		Demangle: demangle.New(demangle.Full).Name,
		Known: []report.Module{
			known(t, "gcc5.elf", "app"), known(t, "thumbv7a.elf", "libthumb.so"), known(t, "macho/arm64.dwarf", "Shop"),
			known(t, "kernel/namesakes.elf", "vmlinux-6.1"), known(t, "module.rel", "my-driver.ko"), program,
		},
	}
}

var placeholder = regexp.MustCompile(`«(\S+) ([\w./-]+)(?: ([\w.-]+))?(?: \+(\w+))?»`)

// expand fills in what follows from how the fixtures were made:
//
//	«id FILE»               the build ID
//	«at NAME»               the file and line that are marked @NAME
//	«%FORMAT FILE MARK +N»  the address of MARK(MARK), plus N
func expand(t testing.TB, text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(s string) string {
		m := placeholder.FindStringSubmatch(s)
		switch m[1] {
		case "id":
			note, err := fixture.ELF(t, m[2]).Section(".note.gnu.build-id").Data()
			if err != nil {
				t.Fatal(err)
			}
			return fmt.Sprintf("%x", note[16:])
		case "at":
			file, line := fixture.Line(t, m[2])
			return fmt.Sprintf("/src/%s:%d", file, line)
		}
		plus, _ := strconv.ParseUint(m[4], 0, 64)
		return fmt.Sprintf(m[1], fixture.Mark(t, m[2], m[3])+plus)
	})
}

var column = regexp.MustCompile(`(\.[ch]:\d+):\d+`)

func withoutColumns(text string) string { return column.ReplaceAllString(text, "$1") }

func rewrite(t testing.TB, s *report.Symbolizer, text string) (string, report.Summary) {
	t.Helper()
	return rewriteFrom(t, s, strings.NewReader(text))
}

func rewriteFrom(t testing.TB, s *report.Symbolizer, src io.Reader) (string, report.Summary) {
	t.Helper()
	var out bytes.Buffer
	summary, err := s.Rewrite(t.Context(), &out, src)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), summary
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// split reads a sample, whose lines start with "-" if they go, and "+" if they come.
func split(t testing.TB, sample string) (before, after string) {
	for line := range strings.Lines(expand(t, strings.TrimPrefix(sample, "\n"))) {
		mark, text := line[0], line[min(1, len(line)-1):]
		if mark != '+' {
			before += text
		}
		if mark != '-' {
			after += text
		}
	}
	return before, after
}

func TestShapes(t *testing.T) {
	for name, sample := range samples {
		t.Run(name, func(t *testing.T) {
			s := symbolizer(t)
			text, want := split(t, sample.text)
			got, summary := rewrite(t, s, text)
			expect(t, "output", withoutColumns(got), want)
			var missing []string
			for _, m := range summary.Missing {
				missing = append(missing, fmt.Sprintf("%v: %d", m.Module, m.Frames))
				if m.TryAgain {
					t.Errorf("%v: try again: %v", m.Module, m.Err)
				}
			}
			expect(t, "missing", strings.Join(missing, ", "), expand(t, sample.missing))

			again, _ := rewrite(t, s, got)
			expect(t, "second run", again, got)
			unknown, _ := rewrite(t, &report.Symbolizer{Options: s.Options}, strings.ReplaceAll(text, "{{{symbol", "{{{other"))
			expect(t, "without symbols", unknown, strings.ReplaceAll(text, "{{{symbol", "{{{other"))
		})
	}
}

func TestTextAsItIsSaved(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			text, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return text
		}
	}
	forms := map[string]func(string) string{
		"as it is": func(text string) string { return text },
		"CRLF":     strings.NewReplacer("\n", "\r\n").Replace,
		"CR":       strings.NewReplacer("\n", "\r").Replace,
		"BOM":      func(text string) string { return "\ufeff" + text },
		"unended":  func(text string) string { return strings.TrimSuffix(text, "\n") },
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
		"log": func(text string) string {
			return regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(text, "Jan 12 10:04:05 host app[42]: $1")
		},
	}
	for name, sample := range samples {
		s := symbolizer(t)
		text, _ := split(t, sample.text)
		clean, _ := rewrite(t, s, text)
		for form, save := range forms {
			if form == "log" && strings.HasPrefix(name, "ips") {
				continue // that is JSON no more
			}
			s.Stream = false
			got, _ := rewrite(t, s, save(text))
			expect(t, name+", "+form, got, save(clean))
			s.Stream = true
			got, _ = rewriteFrom(t, s, iotest.OneByteReader(strings.NewReader(save(text))))
			expect(t, name+", "+form+", byte by byte", got, save(clean))
		}
	}
}

func TestNoBreakSpaces(t *testing.T) {
	for name, sample := range samples {
		if name != "ips" {
			text, want := split(t, sample.text)
			got, _ := rewrite(t, symbolizer(t), strings.ReplaceAll(text, " ", "\u00a0"))
			expect(t, name, withoutColumns(strings.ReplaceAll(got, "\u00a0", " ")), want)
		}
	}
}

func TestAllShapesInOneLog(t *testing.T) {
	var all, want string
	for _, sample := range samples {
		before, after := split(t, sample.text)
		all, want = all+before+"and then\n", want+after+"and then\n"
	}
	got, _ := rewrite(t, symbolizer(t), all)
	expect(t, "output", withoutColumns(got), want)
}
