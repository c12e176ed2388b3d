//! `peer cold|warm FILE ADDRESSES` does with the addr2line crate what runner.go
//! does with symkit, and prints the same JSON.
//!
//! The crate is the copy that comes with rustc. Only the sections that lookups need
//! are inflated, with libdeflate, so that gimli is raced at its best.
#![feature(rustc_private)]
extern crate addr2line;
extern crate libc;
extern crate object;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::read::elf::{FileHeader, SectionHeader};
use std::{env, ffi::c_void, fs, hint::black_box, os::fd::AsRawFd, process, ptr, slice, time::Instant};

type Bytes = EndianSlice<'static, LittleEndian>;

#[link(name = "deflate")]
unsafe extern "C" {
    fn libdeflate_alloc_decompressor() -> *mut c_void;
    fn libdeflate_zlib_decompress(state: *mut c_void, from: *const u8, len: usize, to: *mut u8, room: usize, got: *mut usize) -> i32;
}

fn map(path: &str) -> &'static [u8] {
    let file = fs::File::open(path).expect("cannot open the file");
    let size = file.metadata().unwrap().len() as usize;
    // Safe as long as nobody changes the file during the run.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), size, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0);
        assert!(start != libc::MAP_FAILED, "cannot map the file");
        slice::from_raw_parts(start.cast(), size)
    }
}

/// The section starts with an Elf64_Chdr, whose second word is the inflated size.
fn inflate(section: &[u8]) -> &'static [u8] {
    let (header, stream) = section.split_at(24);
    let out = vec![0; u64::from_le_bytes(header[8..16].try_into().unwrap()) as usize].leak();
    let status = unsafe {
        libdeflate_zlib_decompress(libdeflate_alloc_decompressor(), stream.as_ptr(), stream.len(), out.as_mut_ptr(), out.len(), ptr::null_mut())
    };
    assert!(status == 0, "a section is compressed, but not with zlib");
    out
}

fn load(data: &'static [u8]) -> Dwarf<Bytes> {
    use SectionId::*;
    let needed = [
        DebugAbbrev, DebugAddr, DebugAranges, DebugInfo, DebugLine, DebugLineStr, DebugRanges, DebugRngLists, DebugStr, DebugStrOffsets,
    ];
    let endian = object::LittleEndian;
    let header = object::elf::FileHeader64::<object::LittleEndian>::parse(data).expect("not a 64-bit little-endian ELF file");
    let sections = header.sections(endian, data).expect("bad section headers");
    Dwarf::load(|id| {
        let bytes = match sections.section_by_name(endian, id.name().as_bytes()).filter(|_| needed.contains(&id)) {
            None => &[],
            Some((_, s)) if s.sh_flags(endian) & u64::from(object::elf::SHF_COMPRESSED) != 0 => inflate(s.data(endian, data)?),
            Some((_, s)) => s.data(endian, data)?,
        };
        Ok::<_, object::Error>(EndianSlice::new(bytes, LittleEndian))
    })
    .expect("bad section")
}

/// Visits the name and place of every frame, and returns how many have a line.
fn visit(context: &addr2line::Context<Bytes>, addresses: &[u64]) -> usize {
    let mut count = 0;
    for &address in addresses {
        let Ok(mut frames) = context.find_frames(address).skip_all_loads() else { continue };
        while let Ok(Some(frame)) = frames.next() {
            black_box(frame.function.as_ref().map(|f| f.name));
            let place = black_box(frame.location.as_ref().map(|l| (l.file, l.line)));
            count += usize::from(matches!(place, Some((_, Some(1..)))));
        }
    }
    count
}

fn main() {
    let [_, mode, path, list]: [String; 4] = env::args().collect::<Vec<_>>().try_into().expect("usage: peer cold|warm FILE ADDRESSES");
    let addresses: Vec<u64> = fs::read_to_string(list)
        .expect("cannot read the addresses")
        .lines()
        .map(|line| u64::from_str_radix(&line[2..], 16).expect("bad address"))
        .collect();

    let clock = Instant::now();
    let context = addr2line::Context::from_dwarf(load(map(&path))).expect("bad DWARF");
    visit(&context, &addresses[..1]);
    let first = clock.elapsed().as_nanos();
    let frames = visit(&context, &addresses);
    let all = clock.elapsed().as_nanos();
    let time_pass = |_| {
        let clock = Instant::now();
        visit(&context, &addresses);
        clock.elapsed().as_nanos()
    };
    let pass = if mode == "warm" { (0..3).map(time_pass).min().unwrap() } else { 0 };
    println!(r#"{{"First":{first},"All":{all},"Pass":{pass},"Frames":{frames}}}"#);
    process::exit(0) // without freeing, as the other side does
}
