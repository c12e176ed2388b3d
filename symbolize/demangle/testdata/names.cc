// Functions whose linkage names use much of the Itanium grammar. See generate.
#include <map>
#include <string>
#include <tuple>

template <class T> struct Tiny { static const bool value = true; };

namespace shop {
template <class T> struct Box {
  Box() {}
  ~Box() {}
  template <class U> void put(U) const {}
  template <class U> operator U *() && { return nullptr; }
  bool operator==(const Box &) const volatile { return true; }
  static inline int count;
};
struct Left { virtual void turn() {} long pad; };
struct Right { virtual Right *self() { return this; } };
struct Both : Left, virtual Right { Both *self() override { return this; } };
namespace { int hidden(wchar_t, char16_t, unsigned __int128, ...) { return 0; } }
enum class Size { small, large };

std::string label(const std::map<std::string, int> &) { return {}; }
void shapes(int (*)[3], void (Left::*)() const, long Left::*, void (*)() noexcept, decltype(nullptr)) {}
long double operator""_kg(long double x) { return x; }
template <class... T> void pack(std::tuple<T...>, T &&...) {}
template <int N, Size S, bool B> void constants(char (&)[N + 1]) {}
template <template <class> class C, class T> void nested(C<C<T>>) {}
template <class T> auto sum(T a, T b) -> decltype(a + b * sizeof(T)) { return a; }
template <class T> auto member(T t) -> decltype(t.size(), static_cast<long>(1)) { return 0; }
template <class... T> auto fold(T... t) -> decltype((t + ...)) { return 0; }
template <class T> auto make(T t) -> decltype(new T(t)) { return nullptr; }
template <class T> typename T::value_type first(T) { return {}; }
template <class T> std::enable_if_t<Tiny<T>::value> pick(T *, T *, Box<T *>) {}
template <class T> requires(sizeof(T) > 1) void wide(T) {}

inline int use(int x) {
  static int once = x;
  Box<int> box;
  box.put('c');
  char *p = Box<long>(), text[3];
  Both both;
  pick(p, p, Box<char *>());
  pack(std::tuple<int, char>(), 1, 'c');
  constants<2, Size::large, true>(text);
  nested(Box<Box<int>>());
  sum(1, 2), member(std::string()), fold(1, 2L), make(1), first(std::string()), wide(1);
  return [&](int y) { return y + once; }(box == box) + hidden(0, 0, 0) + Box<int>::count + !p;
}
int (*keep)(int) = use;
}
