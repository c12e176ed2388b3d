package main

import (
	"os"
	"path/filepath"
	"strings"
)

// A role is the program that the command stands in for, by the name that it was started under.
type role uint8

const (
	asItself role = iota
	asLLVMSymbolizer
	asAddr2line // as llvm-addr2line, which is LLVM's stand-in for GNU's
)

// roleOf allows for names such as llvm-symbolizer-19 and aarch64-linux-gnu-addr2line.exe.
func roleOf(program string) role {
	switch name := strings.ToLower(filepath.Base(program)); {
	case strings.Contains(name, "addr2line"):
		return asAddr2line
	case strings.Contains(name, "llvm-symbolizer"):
		return asLLVMSymbolizer
	}
	return asItself
}

// defaults are the flags that come before all others in a lookup.
func (r role) defaults() []string {
	if r == asAddr2line {
		return []string{"--output-style=GNU", "--functions=none", "--no-demangle", "--no-inlines"}
	}
	return nil
}

// optionsVariable names the environment variable that holds further flags.
func (r role) optionsVariable() string {
	if r == asAddr2line {
		return "LLVM_ADDR2LINE_OPTS"
	}
	return "LLVM_SYMBOLIZER_OPTS"
}

// servesPerf reports whether perf runs us as its addr2line. It sets this variable
// for all the programs that it starts.
func (r role) servesPerf() bool { return r == asAddr2line && os.Getenv("PERF_BUILDID_DIR") != "" }
