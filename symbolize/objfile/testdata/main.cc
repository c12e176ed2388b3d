#include <algorithm>
#include <iostream>
#include <map>
#include <string>
#include <vector>

std::string commonest(const std::string &text);

int main(int argc, char **argv) {
	std::vector<std::string> texts(argv + 1, argv + argc);
	std::sort(texts.begin(), texts.end());
	std::map<std::string, int> winners; // which both units instantiate
	for (auto &text : texts)
		std::cout << ++winners[commonest(text)] << '\n';
}
