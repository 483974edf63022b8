//! What the general rules cannot work out about particular programs.

/// No pager may take the terminal, and the next input with it.
pub const ENVIRONMENT: &[(&str, &str)] = &[
    ("TERM", "xterm"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("PSQL_PAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", ""),
];

/// These describe the client's terminal, not ours.
pub const REMOVED_VARIABLES: &[&str] = &["COLUMNS", "LINES", "TMUX", "TERM_PROGRAM"];

pub struct KnownPrompt {
    /// `#` stands for a number.
    pub text: &'static str,
    /// Python's editors indent by themselves, so several lines go as one paste; and a block needs
    /// an empty line.
    pub is_python: bool,
    pub follows_blank_line: bool,
    /// Typed once, unseen.
    pub setup: &'static [&'static str],
    /// The same prompt, with the same number, asks for the rest of a statement.
    pub repeats_when_open: bool,
    pub runs_on: Option<RunsOn>,
}

/// A debugger that shows its prompt while its program runs.
pub struct RunsOn {
    /// The commands that set the program running.
    pub commands: &'static [&'static str],
    /// One of these is printed when it has stopped, or could not run.
    pub stop_signs: &'static [&'static str],
    /// It is running at the first prompt too.
    pub from_the_start: bool,
}

const fn known(text: &'static str) -> KnownPrompt {
    KnownPrompt {
        text,
        is_python: false,
        follows_blank_line: false,
        setup: &[],
        repeats_when_open: false,
        runs_on: None,
    }
}

/// gdb wraps and pages by itself.
const GDB_SETUP: &[&str] = &["set width 0", "set height 0"];

/// This editor redraws all lines of an input at each step, and does not say when it has finished.
pub const REDRAWN_PROMPT: &str = "irb(";

/// At this continuation prompt, a recent node draws the earlier lines again at each key.
pub const NODE_CONTINUATION: &str = "| ";

/// From Python 3.14, the editor at these takes an Enter that comes along with a paste as part of
/// it.
pub const SWALLOWS_ENTER: &[&str] = &[">>> ", "(Pdb) "];

const NODE_INSPECT: RunsOn = RunsOn {
    commands: &[
        "c", "cont", "n", "next", "s", "step", "o", "out", "r", "run", "restart",
    ],
    // The first marks the current line of a listing.
    stop_signs: &[
        "\n>",
        "\nUncaught",
        "Waiting for the debugger to disconnect",
    ],
    from_the_start: true,
};

const LLDB: RunsOn = RunsOn {
    commands: &[
        "r", "run", "c", "continue", "n", "next", "s", "step", "ni", "si", "finish",
    ],
    stop_signs: &["stop reason", "exited with", "error:"],
    from_the_start: false,
};

/// Continuation prompts that would pass for a question or a main prompt.
pub const CONTINUATIONS: &[&str] = &["foreach?", "while?", "if?", "else?", "switch?", "more>"];

/// At Ctrl-C, Erlang's shell and Elixir's show a menu from which no evaluation can be stopped.
pub const ERLANG: &str = "beam.smp";
pub const ERLANG_INTERRUPT: &[&str] = &["\x07", "i\r", "c\r"];

/// Recognised at first sight, even behind ssh.
pub const PROMPTS: &[KnownPrompt] = &[
    KnownPrompt {
        is_python: true,
        ..known(">>> ")
    },
    KnownPrompt {
        is_python: true,
        follows_blank_line: true,
        ..known("In [#]: ")
    },
    known("(Pdb) "),
    KnownPrompt {
        setup: GDB_SETUP,
        ..known("(gdb) ")
    },
    KnownPrompt {
        setup: GDB_SETUP,
        ..known("(rr) ")
    },
    KnownPrompt {
        runs_on: Some(NODE_INSPECT),
        ..known("debug> ")
    },
    KnownPrompt {
        runs_on: Some(LLDB),
        ..known("(lldb) ")
    },
    KnownPrompt {
        repeats_when_open: true,
        ..known("#> ")
    },
    known("sqlite> "),
    known("irb(main):#:#> "),
    known("irb(main):#> "),
];

/// Built-in pagers and first-run menus, and the keys that get past them.
pub const OBSTACLES: &[(&str, &str)] = &[
    (
        "--Type <RET> for more, q to quit, c to continue without paging--",
        "c",
    ),
    ("--- Type one of the keys in parentheses --- ", "q"),
];

/// Typed into a shell once, so that its prompts are marked and carry the exit status. `MARK` opens
/// a mark. The agent's commands stay out of the user's history, and `!` is an ordinary character,
/// as in a script. The redirections keep our commands out of `set -x`. bash's prompt goes wherever
/// its errors do, so after `exec 2>log` it has none, and the mark is sent on its own.
pub const SHELL_SETUPS: &[(&str, &str)] = &[
    (
        "bash",
        concat!(
            r#" unset HISTFILE; set +H; __repld() { if [ -t 9 ]; then "#,
            r#"PS1='\[\eMARK;(\a\]\$ \[\eMARK;'$__repld_status'\a\]' "#,
            r#"PS2='\[\eMARK;(\a\]> \[\eMARK;more\a\]'; "#,
            r#"else PS1= PS2=; printf '\eMARK;%s\a' $__repld_status >/dev/tty; fi; }; "#,
            r#"PROMPT_COMMAND=$'{ __repld_status=$?; } 2>/dev/null\n'"#,
            r#""$PROMPT_COMMAND"$'\n{ __repld; } 9>&2 2>/dev/null'; "#,
            r#"export -n PROMPT_COMMAND PS1 PS2"#,
        ),
    ),
    (
        "zsh",
        concat!(
            r" unset HISTFILE; unsetopt bang_hist prompt_sp prompt_cr correct correct_all; ",
            r"setopt interactive_comments; ",
            r"__repld() { { PS1=$'%{\eMARK;(\a%}%# %{\eMARK;%?\a%}' ",
            r"PS2=$'%{\eMARK;(\a%}> %{\eMARK;more\a%}' RPS1= } 2>/dev/null }; ",
            r"precmd_functions+=(__repld)",
        ),
    ),
];

/// Python 3.13's editor completes at a tab even in a paste, and so drops or expands it. This line
/// mends that, and leaves no name or history behind. Without that editor it does nothing.
pub const PASTED_TABS: (&str, &str) = (
    "python3.13",
    concat!(
        r#"exec("import sys\nif editor := sys.modules.get('_pyrepl.readline'):\n "#,
        r#"reader = editor._get_reader(); del reader.history[-1:]; "#,
        r#"complete = reader.commands['complete']; do = complete.do; complete.do = "#,
        r#"lambda it: reader.insert('\\t') if reader.in_bracketed_paste else do(it)", {})"#,
    ),
);

/// The program's name, if it was given options only: no script, and no `-c`.
pub fn interactive_name(pid: i32) -> Option<String> {
    let words = crate::processes::arguments(pid);
    let (program, arguments) = words.split_first()?;
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        if ["--rcfile", "--init-file", "-o", "-O"].contains(&argument.as_str()) {
            arguments.next();
        } else if !argument.starts_with(['-', '+']) {
            return None;
        }
    }
    Some(program.rsplit('/').next()?.trim_start_matches('-').into())
}
