// Instances whose v0 names LLVM 19 cannot read. See generate.
#![no_std]
#![allow(incomplete_features, internal_features)]
#![feature(adt_const_params, unsized_const_params, pattern_types, pattern_type_macro)]
use core::{marker::ConstParamTy, pattern_type};
#[derive(PartialEq, Eq, ConstParamTy)] pub struct Point { x: i8, y: (bool,) }
#[derive(PartialEq, Eq, ConstParamTy)] pub enum Shape { Empty, Dot(Point, char) }
fn text<const S: &'static str>() {}
fn bytes<const B: &'static [u8]>() {}
fn pair<const P: (u8, [i16; 2])>() {}
fn shape<const S: Shape>() {}
fn of<T>() {}
pub fn run() {
    text::<"">();
    text::<"a\"'\\\n\u{1b}ö">();
    bytes::<{ &[1, 2, 1] }>();
    pair::<{ (1, [-2, 3]) }>();
    shape::<{ Shape::Empty }>();
    shape::<{ Shape::Dot(Point { x: -1, y: (true,) }, '\'') }>();
    of::<pattern_type!(u32 is 1..=9)>();
    of::<pattern_type!(i8 is ..=-1 | 1..)>();
}
