//! Seeded damage to valid input. Noise stops at a parser's first check; this gets past it.

/// Where arithmetic overflows, a table ends or a unit has no meaning.
const NUMBERS: &str = "0 1 -1 7 8 9 63 64 255 256 65535 65536 2147483648 4294967295 4294967296 \
                       9223372036854775807 18446744073709551615 99999999999999999999999 1e308 1e-320 0.5 NaN inf 0x";
const WORDS: [&str; 18] = [
    "\x1b]0;x\x07\x1b[2J",
    "\\u001b[2J",
    "\u{9b}2J",
    "é",
    "界界界",
    "\u{202e}",
    "\0",
    "\n",
    "\r",
    " ",
    "\"",
    "-",
    ",",
    ":",
    "(",
    "[",
    "/",
    "..",
];

pub struct Dice(pub u64);

impl Dice {
    /// SplitMix64, reduced to `0..sides`.
    pub fn roll(&mut self, sides: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % sides.max(1)
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.roll(items.len())]
    }

    /// One to three strokes.
    pub fn damage(&mut self, valid: &[u8]) -> Vec<u8> {
        let mut bytes = valid.to_vec();
        for _ in 0..=self.roll(3) {
            let at = self.roll(bytes.len());
            let (place, with) = self.stroke(&bytes, at);
            bytes.splice(place, with);
        }
        bytes
    }

    fn stroke(&mut self, bytes: &[u8], at: usize) -> (std::ops::Range<usize>, Vec<u8>) {
        let up_to = |length: usize| at..bytes.len().min(at + length);
        let next = |from: usize, wanted: fn(&u8) -> bool| {
            bytes[from..].iter().position(wanted).map_or(bytes.len(), |offset| from + offset)
        };
        let line = next(at, |byte| *byte == b'\n');
        let line = line..next(bytes.len().min(line + 1), |byte| *byte == b'\n');
        match self.roll(12) {
            0 => (up_to(1), vec![bytes.get(at).unwrap_or(&0) ^ 1 << self.roll(8)]),
            1 => {
                let place = up_to(1 << self.roll(4));
                (place.clone(), vec![*self.pick(&[0, 0x7f, 0x80, 0xff]); place.len()])
            }
            2 => (at..bytes.len(), Vec::new()),
            3 => (up_to(1 + self.roll(16)), Vec::new()),
            4 => (line, Vec::new()),
            5 => (line.clone(), bytes[line].repeat(2)),
            6 | 7 => (at..at, self.pick(&WORDS).as_bytes().to_vec()),
            _ => {
                let start = next(at, u8::is_ascii_digit);
                let numbers: Vec<_> = NUMBERS.split_whitespace().collect();
                (start..next(start, |byte| !byte.is_ascii_digit()), self.pick(&numbers).as_bytes().to_vec())
            }
        }
    }
}

/// The seeds of a test: the first `usual`, or what `FUZZ=FROM..UNTIL` names.
pub fn seeds(usual: u64) -> impl Iterator<Item = u64> {
    let named = std::env::var("FUZZ").ok().map(|range| {
        let (from, until) = range.split_once("..").expect("FUZZ is FROM..UNTIL");
        from.parse().unwrap()..until.parse().unwrap()
    });
    // A failing test shows its output, whose last line is then the seed.
    named.unwrap_or(0..usual).inspect(|seed| println!("seed {seed}"))
}
