package zipfile_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/internal/format/zipfile"
	"github.com/symkit/symkit/internal/regular"
)

func TestOpen(t *testing.T) {
	root := t.TempDir()
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	w.Create("a.so")
	w.Close()
	sound := fixture.Zip(t, map[string]string{"a.so": "gcc4.elf", "lib/b.so": "gcc5.elf"})
	os.Mkdir(filepath.Join(root, "wow!"), 0o777)
	for name, data := range map[string][]byte{"wow!/app.apk": sound, "packed.apk": packed.Bytes(), "cut.apk": sound[:5000]} {
		if err := os.WriteFile(filepath.Join(root, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, at := range []regular.Path{{Root: root, Name: "/wow!/app.apk!/lib/b.so"}, {Name: filepath.Join(root, "wow!/app.apk!lib/b.so")}} {
		f, err := zipfile.Open(at)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(io.NewSectionReader(f.Reader, 0, f.Size)); !bytes.Equal(got, fixture.Read(t, "gcc5.elf")) {
			t.Errorf("%s has other contents", at)
		}
		f.Reader.Close()
	}
	for name, want := range map[string]string{"packed.apk!a.so": "compressed", "cut.apk!a.so": "directory", "wow!/app.apk!c.so": "no such member"} {
		_, err := zipfile.Open(regular.Path{Root: root, Name: name})
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrNotExist) != (want == "no such member") {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func FuzzMappable(f *testing.F) {
	f.Add(fixture.Zip(f, map[string]string{"a.so": "stripped.elf"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		members, _ := zipfile.Mappable(bytes.NewReader(data), int64(len(data)))
		for _, m := range members {
			if m.Offset < 0 || m.Size <= 0 || m.Offset+m.Size > int64(len(data)) {
				t.Errorf("%+v is outside %d bytes", m, len(data))
			}
		}
	})
}
