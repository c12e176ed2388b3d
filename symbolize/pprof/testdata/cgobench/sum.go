// Package cgobench spends its time in C, much of it on a function's first instruction.
package cgobench

/*
__attribute__((noinline, aligned(64))) long step(volatile long *p) { return *p * 3; }

long sum(long n) {
	volatile long total = 1;
	while (n--) total = step(&total) & 0xffff;
	return total;
}
*/
import "C"

func sum(n int) int { return int(C.sum(C.long(n))) }
