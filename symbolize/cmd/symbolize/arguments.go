package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/textio"
)

// parseLookupFlags is parseFlags for all the places that LLVM takes arguments
// from. The later ones override the earlier.
func parseLookupFlags(flags *flag.FlagSet, r role, args []string) ([]string, error) {
	var files argumentFiles
	parse := func(args []string) ([]string, error) {
		args, err := files.expand(args)
		if err != nil {
			return nil, err
		}
		return parseFlags(flags, args)
	}
	first, err := parse(append(r.defaults(), splitArguments(os.Getenv(r.optionsVariable()), runtime.GOOS)...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.optionsVariable(), err)
	}
	rest, err := parse(args)
	return append(first, rest...), err
}

// Files that each name another twice would otherwise grow without end.
const (
	maxArgumentFiles = 1000
	maxArgumentBytes = 64 << 20
)

// argumentFiles replaces each @FILE with the arguments in FILE.
type argumentFiles struct {
	reading      []fs.FileInfo
	count, bytes int
}

func (a *argumentFiles) expand(args []string) (expanded []string, err error) {
	for _, arg := range args {
		path, ok := strings.CutPrefix(arg, "@")
		if !ok {
			expanded = append(expanded, arg)
			continue
		}
		info, err := os.Stat(path)
		if err != nil && !errors.Is(err, fs.ErrPermission) { // so it is an ordinary argument, such as the symbol @f@8
			expanded = append(expanded, arg)
			continue
		}
		inner, err := a.read(path, info)
		if err != nil {
			return nil, err
		}
		expanded = append(expanded, inner...)
	}
	return expanded, nil
}

func (a *argumentFiles) read(path string, info fs.FileInfo) ([]string, error) {
	if slices.ContainsFunc(a.reading, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }) {
		return nil, fmt.Errorf("@%s includes itself", path)
	}
	file, err := os.Open(path) // which may be a pipe, as from a shell's <(...)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textio.ReadAll(file, 0)
	if err == nil {
		text, err = textio.Unpack(text)
	}
	if err != nil {
		return nil, fmt.Errorf("@%s: %w", path, err)
	}
	a.count++
	a.bytes += len(text)
	if a.count > maxArgumentFiles || a.bytes > maxArgumentBytes {
		return nil, fmt.Errorf("@%s: the arguments take more than %d files or %d MiB", path, maxArgumentFiles, maxArgumentBytes>>20)
	}
	a.reading = append(a.reading, info)
	defer func() { a.reading = a.reading[:len(a.reading)-1] }()
	return a.expand(splitArguments(string(text), runtime.GOOS))
}

// splitArguments splits text at white space outside quotes of either kind. A
// backslash escapes the next character, but on Windows, whose paths are full of
// them, only a double quote.
func splitArguments(text, system string) (args []string) {
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			if inWord {
				args = append(args, string(word))
			}
			word, inWord = word[:0], false
			continue
		case c == '\\' && i+1 < len(text) && (system != "windows" || text[i+1] == '"'):
			i++
			word = append(word, text[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\'' && system != "windows"):
			quote = c
		default:
			word = append(word, c)
		}
		inWord = true
	}
	if inWord {
		args = append(args, string(word))
	}
	return args
}
