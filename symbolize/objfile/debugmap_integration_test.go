//go:build integration && linux

package objfile_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
)

// These tests need clang-19, lld-19 and llvm-19, and Apple's linker as "ld64".

// An appleBuild makes a library in the working directory.
type appleBuild struct {
	*testing.T
	linker, arch string
	env          []string
}

func (b appleBuild) compile(source, object string, flags ...string) {
	run(b, nil, "clang-19", append(flags, "--target="+b.arch+"-apple-macos13", "-g", "-fvisibility=hidden", "-w", "-c", source, "-o", object)...)
}

func (b appleBuild) link(args ...string) {
	run(b, b.env, b.linker, append([]string{"-arch", b.arch, "-platform_version", "macos", "13.0", "13.0",
		"-dylib", "-undefined", "dynamic_lookup", "-w", "-Z", "-L", fixture.Path(b, "debugmap/src"), "-lSystem", "-o", "library"}, args...)...)
}

func (b appleBuild) compare() {
	run(b, nil, "dsymutil-19", "library", "-o", "apart/gathered.dSYM")
	f := openPath(b, "library")
	b.Logf("%d addresses have lines", expectSameAsDSYM(b.T, f, openPath(b, "apart/gathered.dSYM")))
	expectStubs(b.T, f, run(b, nil, "llvm-objdump-19", "--macho", "--indirect-symbols", "library"))
	if problems := f.Info().Problems; len(problems) > 0 {
		b.Error(problems)
	}
}

func TestDebugMapsAgreeWithTheirDSYMs(t *testing.T) {
	source := func(name string) string { return fixture.Path(t, "debugmap/src/"+name) }
	templates, objC := put(t, t.TempDir(), "templates.cc", []byte(templatesSource)), put(t, t.TempDir(), "class.m", []byte(objCSource))
	for _, linker := range []string{"ld64.lld-19", "ld64"} {
		for _, arch := range []string{"arm64", "x86_64"} {
			for _, flags := range []string{"-O0", "-O2 -gdwarf-5", "-Oz -gline-tables-only", "-O2 -flto=thin", "-O2 -flto"} {
				t.Run(linker+" "+arch+" "+flags, func(t *testing.T) {
					t.Chdir(t.TempDir())
					b, flags := appleBuild{T: t, linker: linker, arch: arch}, strings.Fields(flags)
					b.compile(source("main.c"), "main.o", flags...)
					b.compile(source("other.c"), "other.o", flags...)
					b.compile(templates, "templates.o", append(flags, "-DENTRY=one")...)
					// Apple's linker lists the functions of this one under the one before.
					b.compile(templates, "again.o", append(flags, "-DENTRY=two")...)
					b.compile(objC, "class.o", flags...)
					for i, side := range []string{"left", "right"} { // dsymutil tells them apart by their times
						b.compile(source(side+".c"), "member.o", flags[0])
						os.Chtimes("member.o", time.Time{}, compiledAt.Add(time.Duration(i)*time.Second))
						run(t, nil, "llvm-ar-19", "qcsU", "--format=darwin", "lib.a", "member.o")
					}
					args := []string{"-dead_strip", "-object_path_lto", "lto", "main.o", "other.o", "templates.o", "again.o", "class.o", "lib.a"}
					if linker != "ld64" {
						args = append(args, "--icf=all")
						b.env = []string{"ZERO_AR_DATE=0"}
					}
					b.link(args...)
					b.compare()
				})
			}
		}
	}
}

func TestDebugMapWithoutLTOSuffixes(t *testing.T) {
	t.Chdir(t.TempDir())
	b := appleBuild{T: t, linker: "ld64.lld-19", arch: "arm64"}
	for _, name := range []string{"main", "other"} {
		b.compile(fixture.Path(t, "debugmap/src/"+name+".c"), name+".o", "-O2", "-flto=thin")
	}
	b.link("-object_path_lto", "lto", "main.o", "other.o")
	b.compare()
	data, _ := os.ReadFile("library")
	if !bytes.Contains(data, []byte("_own.llvm.")) {
		t.Fatal("ThinLTO renamed nothing")
	}
	put(t, ".", "library", bytes.ReplaceAll(data, []byte("_own.llvm."), []byte("_own\x00llvm.")))
	expectSameAsDSYM(t, openPath(t, "library"), openPath(t, "apart/gathered.dSYM"))
}

func TestHundredsOfObjectsTakeNoDescriptors(t *testing.T) {
	const count = 300
	t.Chdir(t.TempDir())
	b := appleBuild{T: t, linker: "ld64.lld-19", arch: "arm64"}
	b.compile(put(t, ".", "one.c", []byte("int imported(void);\n__attribute__((used)) static int own(void) { return imported() + 1; }\n")), "one.o")
	data, err := os.ReadFile("one.o")
	if err != nil {
		t.Fatal(err)
	}
	var objects []string
	for i := range count {
		objects = append(objects, put(t, ".", fmt.Sprintf("%d.o", i), data))
	}
	run(t, nil, "llvm-ar-19", append([]string{"qcsU", "--format=darwin", "lib.a"}, objects[count/2:]...)...)
	b.link(append(objects[:count/2], "-force_load", "lib.a")...)

	descriptors := func() int {
		all, _ := filepath.Glob("/proc/self/fd/*")
		return len(all)
	}
	f := openPath(t, "library")
	before := descriptors()
	all, _ := f.AllByName("own")
	var addrs []uint64
	for _, s := range all {
		addrs = append(addrs, s.Addr)
	}
	results, _ := symbolize.Batch(t.Context(), f, addrs)
	results = slices.DeleteFunc(results, func(r symbolize.Result) bool { return r.Err != nil || r.Frames[0].Line != 2 })
	if after := descriptors(); len(results) != count || after > before {
		t.Errorf("%d of %d functions have their line, and %d descriptors became %d", len(results), count, before, after)
	}
	t.Logf("%d bytes for each object", f.Memory()/count)
	b.compare()
}

const templatesSource = `
extern "C" int imported(int);
template <int N> struct Box {
	Box() : side(imported(N)) {}
	virtual ~Box() { imported(side); }
	__attribute__((noinline)) int volume() const { return side * side * imported(N); }
	int side;
};
namespace { int atStart = imported(7); }
__attribute__((nodebug, noinline)) static int undescribed(int n) { return imported(n) * 9; }
__attribute__((visibility("default"))) int ENTRY(int n) {
	auto add = [&](int m) __attribute__((noinline)) { return imported(n + m); };
	Box<1> a;
	Box<2> b;
	if (__builtin_expect(n < 0, 0)) throw n;
	return a.volume() + b.volume() + add(atStart) + undescribed(n);
}
`

const objCSource = `
int imported(int), later(int (^)(void));
__attribute__((objc_root_class, visibility("default"))) @interface Cart
@end
@implementation Cart
- (int)total:(int)n with:(int)m { return later(^{ return imported(n) + m; }); }
+ (int)empty { return imported(0) + 1; }
@end
`
