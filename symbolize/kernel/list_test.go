package kernel_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/kernel"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

const kallsyms = `0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T startup_64
ffffffff81000000 T _text
ffffffff81000100 T __pfx_schedule
ffffffff81000110 T schedule
ffffffff81000200 W weak_copy
ffffffff81000200 T __memcpy
ffffffff81000200 T memcpy
ffffffff81000300 t show
ffffffff81000400 T _etext
ffffffff81000500 W weak_data
ffffffff81000600 D jiffies
ffffffff82000000 T _sinittext
ffffffff82000000 T start_kernel
ffffffff82000080 T _einittext
ffffffffc0002000 t fat_read	[fat]
ffffffffc0002010 t $x	[fat]
ffffffffc0002100 t fat_last	[fat]
ffffffffc0000000 T show	[loop]
ffffffffc0000040 t loop_last	[loop]
ffffffffc0100000 t bpf_prog_6deef7357e7b4530_a	[bpf]
ffffffffc0100080 t bpf_prog_0123456789abcdef_b	[bpf]
ffffffffc0200000 t ftrace_trampoline	[__builtin__ftrace]
`

const modules = "fat 12288 1 vfat, Live 0xffffffffc0002000 (OE)\n"

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t testing.TB, text string, opts ...kernel.Option) *kernel.Kernel {
	t.Helper()
	k, err := kernel.Read(strings.NewReader(text), opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { k.Close() })
	return k
}

// checkNames takes "" for a miss.
func checkNames(t *testing.T, k *kernel.Kernel, want map[uint64]string) {
	t.Helper()
	var hits, misses []uint64
	for addr, name := range want {
		if name == "" {
			misses = append(misses, addr)
			continue
		}
		hits = append(hits, addr)
		if got, err := k.Resolve(nil, addr); err != nil || got[0].Function != name {
			t.Errorf("%#x: got %v, %v, want %s", addr, got, err, name)
		}
	}
	resolvertest.Check(t, k, hits, misses)
	resolvertest.CheckNoAllocs(t, k, append(hits, misses...))
}

func TestBounds(t *testing.T) {
	k := read(t, kallsyms, kernel.ModuleList(write(t, t.TempDir(), "modules", modules)))
	checkNames(t, k, map[uint64]string{
		0: "", 0x401000: "", 1<<64 - 1: "",
		0xffffffff81000000: "startup_64",
		0xffffffff8100010f: "__pfx_schedule",
		0xffffffff81000110: "schedule",
		0xffffffff81000201: "memcpy",
		0xffffffff810003ff: "show", 0xffffffff81000400: "",
		0xffffffff81000500: "", 0xffffffff81000600: "",
		0xffffffff8200007f: "start_kernel", 0xffffffff82000080: "",
		0xffffffffc0000fff: "loop_last", 0xffffffffc0001000: "",
		0xffffffffc0002010: "fat_read",
		0xffffffffc0004fff: "fat_last", 0xffffffffc0005000: "",
		0xffffffffc010007f: "bpf_prog_6deef7357e7b4530_a",
		0xffffffffc010407f: "bpf_prog_0123456789abcdef_b", 0xffffffffc0104080: "",
		0xffffffffc0200fff: "ftrace_trampoline", 0xffffffffc0201000: "",
	})
	checkNames(t, read(t, kallsyms, kernel.MaxBPFSize(64)), map[uint64]string{
		0xffffffffc010003f: "bpf_prog_6deef7357e7b4530_a", 0xffffffffc0100040: "",
	})
}

func TestByName(t *testing.T) {
	k := read(t, kallsyms)
	for _, want := range []kernel.Symbol{
		{Name: "schedule", Addr: 0xffffffff81000110, Type: 'T'},
		{Name: "jiffies", Addr: 0xffffffff81000600, Type: 'D'},
		{Name: "_etext", Addr: 0xffffffff81000400, Type: 'T'},
		{Name: "show", Module: "loop", Addr: 0xffffffffc0000000, Type: 'T'},
	} {
		if got, err := k.ByName(want.Name); got != want {
			t.Errorf("got %v, %v, want %v", got, err, want)
		}
	}
	if _, err := k.ByName("sched"); !errors.Is(err, symbolize.ErrNotFound) {
		t.Errorf("got %v for a prefix", err)
	}
	if n := testing.AllocsPerRun(10, func() { k.ByName("show"); k.ByAddr(0xffffffffc0000000) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestSavedText(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	w.Write([]byte(kallsyms))
	w.Close()
	want := slices.Collect(read(t, kallsyms).Symbols())
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(kallsyms, "\n", " \r\n\r\n"),
		"CR":           strings.ReplaceAll(kallsyms, "\n", "\r"),
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(kallsyms, ""), "\x00") + "\x00",
		"log":          strings.ReplaceAll(strings.TrimSpace(kallsyms), "\n", "\n[   12.500] host: "),
		"prompt":       "$ sudo cat /proc/kallsyms\n" + kallsyms + "$ ",
		"nm":           "         U printk\n" + strings.Replace(kallsyms, " T schedule", " 00000000000000f0 T schedule", 1),
		"gzip":         zipped.String(),
	} {
		if got := slices.Collect(read(t, text).Symbols()); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestDamagedLineLendsNoName(t *testing.T) {
	k := read(t, strings.Replace(kallsyms, "ffffffff81000300 t", "ffffffff810 t", 1))
	checkNames(t, k, map[uint64]string{0xffffffff81000110: "schedule", 0xffffffff81000300: ""})
	var damage *symbolize.DamageError
	if p := k.Info().Problems; len(p) != 1 || !errors.As(p[0], &damage) || !strings.Contains(damage.Cause, "line 10") {
		t.Errorf("problems: %v", p)
	}
}

func TestUnusableLists(t *testing.T) {
	for text, want := range map[string]string{
		"0000000000000000 T _stext\n0000000000000000 t f\t[fat]\n": "kptr_restrict",
		"00000000 T _stext\n": "kptr_restrict",
		"\n":                  "no symbols",
		"ffffffffffffffff B The real System.map is in the linux-image-<version>-dbg package\n": "The real System.map",
	} {
		_, err := kernel.Read(strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, kernel.ErrHidden) != (want == "kptr_restrict") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRandomFunctions(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		addr := uint64(0xffff800008000000)
		lines := []string{fmt.Sprintf("%x T _stext", addr)}
		want, starts := map[uint64]string{addr - 1: ""}, map[string]uint64{}
		for i := range 40 {
			name := fmt.Sprint("f", i)
			for n := rng.IntN(3); n >= 0; n-- {
				name, size := strings.Repeat("__pfx_", n)+name, 1+rng.Uint64N(1<<rng.IntN(35))
				lines = append(lines, fmt.Sprintf("%x t %s", addr, name))
				want[addr], want[addr+size-1], starts[name] = name, name, addr
				addr += size
			}
		}
		lines, want[addr] = append(lines, fmt.Sprintf("%x T _etext", addr)), ""
		rng.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		k := read(t, strings.Join(lines, "\n"))
		checkNames(t, k, want)
		for name, addr := range starts {
			if got, err := k.ByName(name); got.Addr != addr {
				t.Fatalf("seed %d: %s is %v, %v, want %#x", seed, name, got, err, addr)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(kallsyms, modules)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, list, modules string) {
		k, err := kernel.Read(strings.NewReader(list), kernel.ModuleList(write(t, dir, "modules", modules)))
		if err != nil {
			return
		}
		for s := range k.Symbols() {
			if got, err := k.ByName(s.Name); got.Name != s.Name {
				t.Fatalf("%v by name is %v, %v", s, got, err)
			}
			if frames, err := k.Resolve(nil, s.Addr+1); (err == nil) != (len(frames) == 1) {
				t.Fatalf("%v resolves to %+v and %v", s, frames, err)
			}
			if got, err := k.ByAddr(s.Addr); err == nil && got.Addr != s.Addr {
				t.Fatalf("%v by address is %v", s, got)
			}
		}
	})
}
