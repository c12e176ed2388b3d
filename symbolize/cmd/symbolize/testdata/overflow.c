// Writes past the end of a heap block, or with an argument, of a global.
#include <stdlib.h>

char shelf[8];

static inline __attribute__((always_inline)) void poke(volatile char *p) {
  p[8] = 1; // poke
}

__attribute__((noinline)) void fill(char *p) {
  poke(p); // fill
}

int main(int argc, char **argv) {
  fill(argc > 1 ? shelf : malloc(8)); // main
  return 0;
}
