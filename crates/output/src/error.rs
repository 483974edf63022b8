#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "`{0}` is not a line range: count from 1 and use 120:180, 120, 120:, :50, or -20: for the \
         last 20"
    )]
    BadRange(String),
    #[error("the line range {first}:{last} ends before it starts: use {last}:{first}")]
    ReversedRange { first: usize, last: usize },
    #[error(
        "the pattern is not a usable regular expression; put \\ before punctuation to match it \
         literally\n{0}"
    )]
    BadPattern(#[from] regex::Error),
    #[error("the saved output could not be read ({0}): try again, or run the code again")]
    Read(#[from] std::io::Error),
    #[error("the image could not be scaled ({0}): save it again as a smaller PNG")]
    Image(#[from] image::ImageError),
}
