// Functions whose linkage names use much of Rust's v0 grammar. See generate.
#![no_std]
pub trait Shape { fn area(&self) -> u32; }
pub struct Grid<T, const N: usize>(pub [T; N]);
impl<T, const N: usize> Shape for Grid<T, N> { fn area(&self) -> u32 { N as u32 } }
pub fn pass<T>(t: T) -> T { t }
pub fn größe(s: &dyn Shape) -> u32 { pass(s).area() }
pub fn run(f: fn(&mut [u8]) -> bool) -> u32 {
    pass((f, 'c', &1.0f64 as *const f64));
    (|| größe(&Grid([0u8; 3])))()
}
fn of<T: ?Sized>() {}
fn values<const A: i8, const B: u128, const C: bool, const D: char>() {}
pub fn 名前のテスト_2() {}
pub fn types() {
    of::<(i8, i16, i64, i128, isize, u16, u64, u128, usize, f32, (), (u8,), [*mut str; 2])>();
    of::<unsafe extern "C" fn(u8, ...) -> !>();
    of::<extern "C-unwind" fn()>();
    of::<for<'a> fn(&'a (dyn Shape + 'a), for<'b> fn(&'a u8, core::cell::Ref<'b, u8>))>();
    of::<dyn for<'a> Fn(&'a u8) -> &'a u8 + Send>();
    of::<dyn Iterator<Item = core::cell::Ref<'static, u8>>>();
    values::<-128, { u128::MAX }, true, '\''>();
    values::<0, { u64::MAX as u128 }, false, 'ö'>();
    values::<1, 0, false, '\n'>();
    values::<1, 0, false, '"'>();
}
pub fn closures(x: u32) -> u32 {
    let outer = || (|| (|| x + 1)() + (|| x + 2)())();
    let shim: fn() -> u32 = || { fn helper() -> u32 { 9 } helper() };
    outer() + shim()
}
