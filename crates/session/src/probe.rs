//! Asks a program one question, under the same confinement as a session of it would have.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::socket::Writer;
use crate::tree::Tree;
use crate::{Error, Exit, Launch};

pub struct Answer {
    pub exit: Exit,
    pub output: String,
    pub errors: String,
}

impl Answer {
    pub fn is_success(&self) -> bool {
        matches!(self.exit, Exit::Status(status) if status.success())
    }
}

impl Launch {
    /// Runs a command that needs no input to its end, and ends whatever it leaves.
    pub async fn probe(&self, command: &[OsString]) -> Result<Answer, Error> {
        let (output, output_end) = io::pipe()?;
        let (errors, errors_end) = io::pipe()?;
        let input = File::open("/dev/null")?;
        let descriptors = vec![input.into(), output_end.into(), errors_end.into()];
        let mut tree = Tree::spawn(command, self, descriptors)?;
        let ending = async {
            let exit = tree.ending().await;
            tree.kill().await;
            exit
        };
        let (exit, output, errors) = tokio::join!(ending, read_all(output), read_all(errors));
        Ok(Answer {
            exit,
            output: output?,
            errors: errors?,
        })
    }

    /// As [`probe`](Self::probe), for a command that reads `input`. Both its streams are in the
    /// answer's `output`, in order. After `patience` it is [stopped](Exit::Stopped).
    pub async fn probe_with_input(
        &self,
        command: &[OsString],
        input: Vec<u8>,
        patience: Duration,
    ) -> Result<Answer, Error> {
        let (output, output_end) = io::pipe()?;
        let (input_end, feed) = io::pipe()?;
        let descriptors = vec![
            input_end.into(),
            output_end.try_clone()?.into(),
            output_end.into(),
        ];
        let mut tree = Tree::spawn(command, self, descriptors)?;
        Writer::new(feed.into())?.send_bytes(input);
        let ending = async {
            let exit = tokio::time::timeout(patience, tree.ending()).await;
            tree.kill().await;
            exit.unwrap_or(Exit::Stopped)
        };
        let (exit, output) = tokio::join!(ending, read_all(output));
        Ok(Answer {
            exit,
            output: output?,
            errors: String::new(),
        })
    }
}

async fn read_all(pipe: io::PipeReader) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut pipe = pipe::Receiver::from_owned_fd(pipe.into())?;
    pipe.read_to_end(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
