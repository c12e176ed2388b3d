package pprof_test

import (
	"debug/elf"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/pprof"
)

var program = flag.String("program", "", "the executable for BenchmarkProfile, which must not be a PIE")

// BenchmarkProfile reads, symbolizes and writes a profile of 20,000 addresses.
func BenchmarkProfile(b *testing.B) {
	if *program == "" {
		b.Skip("needs -args -program FILE")
	}
	f, err := elf.Open(*program)
	if err != nil {
		b.Fatal(err)
	}
	defer f.Close()
	text, random := f.Section(".text"), rand.New(rand.NewPCG(1, 2))
	m := &profile.Mapping{ID: 1, File: *program, Start: text.Addr, Limit: text.Addr + text.Size, Offset: text.Offset}
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}, Mapping: []*profile.Mapping{m}}
	for id := range uint64(20_000) {
		l := &profile.Location{ID: id + 1, Mapping: m, Address: text.Addr + random.Uint64N(text.Size)}
		p.Location, p.Sample = append(p.Location, l), append(p.Sample, &profile.Sample{Location: []*profile.Location{l}, Value: []int64{1}})
	}
	raw, err := os.Create(filepath.Join(b.TempDir(), "raw.pprof"))
	if err != nil {
		b.Fatal(err)
	}
	defer raw.Close()
	if err := p.Write(raw); err != nil {
		b.Fatal(err)
	}

	b.Run("symkit", func(b *testing.B) {
		for b.Loop() {
			p := parse(b, raw.Name())
			if err := pprof.Symbolize(b.Context(), p); err != nil {
				b.Fatal(err)
			}
			p.Write(io.Discard)
		}
	})
	for _, mode := range []string{"local", "none"} { // the second shows what is not symbolization
		b.Run("go-tool-pprof-"+mode, func(b *testing.B) {
			for b.Loop() {
				fixture.Run(b, "go", "tool", "pprof", "-symbolize="+mode, "-proto", "-output", raw.Name()+".out", raw.Name())
			}
		})
	}
}
