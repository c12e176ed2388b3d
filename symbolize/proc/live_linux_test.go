package proc_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/proc"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

// A fake is the proc folder of process 77, which is 5 in its own namespace.
type fake struct {
	t                  *testing.T
	procDir, dir, root string
	mappings           []proc.Mapping
}

func newFake(t *testing.T) *fake {
	f := &fake{t: t, procDir: t.TempDir()}
	f.dir = filepath.Join(f.procDir, "77")
	f.root = filepath.Join(f.dir, "root")
	check(t, os.MkdirAll(f.root, 0o755))
	put(t, f.dir, "status", []byte("Name:\tapp\nNSpid:\t77\t5\n"))
	f.setStat(100, 4096)
	f.add(proc.Mapping{Start: 0x1000, End: 0x2000, Executable: true})
	return f
}

func (f *fake) setStat(started, size int) {
	put(f.t, f.dir, "stat", fmt.Appendf(nil, "77 (a) b) S%s %d %d 0\n", strings.Repeat(" 0", 18), started, size))
}

func (f *fake) add(mappings ...proc.Mapping) {
	f.mappings = append(f.mappings, mappings...)
	put(f.t, f.dir, "maps", format(f.mappings))
}

// load puts a fixture at path below the root, maps it, and returns our path to it.
func (f *fake) load(name, path string, bias uint64) string {
	ours := put(f.t, f.root, path, fixture.Read(f.t, name))
	stat := must(os.Stat(ours)).Sys().(*syscall.Stat_t)
	dev := uint64(stat.Dev)
	for _, m := range load(f.t, name, path, bias) {
		m.Device, m.Inode = (dev>>8&0xfff)<<32|dev&0xff|dev>>12&0xfff00, stat.Ino
		f.add(m)
	}
	return ours
}

func (f *fake) open(opts ...proc.Option) *proc.Space {
	return open(f.t, 77, append([]proc.Option{proc.Dir(f.procDir), proc.Interval(-1)}, opts...)...)
}

func leafAddr(t *testing.T) uint64 { return bias + fixture.Mark(t, "gcc5.elf", "leaf") }

func TestSelf(t *testing.T) {
	addr := uint64(reflect.ValueOf(TestSelf).Pointer())
	if f := expectName(t, open(t, os.Getpid()), addr, "github.com/symkit/symkit/symbolize/proc_test.TestSelf"); f.Entry != addr {
		t.Errorf("entry is %#x, want %#x", f.Entry, addr)
	}
}

func TestContainer(t *testing.T) {
	f := newFake(t)
	path := put(t, t.TempDir(), "app", fixture.Read(t, "gcc4.elf")) // another build, outside
	f.load("linked.elf", path, bias)
	put(t, f.root, filepath.Dir(path)+"/gcc5.debug", fixture.Read(t, "gcc5.debug"))
	put(t, f.root, "tmp/perf-5.map", []byte("1000 10 inner\n"))
	put(t, f.root, "tmp/perf-77.map", []byte("1000 10 outer\n"))
	s := f.open()
	hits, misses := []uint64{leafAddr(t), 0x1000}, []uint64{0x1010, 0x2000, bias}
	resolvertest.Check(t, s, hits, misses)
	resolvertest.CheckNoAllocs(t, s, slices.Concat(hits, misses))
	expectLeafAt(t, s, leafAddr(t))
	expectName(t, s, 0x1000, "inner")
	if _, err := s.Normalize(0x1000); !errors.Is(err, proc.ErrAnonymous) {
		t.Errorf("normalizing JIT code gave %v", err)
	}
}

func TestReplacedFile(t *testing.T) {
	f := newFake(t)
	ours := f.load("linked.elf", "/bin/app", bias)
	put(t, f.root, "bin/gcc5.debug", fixture.Read(t, "gcc5.debug"))
	identified := f.open()
	must(identified.Normalize(leafAddr(t)))
	kept := filepath.Join(f.dir, "kept")
	check(t, os.Rename(ours, kept))
	put(t, f.root, "bin/app", fixture.Read(t, "gcc4.elf"))
	expectError(t, f.open(), leafAddr(t), proc.ErrNoFile)
	expectError(t, identified, leafAddr(t), proc.ErrNoFile)

	first := f.mappings[1]
	for _, link := range []string{"exe", fmt.Sprintf("map_files/%x-%x", first.Start, first.End)} {
		link = filepath.Join(f.dir, link)
		check(t, os.MkdirAll(filepath.Dir(link), 0o755))
		check(t, os.Symlink(kept, link))
		expectLeafAt(t, f.open(), leafAddr(t))
		check(t, os.Remove(link))
	}
}

func TestBuildIDFromMemory(t *testing.T) {
	const low = 0x10000
	for name, copied := range map[string]string{"gcc5.elf": "gcc5.debug", "i386.elf": "i386.elf"} {
		f := newFake(t)
		check(t, os.Remove(f.load(name, "/lib/gone.so", low)))
		put(t, f.dir, "mem", append(make([]byte, f.mappings[1].Start), fixture.Read(t, name)...))
		s := f.open(proc.Finder(func([]byte) (string, error) { return fixture.Path(t, copied), nil }))
		expectName(t, s, low+fixture.Symbol(t, name, "outer").Value, "outer")
	}
}

func TestLoadAndUnload(t *testing.T) {
	f := newFake(t)
	eager, patient := f.open(proc.Interval(0)), f.open(proc.Interval(time.Hour))
	f.load("gcc5.elf", "/lib/plugin.so", bias)
	expectLeafAt(t, eager, leafAddr(t))
	expectError(t, patient, leafAddr(t), symbolize.ErrUnmapped)
	check(t, patient.Refresh())
	expectLeafAt(t, patient, leafAddr(t))

	// New contents in the same inode leave the maps as they were.
	put(t, f.root, "lib/plugin.so", fixture.Read(t, "gcc4.elf"))
	if got, want := must(eager.Normalize(leafAddr(t))).BuildID, buildID(t, fixture.ELF(t, "gcc4.elf")); got != want {
		t.Errorf("the rebuilt library has ID %s, want %s", got, want)
	}
	f.mappings = f.mappings[:1]
	f.add()
	expectError(t, eager, leafAddr(t), symbolize.ErrUnmapped)
}

func TestExit(t *testing.T) {
	for name, end := range map[string]func(*fake){
		"reaped": func(f *fake) { check(f.t, os.RemoveAll(f.dir)) },
		"zombie": func(f *fake) { f.setStat(100, 0); put(f.t, f.dir, "maps", nil) },
		"reused": func(f *fake) { f.setStat(200, 4096); put(f.t, f.root, "tmp/perf-5.map", []byte("1000 100 next\n")) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			f.load("gcc5.elf", "/opened", bias)
			f.load("gcc4.elf", "/unopened", bias2)
			put(t, f.root, "tmp/perf-5.map", []byte("1000 10 compiled\n"))
			s, unused := f.open(proc.Interval(0)), f.open()
			expectLeafAt(t, s, leafAddr(t))
			expectName(t, s, 0x1000, "compiled")
			end(f)
			expectLeafAt(t, s, leafAddr(t))
			expectName(t, s, 0x1000, "compiled")
			for _, addr := range []uint64{bias2 + page, 0x1020, 1} {
				expectError(t, s, addr, proc.ErrExited)
			}
			expectError(t, unused, bias2+page, proc.ErrExited)
			expectError(t, unused, 0x1000, proc.ErrExited)
			if err := s.Refresh(); !errors.Is(err, proc.ErrExited) || errors.Is(err, symbolize.ErrNotFound) {
				t.Errorf("refreshing gave %v", err)
			}
		})
	}
}

func TestOpenErrors(t *testing.T) {
	f := newFake(t)
	if _, err := proc.Open(78, proc.Dir(f.procDir)); !errors.Is(err, proc.ErrExited) {
		t.Errorf("no such process: got %v", err)
	}
	if _, err := proc.Open(77, proc.Dir(f.procDir+"/none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no proc folder: got %v", err)
	}
	put(t, f.dir, "stat", []byte("77 (app"))
	if _, err := proc.Open(77, proc.Dir(f.procDir)); err == nil || !strings.Contains(err.Error(), "start time") {
		t.Errorf("cut stat: got %v", err)
	}
}

func TestPerfMapOfEarlierProcess(t *testing.T) {
	f := newFake(t)
	boot := time.Now().Add(-time.Minute)
	put(t, f.procDir, "stat", fmt.Appendf(nil, "cpu 1 2\nbtime %d\n", boot.Unix()))
	old := put(t, f.root, "tmp/perf-5.map", []byte("1000 10 stale\n"))
	check(t, os.Chtimes(old, boot, boot.Add(-time.Hour)))
	s := f.open(proc.Interval(0))
	expectError(t, s, 0x1000, proc.ErrAnonymous)
	put(t, f.root, "tmp/perf-5.map", []byte("1000 10 fresh\n"))
	expectName(t, s, 0x1000, "fresh")
}

func BenchmarkLive(b *testing.B) {
	s := open(b, os.Getpid())
	b.Run("warm", func(b *testing.B) {
		b.ReportAllocs()
		var frames []symbolize.Frame
		addr := uint64(reflect.ValueOf(TestSelf).Pointer())
		for b.Loop() {
			frames = must(s.Resolve(frames[:0], addr))
		}
	})
	b.Run("refresh", func(b *testing.B) {
		for b.Loop() {
			check(b, s.Refresh())
		}
	})
}
