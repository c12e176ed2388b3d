//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// unitSource is C with inlined calls and only local symbols, so that a program
// can have any number of copies of it.
func unitSource(functions int) []byte {
	source := []byte("static volatile int sink;\n")
	for i := range functions {
		source = fmt.Appendf(source, `
struct record%[1]d { int count; long total; const char *name; };
static inline void leaf%[1]d(int n) { if (n > %[1]d) sink += n; else sink ^= n; }
static inline void middle%[1]d(struct record%[1]d *r) { for (int i = 0; i < r->count; i++) leaf%[1]d(r->name[i]); }
__attribute__((used)) static long outer%[1]d(struct record%[1]d *r) { middle%[1]d(r); leaf%[1]d(sink); middle%[1]d(r + 1); return r->total; }
`, i)
	}
	return source
}

// compareSizes links the same unit 10 times as often, and asks for 10 times the addresses.
func (r *race) compareSizes() error {
	source, object := filepath.Join(r.dir, "unit.c"), filepath.Join(r.dir, "unit.o")
	if err := os.WriteFile(source, unitSource(200), 0o666); err != nil {
		return err
	}
	if err := complete(exec.Command("cc", "-O2", "-g", "-fPIC", "-c", "-o", object, source)); err != nil {
		return err
	}
	var paths [2]string
	var addrs [2][]uint64
	var sizes series
	var megabytes [2]float64
	for i, count := range []int{r.count, 10 * r.count} {
		path := filepath.Join(r.dir, fmt.Sprint("program", i))
		err := complete(exec.Command("cc", append([]string{"-shared", "-o", path}, slices.Repeat([]string{object}, max(count/1000, 1))...)...))
		if err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		megabytes[i] = float64(info.Size()) / (1 << 20)
		paths[i] = path
		if addrs[i], err = drawEvenly(path, count); err != nil {
			return err
		}
	}
	sizes.add(megabytes[0], megabytes[1])
	all := [...]series{0: sizes, 5: {}}
	for range r.runs {
		var figures [2][5]float64
		for i, path := range paths {
			list, err := r.writeAddresses(addrs[i])
			if err != nil {
				return err
			}
			loop, err := r.measureSymkit("cold", path, list)
			if err != nil {
				return err
			}
			batch, err := r.measureSymkit("batch", path, list)
			if err != nil {
				return err
			}
			figures[i] = [...]float64{millis(loop.Open), millis(loop.First), millis(batch.All), millis(loop.All), loop.peakMB}
		}
		for i := range figures[0] {
			all[1+i].add(figures[0][i], figures[1][i])
		}
	}
	r.printHeading("", fmt.Sprint(r.count, " addresses"), fmt.Sprint(10*r.count, " addresses"), "Growth")
	for i, name := range []string{"File, MB", "Open, ms", "First answer, ms", "All by Batch, ms", "All on one core, ms", "Peak memory, MB"} {
		r.printRow(name, figure(median(all[i].ours)), figure(median(all[i].theirs)), figure(all[i].ratio())+"×")
	}
	return nil
}
