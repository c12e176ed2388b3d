// Spends its time on many lines, in inlined functions and in libc, for perf.
#include <stdio.h>
#include <stdlib.h>

static inline unsigned mix(unsigned x) {
  x ^= x << 13;
  x ^= x >> 17;
  return x ^ x << 5;
}

static int compare(const void *a, const void *b) {
  unsigned x = mix(*(const unsigned *)a);
  unsigned y = mix(*(const unsigned *)b);
  return (x > y) - (x < y);
}

int main(void) {
  static unsigned numbers[1 << 20];
  char text[32];
  unsigned state = 1;
  for (int i = 0; i < 1 << 20; i++) {
    state = mix(state);
    numbers[i] = state + snprintf(text, sizeof text, "%u", state);
  }
  qsort(numbers, 1 << 20, sizeof *numbers, compare);
  return 0;
}
