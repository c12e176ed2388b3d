package dotnet_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/dotnet"
	"github.com/symkit/symkit/symbolize/resolvertest"
)

func Example() {
	assembly, err := dotnet.Open("../../internal/dev/fixture/testdata/dotnet/App.dll")
	if err != nil {
		log.Fatal(err)
	}
	frames, err := assembly.Resolve(nil, dotnet.Addr(0x0600000b, 0x7))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(frames[0].Function, frames[0].File, frames[0].Line, frames[0].Column)
	// Output: Shop.Box`1+Lid.Lift /src/App.cs 18 13
}

// runtimeFrames returns what the fixture's own StackTrace said.
func runtimeFrames(t testing.TB) map[uint64]symbolize.Frame {
	all := map[uint64]symbolize.Frame{}
	for line := range strings.Lines(string(fixture.Read(t, "dotnet/stacks.txt"))) {
		if fields := strings.Split(line, "\t"); len(fields) == 5 {
			var token, offset uint32
			f := symbolize.Frame{Function: fields[1], File: fields[2], Source: dotnet.Source}
			if _, err := fmt.Sscanf(fields[0]+" "+fields[3]+" "+fields[4], "0x%x+0x%x %d %d", &token, &offset, &f.Line, &f.Column); err != nil {
				t.Fatal(err)
			}
			f.Entry = dotnet.Addr(token, 0)
			all[dotnet.Addr(token, offset)] = f
		}
	}
	if len(all) < 20 {
		t.Fatalf("only %d frames are known", len(all))
	}
	return all
}

func checkFrames(t *testing.T, r symbolize.Resolver, names, lines bool) {
	t.Helper()
	for addr, want := range runtimeFrames(t) {
		if !names {
			want.Function = ""
		}
		if !lines {
			want.File, want.Line, want.Column = "", 0, 0
		}
		got, err := r.Resolve(nil, addr)
		if want.Function == "" && want.Line == 0 && err == symbolize.ErrNotFound {
			continue
		}
		if len(got) != 1 || got[0] != want {
			t.Errorf("at %#x: got %+v, %v; want %+v", addr, got, err, want)
		}
	}
}

func lay(t *testing.T, files map[string][]byte) string {
	dir := t.TempDir()
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func open(t *testing.T, path string, dirs ...string) *dotnet.Assembly {
	t.Helper()
	a, err := dotnet.Open(path, dirs...)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// pdbID returns where the ID is. It is the first stream, whose offset follows the header.
func pdbID(pdb []byte) int { return int(pdb[32]) }

func TestFramesEqualTheRuntimes(t *testing.T) {
	for _, name := range []string{"dotnet/App.dll", "dotnet/embedded/App.dll"} {
		a := open(t, fixture.Path(t, name))
		hits := []uint64{dotnet.Addr(0x06000001, 0), dotnet.Addr(0x0600000b, 1<<31)}
		misses := []uint64{0, 0x2000, dotnet.Addr(0x06000000, 0), dotnet.Addr(0x06001000, 0), dotnet.Addr(0x02000001, 0)}
		resolvertest.Check(t, a, hits, misses)
		resolvertest.CheckNoAllocs(t, a, append(hits, misses...))
		checkFrames(t, a, true, true)
		if problems := a.Problems(); len(problems) > 0 {
			t.Error(problems)
		}
	}
}

func TestSearchForThePDB(t *testing.T) {
	image, pdb := fixture.Read(t, "dotnet/App.dll"), fixture.Read(t, "dotnet/App.pdb")
	flipped := func(i int) []byte {
		other := slices.Clone(pdb)
		other[pdbID(pdb)+i] ^= 1
		return other
	}
	for title, c := range map[string]struct {
		beside, elsewhere []byte
		problem           string
	}{
		"beside":             {beside: pdb},
		"past a stale one":   {beside: flipped(0), elsewhere: pdb},
		"nowhere":            {problem: `"App.pdb" was not found`},
		"another GUID":       {beside: flipped(15), problem: "another build"},
		"another time stamp": {beside: flipped(19), problem: "another build"},
		"of Windows":         {beside: []byte("Microsoft C/C++ MSF 7.00"), problem: "not a Portable PDB"},
	} {
		t.Run(title, func(t *testing.T) {
			here, there := map[string][]byte{"Renamed.dll": image}, map[string][]byte{}
			if c.beside != nil {
				here["App.pdb"] = c.beside
			}
			if c.elsewhere != nil {
				there["Renamed.pdb"] = c.elsewhere
			}
			a := open(t, filepath.Join(lay(t, here), "Renamed.dll"), lay(t, there))
			checkFrames(t, a, true, c.problem == "")
			err := errors.Join(a.Problems()...)
			if (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) || errors.Is(err, symbolize.ErrNoDebugFile) != (title == "nowhere") {
				t.Errorf("got the problem %v, want %q", err, c.problem)
			}
		})
	}
}

func TestFinder(t *testing.T) {
	pdb, embedded := fixture.Read(t, "dotnet/App.pdb"), fixture.Read(t, "dotnet/embedded/App.dll")
	guid, embeddedGUID := [16]byte(pdb[pdbID(pdb):]), [16]byte(embedded[bytes.Index(embedded, []byte("RSDS"))+4:])
	for name, c := range map[string]struct {
		data []byte
		guid [16]byte
	}{"App.pdb": {pdb, guid}, "App.dll": {embedded, embeddedGUID}} {
		dir := lay(t, map[string][]byte{name: c.data})
		for path, dirs := range map[string][]string{filepath.Join(dir, "App.dll"): nil, `Q:\no such folder\App.dll`: {t.TempDir(), dir}} {
			lines, err := dotnet.FromPDBs(dirs...)(path, c.guid)
			if err != nil {
				t.Fatal(err)
			}
			checkFrames(t, lines, false, true)
		}
		if _, err := dotnet.FromPDBs(dir)("App.dll", [16]byte{1}); !strings.Contains(fmt.Sprint(err), "another build") {
			t.Errorf("%s with another GUID: got %v", name, err)
		}
		if _, err := dotnet.FromPDBs(dir)("Other.dll", c.guid); err != symbolize.ErrNoDebugFile {
			t.Errorf("for another assembly: got %v", err)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, name := range []string{"gcc5.elf", "dotnet/App.pdb", "pe/msvc.dll"} {
		if _, err := dotnet.Open(fixture.Path(t, name)); !strings.Contains(fmt.Sprint(err), "not a .NET assembly") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// No cut gives a wrong answer, or a poorer one in silence.
func TestCutFiles(t *testing.T) {
	image, pdb, embedded := fixture.Read(t, "dotnet/App.dll"), fixture.Read(t, "dotnet/App.pdb"), fixture.Read(t, "dotnet/embedded/App.dll")
	frames := runtimeFrames(t)
	for title, parse := range map[string]func(percent int) (*dotnet.Assembly, error){
		"assembly": func(percent int) (*dotnet.Assembly, error) {
			return dotnet.OpenBytes(image[:len(image)*percent/100], nil)
		},
		"PDB": func(percent int) (*dotnet.Assembly, error) {
			return dotnet.OpenBytes(image, pdb[:len(pdb)*percent/100])
		},
		"embedded": func(percent int) (*dotnet.Assembly, error) {
			return dotnet.OpenBytes(embedded[:len(embedded)*percent/100], nil)
		},
	} {
		answersDespiteDamage := 0
		for percent := range 100 {
			a, err := parse(percent)
			if err != nil {
				continue
			}
			for addr, want := range frames {
				got, err := a.Resolve(nil, addr)
				switch {
				case err != nil && symbolize.IsPermanent(err):
				case err != nil || got[0].Function != want.Function || got[0] != want && (got[0].Line != 0 || len(a.Problems()) == 0):
					t.Fatalf("%d%% of the %s: got %+v, %v; want %+v", percent, title, got, err, want)
				case slices.ContainsFunc(a.Problems(), symbolize.IsPermanent):
					answersDespiteDamage++
				}
			}
		}
		if answersDespiteDamage == 0 {
			t.Errorf("a cut %s never answers", title)
		}
	}
}

func checkAny(t *testing.T, image, pdb []byte) {
	if len(pdb) == 0 {
		pdb = nil
	}
	a, err := dotnet.OpenBytes(image, pdb)
	if err != nil {
		return
	}
	for row := range uint32(32) {
		frames, err := a.Resolve(nil, dotnet.Addr(0x06000000+row, 0x30))
		if err == nil && (frames[0].Line < 0 || frames[0].Column < 0) || err != nil && err != symbolize.ErrNotFound && !symbolize.IsPermanent(err) {
			t.Fatalf("method %d: got %+v, %v", row, frames, err)
		}
	}
}

func TestDamagedAtRandom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	damaged := func(sound []byte) []byte {
		data := slices.Clone(sound)
		for range 20 {
			data[random.IntN(len(data))] = byte(random.Uint32())
		}
		return data
	}
	image, pdb, embedded := fixture.Read(t, "dotnet/App.dll"), fixture.Read(t, "dotnet/App.pdb"), fixture.Read(t, "dotnet/embedded/App.dll")
	for range 500 {
		checkAny(t, damaged(image), pdb)
		checkAny(t, image, damaged(pdb))
		checkAny(t, damaged(embedded), nil)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fixture.Read(f, "dotnet/App.dll"), fixture.Read(f, "dotnet/App.pdb"))
	f.Add(fixture.Read(f, "dotnet/embedded/App.dll"), []byte{})
	f.Fuzz(checkAny)
}
