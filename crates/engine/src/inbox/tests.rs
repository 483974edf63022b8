use tempfile::TempDir;

use super::*;
use crate::api::Front;
use crate::clients::test_hello;

const CALL: Receipt = Receipt {
    connection: 1,
    call: 1,
};

fn open(folder: &TempDir) -> Inbox {
    Inbox::open_with_log_of(folder.path(), 50_000).unwrap().0
}

fn join(inbox: &mut Inbox, name: &str) -> ReaderId {
    inbox.join(&test_hello(Front::Mcp {
        client: name.into(),
    }))
}

fn publish(inbox: &mut Inbox, draft: Draft) {
    inbox.publish(draft, std::iter::empty());
    std::mem::take(inbox.chores()).run();
}

fn read(inbox: &mut Inbox, reader: ReaderId, is_delivered: bool) -> Vec<String> {
    let taken = inbox.take(reader, CALL, &Room::WAIT, |_, _| true);
    inbox.settle(|receipt| receipt == CALL, is_delivered);
    taken
        .events
        .into_iter()
        .map(|(event, _)| event.content)
        .collect()
}

#[test]
fn an_event_stays_until_a_reply_with_it_is_delivered() {
    let folder = TempDir::new().unwrap();
    let mut inbox = open(&folder);
    let (one, two) = (join(&mut inbox, "one"), join(&mut inbox, "two"));
    publish(&mut inbox, Draft::new("k", "for all"));
    publish(&mut inbox, Draft::new("k", "for one").to(one));
    assert_eq!(read(&mut inbox, one, false), ["for all", "for one"]);
    assert_eq!(read(&mut inbox, one, true), ["for all", "for one"]);
    assert!(!inbox.has_unseen(one));
    assert_eq!(read(&mut inbox, two, true), ["for all"]);
}

#[test]
fn a_crash_loses_no_event_even_across_a_new_log() {
    let folder = TempDir::new().unwrap();
    let mut inbox = open(&folder);
    let reader = join(&mut inbox, "agent");
    for number in 0..90 {
        if number == 20 {
            inbox.save(TaskId(1), Default::default());
        }
        publish(&mut inbox, Draft::new("k", &format!("{number:<900}.")));
    }
    assert!(folder.path().join("events.old.jsonl").exists());

    let mut inbox = open(&folder);
    assert_eq!(join(&mut inbox, "agent"), reader);
    let mut numbers = Vec::new();
    while inbox.has_unseen(reader) {
        let contents = read(&mut inbox, reader, true);
        numbers.extend(
            contents
                .iter()
                .map(|text| text[..2].trim().parse::<u32>().unwrap()),
        );
    }
    assert_eq!(numbers, Vec::from_iter(0..90));
}

#[test]
fn a_long_event_names_the_log_only_while_it_is_there() {
    let folder = TempDir::new().unwrap();
    let mut inbox = open(&folder);
    let reader = join(&mut inbox, "agent");
    for letter in ["a", "b", "c"] {
        publish(&mut inbox, Draft::new("k", &letter.repeat(60_000)));
    }
    let pointer = |inbox: &mut Inbox| {
        read(inbox, reader, true)[0]
            .lines()
            .last()
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        pointer(&mut inbox),
        "[shortened; the rest is no longer kept]"
    );
    assert!(pointer(&mut inbox).ends_with("/events.old.jsonl]"));
    assert!(read(&mut inbox, reader, false)[0].ends_with("/events.jsonl]"));
    std::fs::remove_dir_all(folder.path()).unwrap();
    assert!(pointer(&mut inbox).contains("no longer kept"));

    publish(&mut inbox, Draft::new("k", &"d".repeat(60_000)));
    assert!(pointer(&mut inbox).ends_with("/events.jsonl]"));
    assert!(folder.path().join("events.jsonl").exists());
}

#[test]
fn a_flood_counts_every_event_and_says_from_where_they_are_kept() {
    let folder = TempDir::new().unwrap();
    let mut inbox = open(&folder);
    let reader = join(&mut inbox, "agent");
    for number in 0..2000 {
        publish(&mut inbox, Draft::new("k", &number.to_string()));
    }
    let contents = read(&mut inbox, reader, true);
    assert_eq!(contents[..4], ["0", "1", "1998", "1999"]);
    assert!(contents[4].starts_with("1996 more events"));
    let old = std::fs::read_to_string(folder.path().join("events.old.jsonl")).unwrap();
    let first_kept: Entry = serde_json::from_str(old.lines().next().unwrap()).unwrap();
    let loss = format!(
        "before event_id={} are no longer kept",
        first_kept.event.event_id
    );
    assert!(contents[4].contains(&loss), "{}", contents[4]);
    assert!(!inbox.has_unseen(reader));
}

#[test]
fn a_failing_disk_is_told_once_and_events_still_arrive() {
    let folder = TempDir::new().unwrap();
    let mut inbox = open(&folder);
    let reader = join(&mut inbox, "agent");
    let log = folder.path().join("events.jsonl");
    for _ in 0..2 {
        std::fs::create_dir(&log).unwrap();
        publish(&mut inbox, Draft::new("k", "unsaved"));
        assert!(inbox.take_trouble().is_some() && inbox.take_trouble().is_none());
        std::fs::remove_dir(&log).unwrap();
        publish(&mut inbox, Draft::new("k", "saved"));
        assert!(inbox.take_trouble().is_none());
        assert_eq!(read(&mut inbox, reader, true), ["unsaved", "saved"]);
        std::fs::remove_file(&log).unwrap();
    }
}
