package inflate

// decodeSymbols decodes a compressed block to its end, or until input or
// output reaches its limit. It makes at least one round, of up to three
// literals, or of up to two and a match.
func (z *zlibStream) decodeSymbols(inLimit, outLimit uint) (err error) {
	bits, count, in, out := z.bits, z.count, z.in, z.out
	for more := true; more; more = in < inLimit && out < outLimit {
		bits, count, in = z.refill(bits, count, in)
		e := z.symbols[bits%(1<<symbolBits)]
		if e&isLiteral != 0 {
			z.output[out%outputSize] = byte(e >> 16)
			bits, count, out = bits>>(e%64), count-uint(e%64), out+1
			if e = z.symbols[bits%(1<<symbolBits)]; e&isLiteral != 0 {
				z.output[out%outputSize] = byte(e >> 16)
				bits, count, out = bits>>(e%64), count-uint(e%64), out+1
				if e = z.symbols[bits%(1<<symbolBits)]; e&isLiteral != 0 {
					z.output[out%outputSize] = byte(e >> 16)
					bits, count, out = bits>>(e%64), count-uint(e%64), out+1
					continue
				}
			}
			bits, count, in = z.refill(bits, count, in)
		}
		if e&(isSubtable|isEndOfBlock|isInvalid) != 0 {
			if e&isSubtable != 0 {
				bits, count = bits>>symbolBits, count-symbolBits
				e = z.symbols[subIndex(e, bits)%symbolTableSize]
			}
			if e&(isLiteral|isEndOfBlock|isInvalid) != 0 {
				bits, count = bits>>(e%64), count-uint(e%64)
				if e&isLiteral != 0 {
					z.output[out%outputSize] = byte(e >> 16)
					out++
					continue
				}
				z.inBlock = false
				if e&isInvalid != 0 {
					err = errCode
				}
				break
			}
		}
		length := withExtraBits(e, bits)
		bits, count = bits>>(e%64), count-uint(e%64)

		if e = z.distances[bits%(1<<distanceBits)]; e&(isSubtable|isInvalid) != 0 {
			if e&isSubtable != 0 {
				bits, count = bits>>distanceBits, count-distanceBits
				e = z.distances[subIndex(e, bits)%distanceTableSize]
			}
			if e&isInvalid != 0 {
				err = errCode
				break
			}
		}
		distance := withExtraBits(e, bits)
		bits, count = bits>>(e%64), count-uint(e%64)
		if distance > out {
			err = errDistance
			break
		}

		// Copying a little too much is harmless: later output overwrites it.
		end := out + length
		switch {
		case distance >= 16:
			*z.sixteen(out) = *z.sixteen(out - distance)
			*z.sixteen(out + 16) = *z.sixteen(out + 16 - distance)
			for out += 32; out < end; out += 16 {
				*z.sixteen(out) = *z.sixteen(out - distance)
			}
		case distance >= 8:
			for ; out < end; out += 8 {
				*z.eight(out) = *z.eight(out - distance)
			}
		default:
			for ; out < end; out++ {
				z.output[out%outputSize] = z.output[(out-distance)%outputSize]
			}
		}
		out = end
	}
	z.bits, z.count, z.in, z.out = bits, count, in, out
	return err
}

func subIndex(e uint32, bits uint64) uint32 { return e>>16 + uint32(bits)&(1<<(e>>8%16)-1) }

func withExtraBits(e uint32, bits uint64) uint {
	return uint(e>>16 + uint32(bits)&(1<<(e%32)-1)>>(e>>8%16))
}

func (z *zlibStream) sixteen(at uint) *[16]byte {
	at %= outputSize
	return (*[16]byte)(z.output[at : at+16 : at+16])
}

func (z *zlibStream) eight(at uint) *[8]byte {
	at %= outputSize
	return (*[8]byte)(z.output[at : at+8 : at+8])
}
