//go:build !purego

package inflate

import "golang.org/x/sys/cpu"

// hasAssembly is a variable so that tests can compare the two ways.
var hasAssembly = cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasAVX2

// decodeWithBMI2 is like decodeSymbols, but stops before the end of a block or an
// invalid symbol. It may take 32 bytes beyond inLimit, and write 300 beyond outLimit.
//
//go:noescape
func decodeWithBMI2(z *zlibStream, inLimit, outLimit uint) (badDistance bool)

// sumWithAVX2 is sumInGo for a positive multiple of 32 bytes.
//
//go:noescape
func sumWithAVX2(p []byte) (plain, weighted uint32)
