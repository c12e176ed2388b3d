package cgobench

import "testing"

func BenchmarkSum(b *testing.B) {
	for b.Loop() {
		sum(1e6)
	}
}
