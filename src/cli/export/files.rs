//! Which later code could read a file that unrepeatable code had changed.
//!
//! It goes by the names of calls, which are alike in Python and R, and in doubt a call reads.

use std::sync::LazyLock;

use regex::Regex;

static CALL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w.]+\(").expect("it is valid"));
/// A call's first argument, if that is a plain text.
static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^\s*["']([^"'{]*)["']\s*[,)]"#).expect("it is valid"));
/// The arguments with which `open` only writes.
static WRITING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^([^,()]*,)?\s*(mode\s*=\s*)?["'][wax][bt]?["']"#).expect("it is valid")
});
static READING: LazyLock<Regex> = LazyLock::new(|| {
    let parts = "open|read|load|scan|connect|glob|walk|exists|listdir|iterdir|getsize|getmtime|\
                 dataset|fromtxt|fromfile|_file|file$|files$|file[.](info|size|copy)|copy2|\
                 copytree|shell|system|source|sql|check_output|memmap";
    Regex::new(&format!(r"(?i){parts}|\b(stat|run|call|dir|parse)$")).expect("it is valid")
});
/// These take a text or a file that is already open, or have such a word in them by chance.
static NOT_READING: LazyLock<Regex> = LazyLock::new(|| {
    let methods = r"[.](read|readline|readlines|reader|DictReader|loads)$";
    Regex::new(&format!(r"{methods}|Thread|asyncio[.]run$")).expect("it is valid")
});
/// A line at the top level that writes a file anew.
static OVERWRITING: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r#"(with |\w+ = )?open\([^,]*,\s*["']w"#;
    let saving = r"[\w.]*(to_\w+|save\w*|write[._]\w+|writeLines)\(";
    Regex::new(&format!("^({opening}|{saving})")).expect("it is valid")
});
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*([\w.]+)\s*(=|<-)").expect("it is valid"));

/// A cell that runs after the file was changed.
pub struct Reader {
    /// With that of the functions which it may call.
    pub code: String,
    /// It may run the project's modules, which could read any file.
    pub runs_modules: bool,
}

impl Reader {
    pub fn could_read_any(&self) -> bool {
        self.runs_modules || lines_of(self).flat_map(reads_in).next().is_some()
    }
}

pub struct File<'a> {
    path: &'a str,
    /// Its last name, and the variables to which any cell has given a text with that in it.
    names: Vec<&'a str>,
}

impl<'a> File<'a> {
    pub fn new(path: &'a str, cells: impl Iterator<Item = &'a str>) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let lines = cells.flat_map(str::lines);
        let naming = lines.filter(|line| line.contains(name) && reads_in(line).next().is_none());
        let variables = naming.filter_map(|line| Some(ASSIGNMENT.captures(line)?.get(1)?.as_str()));
        let names = variables.chain([name]).collect();
        Self { path, names }
    }

    pub fn could_be_read_by(&self, reader: &Reader) -> bool {
        self.could_be_read_by_modules(reader)
            || lines_of(reader).any(|line| self.could_be_read_in(line))
    }

    /// Before one of them has written it anew.
    pub fn could_be_read_as_left(&self, readers: &[Reader]) -> bool {
        for reader in readers {
            for line in lines_of(reader) {
                if self.is_overwritten_in(line) {
                    return self.could_be_read_by_modules(reader);
                } else if self.could_be_read_in(line) {
                    return true;
                }
            }
            if self.could_be_read_by_modules(reader) {
                return true;
            }
        }
        false
    }

    /// Modules write logs all the time, and do not read them.
    fn could_be_read_by_modules(&self, reader: &Reader) -> bool {
        reader.runs_modules && !self.path.ends_with(".log")
    }

    fn could_be_read_in(&self, line: &str) -> bool {
        let is_named = !self.is_folder() && self.names.iter().any(|name| has_word(line, name));
        (is_named && !calls_in(line).any(opens_to_write))
            || reads_in(line).any(|text| text.is_none_or(|text| self.may_be(text)))
    }

    /// A pattern, a command or a folder may stand for it too.
    fn may_be(&self, text: &str) -> bool {
        let name = text.trim_end_matches('/').rsplit('/').next().unwrap_or("");
        self.is_folder()
            || text.contains(['*', '?', ' '])
            || name.trim_matches('.').is_empty()
            || self.path.contains(name)
    }

    fn is_folder(&self) -> bool {
        self.path.ends_with('/')
    }

    fn is_overwritten_in(&self, line: &str) -> bool {
        let is_named = |quote| line.contains(&format!("{quote}{}{quote}", self.path));
        OVERWRITING.is_match(line)
            && ['"', '\''].into_iter().any(is_named)
            && !["mode", "append"].iter().any(|word| line.contains(word))
            && reads_in(line).next().is_none()
    }
}

/// Each call's name, and the rest of the line from its arguments on.
fn calls_in(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let calls = CALL.find_iter(line);
    calls.map(|call| (call.as_str().trim_end_matches('('), &line[call.end()..]))
}

fn opens_to_write((name, arguments): (&str, &str)) -> bool {
    name.ends_with("open") && WRITING.is_match(arguments)
}

/// For each call that reads, the text that says what, if it has a plain one.
fn reads_in(line: &str) -> impl Iterator<Item = Option<&str>> {
    let is_reading = |&(name, arguments): &(&str, &str)| {
        READING.is_match(name) && !NOT_READING.is_match(name) && !opens_to_write((name, arguments))
    };
    let calls = calls_in(line).filter(is_reading);
    calls.map(|(_, arguments)| Some(PATH.captures(arguments)?.get(1)?.as_str()))
}

fn lines_of(reader: &Reader) -> impl Iterator<Item = &str> {
    let lines = reader.code.lines();
    lines.filter(|line| !line.trim_start().starts_with('#'))
}

fn has_word(line: &str, word: &str) -> bool {
    let is_of_word = |sign: char| sign.is_alphanumeric() || sign == '_';
    line.match_indices(word).any(|(start, _)| {
        !line[..start].ends_with(is_of_word) && !line[start + word.len()..].starts_with(is_of_word)
    })
}
