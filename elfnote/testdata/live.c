// It prints the values that it gave to each probe.
#include <stdio.h>
#include <sys/sdt.h>

int count = -11;
static long table[8] = {0, 1, 2, -33};
struct pair {
	int a;
	long b;
} global = {4, 1L << 40};
__thread int own = 55;

__attribute__((noinline)) void fire(signed char c, unsigned short h, long l, int *p, long i, double d, float x, struct pair *s) {
	volatile int local = -9;
	STAP_PROBE4(live, constants, 5, -7L, 0, 4000000000u);
	STAP_PROBE4(live, registers, c, h, l, p);
	STAP_PROBE4(live, memory, *p, s->b, p[i], local);
	STAP_PROBE4(live, globals, count, global.b, table[3], &count);
	STAP_PROBE3(live, floats, d, x, 1.5);
	STAP_PROBE1(live, tls, own);
	printf("constants 5 -7 0 4000000000\nregisters %d %d %ld %ld\n", c, h, l, (long)p);
	printf("memory %d %ld %d %d\nglobals %d %ld %ld %ld\n", *p, s->b, p[i], local, count, global.b, table[3], (long)&count);
	printf("floats %g %g 1.5\ntls %d\n", d, x, own);
}

int main(int argc, char **argv) {
	int values[3] = {-1, 22, -333};
	table[argc + 2]--; // so that the compiler cannot know them
	fire(-3 * argc, 60000 * argc, -5000000000 * argc, values, 1 + argc, 2.25 * argc, -0.5f * argc, &global);
}
