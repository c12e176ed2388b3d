// A program with inlined C++ calls and a variable. See generate.
asm(".data; .globl _ZN4shop6pricesE; .type _ZN4shop6pricesE, @object;"
    "_ZN4shop6pricesE: .long 1, 2, 3, 4; .size _ZN4shop6pricesE, 16; .text");

namespace shop {
extern volatile int prices[4];

template <class T> __attribute__((always_inline)) inline T price(T item) {
  return prices[item & 3];
}

struct Cart {
  __attribute__((always_inline)) int operator<<(int item) { return price(item) * prices[0]; }
};

__attribute__((noinline)) int total(int item) {
  return (Cart() << item) + prices[1];
}
}

extern "C" void _start() { shop::prices[2] = shop::total(shop::prices[3]); }
