package dwarfidx_test

import (
	"fmt"
	"testing"
)

func TestRowLimitOfACallThatEndsAtZero(t *testing.T) {
	const start, rows = 0x1004, 65
	for _, format := range allFormats() {
		if format.maxAddress() != 1<<32-1 || format.version < 4 { // where the end is a length
			continue
		}
		f, leaf := newFile(format), entry(tagFunction, named("leaf"))
		call := entry(tagInlined, at(atLowPC, formAddr, uint64(start)), at(atHighPC, formData4, uint64(1<<32-start)),
			at(atOrigin, formRef4, leaf), at(atCallFile, formData1, 1), at(atCallLine, formData1, 200))
		lines := &sequence{span: span{0x1000, start + 4*rows}, rows: []row{{0x1000, position{file: 1, line: 199}}}}
		for i := range rows { // all nearer to line 1 than to the call
			lines.rows = append(lines.rows, row{start + 4*uint64(i), position{file: 1, line: 1 + i}})
		}
		x := f.whole([]*die{leaf, function("outer", lines.start, lines.end).add(call)}, f.lines(lines)).index()
		wantStack(t, x, start+4*64-1, "leaf:64 < outer:200")
		wantStack(t, x, start+4*64, fmt.Sprint("outer:", rows))
	}
}
