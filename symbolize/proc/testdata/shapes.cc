#include <map>
#include <string>

namespace shapes {
__attribute__((noinline)) double area(int side) { return 1.5 * side * side; }
}

extern "C" void *shapes_address() { return reinterpret_cast<void *>(shapes::area); }

extern "C" double shapes_work() {
	std::map<std::string, double> areas;
	for (int i = 0; i < 1000; i++) areas[std::to_string(i) + " is the side of this shape"] = shapes::area(i);
	return areas.begin()->second;
}
