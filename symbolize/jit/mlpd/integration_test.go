//go:build integration

package mlpd

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
)

// compiler is a command that compiles Profiled.cs, and program is what it writes.
func compiler(t testing.TB) (command []string, program string) {
	program = filepath.Join(t.TempDir(), "Profiled.exe")
	return []string{"/usr/lib/mono/4.5/mcs.exe", "-out:" + program, fixture.Path(t, "src/Profiled.cs")}, program
}

// record runs a command under Mono's profiler. That always listens on a port,
// so it gets no network.
func record(t testing.TB, options string, command ...string) (path string, data []byte) {
	path = filepath.Join(t.TempDir(), "out.mlpd")
	unshare := "-n"
	if os.Getuid() != 0 {
		unshare = "-rn"
	}
	fixture.Run(t, "unshare", append([]string{unshare, "mono", "--profile=log:" + options + ",output=" + path}, command...)...)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, data
}

func TestRealMono(t *testing.T) {
	command, program := compiler(t)
	fixture.Run(t, "mono", command...)
	for name, options := range map[string]string{
		"plain": "sample,alloc,heapshot",
		"gzip":  "sample,alloc,heapshot,jit,zip",
		"all":   "sample,alloc,heapshot,jit,exception,monitor,gc,gcmove,gcroot,gchandle,finalization,counter,calls",
	} {
		t.Run(name, func(t *testing.T) {
			path, data := record(t, options, program)
			p := mustRead(t, data)
			if len(p.Samples()) == 0 || len(p.HeapShots()) == 0 {
				t.Error("no samples, or no heap shots")
			}
			checkReport(t, p, fixture.Run(t, "mprof-report", "--verbose", "--reports=sample,alloc,heapshot", path))
			checkProgram(t, p)
		})
	}
}

// mprof-report misreads an image's unload, so the totals are the program's own.
func TestRealUnload(t *testing.T) {
	program := filepath.Join(t.TempDir(), "Unload.exe")
	fixture.Run(t, "mono", "/usr/lib/mono/4.5/mcs.exe", "-out:"+program, "testdata/Unload.cs")
	_, data := record(t, "alloc,heapshot,jit,exception,monitor,gc,gcmove,gcroot,gchandle,finalization,counter", program)
	bytes := map[string]uint64{}
	for _, a := range mustRead(t, data).Allocations() {
		bytes[a.Type] += a.Bytes
	}
	const markerSize, arrayHeader = 24, 32
	if bytes["Marker"] != 1000*markerSize || bytes["Wide[]"] != 2<<30+arrayHeader {
		t.Errorf("Marker has %d bytes, and Wide[] has %d", bytes["Marker"], bytes["Wide[]"])
	}
}

func TestRealCompiler(t *testing.T) {
	command, _ := compiler(t)
	path, data := record(t, "sample,alloc,heapshot", command...)
	checkReport(t, mustRead(t, data), fixture.Run(t, "mprof-report", "--verbose", "--reports=sample,alloc,heapshot", path))
}

func BenchmarkBesideMprofReport(b *testing.B) {
	command, _ := compiler(b)
	path, data := record(b, "sample,alloc,heapshot", command...)
	b.Run("mlpd", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			p := mustRead(b, data)
			_, _, _ = p.Samples(), p.Allocations(), p.HeapShots()
		}
	})
	b.Run("mprof-report", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			fixture.Run(b, "mprof-report", "--traces", "--reports=sample,alloc,heapshot", path)
		}
	})
}
