//! Where an escape sequence ends, and what is left of output without them.

/// A longer sequence is none that we act on.
const LONGEST: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole(usize),
    /// Its rest has yet to come.
    Partial,
    Broken,
}

/// `bytes` begin with ESC.
pub fn extent(bytes: &[u8]) -> Extent {
    let bytes = &bytes[..bytes.len().min(LONGEST)];
    let found = match bytes.get(1) {
        None => None,
        Some(b'[') => end_of_command(bytes, 2, b' '..=b'?'),
        Some(b']' | b'P') => end_of_string(bytes),
        Some(_) => end_of_command(bytes, 1, b' '..=b'/'),
    };
    match found {
        None if bytes.len() < LONGEST => Extent::Partial,
        found => found.unwrap_or(Extent::Broken),
    }
}

fn end_of_command(
    bytes: &[u8],
    from: usize,
    inner: std::ops::RangeInclusive<u8>,
) -> Option<Extent> {
    let last = from
        + bytes[from..]
            .iter()
            .position(|byte| !inner.contains(byte))?;
    Some(if bytes[last].is_ascii_graphic() {
        Extent::Whole(last + 1)
    } else {
        Extent::Broken
    })
}

fn end_of_string(bytes: &[u8]) -> Option<Extent> {
    let last = 2 + memchr::memchr3(0x07, 0x1b, b'\n', &bytes[2..])?;
    Some(match bytes[last] {
        0x07 => Extent::Whole(last + 1),
        0x1b if *bytes.get(last + 1)? == b'\\' => Extent::Whole(last + 2),
        _ => Extent::Broken,
    })
}

/// The bytes outside escape sequences, with their places.
pub fn outside(bytes: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut place = 0;
    std::iter::from_fn(move || {
        while *bytes.get(place)? == 0x1b {
            place += match extent(&bytes[place..]) {
                Extent::Whole(length) => length,
                Extent::Partial => return None,
                Extent::Broken => 1,
            };
        }
        place += 1;
        Some((place - 1, bytes[place - 1]))
    })
}

/// Printable ASCII outside escape sequences, with its places.
pub fn visible(bytes: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    outside(bytes).filter(|(_, byte)| byte.is_ascii_graphic())
}

/// Where `bytes` have shown all of `wanted`, in order, whatever else they show in between.
pub fn end_of_match(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    let mut shown = visible(bytes);
    wanted.iter().try_fold(0, |_, wanted| {
        let (place, _) = shown.find(|(_, byte)| byte == wanted)?;
        Some(place)
    })
}

/// The letters that name the CSI commands in `bytes`, such as `m` for a colour.
pub fn commands(bytes: &[u8]) -> impl Iterator<Item = u8> {
    memchr::memmem::find_iter(bytes, b"\x1b[").filter_map(|start| match extent(&bytes[start..]) {
        Extent::Whole(length) => Some(bytes[start + length - 1]),
        _ => None,
    })
}
