// Demangles each line with the demangler of Rust's standard library. See generate.
#![feature(rustc_private)]
extern crate rustc_demangle;
fn main() {
    for line in std::io::stdin().lines() {
        println!("{:#}", rustc_demangle::demangle(&line.unwrap()));
    }
}
