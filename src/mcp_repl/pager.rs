//! Pages through one output.

use anyhow::Result;
use repld_output::Reader;

const HELP: &str = "[pager] empty input or :next [N] goes on; :/TEXT searches, then :n and :p; \
                    :seek OFFSET or N%; :tail; :q leaves. Any other input leaves the pager and \
                    runs.";

pub struct Pager {
    reader: Reader,
    page: usize,
    /// Where the next page starts.
    place: usize,
    /// The text searched for, and where it was last found.
    search: Option<(String, usize)>,
    /// An error or a question that the output ends in, which must not wait for the last page.
    ending: Option<String>,
    pub is_closed: bool,
}

impl Pager {
    pub fn new(reader: Reader, page: usize, ending: Option<String>) -> Self {
        Self {
            reader,
            page,
            place: 0,
            search: None,
            ending,
            is_closed: false,
        }
    }

    pub fn first_page(&mut self) -> Result<Vec<String>> {
        let mut blocks = self.show(1)?;
        blocks.splice(1..1, self.ending.clone());
        Ok(blocks)
    }

    fn is_over(&self) -> bool {
        self.is_closed || self.place >= self.reader.size()
    }

    /// The text blocks of the reply, or `None` if the input is not for the pager.
    pub fn obey(&mut self, input: &str) -> Result<Option<Vec<String>>> {
        let input = input.trim();
        let size = self.reader.size();
        let (command, argument) = input
            .split_once(' ')
            .map_or((input, ""), |(command, argument)| {
                (command, argument.trim())
            });
        let blocks = match (command, argument) {
            ("", _) if self.is_over() => return Ok(None),
            ("" | ":next", "") => self.show(1)?,
            (":next", count) if let Ok(count) = count.parse::<usize>() => {
                self.show(count.clamp(1, 20))?
            }
            (":seek", place) if let Some(place) = offset(place, size) => {
                self.place = place;
                self.show(1)?
            }
            (":tail", "") => {
                self.place = size.saturating_sub(self.page);
                self.show(1)?
            }
            _ if let Some(text) = input.strip_prefix(":/") => {
                self.find(text.into(), self.place..size, false)?
            }
            (":n" | ":p", "") => match self.search.clone() {
                Some((text, found)) if command == ":n" => {
                    self.find(text, found + 1..size, false)?
                }
                Some((text, found)) => self.find(text, 0..found, true)?,
                None => vec![
                    "[pager] no search yet; use :/TEXT".into(),
                    self.footer(self.place),
                ],
            },
            (":q", "") => {
                self.is_closed = true;
                self.ending
                    .take()
                    .into_iter()
                    .chain([self.footer(self.place)])
                    .collect()
            }
            (":help" | ":next" | ":seek", _) => vec![HELP.into(), self.footer(self.place)],
            _ => return Ok(None),
        };
        Ok(Some(blocks))
    }

    fn show(&mut self, pages: usize) -> Result<Vec<String>> {
        let (text, range) = self.reader.page(self.place, self.page * pages)?;
        self.place = range.end;
        Ok(vec![text, self.footer(range.start)])
    }

    fn find(
        &mut self,
        text: String,
        within: std::ops::Range<usize>,
        last: bool,
    ) -> Result<Vec<String>> {
        let Some((start, line)) = self.reader.find(&text, within, last)? else {
            return Ok(vec![
                format!("[pager] no further match for `{text}`"),
                self.footer(self.place),
            ]);
        };
        let heading = format!("[pager] search for `{text}` @{start}");
        (self.place, self.search) = (start, Some((text, start)));
        Ok(vec![
            heading,
            format!("[match] {line}\n"),
            self.footer(start),
        ])
    }

    fn footer(&self, from: usize) -> String {
        let size = self.reader.size();
        let place = self.place;
        let standing = format!(
            "{:.1}%, @{from}..{place}/{size}",
            100.0 * place as f64 / size as f64
        );
        if self.is_over() {
            format!("(END, {standing})")
        } else {
            format!(
                "--More-- ({}p, {standing})",
                (size - place).div_ceil(self.page)
            )
        }
    }
}

fn offset(text: &str, size: usize) -> Option<usize> {
    let place = match text.strip_suffix('%') {
        Some(percent) => (percent.parse::<f64>().ok()? / 100.0 * size as f64) as usize,
        None => text.trim_start_matches('@').parse().ok()?,
    };
    Some(place.min(size))
}
