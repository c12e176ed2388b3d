package follow

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/symkit/symkit/internal/dev/costtest"
	"github.com/symkit/symkit/internal/problems"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/jit"
)

// A counter makes a function of each chunk, at its offset, and holds all bytes.
type counter struct {
	code   *jit.Map
	offset int64
	read   *int64
}

func (c *counter) Decode(chunk []byte) error {
	c.code.Add(jit.Code{Start: uint64(c.offset), Size: uint64(len(chunk)), Name: "f"})
	c.offset += int64(len(chunk))
	*c.read += int64(len(chunk))
	return nil
}

func (c *counter) Skip(n int64) error {
	c.offset += n
	return nil
}

func (c *counter) Pause(State) error { return nil }
func (c *counter) Memory() int64     { return *c.read }

func counting(read *int64) Format {
	return Format{Source: "test", NewDecoder: func(code *jit.Map, _ *problems.List) Decoder { return &counter{code: code, read: read} }}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const size = 16 * chunkSize

func fill(t *testing.T, path string, with byte) {
	must(t, os.WriteFile(path, bytes.Repeat([]byte{with}, size), 0o666))
}

func followed(t *testing.T) (f *File, read *int64) {
	read = new(int64)
	f = Path(counting(read), "", filepath.Join(t.TempDir(), "code"))
	f.SetInterval(-1)
	fill(t, f.path, 1)
	return f, read
}

func lower(t *testing.T, limit *int64, to int64) {
	old := *limit
	*limit = to
	t.Cleanup(func() { *limit = old })
}

func TestHolesAreNotRead(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs sparse files")
	}
	f, read := followed(t)
	must(t, os.Truncate(f.path, 64<<30))
	must(t, f.Refresh(t.Context()))
	must(t, f.Refresh(t.Context()))
	if *read < size || *read > 2*size {
		t.Errorf("read %d bytes of %d", *read, size)
	}
}

func TestReadingGoesOnAfterAContext(t *testing.T) {
	f, read := followed(t)
	for version := range int64(2) {
		fill(t, f.path, byte(1+version))
		for before := *read; f.Refresh(costtest.EndsAfter(3)) != nil; before = *read {
			if *read == before || *read-before > 3*chunkSize || f.failure.Load() != nil {
				t.Fatalf("read %d bytes, and remembers %v", *read-before, f.failure.Load())
			}
			if version > 0 && f.Map(t.Context()).Len() != 16 {
				t.Fatal("half a new map took the place of the old one")
			}
		}
		if *read != (1+version)*size {
			t.Errorf("read %d bytes of %d files", *read, 1+version)
		}
	}
}

func TestWaitingEndsWithTheContext(t *testing.T) {
	f, _ := followed(t)
	f.refreshing.TryLock()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.Resolve(ctx, nil, 0); err != context.Canceled || f.Refresh(ctx) != context.Canceled {
		t.Errorf("got %v", err)
	}
}

func TestLimitOfReading(t *testing.T) {
	f, read := followed(t)
	f.spent, f.idleSince = maxCredit-chunkSize, time.Now().Add(time.Hour)
	if _, err := f.Resolve(t.Context(), nil, 0); err != nil || *read == size || !slices.Contains(f.Problems(t.Context()), errNoCredit) {
		t.Fatalf("got %v after %d bytes", err, *read)
	}
	if _, err := f.Resolve(t.Context(), nil, size-1); err != errNoCredit {
		t.Errorf("unread code gave %v", err)
	}
	f.idleSince = time.Now().Add(-time.Second)
	if err := f.Refresh(t.Context()); err != nil || *read != size {
		t.Errorf("a second later: got %v after %d bytes", err, *read)
	}
}

func TestLimitOfRewriting(t *testing.T) {
	f, read := followed(t)
	var err error
	for i := 0; err == nil && *read <= maxCredit/restartFactor; i++ {
		must(t, os.Chtimes(f.path, time.Time{}, time.Unix(int64(2*i), 0)))
		f.idleSince = time.Now().Add(time.Hour) // no credit comes back
		err = f.Refresh(t.Context())
	}
	if _, missed := f.Resolve(t.Context(), nil, 0); err != errNoCredit || missed != nil {
		t.Errorf("got %v and %v after %d bytes", err, missed, *read)
	}
}

func TestLimitOfMemory(t *testing.T) {
	lower(t, &maxMemory, 2*chunkSize)
	f, read := followed(t)
	for range 2 {
		err := f.Refresh(t.Context())
		if _, missed := f.Resolve(t.Context(), nil, 0); !symbolize.IsPermanent(err) || missed != nil || *read != 2*chunkSize {
			t.Errorf("got %v and %v after %d bytes", err, missed, *read)
		}
	}
}

func TestShortLinesCountForMore(t *testing.T) {
	lower(t, &maxStream, size)
	read := new(int64)
	format := counting(read)
	format.LineCost = 32
	if _, err := Read(format, bytes.NewReader(bytes.Repeat([]byte("\n"), size))); err == nil || *read != chunkSize {
		t.Errorf("got %v after %d bytes", err, *read)
	}
}

func TestLimitOfAStream(t *testing.T) {
	lower(t, &maxStream, size)
	for past := range 2 {
		f, err := Read(counting(new(int64)), bytes.NewReader(make([]byte, size+past)))
		if errors.As(err, new(*symbolize.DamageError)) != (past == 1) || f.Map(t.Context()).Len() < 16 {
			t.Errorf("%d past the limit: got %v", past, err)
		}
	}
}
