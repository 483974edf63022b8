use std::fs;
use std::os::unix::fs::PermissionsExt;

use image::{ImageFormat, RgbaImage};
use repld_output::{LineRange, Mark, Output, Secrets, clean, fit_png};
use tempfile::TempDir;

const CAP: u64 = 64 * 1024;
const NO_CAP: u64 = u64::MAX;

fn output(text: &str, cap: u64) -> (TempDir, Output) {
    let dir = TempDir::new().unwrap();
    let mut output = Output::new(dir.path().join("task/output.txt"), cap);
    output.write(text.as_bytes());
    (dir, output)
}

fn numbered(lines: std::ops::RangeInclusive<usize>) -> String {
    lines.map(|line| format!("line {line}\n")).collect()
}

fn saved(output: &mut Output) -> String {
    output.close();
    fs::read_to_string(output.saved_path().unwrap()).unwrap()
}

fn select(output: &mut Output, lines: Option<&str>, grep: Option<&str>) -> String {
    let text = output
        .reader()
        .select(lines.map(|lines| lines.parse().unwrap()), grep, 1000)
        .unwrap();
    assert!(text.len() <= 1000);
    text
}

/// Checks that numbered lines stand round one marker, which names exactly the lines between them.
fn assert_marker_is_exact(text: &str, total: usize) {
    let (head, rest) = text.split_once("[… ").unwrap();
    let (marker, tail) = rest.split_once("]\n").unwrap();
    let (first, last) = (head.lines().count() + 1, total - tail.lines().count());
    assert!(
        marker.starts_with(&format!("lines {first}-{last} ")),
        "{marker}"
    );
    assert!(first > 1 && last < total);
    assert_eq!(
        (head, tail),
        (&*numbered(1..=first - 1), &*numbered(last + 1..=total))
    );
}

#[test]
fn text_is_what_a_terminal_shows() {
    let cases: [(&[u8], &str); 12] = [
        (b"\x1b[1;31mred\x1b[0m\x1b(B\x1b[?25l\ta \r\n", "red\ta \n"),
        (b"\r 10%\r 50%\r100%\n", "100%\n"),
        (
            b"\router 0\n\rinner 0\x1b[A\n\rinner 9\x1b[A\router 1",
            "outer 1\ninner 9",
        ),
        (b"a\nbb\r\x1b[2K\x1b[1A\x1b[2Kc\nd", "c\nd"),
        (b"a\nb\nc\x1b[2F\x1b[Jz", "z"),
        (b"abc\x08\x08X\x1b[K\x1b[2CY", "aX  Y"),
        (b"abcd\x1b[2G\x1b[1K", "  cd"),
        (b"abcd\x1b[3D\x1b[2P\x1b[@x", "axd"),
        (b"\x1b]8;;url\x1b\\link\x1b]0;title\x07!", "link!"),
        (b"\x1b]0;never ended\nnext", "\nnext"),
        (b"a\0\x07\xc2\x85\xc2\xb0\xff\xe2\x82", "a°\u{fffd}\u{fffd}"),
        (
            b"a\x1b[99999999999B\x1b[99999999999A\x1b[99999999999Db",
            "b",
        ),
    ];
    for (bytes, text) in cases {
        assert_eq!(clean(bytes), text, "{}", bytes.escape_ascii());
    }
    assert!(clean(b"\x1b[99999999999Cx").len() < 300);
    assert!(clean(format!("\x1bP{}end", "x".repeat(10_000)).as_bytes()).ends_with("end"));
}

#[test]
fn the_file_is_private_and_made_on_first_need() {
    let (dir, mut output) = output("", CAP);
    output.close();
    assert_eq!(
        (output.saved_path(), fs::read_dir(&dir).unwrap().count()),
        (None, 0)
    );
    output.write(b"hi\x1b]0;");
    output.fresh_line();
    output.write(b">>> ");
    assert_eq!(
        (
            &*saved(&mut output),
            &*output.current_line(),
            output.disk_bytes()
        ),
        ("hi\n>>> ", ">>> ", 7)
    );
    let path = output.saved_path().unwrap().to_owned();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&*path), mode(path.parent().unwrap())), (0o600, 0o700));
    output.delete();
    assert!(!path.exists());
}

#[test]
fn a_grown_line_continues_and_a_redrawn_line_repeats() {
    let (_dir, mut output) = output("first\nbar 1", CAP);
    let mark = output.mark();
    output.write(b"\rbar 1");
    assert!(!output.has_text_since(&mark));
    output.write(b"0");
    assert_eq!(output.preview(&mark, 100), "0");
    output.write(b"\rbar 20");
    assert_eq!(output.preview(&mark, 100), "bar 20");
}

#[test]
fn a_tall_redraw_survives_closing() {
    let (_dir, mut output) = output(&numbered(1..=1000), CAP);
    output.close();
    output.write(b"\x1b[999A\x1b[Jdone");
    assert_eq!(saved(&mut output), "line 1\ndone");
}

#[test]
fn a_long_preview_fills_its_budget() {
    let (_dir, mut output) = output(&numbered(1..=3001), CAP);
    output.close();
    for budget in [300, 4096, 20_000] {
        let preview = output.preview(&Mark::default(), budget);
        assert!((budget - 60..=budget).contains(&preview.len()), "{preview}");
        assert!(preview.contains(&format!(
            "; full output: {}]",
            output.saved_path().unwrap().display()
        )));
        assert_marker_is_exact(&preview, 3001);
    }
}

#[test]
fn past_the_cap_the_ends_and_the_line_numbers_stay() {
    let (_dir, mut output) = output(&numbered(1..=100_000), CAP);
    let file = saved(&mut output);
    assert!(file.len() as u64 <= CAP);
    assert_marker_is_exact(&file, 100_000);
    assert_marker_is_exact(&output.preview(&Mark::default(), usize::MAX), 100_000);
    assert_eq!(
        select(&mut output, Some("-2:"), None),
        numbered(99_999..=100_000)
    );
    assert_eq!(
        select(&mut output, Some("99000:"), Some("99123")),
        "99123: line 99123\n"
    );
    assert!(select(&mut output, Some("50000"), None).contains("dropped at the size cap"));
}

#[test]
fn previews_outlive_the_file() {
    let (dir, mut output) = output(&numbered(1..=5000), NO_CAP);
    output.close();
    fs::remove_dir_all(dir.path().join("task")).unwrap();
    let preview = output.preview(&Mark::default(), 4096);
    assert!(preview.contains("could not be saved: the file was deleted"));
    assert_marker_is_exact(&preview, 5000);
    output.write(numbered(5001..=5010).as_bytes());
    assert!(saved(&mut output).ends_with(&numbered(4900..=5010)));

    fs::write(dir.path().join("file"), "").unwrap();
    let mut unwritable = Output::new(dir.path().join("file/output.txt"), CAP);
    unwritable.write(numbered(1..=50_000).as_bytes());
    let preview = unwritable.preview(&Mark::default(), 4096);
    assert!(preview.contains("could not be saved: Not a directory"));
    assert_marker_is_exact(&preview, 50_000);
}

#[test]
fn selections_say_what_they_leave_out() {
    let (_dir, mut output) = output(&numbered(1..=500), CAP);
    assert_eq!(select(&mut output, Some(":2"), None), numbered(1..=2));
    assert_eq!(
        select(&mut output, Some("501:"), None),
        "[line 501 is past the end: the output has 500 lines]\n"
    );
    assert_eq!(
        select(&mut output, Some("2:9"), Some("1")),
        "[no match in lines 2-9 of 500]\n"
    );
    let page = select(&mut output, Some("101:"), None);
    assert_eq!(
        page,
        numbered(101..=196) + "[… 304 more lines; continue with lines 197:500]\n"
    );
    let page = select(&mut output, Some("101:"), Some("[05]$"));
    assert!(
        page.ends_with("410: line 410\n[… 18 more matching lines; continue with lines 415:500]\n"),
        "{page}"
    );
    assert!(
        output
            .reader()
            .select(None, Some("("), 100)
            .unwrap_err()
            .to_string()
            .contains("unclosed group")
    );
    for bad in ["", "0", "a:b", "9:3", "-3:5", "1:2:3"] {
        assert!(bad.parse::<LineRange>().is_err(), "{bad}");
    }
}

#[test]
fn huge_lines_are_cut_between_characters() {
    // The needle straddles two pieces of the search.
    let filler = "€".repeat(256 * 1024 / 3);
    let (_dir, mut output) = output(&format!("{filler}needle{filler}\nlast"), NO_CAP);
    let found = select(&mut output, None, Some("needle"));
    assert!(
        found.starts_with("1: …€") && found.contains("€needle€") && found.ends_with("€…\n"),
        "{found}"
    );
    assert!(select(&mut output, None, Some("^n|n$")).starts_with("[no match"));
    assert!(
        select(&mut output, None, None)
            .ends_with("inside it; 1 more line; continue with lines 2:2]\n")
    );
    let preview = output.preview(&Mark::default(), 1000);
    assert!(
        preview.contains("€\n[… part of line 1 of 2 ") && !preview.contains('\u{fffd}'),
        "{preview}"
    );
}

#[test]
fn only_large_images_are_scaled() {
    let mut png = std::io::Cursor::new(Vec::new());
    RgbaImage::new(300, 100)
        .write_to(&mut png, ImageFormat::Png)
        .unwrap();
    let png = png.into_inner();
    assert_eq!(fit_png(png.clone(), 300).unwrap(), png);
    let scaled = image::load_from_memory(&fit_png(png, 60).unwrap()).unwrap();
    assert_eq!((scaled.width(), scaled.height()), (60, 20));
    assert!(fit_png(b"not a PNG".to_vec(), 60).is_err());
}

#[test]
fn a_secret_is_masked_however_it_is_split_or_coloured() {
    let mut secrets = Secrets::default();
    secrets.add("hun'ter\\2");
    secrets.add("abc");
    let printed = "abc hun\x1b[1m'ter\\2 and \"hun'ter\\\\2\"\n";
    for size in 1..printed.len() {
        let (_dir, mut output) = output("", CAP);
        for piece in printed.as_bytes().chunks(size) {
            output.write_masked(piece, &secrets);
            output.close();
        }
        assert_eq!(saved(&mut output), "abc ********* and \"**********\"\n");
    }
}

#[test]
fn a_compaction_keeps_head_and_tail_unless_the_text_has_changed_meanwhile() {
    const LARGE_CAP: u64 = 5 << 20;
    let (dir, mut output) = output("", LARGE_CAP);
    let mut total = 0;
    let mut grow_until_due = |output: &mut Output| loop {
        output.write(numbered(total + 1..=total + 1000).as_bytes());
        total += 1000;
        if let Some(compaction) = output.compaction() {
            return (compaction, total);
        }
    };
    let overtaken = grow_until_due(&mut output).0.run();
    let (compaction, total) = grow_until_due(&mut output);
    output.adopt(&overtaken);
    drop(overtaken);
    assert!(output.disk_bytes() > LARGE_CAP);

    output.adopt(&compaction.run());
    assert!(output.disk_bytes() < LARGE_CAP / 2);
    assert_marker_is_exact(&saved(&mut output), total);
    assert_eq!(fs::read_dir(dir.path().join("task")).unwrap().count(), 1);
}
