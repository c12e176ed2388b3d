package objfile_test

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/gsym"
	"github.com/symkit/symkit/symbolize/objfile"
)

func hasChecksumProblem(problems []error) bool {
	return strings.Contains(fmt.Sprint(problems), "wrong checksum")
}

func TestFlippedBitInAStringIsNoName(t *testing.T) {
	data := fixture.Repack(t, "gcc5.elf", func(name string, data []byte) (plain, stream []byte) {
		if name != ".debug_str" {
			return data, nil
		}
		plain = append(data, make([]byte, 3<<20)...)
		return plain, bytes.Replace(fixture.Deflate(plain, zlib.NoCompression), []byte("middle\x00"), []byte("niddle\x00"), 1)
	})
	f := openBytes(t, data)
	frames, err := f.Resolve(nil, fixture.Mark(t, "gcc5.elf", "leaf"))
	if err != nil || len(frames) != 3 || frames[1].Function != "" || frames[2].Function != "outer" {
		t.Errorf("got %+v and %v, want lines, and only the symbol's name", frames, err)
	}
	summary, err := gsym.Write(t.Context(), io.Discard, demangle.New(demangle.Full).Wrap(openBytes(t, data)))
	if err != nil || !hasChecksumProblem(summary.Problems) {
		t.Errorf("indexing gave %v and the problems %v", err, summary.Problems)
	}
}

func TestSmallSectionIsVerifiedBeforeUse(t *testing.T) {
	f := openBytes(t, fixture.WithWrongChecksum(t, ".debug_info", 900<<10))
	expect(t, f, fixture.Mark(t, "gcc5.elf", "leaf"), "outer")
	if !hasChecksumProblem(f.Problems()) {
		t.Errorf("got the problems %v", f.Problems())
	}
}

func TestLargeSectionIsVerifiedLater(t *testing.T) {
	leaf := fixture.Mark(t, "gcc5.elf", "leaf")
	for _, section := range []string{".debug_info", ".debug_line"} {
		data := fixture.WithWrongChecksum(t, section, 3<<20)
		for how, verify := range map[string]func(*objfile.File) []error{
			"Info": func(f *objfile.File) []error { return f.Info().Problems },
			"an index": func(f *objfile.File) []error {
				summary, _ := gsym.Write(t.Context(), io.Discard, f)
				return summary.Problems
			},
		} {
			f := openBytes(t, data)
			expect(t, f, leaf, inlinedChain...)
			if problems := verify(f); !hasChecksumProblem(problems) {
				t.Errorf("%s in %s: got the problems %v", how, section, problems)
			}
			expect(t, f, leaf, "outer") // what was decoded before answers no more
		}
	}
}
