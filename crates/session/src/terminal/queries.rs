//! The questions that a program can put to an xterm, and our answers. A program that gets none
//! waits, often for seconds, and takes whatever is typed meanwhile for the answer.

/// The width and height of a cell, in pixels.
const CELL: (u16, u16) = (8, 16);
/// xterm's first 16 colours.
const PALETTE: [u32; 16] = [
    0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5, 0x7f7f7f,
    0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
];

#[derive(Debug, PartialEq)]
pub enum Query {
    /// With its answer, which does not depend on the screen.
    Fixed(String),
    Cursor {
        is_private: bool,
    },
    Mode {
        number: u16,
        is_private: bool,
    },
    /// Of the window or the screen, by the number of the request.
    Size(u16),
    Margins,
    TabStops,
}

impl Query {
    /// `sequence` is one whole escape sequence.
    pub fn parse(sequence: &[u8]) -> Option<Self> {
        let text = str::from_utf8(&sequence[1..]).ok()?;
        match text.split_at_checked(1)? {
            ("[", command) => Self::of_command(command),
            ("]", string) => colours(string).map(Self::Fixed),
            ("P", string) => Self::of_setting(string.strip_suffix("\x1b\\")?),
            ("Z", "") => Self::of_command("c"),
            _ => None,
        }
    }

    fn of_command(command: &str) -> Option<Self> {
        if let Some(answer) = constant_answer(command) {
            return Some(Self::Fixed(answer.into()));
        }
        let is_private = command.starts_with('?');
        let bare = command.trim_start_matches('?');
        let digits = bare.split(|c: char| !c.is_ascii_digit()).next()?;
        let number = || digits.parse().unwrap_or(0);
        Some(match bare {
            "6n" => Self::Cursor { is_private },
            "14t" | "14;2t" | "15t" | "16t" | "18t" | "19t" => Self::Size(number()),
            "2$w" => Self::TabStops,
            _ if bare.ends_with("$p") => Self::Mode {
                number: number(),
                is_private,
            },
            // Sixel graphics, changes to keys' codes, checksums and cells' styles: we have none.
            _ if is_private && bare.ends_with('S') => Self::Fixed(format!("\x1b[?{digits};3;0S")),
            _ if is_private && bare.ends_with('m') => Self::Fixed(format!("\x1b[>{digits};0m")),
            _ if bare.ends_with("*y") => Self::Fixed(format!("\x1bP{digits}!~0000\x1b\\")),
            _ if bare.ends_with("#|") => Self::Fixed("\x1b[0m".into()),
            _ => return None,
        })
    }

    fn of_setting(string: &str) -> Option<Self> {
        let answer = match string.split_at_checked(2)? {
            ("$q", "r") => return Some(Self::Margins),
            ("$q", "m") => "\x1bP1$r0m\x1b\\",
            ("$q", " q") => "\x1bP1$r2 q\x1b\\",
            ("$q", _) => "\x1bP0$r\x1b\\",
            // No entry of terminfo is known beyond those of TERM.
            ("+q", _) => "\x1bP0+r\x1b\\",
            _ => return None,
        };
        Some(Self::Fixed(answer.into()))
    }

    pub fn answer(self, screen: &vt100::Screen) -> String {
        let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
        let private = |is_private| if is_private { "?" } else { "" };
        match self {
            Self::Fixed(answer) => answer,
            Self::Cursor { is_private } => {
                let (row, column) = screen.cursor_position();
                let column = columns.min(column + 1);
                format!("\x1b[{}{};{column}R", private(is_private), row + 1)
            }
            Self::Mode { number, is_private } => {
                let state = match mode(screen, number).filter(|_| is_private) {
                    None => 0,
                    Some(true) => 1,
                    Some(false) => 2,
                };
                format!("\x1b[{}{number};{state}$y", private(is_private))
            }
            Self::Size(request) => {
                let (height, width) = match request {
                    14 | 15 => (rows * CELL.1, columns * CELL.0),
                    16 => (CELL.1, CELL.0),
                    _ => (rows, columns),
                };
                format!("\x1b[{};{height};{width}t", request - 10)
            }
            Self::Margins => format!("\x1bP1$r1;{rows}r\x1b\\"),
            Self::TabStops => {
                let stops: Vec<_> = (1..=columns).step_by(8).map(|it| it.to_string()).collect();
                format!("\x1bP2$u{}\x1b\\", stops.join("/"))
            }
        }
    }
}

fn constant_answer(command: &str) -> Option<&'static str> {
    Some(match command {
        "c" | "0c" => "\x1b[?1;2c",
        // An early version, of which programs expect no extensions.
        ">c" | ">0c" => "\x1b[>0;95;0c",
        "=c" | "=0c" => "\x1bP!|00000000\x1b\\",
        ">q" | ">0q" => "\x1bP>|repld\x1b\\",
        // All is well, and there is no printer, locator, macro or second session.
        "5n" => "\x1b[0n",
        "?5n" => "\x1b[?0n",
        "?15n" => "\x1b[?13n",
        "?25n" => "\x1b[?21n",
        "?26n" => "\x1b[?27;1;0;0n",
        "?53n" | "?55n" => "\x1b[?53n",
        "?56n" => "\x1b[?57;0n",
        "?62n" => "\x1b[0*{",
        "?63n" => "\x1bP0!~0000\x1b\\",
        "?75n" => "\x1b[?70n",
        "?85n" => "\x1b[?83n",
        // The serial line, the character sets and the stack of palettes.
        "x" | "0x" => "\x1b[2;1;1;128;128;1;0x",
        "1x" => "\x1b[3;1;1;128;128;1;0x",
        "1$w" => "\x1bP1$u1;1;1;@;@;@;0;2;O;BBBB\x1b\\",
        "#R" => "\x1b[?0;0#Q",
        // The window is open, in the corner, and has no title.
        "11t" => "\x1b[1t",
        "13t" | "13;2t" => "\x1b[3;0;0t",
        "20t" => "\x1b]L\x1b\\",
        "21t" => "\x1b]l\x1b\\",
        _ => return None,
    })
}

/// One string may ask for several colours, each with a `?`, and each gets an answer of its own.
fn colours(string: &str) -> Option<String> {
    let end = if string.ends_with('\x07') {
        "\x07"
    } else {
        "\x1b\\"
    };
    let (kind, rest) = string.strip_suffix(end)?.split_once(';')?;
    let fields: Vec<&str> = rest.split(';').collect();
    let mut answers = String::new();
    match kind.parse().ok()? {
        // The palette, and the colours of bold text and the like, by index.
        4 | 5 => {
            for [index, _] in fields.as_chunks().0.iter().filter(|[_, it]| *it == "?") {
                answers += &format!("\x1b]{kind};{index};{}{end}", rgb(index.parse().ok()?));
            }
        }
        // The foreground, the background and the like, in their order.
        first @ 10..=19 => {
            for (number, _) in (first..=19).zip(fields).filter(|(_, it)| *it == "?") {
                let is_background = [11, 14, 16, 19].contains(&number);
                let colour = rgb(if is_background { 0 } else { 7 });
                answers += &format!("\x1b]{number};{colour}{end}");
            }
        }
        _ => {}
    }
    (!answers.is_empty()).then_some(answers)
}

/// Whether that private mode is set. `None` if we do not have it.
fn mode(screen: &vt100::Screen, number: u16) -> Option<bool> {
    match number {
        1 => Some(screen.application_cursor()),
        7 => Some(true),
        25 => Some(!screen.hide_cursor()),
        47 | 1047 | 1049 => Some(screen.alternate_screen()),
        2004 => Some(screen.bracketed_paste()),
        _ => None,
    }
}

/// After the first 16 colours come a cube of 6 by 6 by 6, and 24 greys.
fn rgb(index: u8) -> String {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let [_, red, green, blue] = match index {
        0..16 => PALETTE[usize::from(index)].to_be_bytes(),
        16..232 => [0, (index - 16) / 36, (index - 16) / 6 % 6, (index - 16) % 6].map(level),
        _ => [8 + 10 * (index - 232); 4],
    };
    format!("rgb:{red:02x}{red:02x}/{green:02x}{green:02x}/{blue:02x}{blue:02x}")
}
