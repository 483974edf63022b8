//! `--cells t3,t7-t12`.

use std::ops::RangeInclusive;
use std::str::FromStr;

use repld_engine::api::PastCell;
use repld_session::TaskId;

use super::cell::some_of;

#[derive(Clone)]
pub struct Choice(Vec<RangeInclusive<TaskId>>);

impl FromStr for Choice {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let read = |item| {
            range(item)
                .ok_or_else(|| format!("{item:?} is not a task, as t3, or a range, as t7-t12"))
        };
        list.split(',')
            .map(read)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn range(item: &str) -> Option<RangeInclusive<TaskId>> {
    let id = |text: &str| {
        let text = text.trim();
        text.strip_prefix('t')
            .unwrap_or(text)
            .parse()
            .ok()
            .map(TaskId)
    };
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    Some(id(first)?..=id(last)?).filter(|range| !range.is_empty())
}

impl Choice {
    /// It is an error if an item of the list names none of them.
    pub fn among<'a>(&self, cells: &'a [PastCell]) -> Result<Vec<&'a PastCell>, String> {
        let ids = || cells.iter().map(|cell| cell.run.id);
        if let Some(range) = self
            .0
            .iter()
            .find(|range| !ids().any(|id| range.contains(&id)))
        {
            let missing = match (range.start(), range.end()) {
                (first, last) if first == last => first.to_string(),
                (first, last) => format!("from {first} to {last}"),
            };
            let latest = if cells.is_empty() {
                "none".into()
            } else {
                some_of(ids().rev())
            };
            return Err(format!(
                "The session's state came of no cell {missing}. Its cells, the latest first: \
                 {latest}."
            ));
        }
        let is_chosen = |cell: &&PastCell| self.0.iter().any(|range| range.contains(&cell.run.id));
        Ok(cells.iter().filter(is_chosen).collect())
    }
}
