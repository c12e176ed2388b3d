//go:build linux

package main

import (
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/symkit/symkit/internal/textio"
)

// An input is a binary to race on.
type input struct {
	label, path string
	listed      []uint64 // the caller's own addresses, if any
}

// parseInput reads [LABEL=]FILE[,LIST].
func parseInput(arg string) (in input, err error) {
	label, rest, labelled := strings.Cut(arg, "=")
	if !labelled {
		rest = arg
	}
	path, list, hasList := strings.Cut(rest, ",")
	if !labelled {
		label = filepath.Base(path)
	}
	in = input{label: label, path: path}
	if hasList {
		in.listed, err = readAddresses(list)
	}
	return in, err
}

// drawEvenly draws addresses evenly from the bytes of the file's functions, in
// random order, and the same each time.
func drawEvenly(path string, count int) ([]uint64, error) {
	f, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defer f.Close()
	symbols, _ := f.Symbols()
	var starts, before []uint64 // of each function, and the bytes in earlier ones
	var total uint64
	seen := make(map[uint64]bool)
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Section != elf.SHN_UNDEF && s.Size > 0 && !seen[s.Value] {
			starts, before, total, seen[s.Value] = append(starts, s.Value), append(before, total), total+s.Size, true
		}
	}
	if total == 0 {
		return nil, fmt.Errorf("%s has no function symbols to draw addresses from", path)
	}
	addrs := make([]uint64, count)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range addrs {
		n := random.Uint64N(total)
		after, _ := slices.BinarySearch(before, n+1)
		addrs[i] = starts[after-1] + n - before[after-1]
	}
	return addrs, nil
}

// readAddresses takes the first word of each line, in hexadecimal with or without 0x.
func readAddresses(path string) (addrs []uint64, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, err = textio.Unpack(text)
	}
	if err != nil {
		return nil, err
	}
	for _, line := range textio.Lines(text) {
		words := strings.Fields(string(line))
		if len(words) == 0 {
			continue
		}
		addr, err := strconv.ParseUint(strings.TrimPrefix(words[0], "0x"), 16, 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		addrs = append(addrs, addr)
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%s has no addresses", path)
	}
	return addrs, nil
}

// window returns count consecutive addresses, from another start for each number.
// The time of a few answers depends on the units that they lie in.
func window(addrs []uint64, number, count int) []uint64 {
	const stride = 1009 // a prime, and more than a profile's size
	part := make([]uint64, count)
	for i := range part {
		part[i] = addrs[(number*stride+i)%len(addrs)]
	}
	return part
}

// writeAddresses replaces the list that the runners read, and returns its path.
func (r *race) writeAddresses(addrs []uint64) (string, error) {
	var text []byte
	for _, addr := range addrs {
		text = fmt.Appendf(text, "%#x\n", addr)
	}
	path := filepath.Join(r.dir, "addresses")
	return path, os.WriteFile(path, text, 0o666)
}

// writeEvenly is drawEvenly and then writeAddresses.
func (r *race) writeEvenly(path string, count int) (string, error) {
	addrs, err := drawEvenly(path, count)
	if err != nil {
		return "", err
	}
	return r.writeAddresses(addrs)
}
