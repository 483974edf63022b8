//! Signs that processes are at work on a file.

use crate::processes::Process;

#[derive(Clone, Copy, Default)]
pub struct Activity {
    pub is_running: bool,
    /// A regular file is open for writing.
    pub has_file_open: bool,
    /// To anything at all, so far.
    pub bytes_written: u64,
    /// Changes whenever a process runs that has a file open for writing, other than a log.
    pub turns_of_writers: u64,
}

impl Activity {
    pub fn of(processes: &[Process]) -> Self {
        let mut activity = Self::default();
        for process in processes {
            activity.is_running |= process.is_running;
            activity.add_files_of(process.pid);
        }
        activity
    }

    /// A process that has gone, or that is another user's, adds nothing.
    #[cfg(target_os = "linux")]
    fn add_files_of(&mut self, pid: i32) {
        let Ok(process) = procfs::process::Process::new(pid) else {
            return;
        };
        self.bytes_written += process.io().map_or(0, |io| io.wchar);
        let files = files_open_for_writing(pid);
        self.has_file_open |= !files.is_empty();
        if files.iter().any(|file| !file.is_log) {
            let ticks = process.stat().map_or(0, |stat| stat.utime + stat.stime);
            let status = process.status().ok();
            let wakings = status.and_then(|status| status.voluntary_ctxt_switches);
            self.turns_of_writers += ticks + wakings.unwrap_or(0);
        }
    }

    /// Files cannot be seen here, so any process that is running is taken to be writing one.
    #[cfg(not(target_os = "linux"))]
    fn add_files_of(&mut self, pid: i32) {
        if let Some(process) = crate::processes::find(pid).filter(|process| process.is_running) {
            self.turns_of_writers += 1 + process.page_faults;
        }
    }
}

#[cfg(target_os = "linux")]
struct OpenFile {
    /// It is appended to, or is the process's standard output or error.
    is_log: bool,
}

#[cfg(target_os = "linux")]
fn files_open_for_writing(pid: i32) -> Vec<OpenFile> {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    let describe = |entry: fs::DirEntry| {
        let file = fs::metadata(entry.path()).ok()?;
        // One without a name is scratch space, which no one will miss.
        if !file.is_file() || file.nlink() == 0 {
            return None;
        }
        let descriptor: i32 = entry.file_name().to_str()?.parse().ok()?;
        let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{descriptor}")).ok()?;
        let flags = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
        let flags = i32::from_str_radix(flags.trim(), 8).ok()?;
        (flags & libc::O_ACCMODE != libc::O_RDONLY).then_some(OpenFile {
            is_log: flags & libc::O_APPEND != 0 || descriptor <= 2,
        })
    };
    let Ok(entries) = fs::read_dir(format!("/proc/{pid}/fd")) else {
        return Vec::new();
    };
    entries.flatten().filter_map(describe).collect()
}
