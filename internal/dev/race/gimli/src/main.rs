//! `gimli-runner FILE ADDRESSES` does with the addr2line crate what runner.go
//! does with symkit, and prints the same JSON.
use addr2line::{gimli::Reader, object, Context};
use std::{env, error::Error, fs, hint, process, time::Instant};

/// Visits the name and place of every frame, and returns how many there were.
fn visit<R: Reader>(context: &Context<R>, addresses: &[u64]) -> usize {
    let mut count: usize = 0;
    for address in addresses {
        if let Ok(mut stack) = context.find_frames(*address) {
            while let Ok(Some(frame)) = stack.next() {
                hint::black_box((&frame.function, &frame.location));
                count += 1;
            }
        }
    }
    count
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, binary, list]: [String; 3] = env::args()
        .collect::<Vec<String>>()
        .try_into()
        .map_err(|_| "usage: gimli-runner FILE ADDRESSES")?;
    let addresses: Vec<u64> = fs::read_to_string(list)?
        .split_whitespace()
        .map(|word| u64::from_str_radix(&word[2..], 16))
        .collect::<Result<_, _>>()?;

    let clock = Instant::now();
    // Safe as long as nobody changes the file during the run.
    let bytes = unsafe { memmap2::Mmap::map(&fs::File::open(binary)?)? };
    let context = Context::new(&object::File::parse(&bytes[..])?)?;
    visit(&context, &addresses[..1]);
    let first: u128 = clock.elapsed().as_nanos();
    let frames: usize = visit(&context, &addresses);
    let all: u128 = clock.elapsed().as_nanos();
    let mut pass: u128 = u128::MAX;
    for _ in 0..3 {
        let clock = Instant::now();
        visit(&context, &addresses);
        pass = pass.min(clock.elapsed().as_nanos());
    }
    println!("{{\"First\":{first},\"All\":{all},\"Pass\":{pass},\"Frames\":{frames}}}");
    process::exit(0) // without freeing, as the other side does
}
