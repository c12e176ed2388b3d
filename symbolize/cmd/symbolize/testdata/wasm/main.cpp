extern "C" int run(int v);

int main(int argc, char **) { return run(argc + 2) + 1; }
