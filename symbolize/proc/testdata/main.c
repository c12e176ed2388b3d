// Prints addresses of its own code, and obeys one command a line.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

double shapes_work(void);
void *shapes_address(void);

static __attribute__((noinline)) int compare(const void *a, const void *b) {
	return *(const int *)a - *(const int *)b;
}

static __attribute__((noinline)) void print_return_address(void) {
	printf("%p\n", __builtin_return_address(0));
}

static __attribute__((noinline, noreturn)) void hang(void) {
	printf("%p\n", __builtin_return_address(0));
	for (;;) pause();
}

// Its return address lies past its own end.
__attribute__((noinline)) void ends_in_call(void) { hang(); }

static void *outlive(void *main_thread) {
	pthread_join((pthread_t)main_thread, NULL);
	print_return_address();
	for (;;) pause();
}

static void work(unsigned (*plugin_work)(unsigned)) {
	static int numbers[2000];
	struct timespec now;
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC;) {
		for (int i = 0; i < 2000; i++) numbers[i] = rand() % 9999;
		qsort(numbers, 2000, sizeof *numbers, compare);
		for (int i = 0; i < 2000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
		numbers[0] = plugin_work(50000) + shapes_work();
	}
}

int main(int argc, char **argv) {
	setbuf(stdout, NULL);
	void *plugin = NULL;
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
	char line[64];
	while (fgets(line, sizeof line, stdin)) {
		void *answer = NULL;
		pthread_t thread;
		if (!strcmp(line, "c\n")) answer = compare;
		if (!strcmp(line, "c++\n")) answer = shapes_address();
		if (!strcmp(line, "libc\n")) answer = dlsym(RTLD_NEXT, "qsort");
		if (!strcmp(line, "vdso\n")) answer = dlsym(vdso, "__vdso_clock_gettime");
		if (!strcmp(line, "vdso\n") && !answer) answer = dlsym(vdso, "__kernel_clock_gettime");
		if (!strcmp(line, "load\n")) answer = dlsym(plugin = dlopen(argv[1], RTLD_NOW), "plugin_work");
		if (!strcmp(line, "unload\n")) dlclose(plugin);
		if (!strcmp(line, "work\n")) work(dlsym(plugin, "plugin_work"));
		if (!strcmp(line, "hang\n")) ends_in_call();
		if (!strcmp(line, "leave\n")) {
			pthread_create(&thread, NULL, outlive, (void *)pthread_self());
			pthread_exit(NULL);
		}
		printf("0x%lx\n", (unsigned long)answer);
	}
}
