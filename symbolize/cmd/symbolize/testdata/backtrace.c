// Prints its stack in both of glibc's ways, from the handler of a trap.
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

void handler(int number) {
  void *stack[16];
  int n = backtrace(stack, 16); // handler
  char **lines = backtrace_symbols(stack, n);
  for (int i = 0; i < n; i++)
    puts(lines[i]);
  fflush(stdout);
  backtrace_symbols_fd(stack, n, 1);
  _exit(0);
}

static inline __attribute__((always_inline)) void stumble(void) {
  __asm__ volatile("nop");
  __builtin_trap(); // stumble
}

__attribute__((noinline)) void walk(void) {
  stumble(); // walk
}

int main(void) {
  signal(SIGILL, handler);
  signal(SIGTRAP, handler);
  walk(); // main
  return 1;
}
