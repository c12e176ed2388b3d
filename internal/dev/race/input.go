//go:build linux

package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
)

// An input is a binary with a file of addresses in it.
type input struct{ label, path, addresses string }

// prepare draws addresses evenly from the bytes of the file's functions, in
// random order, and the same each time.
func (r *race) prepare(label, path string, count int) (input, error) {
	f, err := elf.Open(path)
	if err != nil {
		return input{}, fmt.Errorf("%s: %w", path, err)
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
		return input{}, fmt.Errorf("%s has no function symbols to draw addresses from", path)
	}
	var text []byte
	random := rand.New(rand.NewPCG(1, 1))
	for range count {
		n := random.Uint64N(total)
		after, _ := slices.BinarySearch(before, n+1)
		text = fmt.Appendf(text, "%#x\n", starts[after-1]+n-before[after-1])
	}
	list, err := os.CreateTemp(r.dir, "addresses")
	if err != nil {
		return input{}, err
	}
	defer list.Close()
	_, err = list.Write(text)
	return input{label: label, path: path, addresses: list.Name()}, err
}

// rotate moves the first address to the end. The time to a first answer depends
// on the size of its unit, so each run should begin with another.
func (in input) rotate() error {
	text, err := os.ReadFile(in.addresses)
	if err != nil {
		return err
	}
	end := bytes.IndexByte(text, '\n') + 1
	return os.WriteFile(in.addresses, slices.Concat(text[end:], text[:end]), 0o666)
}
