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
// It gives names, lines and inlined frames. It has no disassembler, so Disasm
// and Symbols fail with [errors.ErrUnsupported].
func New(opts ...objfile.Option) driver.ObjTool { return tool{opts} }

type tool struct{ opts []objfile.Option }

var errNoDisassembler = fmt.Errorf("%w: symkit does not disassemble", errors.ErrUnsupported)

func (t tool) Open(path string, start, limit, offset uint64, relocationSymbol string) (driver.ObjFile, error) {
	f, err := objfile.Open(path, t.opts...)
	if err != nil {
		return nil, err
	}
	linkAddr, err := convert.LinkAddrs(f, f, &profile.Mapping{Start: start, Limit: limit, Offset: offset, KernelRelocationSymbol: relocationSymbol})
	if err != nil {
		f.Close()
		return nil, err
	}
	return &mappedFile{f, path, linkAddr}, nil
}

func (tool) Disasm(string, uint64, uint64, bool) ([]driver.Inst, error) {
	return nil, errNoDisassembler
}

type mappedFile struct {
	file     *objfile.File
	path     string
	linkAddr func(uint64) (uint64, error)
}

func (f *mappedFile) Name() string    { return f.path }
func (f *mappedFile) BuildID() string { return hex.EncodeToString(f.file.BuildID()) }
func (f *mappedFile) Close() error    { return f.file.Close() }

func (f *mappedFile) ObjAddr(addr uint64) (uint64, error) { return f.linkAddr(addr) }

func (f *mappedFile) SourceLine(addr uint64) (lines []driver.Frame, err error) {
	var frames []symbolize.Frame
	if addr, err = f.ObjAddr(addr); err == nil {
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
