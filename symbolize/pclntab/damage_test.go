package pclntab_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/symkit/symkit/symbolize"
	"github.com/symkit/symkit/symbolize/pclntab"
)

func isDamage(err error) bool {
	_, ok := errors.AsType[*symbolize.DamageError](err)
	return ok || errors.Is(err, errors.ErrUnsupported)
}

var errFlaky = errors.New("the disk is busy")

// A watched reader counts, and fails the read whose number is failAt.
type watched struct {
	data                []byte
	reads, size, failAt int
}

func (w *watched) ReadAt(buf []byte, offset int64) (int, error) {
	if w.reads++; w.reads == w.failAt {
		return 0, errFlaky
	}
	w.size += len(buf)
	return bytes.NewReader(w.data).ReadAt(buf, offset)
}

func checkOthers(t *testing.T, m *model, table *pclntab.Table, spoilt int) {
	t.Helper()
	for i, f := range m.functions {
		if err := f.differs(table); i != spoilt && err != nil {
			t.Error(err)
		}
	}
}

func TestDamageSpoilsOneFunction(t *testing.T) {
	for field, at := range map[string]int{"entry": 0, "name": 4, "files": 20, "lines": 24, "count of PC tables": 28, "unit": 32} {
		t.Run(field, func(t *testing.T) {
			m := newModel(today, 1)
			f := m.functions[2]
			copy(m.data[f.recordAt+at:], m.put(nil, 4, 0x7fffff00))
			r := &watched{data: m.data}
			table := must(pclntab.New(m.image(r)))
			checkOthers(t, m, table, 2)
			reads := r.reads
			if _, err := table.Resolve(nil, f.entry); !isDamage(err) || r.reads != reads {
				t.Errorf("got %v after %d more reads, want remembered damage", err, r.reads-reads)
			}
			if problems := table.Problems(); len(problems) != 1 || !isDamage(problems[0]) {
				t.Errorf("got problems %v", problems)
			}
			if got, err := table.ByName("p.f3_0"); err != nil || got.Addr != m.functions[3].entry {
				t.Errorf("a neighbour by name: got %+v, %v", got, err)
			}
		})
	}
}

func TestDamagedTreeLeavesThePhysicalFrame(t *testing.T) {
	for name, edit := range map[string]func(*model, modelFunction){
		"name":         func(m *model, f modelFunction) { m.data[f.treeAt+7] = 0x7f },
		"site outside": func(m *model, f modelFunction) { m.data[f.treeAt+10] = 1 },
		"cycle": func(m *model, f modelFunction) {
			for i, frames := range f.frames {
				if len(frames) > 1 {
					m.data[f.treeAt+8] = byte(quantum * i)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(today, 1)
			edit(m, m.functions[0]) // one of those that the layout is checked on
			table := must(m.open())
			checkPhysical(t, table, m.functions[0])
			checkOthers(t, m, table, 0)
		})
	}
}

func TestEntryOutOfOrderHidesNothing(t *testing.T) {
	for _, entry := range []uint64{0, 0x7fffffff} {
		m := newModel(today, 1)
		listAt := m.functions[0].recordAt - 8*(modelCount+1)
		copy(m.data[listAt+8*5:], m.put(nil, 4, entry))
		table := must(m.open())
		checkOthers(t, m, table, 5)
		if problems := table.Problems(); len(problems) == 0 || !isDamage(problems[0]) {
			t.Errorf("got problems %v", problems)
		}
	}
}

func TestHugeFunctionIsRefused(t *testing.T) {
	m := newModel(layout{release: 16, wordSize: 8}, 1)
	last := m.functions[modelCount-1]
	copy(m.data[m.functions[0].recordAt-16:], m.put(nil, 8, 1<<40)) // the end of the last function
	const pcTablesAt, unused = 1680, 2300
	copy(m.data[pcTablesAt+unused:], []byte{4, 0xff, 0xff, 0xff, 0x7f, 0})
	copy(m.data[last.recordAt+28:], m.put(nil, 4, unused))
	table := must(m.open())
	if _, err := table.Resolve(nil, last.entry); !isDamage(err) {
		t.Errorf("got %v, want damage", err)
	}
	checkOthers(t, m, table, modelCount-1)
}

func TestFailedReadsAreTriedAgain(t *testing.T) {
	for _, l := range layouts {
		m := newModel(l, 1)
		for failAt := 1; ; failAt++ {
			r := &watched{data: m.data, failAt: failAt}
			table, err := pclntab.New(m.image(r))
			if errors.Is(err, errFlaky) {
				continue
			}
			for _, f := range m.functions {
				if err = f.differs(table); errors.Is(err, errFlaky) {
					err = f.differs(table)
				}
				if err != nil || len(table.Problems()) > 0 {
					t.Fatalf("%+v, failing read %d: %v, problems %v", l, failAt, err, table.Problems())
				}
			}
			if r.reads < failAt {
				break
			}
		}
	}
}

// exercise wants well-formed answers from a table that may hold anything.
func exercise(t *testing.T, table *pclntab.Table, err error, addrs []uint64) {
	t.Helper()
	check := func(err error) {
		if err != nil && !isDamage(err) && !errors.Is(err, symbolize.ErrNotFound) && !errors.Is(err, pclntab.ErrNoInlining) {
			t.Fatalf("neither a miss nor damage: %v", err)
		}
	}
	if check(err); err != nil {
		return
	}
	for _, addr := range addrs {
		frames, err := table.Resolve(nil, addr)
		if check(err); (err == nil) != (len(frames) > 0) {
			t.Fatalf("%#x: got %+v, %v", addr, frames, err)
		}
		for i, f := range frames {
			if f.Inlined != (i < len(frames)-1) || f.Line < 0 || f.StartLine < 0 || f.Entry > addr {
				t.Fatalf("%#x: got %+v", addr, frames)
			}
		}
	}
	var end uint64
	for r := range table.ResolveRanges(0, 1<<64-1) {
		if check(r.Err); r.Start < end || r.End <= r.Start {
			t.Fatalf("%#x to %#x follows %#x", r.Start, r.End, end)
		}
		end = r.End
	}
	_, err = table.ByName("p.f1_0")
	check(err)
	for _, problem := range table.Problems() {
		check(problem)
	}
}

func exerciseModel(t *testing.T, m *model) {
	t.Helper()
	var addrs []uint64
	for i := range modelCount + 1 {
		for entry, _ := m.place(i); entry%256 < 64; entry += 7 {
			addrs = append(addrs, entry)
		}
	}
	image := m.image(bytes.NewReader(m.data))
	for _, image.TableAddr = range []uint64{0, dataAddr + tableAt} {
		table, err := pclntab.New(image)
		exercise(t, table, err, addrs)
	}
}

func TestRandomDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, l := range layouts {
		whole := newModel(l, 1)
		for range 200 {
			m := &model{layout: l, data: bytes.Clone(whole.data)}
			for range 1 << random.IntN(7) {
				m.data[random.IntN(len(m.data))] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
			}
			if random.IntN(8) == 0 {
				m.data = m.data[:random.IntN(len(m.data))]
			}
			exerciseModel(t, m)
		}
	}
}

func TestCutFileAnswersWhatIsLeft(t *testing.T) {
	path := unstripped.build(t)
	data, module, outer := must(os.ReadFile(path)), parseELF(path).Section(".go.module"), symbolNamed(t, path, "main.outer")
	for size := 4096; size < len(data); size += len(data) / 40 {
		table, err := fromBytes(withoutSections(data[:size]))
		exercise(t, table, err, []uint64{outer.Value})
		if uint64(size) < module.Offset+module.Size {
			continue
		}
		if frames, err := table.Resolve(nil, outer.Value); err != nil || frames[0].Function != outer.Name {
			t.Errorf("cut to %d bytes: got %+v, %v", size, frames, err)
		}
	}
}

func FuzzImage(f *testing.F) {
	for i, l := range layouts {
		f.Add(uint8(i), newModel(l, 1).data)
	}
	oldest := newModel(today, 1)
	oldest.data[tableAt] = 0xfb
	f.Add(uint8(0), oldest.data)
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		exerciseModel(t, &model{layout: layouts[int(kind)%len(layouts)], data: data})
	})
}
