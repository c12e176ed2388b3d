#include <stdio.h>

__attribute__((noinline)) void report(void) {
	printf("%p\n", __builtin_return_address(0));
	fflush(stdout);
	getchar(); // until the test has read our memory
}

static inline int leaf(int n) {
	report(); // line 10
	return n * 31;
}

__attribute__((noinline)) int hot(int n) {
	return leaf(n) + 7; // line 15
}

int main(int argc, char **argv) { return hot(argc) == 0; }
