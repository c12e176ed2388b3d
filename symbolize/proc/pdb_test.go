package proc_test

import (
	"bytes"
	"debug/pe"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/proc"
)

func TestRecordedWindowsModule(t *testing.T) {
	const start, entry, relative = 0x7FF812340000, 0x1000, 0x1005
	image, symbols := fixture.Read(t, "pdb/x86_64.dll"), fixture.Read(t, "pdb/x86_64.pdb")
	text := must(pe.NewFile(bytes.NewReader(image))).Section(".text")
	r := image[bytes.Index(image, []byte("RSDS"))+4:] // the GUID and the age
	id := hex.EncodeToString([]byte{r[3], r[2], r[1], r[0], r[5], r[4], r[7], r[6]}) + hex.EncodeToString(r[8:16]) + hex.EncodeToString([]byte{r[19], r[18], r[17], r[16]})

	both := t.TempDir()
	put(t, both, "x86_64.pdb", symbols)
	for name, path := range map[string]string{"image": put(t, both, "x86_64.dll", image), "PDB alone": put(t, t.TempDir(), "x86_64.pdb", symbols)} {
		t.Run(name, func(t *testing.T) {
			expect := func(how string, frames []symbolize.Frame, err error) {
				t.Helper()
				if err != nil || len(frames) != 1 || frames[0].Function != "before" || frames[0].Line != 23 || frames[0].Source != "pdb" {
					t.Fatalf("%s: got %+v and %v", how, frames, err)
				}
			}
			code := start + uint64(text.VirtualAddress)
			mapping := proc.Mapping{Start: code, End: code + uint64(text.Size), Offset: uint64(text.Offset), Path: path, BuildID: id, ImageStart: start}
			frames, err := record(t, []proc.Mapping{mapping}).Resolve(nil, start+relative)
			expect("in a space", frames, err)
			if frames[0].Entry != start+entry {
				t.Errorf("the entry is %#x, want %#x", frames[0].Entry, uint64(start+entry))
			}

			offline := proc.NewOffline()
			defer offline.Close()
			loc := proc.Location{Path: path, BuildID: id, Relative: relative}
			frames, err = offline.Resolve(nil, loc)
			expect("offline", frames, err)
			results := must(offline.Batch(t.Context(), []proc.Location{loc}))
			expect("in a batch", results[0].Frames, results[0].Err)

			loc.BuildID = id[:32] + "00000063"
			if frames, err := offline.Resolve(nil, loc); !errors.Is(err, proc.ErrNoFile) {
				t.Errorf("with another age: got %+v and %v", frames, err)
			}
		})
	}
}
