// Spends its time in an inlined function, for the gperftools CPU profiler.
volatile unsigned long sink;

static inline __attribute__((always_inline)) void churn(void) {
  for (long i = 0; i < 300000000; i++) sink = sink * 3 + i; // churn
}

__attribute__((noinline)) void spin(void) {
  churn(); // spin
}

int main(void) {
  spin(); // main
  spin(); // with one caller in all samples, pprof drops it as a signal handler
  return 0;
}
