// Each process runs two plugins in turn at one address. The parent then runs itself
// again, under another name for its own loop.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

void HOT(void) { for (volatile long i = 0; i < 100000000; i++); }

#ifndef PLUGIN
static void run(const char *path, const char *name) {
	void *plugin = dlopen(path, RTLD_NOW);
	((void (*)(void))dlsym(plugin, name))();
	dlclose(plugin);
}

int main(int argc, char **argv) {
	pid_t child = fork();
	HOT();
	for (int i = 0; i < 2; i++) {
		run("./liba.so", "hot_a");
		run("./libb.so", "hot_b");
	}
	if (child == 0) return 0;
	wait(0);
	if (argc > 1) execv(argv[1], argv + 1);
}
#endif
