//go:build linux && (amd64 || arm64)

package cgobench

/*
#define _GNU_SOURCE
#include <stdint.h>
#include <ucontext.h>

struct traceback { uintptr_t context; ucontext_t *signal; uintptr_t *buf, max; };

// leaf reports the interrupted address alone, which is safe in any C code.
void leaf(struct traceback *t) {
	t->buf[0] = 0;
	if (!t->signal || t->max < 2) return;
#ifdef __x86_64__
	t->buf[0] = t->signal->uc_mcontext.gregs[REG_RIP];
#else
	t->buf[0] = t->signal->uc_mcontext.pc;
#endif
	t->buf[1] = 0;
}
*/
import "C"

import "runtime"

func init() { runtime.SetCgoTraceback(0, C.leaf, nil, nil) }
