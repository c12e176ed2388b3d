package damage

import (
	"bytes"
	"context"
	"fmt"
	"hash"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/gsym"
)

var ctx = context.Background()

// A user puts a file to every use, and sums up what it is told.
type user struct {
	*job
	rng       *rand.Rand
	path      string
	demangler *demangle.Demangler
	digest    hash.Hash64 // of what does not depend on rng
	failure   string
	answers   int

	// With a sound file, Addrs becomes a sample of what is offered.
	learning bool
	offered  int
}

func newUser(j *job) *user {
	return &user{
		job: j, rng: rand.New(rand.NewPCG(j.Seed, 0)), path: filepath.Join(j.Dir, j.Main),
		demangler: demangle.New(demangle.Form(j.Seed % 3)), digest: fnv.New64a(),
	}
}

func (u *user) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(u.Dir, name))
	if err != nil {
		u.failure = err.Error()
	}
	return data
}

func (u *user) reader() *bytes.Reader { return bytes.NewReader(u.read(u.Main)) }

// offer names an address that the file answers.
func (u *user) offer(addr uint64) {
	const sample = 200
	if u.offered++; u.learning && len(u.Addrs) < sample {
		u.Addrs = append(u.Addrs, addr)
	} else if u.learning && u.rng.IntN(u.offered) < sample {
		u.Addrs[u.rng.IntN(sample)] = addr
	}
}

// text prints values. Package fmt recovers a panic in an Error method.
func (u *user) text(values ...any) string {
	text := fmt.Sprint(values...)
	if strings.Contains(text, "(PANIC=") {
		u.failure = text
	}
	return text
}

func (u *user) note(values ...any) { u.digest.Write([]byte(u.text(values...))) }

func (u *user) ok(err error) bool {
	u.note(err)
	return err == nil
}

func (u *user) check(addr uint64, frames []symbolize.Frame, err error) {
	if u.text(err); (err == nil) != (len(frames) > 0) {
		u.failure = fmt.Sprintf("at %#x, %d frames come with the error %v", addr, len(frames), err)
	}
	if err == nil {
		u.answers++
	}
	for _, f := range brief(frames) {
		u.demangler.Name(f.Function)
	}
}

// brief cuts an answer down, so that the time of a case is the library's and
// not that of printing a thousand long names.
func brief(frames []symbolize.Frame) []symbolize.Frame {
	const mostFrames, mostBytes = 16, 4096
	frames = slices.Clone(frames[:min(len(frames), mostFrames)])
	for i, f := range frames {
		frames[i].Function = f.Function[:min(len(f.Function), mostBytes)]
		frames[i].File = f.File[:min(len(f.File), mostBytes)]
	}
	return frames
}

// addresses returns those of the sound file, and then some near and far.
func (u *user) addresses() []uint64 {
	addrs := append(u.Addrs[:len(u.Addrs):len(u.Addrs)], 0, 1, math.MaxUint32, math.MaxInt64, math.MaxUint64)
	for range 30 {
		addrs = append(addrs, u.rng.Uint64()>>u.rng.IntN(64), pick(u.rng, addrs...)+u.rng.Uint64N(512)-256)
	}
	return addrs
}

// resolve asks singly and in a batch, in either order, since the first finds r cold.
func (u *user) resolve(r symbolize.Resolver) {
	addrs := u.addresses()
	batch := func() {
		results, err := symbolize.Batch(ctx, r, addrs)
		u.text(err)
		for i, result := range results {
			u.check(addrs[i], result.Frames, result.Err)
		}
	}
	if u.rng.IntN(2) == 0 {
		batch()
	}
	for i, addr := range addrs {
		frames, err := r.Resolve(nil, addr)
		if u.check(addr, frames, err); i < len(u.Addrs) {
			u.note(brief(frames), err)
		}
	}
	batch()
	if u.Dense != 0 {
		neighbours := make([]uint64, 4096)
		for i := range neighbours {
			neighbours[i] = u.Dense + 2*uint64(i)
		}
		_, err := symbolize.Batch(ctx, r, neighbours)
		u.text(err)
	}
	symbolize.Memory(r)
}

// list walks r's ranges. All of them cost too much to do with every large file.
func (u *user) list(r symbolize.Resolver) {
	start, end := uint64(0), uint64(math.MaxUint64)
	info, err := os.Stat(u.path)
	whole := u.learning || u.Dense != 0 || len(u.Addrs) == 0 || err != nil || info.Size() < 500_000 || u.rng.IntN(4) == 0
	if !whole {
		start = pick(u.rng, u.Addrs...)
		end = start + 16<<10
	}
	// A listing is as long as its caller lets it be. Writing an index must end by itself.
	framesLeft := 200_000
	for each := range symbolize.Ranges(r, start, end) {
		if framesLeft -= 1 + len(each.Frames); framesLeft < 0 && u.Dense != 0 {
			break
		}
		if each.Start < start || each.End <= each.Start {
			u.failure = fmt.Sprintf("the range from %#x to %#x comes after %#x", each.Start, each.End, start)
		}
		if start = each.End; each.Err == nil {
			u.offer(each.Start)
		}
	}
	if !whole || u.learning {
		return
	}
	var index bytes.Buffer
	if _, err := gsym.Write(ctx, &index, r); err != nil {
		u.text(err)
		return
	}
	f, err := gsym.OpenBytes(index.Bytes())
	if err != nil {
		u.failure = "our own index does not open: " + err.Error()
		return
	}
	for _, addr := range u.Addrs {
		frames, err := f.Resolve(nil, addr)
		u.check(addr, frames, err)
	}
}
