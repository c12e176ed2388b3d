package dotnet

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"math"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/cursor"
	"github.com/symkit/symkit/internal/meter"
	"github.com/symkit/symkit/internal/once"
	"github.com/symkit/symkit/internal/section"
)

const (
	pdbName = "Portable PDB"
	idSize  = 20 // a GUID and a time stamp
	maxPath = 32 << 10
)

var errOtherBuild = errors.New("it is from another build")

// A pdb has the sequence points of an assembly's methods.
type pdb struct {
	*metadata
	account *budget.Account
	paths   []once.Cell[string]
}

// A point is where the IL from an offset up to the next point comes from.
type point struct {
	offset       uint32
	line, column int32
	path         *string
}

// parsePDB refuses a file whose ID does not start with id.
func parsePDB(data, id []byte, account *budget.Account) (*pdb, error) {
	m, err := parseMetadata(pdbName, data)
	switch {
	case err != nil:
		return nil, err
	case len(m.pdb.data) < idSize:
		return nil, m.damage(m.pdb.offset, "it has no ID")
	case !bytes.HasPrefix(m.pdb.data, id):
		return nil, errOtherBuild
	}
	return &pdb{metadata: m, account: account, paths: make([]once.Cell[string], m.tables[document].stored())}, nil
}

// inflatePDB reads "MPDB", the size, and a deflate stream. With an error, it
// returns what came before.
func inflatePDB(stored []byte, account *budget.Account) ([]byte, error) {
	embedded := section.New("embedded PDB", nil)
	c := cursor.Cursor{Data: stored}
	magic, size := c.Bytes(4), int64(c.U32())
	if string(magic) != "MPDB" || c.Short() {
		return nil, embedded.Damage(0, "its header is wrong")
	}
	if err := account.Fits(3 * size); err != nil { // the buffer grows by doubling
		return nil, section.Exceeded(embedded.Name, 4, err)
	}
	data, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(stored[c.Pos:])), size))
	account.Keep(int64(cap(data)))
	if err != nil {
		return data, embedded.Damage(uint64(len(data)), "%v", err)
	}
	return data, nil
}

// points decodes the visible sequence points of a method. Their blob has the
// signature of the locals, a document if the row has none, and then records:
//
//	0, document                                  not as the first
//	IL step, 0, 0                                a hidden point
//	IL step, lines, columns, line step, column step
func (p *pdb) points(row uint32) ([]point, error) {
	r := reader{metadata: p.metadata}
	doc, index := int64(r.cell(methodDebugInformation, row, methodDocument)), r.cell(methodDebugInformation, row, methodPoints)
	c := cursor.Cursor{Data: r.blob(index)}
	if r.err != nil || len(c.Data) == 0 {
		return nil, r.err
	}
	at := p.blobs.offset + uint64(index)
	if err := p.account.Spend(int64(len(c.Data))); err != nil {
		return nil, section.Exceeded(pdbName, at, err)
	}
	unsigned(&c)
	if doc == 0 {
		doc = unsigned(&c)
	}
	var points []point
	var offset, line, column int64
	for isFirst := true; c.Left() > 0; isFirst = false {
		step := unsigned(&c)
		if step == 0 && !isFirst {
			doc = unsigned(&c)
			continue
		}
		offset += step
		// The extent of the statement matters only in that hidden points have none.
		if lines, columns := unsigned(&c), unsigned(&c); lines == 0 && columns == 0 {
			continue
		}
		if len(points) == 0 {
			line, column = unsigned(&c), unsigned(&c)
		} else {
			line += signed(&c)
			column += signed(&c)
		}
		if min(line, column) < 0 || max(offset, line, column) > math.MaxInt32 {
			return nil, p.damage(at, "method %d has IL offset %d at line %d, column %d", row, offset, line, column)
		}
		path, err := p.path(doc)
		if err != nil {
			return nil, err
		}
		points = append(points, point{uint32(offset), int32(line), int32(column), path})
	}
	if c.Short() {
		return nil, p.damage(at, "the sequence points of method %d are not whole", row)
	}
	p.account.Keep(int64(meter.Slice(points)))
	return points, nil
}

// path joins the name of a document, whose blob has a separator and the blobs of the parts.
func (p *pdb) path(row int64) (*string, error) {
	if row < 1 || row > int64(len(p.paths)) {
		return nil, p.damage(p.tables[document].offset, "there is no document %d", row)
	}
	return p.paths[row-1].Get(func(result *string) error {
		r := reader{metadata: p.metadata}
		index := r.cell(document, uint32(row), documentName)
		at := p.blobs.offset + uint64(index)
		c := cursor.Cursor{Data: r.blob(index)}
		if err := p.account.Spend(int64(len(c.Data))); err != nil {
			return section.Exceeded(pdbName, at, err)
		}
		separator := c.U8()
		var path []byte
		for isFirst := true; c.Left() > 0 && r.err == nil; isFirst = false {
			if !isFirst && separator != 0 {
				path = append(path, separator)
			}
			part := r.blob(uint32(unsigned(&c)))
			if len(path)+len(part) > maxPath {
				return p.damage(at, "a path is over the limit of %d bytes", maxPath)
			}
			path = append(path, part...)
		}
		if c.Short() {
			r.fail(at, "the name of document %d is not whole", row)
		}
		p.account.Keep(int64(len(path)))
		*result = string(path)
		return r.err
	})
}
