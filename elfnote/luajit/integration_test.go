//go:build integration && linux && amd64

package luajit_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/elfnote/luajit"
	"github.com/symkit/symkit/internal/dev/fixture"
)

// These tests need Debian's make, dpkg-dev, gcc, g++-aarch64-linux-gnu,
// clang-19 and systemtap-sdt-dev, and download LuaJIT.

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The values are what offsetof gives in the source packages of Debian 12.
func TestDebianBuilds(t *testing.T) {
	for _, c := range []struct {
		fork, arch       string
		dispatch, traces int
	}{{"luajit2", "amd64", 4008, 1120}, {"luajit2", "arm64", 3984, 1096}, {"luajit", "amd64", 3968, 1112}, {"luajit", "arm64", 3944, 1088}} {
		t.Run(c.fork+"-"+c.arch, func(t *testing.T) {
			want := disassembled(368, c.dispatch, c.traces, c.arch == "arm64")
			expect(t, read(t, fixture.Debian(t, "lib"+c.fork+"-5.1-2:"+c.arch, "usr/lib/*/libluajit-5.1.so.2.*")), want)
			expect(t, read(t, fixture.Debian(t, c.fork+":"+c.arch, "usr/bin/luajit")), want)
		})
	}
}

// buildWithProbe returns a stripped library that publishes its offsets.
func buildWithProbe(t testing.TB, makeArgs ...string) []byte {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixture.Debian(t, "luajit2:source", "."))); err != nil {
		t.Fatal(err)
	}
	src := filepath.Join(dir, "src")
	state := string(read(t, filepath.Join(src, "lj_state.c"))) + `
#include <sys/sdt.h>
__attribute__((used)) void publish(void) {
	STAP_PROBE4(test, offsets, offsetof(global_State, cur_L), GG_G2DISP, GG_G2J + offsetof(jit_State, trace), CFRAME_SIZE_JIT);
}
`
	if err := os.WriteFile(filepath.Join(src, "lj_state.c"), []byte(state), 0o644); err != nil {
		t.Fatal(err)
	}
	// Cross compilers do not look where the header is.
	fixture.Run(t, "make", append([]string{"-j2", "-C", src, "BUILDMODE=dynamic", "HOST_CC=gcc", "HOST_CFLAGS=-O0", "TARGET_CFLAGS=-idirafter /usr/include/x86_64-linux-gnu", "libluajit.so"}, makeArgs...)...)
	return read(t, filepath.Join(src, "libluajit.so"))
}

func TestProbeAndDisassemblyAgree(t *testing.T) {
	for _, args := range []string{"CCOPT=-O2", "CCOPT=-O0", "CC=clang-19 CCOPT=-O1", "CROSS=aarch64-linux-gnu- CCOPT=-O0"} {
		t.Run(args, func(t *testing.T) {
			library := buildWithProbe(t, strings.Fields(args)...)
			probed, err := find(library)
			if err != nil || probed.Source != luajit.FromProbe {
				t.Fatalf("got %+v and %v", probed, err)
			}
			t.Logf("%+v", probed)
			want := probed
			want.Source, want.FrameSizeAssumed = luajit.FromDisassembly, true
			expect(t, library, want, luajit.Disassemble())
		})
	}
}

func BenchmarkFind(b *testing.B) {
	library := buildWithProbe(b)
	for _, way := range []struct {
		name string
		opts []luajit.Option
	}{{"named-probe", []luajit.Option{luajit.Probe("test", "offsets")}}, {"matched-probe", nil}, {"disassembly", []luajit.Option{luajit.Disassemble()}}} {
		b.Run(way.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := find(library, way.opts...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
