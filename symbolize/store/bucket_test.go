package store_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/debugfind"
	"github.com/symkit/symkit/symbolize/objfile"
	"github.com/symkit/symkit/symbolize/resolvertest"
	"github.com/symkit/symkit/symbolize/store"
)

// A bucket is object storage in memory, which counts what it is asked for.
type bucket struct {
	delay     time.Duration // of each request
	beforePut func()

	mu              sync.Mutex
	objects         map[string][]byte
	down            bool
	requests, bytes int
}

func newBucket() *bucket { return &bucket{objects: map[string][]byte{}} }

var errDown = errors.New("connection refused")

func (b *bucket) request(ctx context.Context, do func() error) error {
	select {
	case <-time.After(b.delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.requests++; b.down {
		return errDown
	}
	return do()
}

func (b *bucket) Get(ctx context.Context, name string, offset, length int64) (body io.ReadCloser, err error) {
	err = b.request(ctx, func() error {
		data, ok := b.objects[name]
		if !ok {
			return fs.ErrNotExist
		}
		if offset >= int64(len(data)) || length <= 0 {
			return errors.New("range not satisfiable")
		}
		data = data[offset:min(offset+length, int64(len(data)))]
		b.bytes += len(data)
		body = io.NopCloser(bytes.NewReader(data))
		return nil
	})
	return body, err
}

func (b *bucket) Put(ctx context.Context, name string, r io.ReadSeeker, size int64) error {
	if b.beforePut != nil {
		b.beforePut()
	}
	return b.request(ctx, func() error {
		data, err := io.ReadAll(r)
		if err != nil || int64(len(data)) != size {
			return errors.Join(err, io.ErrUnexpectedEOF)
		}
		b.objects[name] = data
		return nil
	})
}

func (b *bucket) Exists(ctx context.Context, name string) (exists bool, err error) {
	err = b.request(ctx, func() error {
		_, exists = b.objects[name]
		return nil
	})
	return exists, err
}

// replica returns a store with an empty folder of its own.
func (b *bucket) replica(t testing.TB, opts ...store.Option) *store.Store {
	return cacheIn(t, t.TempDir(), append(opts, store.SharedBucket(b))...)
}

func add(t testing.TB, s *store.Store, name string) ([]debugfind.Identity, error) {
	data := contents(t, fixture.Path(t, name))
	return s.Add(t.Context(), bytes.NewReader(data), int64(len(data)))
}

func mustAdd(t testing.TB, s *store.Store, name string) []debugfind.Identity {
	t.Helper()
	ids, err := add(t, s, name)
	must(t, err)
	return ids
}

func indexOf(s *store.Store, id debugfind.Identity) *store.Index {
	return s.IndexOf(store.Build{Key: store.IdentityKey(id)})
}

func TestUploadAnswersByEachID(t *testing.T) {
	p, b, dir := newProgram(t, "gcc5.elf"), newBucket(), t.TempDir()
	id := mustAdd(t, newStore(t, store.SharedBucket(b)), "gcc5.debug")[0]
	mustAdd(t, cacheIn(t, dir), "gcc5.debug")
	for _, one := range []debugfind.Identity{{BuildID: p.id}, {BreakpadID: id.DebugID()}, {CodeID: id.CodeID}, {FileHash: id.FileHash}} {
		for _, s := range []*store.Store{b.replica(t), cacheIn(t, dir)} {
			p.expect(t, indexOf(s, one))
			p.expect(t, indexOf(s, one).Relative())
		}
	}
}

func TestUploadOfEachSlice(t *testing.T) {
	b := newBucket()
	if ids := mustAdd(t, b.replica(t), "macho/universal.dwarf"); len(ids) != 2 {
		t.Fatalf("got %v", ids)
	}
	for _, arch := range []string{"arm64", "x86_64"} {
		thin, err := objfile.Open(fixture.Path(t, "macho/"+arch+".dwarf"))
		must(t, err)
		defer thin.Close()
		sameRanges(t, b.replica(t).Index(thin.BuildID(), nil), thin)
	}
}

// sameRanges compares the function and line at the start of each range of want.
func sameRanges(t testing.TB, got, want symbolize.Resolver) {
	t.Helper()
	lines := 0
	for r := range symbolize.Ranges(want, 0, math.MaxUint64) {
		frames, err := got.Resolve(nil, r.Start)
		must(t, err)
		if frames[0].Function != r.Frames[0].Function || frames[0].Line != r.Frames[0].Line {
			t.Fatalf("at %#x: got %+v, want %+v", r.Start, frames, r.Frames)
		}
		lines += frames[0].Line
	}
	if lines == 0 {
		t.Error("there were no lines to compare")
	}
}

// Only the DLL has the code ID, and only the PDB has the lines.
func TestCodeIDLeadsToThePDB(t *testing.T) {
	files := map[string][]byte{}
	for _, kind := range []string{"dll", "pdb"} {
		files[kind] = contents(t, fixture.Path(t, "pdb/x86_64."+kind))
	}
	unstamped := newBucket().replica(t)
	id := mustAdd(t, unstamped, "pdb/x86_64.dll")[0]
	expectError(t, indexOf(unstamped, debugfind.Identity{CodeID: id.CodeID}), 0, fs.ErrNotExist)
	binary.LittleEndian.PutUint32(files["dll"][binary.LittleEndian.Uint32(files["dll"][0x3c:])+8:], 0x5eed5eed)
	pdb, err := objfile.Open(fixture.Path(t, "pdb/x86_64.pdb"))
	must(t, err)
	defer pdb.Close()
	for _, order := range [][]string{{"dll", "pdb"}, {"pdb", "dll"}} {
		b, dir := newBucket(), t.TempDir()
		for _, kind := range order {
			for _, s := range []*store.Store{b.replica(t), cacheIn(t, dir)} {
				_, err := s.Add(t.Context(), bytes.NewReader(files[kind]), int64(len(files[kind])))
				must(t, err)
			}
		}
		for _, s := range []*store.Store{b.replica(t), cacheIn(t, dir)} {
			sameRanges(t, indexOf(s, debugfind.Identity{CodeID: "5eed5eed5000"}).Relative(), pdb)
		}
	}
}

func TestUploadIsOpenedWithoutSearching(t *testing.T) {
	p, s := newProgram(t, "gcc5.elf"), newBucket().replica(t)
	f, err := os.Open(fixture.Path(t, "linked.elf")) // whose debug file lies beside it
	must(t, err)
	defer f.Close()
	info, err := f.Stat()
	must(t, err)
	ids, err := s.Add(t.Context(), f, info.Size(), objfile.DebugDirs(filepath.Dir(f.Name())))
	must(t, err)
	if hasLines(indexOf(s, ids[0]), p.leaf) {
		t.Error("the debug file was used")
	}
	_, err = f.Stat()
	must(t, err)
}

func hasLines(r symbolize.Resolver, addr uint64) bool {
	frames, err := r.Resolve(nil, addr)
	return err == nil && frames[0].Line > 0
}

func TestUploadsThatFail(t *testing.T) {
	b := newBucket()
	s := b.replica(t)
	if _, err := s.Add(t.Context(), strings.NewReader("some text"), 9); !errors.Is(err, objfile.ErrFormat) {
		t.Errorf("text gave %v", err)
	}
	if _, err := add(t, newStore(t), "gcc5.elf"); err == nil {
		t.Error("a store with nowhere to keep it took an upload")
	}
	// The second try finds the entry in its folder, which must not count.
	b.beforePut = atFirstPut(func() { b.down = true })
	ids, err := add(t, s, "gcc5.elf")
	if expectOutage(t, err); len(ids) > 0 {
		t.Errorf("got %v", ids)
	}
	b.down = false
	mustAdd(t, s, "gcc5.elf")
	p := newProgram(t, "gcc5.elf")
	p.expect(t, b.replica(t).Index(p.id, nil))
	s.Close()
	if _, err := add(t, s, "gcc5.elf"); err != fs.ErrClosed {
		t.Errorf("a closed store gave %v", err)
	}
}

// atFirstPut returns a hook that calls do once, which may itself put objects.
func atFirstPut(do func()) func() {
	var done atomic.Bool
	return func() {
		if !done.Swap(true) {
			do()
		}
	}
}

func TestWorseNeverHidesBetter(t *testing.T) {
	p := newProgram(t, "gcc5.elf")
	for _, worse := range []string{"stripped.elf", "llvm-gcc5.gsym"} {
		for _, order := range [][2]string{{worse, "gcc5.debug"}, {"gcc5.debug", worse}} {
			for _, racing := range []bool{false, true} {
				b := newBucket()
				other := func() { mustAdd(t, b.replica(t), order[1]) }
				if racing { // after the first has seen that the bucket is empty
					b.beforePut = atFirstPut(other)
				}
				if mustAdd(t, b.replica(t), order[0]); !racing {
					other()
				}
				p.expect(t, b.replica(t).Index(p.id, nil).Relative())
			}
		}
	}
}

func TestBetterReachesEveryReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, b := newProgram(t, "gcc5.elf"), newBucket()
		writer, reader := b.replica(t), b.replica(t)
		id := mustAdd(t, writer, "stripped.elf")[0]
		var held []*store.Index
		for _, s := range []*store.Store{writer, reader} {
			held = append(held, s.Index(p.id, nil), indexOf(s, debugfind.Identity{BreakpadID: id.DebugID()}))
		}
		held = append(held, b.replica(t).Index(p.id, vanished)) // whose own reviews grow rare
		for range 3 {                                           // so that they are old
			for _, x := range held {
				if hasLines(x, p.leaf) {
					t.Fatal("a stripped file has lines")
				}
			}
			time.Sleep(time.Hour)
		}
		for _, x := range held {
			hasLines(x, p.leaf)
		}
		mustAdd(t, b.replica(t), "gcc5.debug")
		time.Sleep(30 * time.Second)
		for _, x := range held {
			p.expect(t, x)
		}
	})
}

func TestMissesAndFailuresAreRememberedForAWhile(t *testing.T) {
	for _, down := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			p, b := newProgram(t, "gcc5.elf"), newBucket()
			s, own := b.replica(t, store.RetryAfter(10*time.Second)), b.replica(t)
			expectFailure := func(x *store.Index) {
				if _, err := x.Resolve(nil, p.leaf); down {
					expectOutage(t, err)
				} else if !errors.Is(err, fs.ErrNotExist) {
					t.Errorf("got %v, want a miss", err)
				}
			}
			b.down = down
			expectFailure(s.Index(p.id, nil))
			expectFailure(own.Index(p.id, vanished))
			b.down = false
			mustAdd(t, own, "gcc5.debug")
			p.expect(t, own.Index(p.id, nil))

			time.Sleep(9 * time.Second)
			b.requests = 0
			late := s.Index(p.id, nil)
			if expectFailure(late); b.requests > 0 {
				t.Errorf("a new handle made %d requests", b.requests)
			}
			time.Sleep(time.Second)
			p.expect(t, late)
		})
	}
}

func TestBuildIsIndexedOnceForAll(t *testing.T) {
	for _, down := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			p, b := newProgram(t, "gcc5.elf"), newBucket()
			b.down = down
			first := b.replica(t)
			x := first.Index(p.id, p.open)
			if p.expect(t, x); down {
				expectOutage(t, first.Stats().IndexError)
				b.down = false
				time.Sleep(time.Minute)
				p.expect(t, x)
			}
			must(t, first.Stats().IndexError)
			second := b.replica(t)
			p.expect(t, second.Index(p.id, p.open))
			p.expectOpens(t, 1)
			if mustAdd(t, second, "gcc5.debug"); second.Stats().Indexed > 0 {
				t.Error("the upload was indexed again")
			}
			resolvertest.Check(t, b.replica(t).Index(p.id, nil), []uint64{p.leaf, p.leaf + 1}, []uint64{1 << 40})
			resolvertest.CheckNoAllocs(t, second.Index(p.id, nil), []uint64{p.leaf, 1 << 40})
		})
	}
}

func TestTemporaryFolderGoesWithTheStore(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	s := newStore(t, store.SharedBucket(newBucket()))
	mustAdd(t, s, "gcc5.elf")
	during, _ := os.ReadDir(dir)
	must(t, s.Close())
	if after, _ := os.ReadDir(dir); len(during) != 1 || len(after) != 0 {
		t.Errorf("got %v, and then %v", during, after)
	}
}

// bucketOf returns a bucket with the files of a folder of fixtures.
func bucketOf(t testing.TB, folder string) *bucket {
	b, dir := newBucket(), fixture.Path(t, folder)
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, file := range files {
		b.objects[file.Name()] = contents(t, filepath.Join(dir, file.Name()))
	}
	return b
}

// The values are those of TestReleasedCacheOpensWhole and TestStoredLayouts.
func TestStoredObjects(t *testing.T) {
	complete, _ := hex.DecodeString("989adb955e04ac39dd4b55e9cf9c1b4a540285f3")
	partial, _ := hex.DecodeString("be39dab0725f0b7b013de158d1cb54f7b2c60595")
	for _, c := range []struct {
		folder string
		id     debugfind.Identity
		want   string
	}{
		{"cache", debugfind.Identity{BuildID: complete}, "leaf /src/chain.h:11"},
		{"cache", debugfind.Identity{BuildID: partial}, "outer :0"},
		{"bucket", debugfind.Identity{BuildID: complete}, "leaf /src/chain.h:11"},
		{"bucket", debugfind.Identity{BreakpadID: "95DB9A98045E39ACDD4B55E9CF9C1B4A0"}, "leaf /src/chain.h:11"},
	} {
		x := indexOf(bucketOf(t, c.folder).replica(t), c.id)
		frames, err := x.Resolve(nil, 0x102a)
		must(t, err)
		if got := fmt.Sprintf("%s %s:%d", frames[0].Function, frames[0].File, frames[0].Line); got != c.want {
			t.Errorf("%s, %v: got %q, want %q", c.folder, c.id, got, c.want)
		}
		if addr, err := x.AddrOfOffset(0x2f30); c.folder == "bucket" && addr != 0x3f30 {
			t.Errorf("%v: got %#x and %v", c.id, addr, err)
		}
	}

	b, dir := bucketOf(t, "cache"), t.TempDir()
	b.objects[hex.EncodeToString(complete)+".gsym"][100] ^= 1
	_, err := cacheIn(t, dir, store.SharedBucket(b)).Index(complete, nil).Resolve(nil, 0x102a)
	expectOutage(t, err)
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("a damaged entry left %v", left)
	}
}

func TestUploadAddsTheLayoutToAReleasedEntry(t *testing.T) {
	p, b, dir := newProgram(t, "gcc5.elf"), newBucket(), t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(fixture.Path(t, "cache"))))
	mustAdd(t, cacheIn(t, dir, store.SharedBucket(b)), "gcc5.debug")
	p.expect(t, b.replica(t).Index(p.id, nil).Relative())
}

func TestOutageDoesNotBringAWorseEntryBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, b := newProgram(t, "gcc5.elf"), newBucket()
		s := b.replica(t)
		mustAdd(t, s, "stripped.elf")
		mustAdd(t, b.replica(t), "gcc5.debug")
		x := s.Index(p.id, nil)
		_, err := x.AddrOfOffset(p.leaf)
		must(t, err)
		b.down = true
		for range 3 {
			_, err := x.Resolve(nil, p.leaf)
			expectOutage(t, err)
			time.Sleep(time.Minute)
		}
		b.down = false
		p.expect(t, x)
	})
}

func TestUploadAnswersByGoBuildID(t *testing.T) {
	if testing.Short() {
		t.Skip("it indexes the test's own program")
	}
	path, err := os.Executable()
	must(t, err)
	data, b := contents(t, path), newBucket()
	ids, err := b.replica(t).Add(t.Context(), bytes.NewReader(data), int64(len(data)))
	must(t, err)
	for r := range symbolize.Ranges(indexOf(b.replica(t), debugfind.Identity{GoBuildID: ids[0].GoBuildID}), 0, math.MaxUint64) {
		if must(t, r.Err); r.Frames[0].Function != "" {
			return
		}
	}
	t.Error("nothing has a name")
}

// FuzzObject puts the checksum of the head right, since that guards only against accidents.
func FuzzObject(f *testing.F) {
	const id = "989adb955e04ac39dd4b55e9cf9c1b4a540285f3"
	raw, _ := hex.DecodeString(id)
	f.Add(bucketOf(f, "bucket").objects[id+".a.index"])
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		if data = bytes.Clone(data); len(data) >= 12 {
			if end := int64(binary.LittleEndian.Uint32(data[8:])) - 4; end >= 0 && end+4 <= int64(len(data)) {
				binary.LittleEndian.PutUint32(data[end:], crc32.Checksum(slices.Concat(raw, data[:end]), crc32.MakeTable(crc32.Castagnoli)))
			}
		}
		b := newBucket()
		b.objects[id+".a.index"], b.objects[id+".alias"] = data, data
		results, err := symbolize.Batch(t.Context(), cacheIn(t, dir, store.SharedBucket(b)).Index(raw, nil), []uint64{0, 0x102a, 1 << 40})
		if err != nil || len(results) != 3 {
			t.Errorf("got %v and %v", results, err)
		}
	})
}
