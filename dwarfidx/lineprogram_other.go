//go:build !amd64 || purego

package dwarfidx

func runAutomaton(t *opcodeTable, program []byte, sums, fields uint64, rows *[maxRun]registers) (count int) {
	return runAutomatonInGo(t, program, sums, fields, rows)
}
