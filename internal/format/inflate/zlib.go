package inflate

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/symkit/symkit/internal/meter"
)

const (
	historySize = 32 << 10
	outputSize  = 2 * chunkSize // history, a chunk, and the match that ends it
	inputSize   = 64 << 10
	// inputMargin is more than a block header or a round of decodeSymbols reads.
	inputMargin = 1 << 10
)

// A zlibStream inflates RFC 1950 data. Inflating bounds the speed of every
// file that ships compressed, and this runs about twice as fast as a general
// reader: it takes its input 8 bytes at a time and copies matches in words.
type zlibStream struct {
	source input
	sum    uint32 // of what has been handed out

	bits  uint64 // the next bits of input, the first lowest
	count uint   // how many of them are valid
	in    uint   // the next byte of input to take
	inEnd uint
	atEOF bool
	out   uint

	blockState

	// The arrays share one base pointer, which saves the inner loop registers.
	symbols   [symbolTableSize]uint32
	distances [distanceTableSize]uint32
	input     [inputSize + 8]byte
	output    [outputSize + 32]byte
	taken     uint // how much of output has been handed out
}

// blockState says where in its blocks a stream is.
type blockState struct {
	started, inBlock, lastBlock bool
	stored                      uint // bytes left in a stored block
	// The lengths of the block's codes, those for symbols first.
	lengths                    [maxSymbols + maxDistances]uint8
	symbolCount, distanceCount uint
}

// A restartPoint is all that it takes to inflate on from the middle of a stream.
type restartPoint struct {
	blockState
	offset  int64 // of the next whole byte of input
	bits    uint64
	count   uint
	sum     uint32
	history []byte
	pending uint // how much of history's end has yet to be handed out
}

// restartPoint must come after a whole chunk.
func (z *zlibStream) restartPoint() *restartPoint {
	z.unreadBytes()
	return &restartPoint{
		blockState: z.blockState, offset: z.source.offset - int64(z.inEnd-z.in), bits: z.bits, count: z.count,
		sum: z.sum, history: bytes.Clone(z.output[z.out-historySize : z.out]), pending: z.out - z.taken,
	}
}

// restart moves a new stream to p.
func (z *zlibStream) restart(p *restartPoint) {
	z.blockState, z.source.offset, z.bits, z.count, z.sum = p.blockState, p.offset, p.bits, p.count, p.sum
	z.out = uint(copy(z.output[:], p.history))
	z.taken = z.out - p.pending
	if z.inBlock {
		z.buildTables()
	}
}

var (
	errHeader   = errors.New("not zlib data")
	errBlock    = errors.New("invalid block header")
	errCode     = errors.New("invalid Huffman code")
	errDistance = errors.New("a match has an invalid distance")
)

// Most sections are much smaller than a stream's own buffers.
var spareStreams = sync.Pool{New: func() any { return new(zlibStream) }}

func newZlibStream(source input) *zlibStream {
	z := spareStreams.Get().(*zlibStream)
	z.source, z.sum = source, 1
	source.memory.Add(meter.Of[zlibStream]())
	return z
}

func (z *zlibStream) release() {
	z.source.memory.Add(-meter.Of[zlibStream]())
	z.source, z.blockState = input{}, blockState{}
	z.bits, z.count, z.in, z.inEnd, z.atEOF, z.out, z.taken = 0, 0, 0, 0, false, 0, 0
	spareStreams.Put(z)
}

// next also returns the bytes that came before a fault.
func (z *zlibStream) next(ctx context.Context, n int) ([]byte, error) {
	z.slide()
	start, end := z.taken, z.taken+uint(n)
	for z.out < end {
		if err := z.step(ctx, end); err != nil {
			return z.output[start:min(z.out, end)], err
		}
	}
	z.taken = end
	z.sum = adler(z.sum, z.output[start:end])
	return z.output[start:end], nil
}

// slide keeps only the history of what has been handed out.
func (z *zlibStream) slide() {
	if z.taken > historySize {
		z.out = uint(copy(z.output[:], z.output[z.taken-historySize:z.out]))
		z.taken = historySize
	}
}

func (z *zlibStream) finish(ctx context.Context) error {
	z.slide()
	for z.out == z.taken && (z.stored > 0 || z.inBlock || !z.lastBlock) {
		if err := z.step(ctx, z.taken+1); err != nil {
			return err
		}
	}
	if z.out > z.taken {
		return errLong
	}
	if err := z.fillInput(ctx); err != nil {
		return err
	}
	z.take(z.count % 8)
	z.unreadBytes()
	if z.in+4 > z.inEnd {
		return io.ErrUnexpectedEOF
	}
	if binary.BigEndian.Uint32(z.input[z.in:]) != z.sum {
		return errChecksum
	}
	return nil
}

// step makes some progress towards having output up to end.
func (z *zlibStream) step(ctx context.Context, end uint) (err error) {
	if err := z.fillInput(ctx); err != nil {
		return err
	}
	before := z.out
	switch {
	case z.stored > 0:
		n := uint(copy(z.output[z.out:min(end, z.out+z.stored)], z.input[z.in:z.inEnd]))
		z.in, z.out, z.stored = z.in+n, z.out+n, z.stored-n
		if n == 0 {
			return io.ErrUnexpectedEOF
		}
	case z.inBlock:
		err = z.decode(end)
	case z.lastBlock:
		return errShort
	default:
		if err := z.source.refused(z.source.account.Spend(blockWork)); err != nil {
			return err
		}
		err = z.readBlockHeader()
	}
	if z.in-z.count/8 > z.inEnd {
		z.out = before
		return io.ErrUnexpectedEOF
	}
	return err
}

// decode goes on within a compressed block. Near the end of input that is one round
// at a time, so that no more than one is decoded from padding.
func (z *zlibStream) decode(end uint) error {
	inLimit := max(z.inEnd, 32) - 32
	if hasAssembly && z.in < inLimit {
		if decodeWithBMI2(z, inLimit, end) {
			return errDistance
		}
		if z.in >= inLimit || z.out >= end {
			return nil
		}
	}
	return z.decodeSymbols(inLimit, end)
}

// fillInput leaves at least inputMargin bytes of input, or else pads with zeros.
func (z *zlibStream) fillInput(ctx context.Context) error {
	if z.atEOF || z.in+inputMargin <= z.inEnd {
		return nil
	}
	z.unreadBytes()
	kept := copy(z.input[:], z.input[z.in:z.inEnd])
	n, atEnd, err := z.source.read(ctx, z.input[kept:inputSize-inputMargin])
	z.in, z.inEnd, z.atEOF = 0, uint(kept+n), atEnd
	if atEnd {
		clear(z.input[z.inEnd:][:inputMargin])
	}
	return err
}

// unreadBytes returns the whole bytes among the bits to the input.
func (z *zlibStream) unreadBytes() {
	z.in, z.count = z.in-z.count/8, z.count%8
	z.bits &= 1<<z.count - 1
}

func (z *zlibStream) take(n uint) uint {
	z.bits, z.count, z.in = z.refill(z.bits, z.count, z.in)
	value := uint(z.bits & (1<<n - 1))
	z.bits, z.count = z.bits>>n, z.count-n
	return value
}

// refill tops bits up to at least 56, without a branch.
func (z *zlibStream) refill(bits uint64, count, in uint) (uint64, uint, uint) {
	at := in % inputSize
	return bits | binary.LittleEndian.Uint64(z.input[at:at+8:at+8])<<(count%64), count | 56, in + (63-count)/8
}

func (z *zlibStream) readBlockHeader() error {
	if !z.started {
		const deflate, presetDictionary = 8, 0x20
		method, flags := z.take(8), z.take(8)
		z.started = true
		if method&0xf != deflate || method>>4 > 7 || (method<<8|flags)%31 != 0 || flags&presetDictionary != 0 {
			return errHeader
		}
	}
	z.lastBlock = z.take(1) == 1
	switch z.take(2) {
	case 0:
		z.take(z.count % 8)
		size, complement := z.take(16), z.take(16)
		if size != complement^0xffff {
			return errBlock
		}
		z.unreadBytes()
		z.stored = size
		return nil
	case 1:
		z.lengths, z.symbolCount, z.distanceCount = fixedLengths, maxSymbols, maxDistances
	case 2:
		z.symbolCount, z.distanceCount = z.take(5)+257, z.take(5)+1
		if z.symbolCount > 286 || z.distanceCount > 30 || !z.readLengths(z.lengths[:z.symbolCount+z.distanceCount]) {
			return errBlock
		}
	default:
		return errBlock
	}
	z.inBlock = z.buildTables()
	if !z.inBlock {
		return errBlock
	}
	return nil
}

func (z *zlibStream) buildTables() bool {
	return buildTable(z.symbols[:], symbolBits, z.lengths[:z.symbolCount], symbolMeanings[:]) &&
		buildTable(z.distances[:], distanceBits, z.lengths[z.symbolCount:][:z.distanceCount], distanceMeanings[:])
}

var fixedLengths = func() (lengths [maxSymbols + maxDistances]uint8) {
	i := 0
	for _, run := range []struct{ end, length int }{{144, 8}, {256, 9}, {280, 7}, {maxSymbols, 8}, {len(lengths), 5}} {
		for ; i < run.end; i++ {
			lengths[i] = uint8(run.length)
		}
	}
	return lengths
}()

func (z *zlibStream) readLengths(lengths []uint8) bool {
	order := [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var codeLengths [len(order)]uint8
	for _, symbol := range order[:z.take(4)+4] {
		codeLengths[symbol] = uint8(z.take(3))
	}
	var table [1 << lengthBits]uint32
	if !buildTable(table[:], lengthBits, codeLengths[:], lengthMeanings[:]) {
		return false
	}
	for i := uint(0); i < uint(len(lengths)); {
		z.take(0)
		e := table[z.bits%(1<<lengthBits)]
		z.take(uint(e % 64))
		length, repeat := uint8(e>>16), uint(1)
		switch {
		case e&isInvalid != 0 || length == 16 && i == 0:
			return false
		case length == 16:
			length, repeat = lengths[i-1], 3+z.take(2)
		case length == 17:
			length, repeat = 0, 3+z.take(3)
		case length == 18:
			length, repeat = 0, 11+z.take(7)
		}
		if i+repeat > uint(len(lengths)) {
			return false
		}
		for end := i + repeat; i < end; i++ {
			lengths[i] = length
		}
	}
	return true
}
