//go:build !purego

package dwarfidx

// runAutomaton is runAutomatonInGo with both registers in one of SSE2's, which takes
// half the instructions.
//
//go:noescape
func runAutomaton(t *opcodeTable, program []byte, sums, fields uint64, rows *[maxRun]registers) (count int)
