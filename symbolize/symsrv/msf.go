package symsrv

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/symkit/symkit/symbolize/debugfind"
)

// identifyMSF reads the GUID of a PDB's info stream and the age of its DBI stream.
// The info stream's own age grows when a tool edits the file, so it comes second.
func identifyMSF(r io.ReaderAt, pageSize uint32) (debugfind.Identity, error) {
	const listOffset, infoStream, dbiStream, nilStream, maxStreams = 52, 1, 3, 1<<32 - 1, 1 << 16
	errDamaged := errors.New("its directory of streams is damaged")
	page := int64(pageSize)
	if page < 512 || page > 1<<16 {
		return debugfind.Identity{}, errDamaged
	}
	failed := false
	word := func(offset int64) int64 {
		var data [4]byte
		n, _ := r.ReadAt(data[:], offset)
		failed = failed || n < len(data)
		return int64(binary.LittleEndian.Uint32(data[:]))
	}
	// The header lists the pages of a list of the directory's pages.
	directory := func(index int64) int64 {
		entry := 4 * index / page * 4
		list := word(listOffset + entry/page*4)
		return word(word(list*page+entry%page)*page + 4*index%page)
	}
	streams := directory(0)
	var starts, sizes [dbiStream + 1]int64
	for i, next := int64(0), 1+streams; i < min(streams, dbiStream+1); i++ {
		if size := directory(1 + i); size != nilStream && size > 0 {
			starts[i], sizes[i] = directory(next)*page, size
			next += (size + page - 1) / page
		}
	}
	age := word(starts[infoStream] + 8)
	if sizes[dbiStream] >= 12 && word(starts[dbiStream]+8) != 0 {
		age = word(starts[dbiStream] + 8)
	}
	guid := make([]byte, 16)
	n, _ := r.ReadAt(guid, starts[infoStream]+12)
	if failed || n < len(guid) || streams > maxStreams || sizes[infoStream] < 28 {
		return debugfind.Identity{}, errDamaged
	}
	slices.Reverse(guid[0:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	return debugfind.Identity{Format: "PE", BuildID: binary.BigEndian.AppendUint32(guid, uint32(age))}, nil
}
