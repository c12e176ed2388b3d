package elfnote_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/symkit/symkit/elfnote"
	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
)

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

func appendNote(b []byte, order byteOrder, align int, n elfnote.Note) []byte {
	pad := func(b []byte) []byte { return append(b, make([]byte, -len(b)&(align-1))...) }
	b = order.AppendUint32(order.AppendUint32(order.AppendUint32(b, uint32(len(n.Owner)+1)), uint32(len(n.Data))), n.Type)
	return pad(append(pad(append(b, n.Owner+"\x00"...)), n.Data...))
}

func TestParseGivesAllThatCameBeforeACut(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for round := range 200 {
		order, align := []byteOrder{binary.LittleEndian, binary.BigEndian}[round%2], 4<<(round/2%2)
		var want []elfnote.Note
		var data []byte
		for range rng.IntN(5) {
			n := elfnote.Note{Owner: strings.Repeat("o", rng.IntN(9)), Type: rng.Uint32(), Data: bytes.Repeat([]byte{7}, rng.IntN(20))}
			want, data = append(want, n), appendNote(data, order, align, n)
		}
		whole := len(data)
		data = appendNote(data, order, align, elfnote.Note{Owner: "cut", Data: make([]byte, 16)})[:whole+1+rng.IntN(30)]

		var got []elfnote.Note
		var failure error
		for n, err := range elfnote.Parse(data, order, align) {
			if failure = err; err == nil {
				got = append(got, n)
			}
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
		if damage, ok := errors.AsType[*symbolize.DamageError](failure); !ok || damage.Offset != uint64(whole) {
			t.Fatalf("got %v, want damage at %#x", failure, whole)
		}
	}
}

func TestBuildID(t *testing.T) {
	for _, name := range []string{"gcc5.elf", "gcc5.debug", "i386.elf", "powerpc.elf", "sizeless.elf"} {
		note, _ := fixture.ELF(t, name).Section(".note.gnu.build-id").Data()
		if name == "sizeless.elf" {
			name = "sizeless-bare.elf" // which has only the segment
		}
		r := bytes.NewReader(fixture.Read(t, name))
		if id, err := elfnote.BuildID(r, r.Size()); err != nil || !bytes.Equal(id, note[16:]) {
			t.Errorf("%s: got %x and %v, want %x", name, id, err, note[16:])
		}
	}
	r := bytes.NewReader(fixture.Read(t, "linked-no-id.elf"))
	if id, err := elfnote.BuildID(r, r.Size()); err != elfnote.ErrNoBuildID {
		t.Errorf("got %x and %v from a file without one", id, err)
	}
}

func TestGoBuildID(t *testing.T) {
	fixture.NeedGo(t)
	if runtime.GOOS != "linux" {
		t.Skip("the test binary may be no ELF file")
	}
	path, _ := os.Executable()
	want, err := exec.Command("go", "tool", "buildid", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	if id, err := elfnote.GoBuildID(bytes.NewReader(data), int64(len(data))); err != nil || id+"\n" != string(want) {
		t.Errorf("got %q and %v, want %q", id, err, want)
	}
}

func FuzzNotes(f *testing.F) {
	for _, name := range fixture.Glob(f, "powerpc.elf", "clang5.elf", "sizeless-bare.elf") {
		f.Add(fixture.Read(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		total := 0
		for n := range elfnote.Notes(bytes.NewReader(data), int64(len(data))) {
			total += len(n.Owner) + len(n.Data)
		}
		for n := range elfnote.Parse(data, binary.BigEndian, 8) {
			total += len(n.Owner) + len(n.Data)
		}
		if id, _ := elfnote.BuildID(bytes.NewReader(data), int64(len(data))); !bytes.Contains(data, id) {
			t.Fatalf("the build ID %x is not in the file", id)
		}
		elfnote.GoBuildID(bytes.NewReader(data), int64(len(data)))
		if total > 2*len(data) {
			t.Fatalf("%d bytes gave %d bytes of notes", len(data), total)
		}
	})
}
