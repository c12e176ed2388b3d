#define _GNU_SOURCE
#include <stdint.h>
#include <ucontext.h>

static inline __attribute__((always_inline)) void poke(volatile int *p) {
  *p = 1; // poke
}

static volatile uintptr_t caller;

__attribute__((noinline)) void fill(int *p) {
  caller = (uintptr_t)__builtin_return_address(0);
  poke(p); // fill
}

void enter(int *p) {
  fill(p); // enter
  caller = 0;
}

struct request {
  uintptr_t context, signal, *stack, max;
};

// unwind serves runtime.SetCgoTraceback, which wants addresses within the calls.
void unwind(struct request *r) {
  r->stack[0] = 0;
  if (!r->signal || r->max < 3)
    return;
  mcontext_t *registers = &((ucontext_t *)r->signal)->uc_mcontext;
#ifdef __aarch64__
  r->stack[0] = registers->pc;
#else
  r->stack[0] = registers->gregs[REG_RIP];
#endif
  r->stack[1] = caller - 1;
  r->stack[2] = 0;
}

// know_nothing is a symbolizer that finds no name.
void know_nothing(void *request) {}
