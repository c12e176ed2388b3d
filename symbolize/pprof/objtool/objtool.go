// Package objtool lets pprof's driver read binaries without binutils or
// llvm-symbolizer.
//
// It stands apart from package pprof because the driver brings a web server
// and subprocesses into every program that imports it.
package objtool

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/pprof/internal/convert"
)

// New returns a tool for [driver.Options] that opens files with opts.
//
// It gives names, lines and inlined frames. It has no disassembler, so Symbols
// fails with [errors.ErrUnsupported], and Disasm gives one instruction without text
// for each run of code that has the same frames. With that, -weblist shows the source.
func New(opts ...objfile.Option) driver.ObjTool { return tool{opts} }

type tool struct{ opts []objfile.Option }

var errNoDisassembler = fmt.Errorf("%w: symkit does not disassemble", errors.ErrUnsupported)

func (t tool) Open(path string, start, limit, offset uint64, relocationSymbol string) (driver.ObjFile, error) {
	f, err := objfile.Open(path, t.opts...)
	if err != nil {
		return nil, err
	}
	linkAddr, err := convert.LinkAddrs(f, f, &profile.Mapping{File: path, Start: start, Limit: limit, Offset: offset, KernelRelocationSymbol: relocationSymbol})
	if err != nil {
		f.Close()
		return nil, err
	}
	return &mappedFile{f, path, linkAddr}, nil
}

func (t tool) Disasm(path string, start, end uint64, _ bool) (runs []driver.Inst, err error) {
	f, err := objfile.Open(path, t.opts...)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if start > end { // the driver's margin has wrapped around 0
		start = 0
	}
	// The driver takes each to reach to the next, so gaps and the end get one too.
	next := start
	for r := range f.ResolveRanges(start, end) {
		if r.Start > next {
			runs = append(runs, driver.Inst{Addr: next})
		}
		run := driver.Inst{Addr: r.Start}
		if len(r.Frames) > 0 {
			run.Function, run.File, run.Line = r.Frames[0].Function, r.Frames[0].File, r.Frames[0].Line
		}
		if r.Start == 0 && r.End > 1 { // the driver skips an instruction at 0
			runs = append(runs, run)
			run.Addr = 1
		}
		runs = append(runs, run)
		next = r.End
	}
	return append(runs, driver.Inst{Addr: next}), nil
}

type mappedFile struct {
	file     *objfile.File
	path     string
	linkAddr func(uint64) (uint64, error)
}

func (f *mappedFile) Name() string    { return f.path }
func (f *mappedFile) BuildID() string { return hex.EncodeToString(f.file.BuildID()) }
func (f *mappedFile) Close() error    { return f.file.Close() }

// margin is at least what the driver adds on each side of the addresses that it lists.
const margin = 512

// ObjAddr moves an address as it does the nearest code. The ends of the driver's
// ranges may lie outside the mapping or in another segment, and it drops a range
// whose ends fail.
func (f *mappedFile) ObjAddr(addr uint64) (uint64, error) {
	for distance := range uint64(margin) {
		for _, near := range []uint64{addr + distance, addr - distance} {
			if linked, ok := f.codeAddr(near); ok {
				return addr - near + linked, nil
			}
		}
	}
	return f.linkAddr(addr)
}

func (f *mappedFile) codeAddr(addr uint64) (linked uint64, ok bool) {
	linked, err := f.linkAddr(addr)
	if err == nil {
		_, err = f.file.Resolve(nil, linked)
	}
	return linked, err == nil
}

func (f *mappedFile) SourceLine(addr uint64) (lines []driver.Frame, err error) {
	var frames []symbolize.Frame
	if addr, err = f.linkAddr(addr); err == nil {
		frames, err = f.file.Resolve(nil, addr)
	}
	for _, frame := range convert.WithoutWrappers(frames) {
		lines = append(lines, driver.Frame{Func: frame.Function, File: frame.File, Line: frame.Line, Column: frame.Column, StartLine: frame.StartLine})
	}
	return lines, err
}

// Symbols serves only to pick what the driver disassembles.
func (f *mappedFile) Symbols(*regexp.Regexp, uint64) ([]*driver.Sym, error) {
	return nil, errNoDisassembler
}
