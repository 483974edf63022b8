//! From what was typed to the command that a shell would run in the project's environment.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::{Error, Launch, python};

/// The interpreter's flags that take no value, and that leave it running one script or module.
const PLAIN_FLAGS: &str = "bBdEIOPqRsu";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// The program, and its arguments.
    words: Vec<String>,
    /// Where the script or `-m` is among them, if a template can run it.
    target: Option<usize>,
}

/// Splits a command line. One that needs a shell becomes a call of `sh`.
pub fn split(line: &str) -> Result<Vec<String>, shell_words::ParseError> {
    // A task has both streams already.
    let line = line.trim_end().trim_end_matches(" 2>&1");
    let words = shell_words::split(line)?;
    let mut quote = None;
    let mut is_escaped = false;
    let needs_shell = line.trim().chars().any(|character| {
        match (quote, character) {
            _ if std::mem::take(&mut is_escaped) => {}
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, _) => return "|&;<>$`*\n".contains(character),
            (Some(open), _) => return open == '"' && "$`".contains(character),
        }
        false
    });
    if needs_shell
        || words
            .iter()
            .any(|word| word == "~" || word.starts_with("~/"))
    {
        return Ok(vec!["sh".into(), "-c".into(), line.into()]);
    }
    Ok(words)
}

impl Resolved {
    /// Also puts the virtualenv in `launch`'s environment. This looks at the disk.
    pub fn find(given: &[String], interpreter: &Path, launch: &mut Launch) -> Result<Self, Error> {
        activate(interpreter, launch);
        if let Some(sandbox) = &mut launch.sandbox {
            sandbox.waits_for_input = false;
        }
        let count = given.iter().map_while(|word| assignment(word)).count();
        let (assignments, command) = given.split_at(count);
        let mut assigned = launch.clone();
        let variables = assignments.iter().filter_map(|word| assignment(word));
        assigned.environment.extend(variables);
        let mut found = Self::find_program(command, interpreter, &assigned)?;
        // They stay out of `launch`, whose variables decide what a sandbox lets be read.
        if count > 0 {
            let env = std::iter::once("/usr/bin/env".to_owned());
            found.words.splice(..0, env.chain(assignments.to_vec()));
            found.target = found.target.map(|target| target + count + 1);
        }
        Ok(found)
    }

    fn find_program(given: &[String], interpreter: &Path, launch: &Launch) -> Result<Self, Error> {
        let python = || interpreter.display().to_string();
        let (first, rest) = given.split_first().ok_or(Error::NoCommand)?;
        let (mut words, arguments) = match first.as_str() {
            "python" | "python3" => (vec![python()], rest),
            _ if first.starts_with('-') || first.ends_with(".py") => (vec![python()], given),
            _ => (program(first, interpreter, launch)?, rest),
        };
        words.extend_from_slice(arguments);
        if is_python(&words[0])
            && let Some(at) = words.iter().position(|word| is_joined_module(word))
            && after_flags(&words) == Some(at)
        {
            let module = words[at].split_off(2);
            words.insert(at + 1, module);
        }
        let target = is_python(&words[0]).then(|| target(&words, &launch.folder));
        Ok(Self {
            target: target.flatten(),
            words,
        })
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub fn can_be_warm(&self) -> bool {
        self.target.is_some()
    }

    /// The interpreter with its flags, and then what it is to run, if a template can run that.
    pub(super) fn halves(&self) -> Option<(&[String], &[String])> {
        Some(self.words.split_at(self.target?))
    }

    /// The script or module, and its own.
    pub(super) fn arguments(&self) -> &[String] {
        self.halves().unwrap_or_default().1
    }

    /// The script's name, or `-m` and the module's.
    pub(super) fn name(&self) -> String {
        match self.arguments() {
            [flag, module, ..] if flag == "-m" => format!("-m {module}"),
            [script, ..] => script.rsplit('/').next().unwrap_or_default().into(),
            [] => String::new(),
        }
    }

    /// All but the arguments of the script or module.
    pub(super) fn program(&self) -> Option<&[String]> {
        let target = self.target?;
        let length = if self.words[target] == "-m" { 2 } else { 1 };
        Some(&self.words[..target + length])
    }
}

/// As for a session, but the output is buffered as the caller has it.
fn activate(interpreter: &Path, launch: &mut Launch) {
    let mut active = launch.environment.clone();
    python::activate(interpreter, &mut active);
    if active.get("VIRTUAL_ENV") != launch.environment.get("VIRTUAL_ENV")
        || launch.find(Path::new("python"), "").ok().as_deref() != Some(interpreter)
    {
        active.retain(|name, _| name == "PATH" || name == "VIRTUAL_ENV");
        launch.environment.extend(active);
    }
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_part = |character: char| character.is_ascii_alphanumeric() || character == '_';
    (!name.is_empty() && name.chars().all(is_part)).then(|| (name.into(), value.into()))
}

/// A script of the environment comes with the interpreter that its first line names.
fn program(name: &str, interpreter: &Path, launch: &Launch) -> Result<Vec<String>, Error> {
    let beside = interpreter.with_file_name(name);
    let path = if !name.contains('/') && beside.is_file() {
        beside
    } else {
        let advice = ". Install it in the project's environment, or give `-m MODULE` or a script";
        launch.find(Path::new(name), advice)?
    };
    let mut words = python_of(&path, launch).unwrap_or_default();
    // A script sees its path as it was typed.
    let is_typed = name.contains('/') && !words.is_empty();
    words.push(if is_typed {
        name.into()
    } else {
        path.display().to_string()
    });
    Ok(words)
}

fn python_of(script: &Path, launch: &Launch) -> Option<Vec<String>> {
    let start = std::fs::File::open(script).ok()?.take(1024);
    let mut lines = BufReader::new(start).lines();
    let first = lines.next()?.ok()?;
    let mut words = shell_words::split(first.strip_prefix("#!")?).ok()?;
    if words == ["/bin/sh"] {
        // Installers write this where the interpreter's path is long, or has a space.
        let second = lines.next()?.ok()?;
        words = shell_words::split(second.strip_prefix("'''exec' ")?).ok()?;
        words.truncate(1);
    } else if words.len() == 2 && words[0] == "/usr/bin/env" {
        let found = launch.find(Path::new(&words[1]), "").ok()?;
        words = vec![found.display().to_string()];
    }
    let python = words.first()?;
    (is_python(python) && Path::new(python).is_file()).then_some(words)
}

fn is_python(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or_default();
    let version = name.strip_prefix("python");
    version.is_some_and(|version| version.chars().all(|part| "0123456789.t".contains(part)))
}

fn is_joined_module(word: &str) -> bool {
    word.len() > 2 && word.starts_with("-m")
}

/// The place of the first word that is not one of the flags that a template can take.
fn after_flags(words: &[String]) -> Option<usize> {
    let mut at = 1;
    loop {
        match words.get(at)?.strip_prefix('-') {
            Some("W" | "X") => at += 2,
            Some(flags) if flags.starts_with(['W', 'X']) => at += 1,
            Some(flags) if !flags.is_empty() && flags.chars().all(|f| PLAIN_FLAGS.contains(f)) => {
                at += 1;
            }
            _ => return Some(at),
        }
    }
}

fn target(words: &[String], folder: &Path) -> Option<usize> {
    let at = after_flags(words)?;
    // These report on the imports themselves.
    if words[..at].iter().any(|word| word.contains("importtime")) {
        return None;
    }
    let can_run = match words[at].as_str() {
        "-m" => words.len() > at + 1,
        flag if flag.starts_with('-') => false,
        script => is_source(folder.join(script)),
    };
    can_run.then_some(at)
}

/// Python also runs folders, archives and bytecode.
fn is_source(script: PathBuf) -> bool {
    let mut start = Vec::new();
    script.is_file()
        && std::fs::File::open(script)
            .and_then(|file| file.take(512).read_to_end(&mut start))
            .is_ok_and(|_| !start.contains(&0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unquoted_shell_syntax_needs_a_shell() {
        let line = r#"pytest -k 'a | b' "x > y" t.py::test[1] \*"#;
        let words = ["pytest", "-k", "a | b", "x > y", "t.py::test[1]", "*"];
        assert_eq!(split(line).unwrap(), words);
        assert_eq!(split("pytest 2>&1").unwrap(), ["pytest"]);
        for line in ["pytest|tail", "pytest t_*.py", "pytest \"$X\"", "a >&2"] {
            assert_eq!(split(line).unwrap(), ["sh", "-c", line]);
        }
    }

    #[test]
    fn a_template_takes_only_a_script_or_a_module() {
        let target_of = |line| target(&split(line).unwrap(), Path::new("/"));
        assert_eq!(
            target_of("python -W error -uB -Xdev -m pytest -c x"),
            Some(5)
        );
        for line in [
            "python",
            "python -c 1",
            "python -i -m a",
            "python -m",
            "python tmp",
        ] {
            assert_eq!(target_of(line), None, "{line}");
        }
    }
}
