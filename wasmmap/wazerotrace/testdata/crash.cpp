// Traps with no arguments, in a callback from libc. Exits with one.
#include <stdlib.h>

static volatile int sink;

static inline __attribute__((always_inline)) void check(int v) {
  if (v == 3)
    __builtin_trap(); // @check
}

static int compare(const void *key, const void *) {
  check(*(const int *)key); // @compare
  return sink;
}

static __attribute__((noinline)) void search(int key) {
  int (*volatile callback)(const void *, const void *) = compare;
  void *(*volatile find)(const void *, const void *, size_t, size_t, int (*)(const void *, const void *)) = bsearch;
  sink = !find(&key, &key, 1, sizeof key, callback); // @search
}

static __attribute__((noinline)) void leave(int code) {
  exit(code); // @leave
}

int main(int argc, char **) {
  if (argc > 1)
    leave(argc + 5); // @main-leave
  search(argc + 2);  // @main-search
  return sink;
}
