package inflate

import "encoding/binary"

// adler continues an Adler-32 checksum, which starts at 1. It stands in for
// hash/adler32, which would take a quarter of the time of inflating.
func adler(sum uint32, p []byte) uint32 {
	const modulus, maxRun = 65521, 5536 // so that the sums of a run fit 32 bits
	a, b := uint64(sum&0xffff), uint64(sum>>16)
	for len(p) > 0 {
		run, sumOf := p[:min(len(p), maxRun)], sumInGo
		if hasAssembly && len(run) >= 32 {
			run, sumOf = run[:len(run)&^31], sumWithAVX2
		}
		plain, weighted := sumOf(run)
		b = (b + a*uint64(len(run)) + uint64(weighted)) % modulus
		a = (a + uint64(plain)) % modulus
		p = p[len(run):]
	}
	return uint32(b<<16 | a)
}

// sumInGo returns the sum of the bytes, and that of each times its distance from the end.
func sumInGo(p []byte) (plain, weighted uint32) {
	// A product adds up the four 16-bit lanes of a word, each times a weight.
	const lanes, each, falling = 0x00ff00ff00ff00ff, 0x0001000100010001, 0x0007000500030001
	for ; len(p) >= 8; p = p[8:] {
		word := binary.LittleEndian.Uint64(p)
		even, pairs := word&lanes, word&lanes+word>>8&lanes
		weighted += 8*plain + uint32((pairs*falling+even*each)>>48)
		plain += uint32(pairs * each >> 48)
	}
	for _, b := range p {
		plain += uint32(b)
		weighted += plain
	}
	return plain, weighted
}
