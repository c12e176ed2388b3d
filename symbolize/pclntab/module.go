package pclntab

import (
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// A module is the start of the runtime's moduledata, as words. The fields up
// to text have kept their places since Go 1.16. Later ones move between
// releases that share a table format, so they are told by what they point to.
type module [56]uint64

// Places in a module. A slice takes three words.
const (
	moduleNames    = 1
	moduleUnits    = 4
	moduleFiles    = 7
	modulePCTables = 10
	moduleRecords  = 13
	moduleList     = 16
	moduleMinPC    = 20
	moduleMaxPC    = 21
	moduleText     = 22
	moduleMovable  = 35 // the first word that could be gofunc or textsectmap

	oldModuleList = 3 // Go 1.5 to 1.15, where the whole table is the first slice
)

// maxCandidates bounds the headers that a search reads. Real data has one.
const maxCandidates = 4096

// findByModule searches for the module record, and returns its table or nil.
// That reads far less than a search for the table's magic number, and is not
// misled by another Go program that this one embeds.
func findByModule(mem *memory, tableAddr uint64) (*Table, error) {
	var w section.Window
	word := uint64(mem.wordSize)
	candidates, left := 0, mem.kept.Account.WorkLimit()
	for i := range mem.regions {
		r := &mem.regions[i]
		for at := -r.addr % word; r.search && at+4*word <= r.Size && candidates < maxCandidates; at += word {
			data, err := w.Read(r.Section, at, min(uint64(len(module{}))*word, r.Size-at), 4096)
			if symbolize.IsPermanent(err) {
				break
			} else if err != nil {
				return nil, err
			}
			if skip := mem.skipToModule(data, tableAddr); skip > 0 {
				at += skip - word
				left -= int64(skip / word)
				if left < 0 {
					return nil, section.Exceeded(r.Name, at, mem.kept.Account.OutOfWork())
				}
				continue
			}
			candidates++
			if t, err := openModule(mem, r.addr+at, data); t != nil || err != nil && !symbolize.IsPermanent(err) {
				return t, err
			}
		}
	}
	return nil, nil
}

// skipToModule returns how many bytes of data cannot start a module record.
func (m *memory) skipToModule(data []byte, tableAddr uint64) (skip uint64) {
	c := m.cursor(data)
	next := func() uint64 { return c.Uint(m.wordSize) }
	for w := [4]uint64{next(), next(), next(), next()}; !c.Short(); w = [4]uint64{w[1], w[2], w[3], next()} {
		if (w[0] == tableAddr || tableAddr == 0) && m.startsModule(w) {
			break
		}
		skip += uint64(m.wordSize)
	}
	return skip
}

// startsModule reports whether words could be the address of a table and a
// slice from the end of its header on. Before Go 1.16 they are a slice of the
// whole table and a pointer to its list.
func (m *memory) startsModule(words [4]uint64) bool {
	const maxHeaderSize = 256
	table, size := words[0], uint64(m.wordSize)
	recent := words[1]-table >= 8+7*size && words[1]-table <= maxHeaderSize && words[2] == words[3]
	old := words[1] == words[2] && words[3] == table+8+size
	if !recent && !old || words[2] == 0 {
		return false
	}
	_, _, err := m.locate(table)
	return err == nil
}

// openModule returns the table of the record in data, or nil if they disagree.
func openModule(mem *memory, addr uint64, data []byte) (*Table, error) {
	m, c := new(module), mem.cursor(data)
	for i := range m {
		m[i] = c.Uint(mem.wordSize)
	}
	h, err := readHeader(mem, m[0])
	if err != nil {
		return nil, err
	}
	list, parts := oldModuleList, map[int]uint64{}
	if h.format >= go116 {
		list, parts = moduleList, map[int]uint64{
			moduleNames: h.namesAt, moduleUnits: h.unitsAt, moduleFiles: h.filesAt, modulePCTables: h.pcTablesAt, moduleRecords: h.recordsAt,
		}
	}
	parts[list] = h.listAt
	for place, offset := range parts {
		if m[place] != h.addr+offset {
			return nil, nil
		}
	}
	if m[list+1] != h.count+1 {
		return nil, nil
	}
	t := newTable(h, m)
	t.moduleAddr = addr
	return t, nil
}
