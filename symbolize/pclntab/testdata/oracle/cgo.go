//go:build withc
// +build withc

package main

// __attribute__((noinline)) int written_in_c(int n) { return n * n + 1; }
import "C"

func init() { extras = append(extras, func() { total += int(C.written_in_c(C.int(total))) }) }
