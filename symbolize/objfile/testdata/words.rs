use std::collections::{BTreeMap, HashMap};

fn main() {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for word in std::env::args().flat_map(|text: String| text.split(' ').map(str::to_lowercase).collect::<Vec<String>>()) {
        *counts.entry(word).or_default() += 1;
    }
    let ranked: BTreeMap<usize, String> = counts.into_iter().map(|(word, n): (String, usize)| (n, word)).collect();
    println!("{:?}", ranked.iter().rev().take(3).collect::<Vec<(&usize, &String)>>());
}
