// Declarations that cover Microsoft's mangling. They need no header.
using size_t = decltype(sizeof 0);

namespace shop {
enum Color { red };
enum class Size : char { small };
union Cell { int i; };
template <class T> struct Box {
  Box() {}
  template <class U> Box(U, U) {}
  ~Box() {}
  template <class U> void put(U) const {}
  template <class U> operator U *() { return nullptr; }
  static inline T shared;
};
class Cart {
  static int hidden;
  void own();
  virtual void ownVirtual();
protected:
  static const char *const label;
  static void guarded();
public:
  int count;
  Cart();
  virtual ~Cart();
  int total(int) const volatile;
  void left() &;
  void right() const &&;
  void alone() __restrict;
  operator Box<int>() const;
  static void *operator new(size_t);
  static void operator delete[](void *);
};
int Cart::hidden;
const char *const Cart::label = "cart";
void Cart::own() {}
void Cart::ownVirtual() {}
void Cart::guarded() {}
Cart::Cart() {}
Cart::~Cart() {}
int Cart::total(int) const volatile { return 0; }
void Cart::left() & {}
void Cart::right() const && {}
void Cart::alone() __restrict {}
Cart::operator Box<int>() const { return {}; }
void Cart::operator delete[](void *) {}
template struct Box<Box<const Cart *>>;
} // namespace shop
using namespace shop;

#define OP(op) void operator op(Cell, Cell) {}
OP(+) OP(-) OP(*) OP(/) OP(%) OP(^) OP(&) OP(|) OP(<) OP(>) OP(<<) OP(>>) OP(==) OP(!=) OP(<=) OP(>=) OP(<=>)
OP(+=) OP(-=) OP(*=) OP(/=) OP(%=) OP(^=) OP(&=) OP(|=) OP(<<=) OP(>>=) OP(&&) OP(||) OP(->*)
void operator,(Cell, Cell) {}
void operator!(Cell) {}
void operator~(Cell) {}
void operator++(Cell) {}
void operator--(Cell) {}
void operator co_await(Cell) {}
int operator""_kg(unsigned long long) { return 0; }

void integers(signed char, char, unsigned char, short, unsigned short, int, unsigned, long, unsigned long, long long, unsigned long long) {}
void others(float, double, long double, bool, wchar_t, char8_t, char16_t, char32_t, decltype(nullptr), ...) {}
void tags(Color, Size, Cell, Cart &, Cart &&, Color, Cell) {}
void pointers(const int *, int *const, volatile int *const *volatile, int *__restrict, __unaligned int *) {}
void arrays(int (*)[3], const char (&)[2][40], int (*)[], int *(*)[1]) {}
void callbacks(int (*)(int), void (&)(...), void (*)() noexcept, int (*(*)(char))(long)) {}
void members(int Cart::*, const int Cart::*, int (Cart::*)(int) const, void (Cart::*)() &&) {}
int (*returnsArray())[4] { return nullptr; }
const Cell returnsConst() { return {}; }
void __stdcall standard(int) {}
void __fastcall fast(int) {}
void __vectorcall vector(int) {}
namespace a::b::c::d::e::f::g::h::i::j::k { struct L {}; void deep(L, L *, L &) {} }

int plain, *pointer, matrix[2][3], (*callback)(int), Cart::*field, (Cart::*method)(int);
extern const volatile int qualified = 1;
Cart constructed;
thread_local Cart perThread;
template <class T> T variable;

struct Left { virtual void f(); virtual ~Left(); };
struct Right { virtual void f(); virtual void g(); protected: virtual void h(); private: virtual void i(); };
struct Both : Left, Right { void f() override; protected: void h() override; };
struct Shared : virtual Right { Shared(); void g() override; };
struct Unknown;
void Both::f() {}
Shared::Shared() {}
void Shared::g() {}

template <class... T> void types() {}
template <long long N> void number() {}
template <auto V> void value() {}
template <int *P, int &R> void address() {}
template <template <class> class T> void higher() {}
template <class T> using Alias = T *;
template <class T> auto deduced(T t) { return t; }
template <void (Both::*M)()> void multiple() {}
template <void (Shared::*M)(), int Shared::*F> void inherited() {}
namespace { void unnamed() {} }
inline int &counter() { static Cart cart; static int n = cart.count; return n; }
extern "C" inline int &inC() { static int n; return n; }

void keep(...);
void use() {
  Box<int> box(1, 2);
  box.put('c');
  keep((char *)box, new Both, new Cart[2], &Right::g, &variable<int>, &counter(), &inC(), deduced(1));
  types<>();
  types<const int, int[3], void(int), void() const, Box<Box<int>>, Box<Box<int>>, Box<char>>();
  number<0>(), number<10>(), number<11>(), number<-5>(), number<1LL << 40>();
  value<'x'>(), value<&plain>();
  address<&plain, plain>();
  higher<Box>(), higher<Alias>();
  multiple<&Both::f>();
  inherited<&Shared::g, nullptr>();
  unnamed();
  struct Local { void go() {} };
  Local().go();
  [](auto, int) {}(1.0, 2);
  keep("", "a, b/c\\d:e.f\n\t'-\"\x01\xe9\xc4\xff", "a string of more than thirty-two bytes", L"wide \u20ac",
       L"a wide string of more than thirty-two characters", u"sixteen", U"32", u"a long string of char16_t", U"long, of char32_t");
}
