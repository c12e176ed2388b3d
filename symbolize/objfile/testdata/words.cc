// Templates, lambdas and exceptions give compilers much to inline and clone.
#include <algorithm>
#include <functional>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

static std::map<std::string, int> count(const std::string &text) {
	std::map<std::string, int> counts;
	std::istringstream words(text);
	for (std::string word; words >> word;)
		counts[word]++;
	return counts;
}

std::string commonest(const std::string &text) {
	auto counts = count(text);
	if (counts.empty())
		throw std::invalid_argument("no words in " + text);
	std::vector<std::pair<std::string, int>> ranked(counts.begin(), counts.end());
	std::stable_sort(ranked.begin(), ranked.end(), [](auto &a, auto &b) { return a.second > b.second; });
	std::unordered_map<int, std::function<std::string()>> byCount;
	for (auto &entry : ranked)
		byCount.emplace(entry.second, [entry] { return entry.first; });
	return byCount.at(ranked[0].second)();
}
