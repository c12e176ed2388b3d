package main

import (
	"testing"

	"github.com/symkit/symkit/symbolize/resolvertest"
)

func TestCodeBufferKeepsTheContract(t *testing.T) {
	buffer := codeBuffer{start: 0x1000, rules: []string{"a", "b"}}
	resolvertest.Check(t, buffer, []uint64{0x1000, 0x107f}, []uint64{0, 0xfff, 0x1080})
}
