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
