package pclntab_test

import (
	"debug/dwarf"
	"debug/elf"
	"debug/gosym"
	"errors"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
)

func openGosym(f *elf.File) *gosym.Table {
	return must(gosym.NewTable(nil, gosym.NewLineTable(must(f.Section(".gopclntab").Data()), f.Section(".text").Addr)))
}

// checkGosym compares the physical name and the innermost position, which is
// all that gosym knows, at every step-th PC.
func checkGosym(t *testing.T, path string, step uint64) {
	t.Helper()
	table, oracle, hits := open(t, path), openGosym(parseELF(path)), 0
	for _, fn := range oracle.Funcs {
		for pc := fn.Entry; pc < fn.End; pc += step {
			file, line, _ := oracle.PCToLine(pc)
			frames, err := table.Resolve(nil, pc)
			if errors.Is(err, symbolize.ErrNotFound) && (line <= 0 || fn.Name == "" || strings.HasPrefix(fn.Name, "go:") || strings.HasPrefix(fn.Name, "go.b")) {
				continue // gosym decodes the absent table of a linker mark
			}
			if err != nil || frames[0].File != file || frames[0].Line != line || frames[len(frames)-1].Function != fn.Name || frames[0].Entry != fn.Entry {
				t.Fatalf("%#x: got %+v, %v; want %s at %s:%d", pc, frames, err, fn.Name, file, line)
			}
			hits++
		}
	}
	t.Logf("%d PCs agree with debug/gosym", hits)
	if uint64(hits) < 300_000/step {
		t.Errorf("only %d PCs were compared", hits)
	}
}

func TestAgreesWithGosym(t *testing.T) {
	t.Parallel()
	checkGosym(t, stripped.build(t), 17)
}

// checkDWARF compares r with the DWARF of the file at path: the chain of
// functions and call sites at every PC of a function that has any.
func checkDWARF(t *testing.T, r symbolize.Resolver, path string) {
	t.Helper()
	data := must(parseELF(path).DWARF())
	origins := data.Reader()
	nameOf := func(e *dwarf.Entry) string {
		if origin, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok {
			origins.Seek(origin)
			e = must(origins.Next())
		}
		name, _ := e.Val(dwarf.AttrName).(string)
		return name
	}
	var files []*dwarf.LineFile
	var frames []symbolize.Frame
	var depths []int // of inlining, for each entry that is open
	var compared, inlined int
	for entries := data.Reader(); ; {
		e := must(entries.Next())
		if e == nil {
			break
		}
		if e.Tag == 0 {
			depths = depths[:len(depths)-1]
			continue
		}
		depth := 0
		if len(depths) > 0 {
			depth = depths[len(depths)-1]
		}
		switch e.Tag {
		case dwarf.TagCompileUnit:
			const languageGo = 0x16
			if e.Val(dwarf.AttrLanguage) != int64(languageGo) {
				entries.SkipChildren()
				continue
			}
			if lines := must(data.LineReader(e)); lines != nil {
				files = lines.Files()
			}
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			depth++
			name := nameOf(e)
			for _, span := range must(data.Ranges(e)) {
				for pc := span[0]; pc < span[1]; pc++ {
					var err error
					frames, err = r.Resolve(frames[:0], pc)
					at := len(frames) - depth
					if err != nil || at < 0 || !sameName(frames[at].Function, name) {
						t.Fatalf("%#x: got %+v, %v; want %s at depth %d", pc, frames, err, name, depth)
					}
					if compared++; depth == 1 {
						continue
					}
					inlined++
					file, line := files[e.Val(dwarf.AttrCallFile).(int64)].Name, int(e.Val(dwarf.AttrCallLine).(int64))
					if caller := frames[at+1]; caller.Line != line || !strings.HasSuffix(file, caller.File) {
						t.Fatalf("%#x: got %+v; want %s called at %s:%d", pc, frames, name, file, line)
					}
				}
			}
		}
		if e.Children {
			depths = append(depths, depth)
		}
	}
	t.Logf("%d frames agree with DWARF, %d of them inlined", compared, inlined)
	if inlined < 50_000 {
		t.Errorf("only %d inlined frames were compared", inlined)
	}
}

// sameName allows for Go 1.18 to 1.20, whose tables hold shortened names.
func sameName(got, want string) bool { return got == want || got == shorten(want) }

// MIPS has four-byte pointers and instructions, and is big-endian.
func TestCrossBuildAgreesWithItsDWARF(t *testing.T) {
	t.Parallel()
	path := recipe{env: "GOARCH=mips"}.build(t)
	checkDWARF(t, open(t, path), path)
}
