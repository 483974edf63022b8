use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use repld_output::{Cleaner, Mark, Output, clean};
use tempfile::TempDir;

/// Terminal output, with runs long enough to slide the window, cut into writes at arbitrary places.
fn writes() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let token = prop_oneof![
        8 => "[aé€😀\r\n\t\x08]{1,6}".prop_map(String::into_bytes),
        8 => "\x1b\\[([012]|9{1,5})?[@A-GJKPm]".prop_map(String::into_bytes),
        1 => select(vec!["\x1b7\x1b[1;9H", "\x1b8", "\x1b]0;", "\x07", "\r\n"]).prop_map(Vec::from),
        2 => vec(any::<u8>(), 1..4),
        1 => ("[aé€\n]{1,3}", 0..9000usize).prop_map(|(text, count)| text.repeat(count).into_bytes()),
    ];
    (
        vec(token, 0..80),
        vec(prop_oneof![3 => 1..5usize, 1 => 1..20_000usize], 40),
    )
        .prop_map(|(tokens, sizes)| {
            let mut rest = tokens.concat();
            let mut writes: Vec<Vec<u8>> = sizes
                .iter()
                .map(|&size| rest.drain(..size.min(rest.len())).collect())
                .collect();
            // The last newline ends any partial character.
            writes.extend([rest, b"\n".to_vec()]);
            writes
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_gives_the_same_text(writes in writes()) {
        let (mut cleaner, mut text) = (Cleaner::new(), String::new());
        for bytes in &writes {
            cleaner.write(bytes);
            text += &cleaner.take_settled();
        }
        prop_assert!(text + &cleaner.finish() == clean(&writes.concat()));
    }

    #[test]
    fn the_file_is_the_clean_text(writes in writes()) {
        let dir = TempDir::new()?;
        let mut output = Output::new(dir.path().join("out"), u64::MAX);
        for bytes in &writes {
            output.write(bytes);
            output.close();
        }
        prop_assert!(fs::read_to_string(dir.path().join("out"))? == clean(&writes.concat()));
    }

    #[test]
    fn caps_and_budgets_hold(
        writes in writes(),
        cap in 1024..70_000u64,
        budget in 300..5000usize,
        deleted in 0..40usize,
    ) {
        let dir = TempDir::new()?;
        let path = dir.path().join("out");
        let (mut output, mut mark) = (Output::new(path.clone(), cap), Mark::default());
        for (index, bytes) in writes.iter().enumerate() {
            output.write(bytes);
            output.close();
            if output.disk_bytes() > 0 {
                prop_assert!(output.disk_bytes() <= cap);
                if index == deleted {
                    prop_assert_eq!(fs::read_to_string(&path)?.len() as u64, output.disk_bytes());
                    fs::remove_file(&path)?;
                }
            }
            prop_assert!(output.current_line().chars().count() <= 200);
            prop_assert!(output.preview(&mark, budget).len() <= budget);
            prop_assert!(output.reader().select(None, None, budget)?.len() <= budget);
            mark = output.mark();
        }
    }

    #[test]
    fn previews_of_appended_text_join_to_the_whole(
        pieces in vec(("[a€ \n]{0,9}", 1..3000usize), 0..12),
    ) {
        let dir = TempDir::new()?;
        let mut output = Output::new(dir.path().join("out"), u64::MAX);
        let mut mark = Mark::default();
        for (text, count) in pieces {
            let text = text.repeat(count);
            output.write(text.as_bytes());
            output.close();
            prop_assert_eq!(output.has_text_since(&mark), !text.is_empty());
            prop_assert!(output.preview(&mark, usize::MAX) == text);
            mark = output.mark();
        }
    }
}
