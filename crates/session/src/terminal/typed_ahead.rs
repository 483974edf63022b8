//! The answer to a guessed question may be read only at the next main prompt. This takes that
//! prompt out of the output, with the second echo that a line editor gives.

const MAX_LINE: usize = 32 << 10;

pub struct TypedAhead {
    prompt: String,
    input: String,
    /// The output since the last newline.
    line: Vec<u8>,
}

impl TypedAhead {
    pub fn new(prompt: &str, input: &str) -> Self {
        Self {
            prompt: prompt.into(),
            input: input.trim().into(),
            line: Vec::new(),
        }
    }

    /// Looks at `output` from `start`, and returns whether the prompt has now passed. The line's
    /// beginning may have been reported already, so it is drawn again rather than cut.
    pub fn remove_prompt(&mut self, output: &mut Vec<u8>, mut start: usize) -> bool {
        while let Some(end) = memchr::memchr(b'\n', &output[start..]).map(|length| start + length) {
            self.line.extend_from_slice(&output[start..end]);
            let line = repld_output::clean(&std::mem::take(&mut self.line));
            let kept = match line.split_once(&self.prompt) {
                Some((before, after)) if after.trim() == self.input => {
                    Some(format!("{before}\x1b[2J"))
                }
                Some(("", after)) => Some(format!("{after}\n")),
                _ => None,
            };
            if let Some(kept) = kept {
                output.splice(end..=end, format!("\r\x1b[K{kept}").into_bytes());
                return true;
            }
            start = end + 1;
        }
        if self.line.len() < MAX_LINE {
            self.line.extend_from_slice(&output[start..]);
        }
        false
    }
}
