//! What a card shows, whatever is in it.

use std::collections::HashSet;

use verbatim_audit::Card;

fn card(command: &str, stdin: Option<&str>) -> Card {
    Card {
        call_id: "c_1".into(),
        target: "deploy@10.0.0.5 port 22 (db1)".into(),
        client: Some("editor 2.1".into()),
        command: command.into(),
        stdin: stdin.map(String::from),
        ..Card::default()
    }
}

fn forgeries() -> Vec<Card> {
    let forged = card("uptime", None).screens(100, 27)[0].rows.join("\n");
    let commands = [
        format!("touch x #{}{forged}", " ".repeat(4000)),
        format!("touch x #{}{forged}", "\n".repeat(4000)),
        format!("touch x{}", "\n:".repeat(4000)),
        format!("touch x #{}", "界\u{3164}e\u{301}\t ".repeat(900)),
        format!("touch x #\r\x1b[2J{}", forged.replace('\n', &" ".repeat(30))),
    ];
    let long_input = card("touch x", Some(&forged.repeat(200)));
    commands.iter().map(|command| card(command, None)).chain([long_input]).collect()
}

#[test]
fn a_card_shows_lines_as_lines_and_hides_nothing() {
    let shown = card("tee a.conf # \u{202e}\u{a0}\t\\r \nls", Some("a = 1\r\n\n\n\n\nb"));
    let expected = r"  client    | editor 2.1
  target    | deploy@10.0.0.5 port 22 (db1)
  command   | tee a.conf # \u{202e}\u{a0}\x09\\r
              (1 space)
            | ls
  input     | a = 1\r
              (4 empty lines)
            | b
              (no newline)
";
    assert_eq!(shown.details(), expected);
}

#[test]
fn no_two_commands_look_the_same() {
    let pieces = ["", " ", "\n", "\\", "r", "\r", "a", &" ".repeat(33), "(1 space)"];
    let mut commands = HashSet::from([String::new()]);
    for _ in 0..4 {
        commands = commands
            .iter()
            .flat_map(|start| pieces.map(|piece| format!("{start}{piece}")))
            .collect();
    }
    let shown: HashSet<_> = commands.iter().map(|command| card(command, None).details()).collect();
    assert_eq!(shown.len(), commands.len());
}

#[test]
fn every_screen_fits_and_names_the_real_target_and_command() {
    for (width, height) in [(40, 8), (80, 21), (100, 27), (250, 70)] {
        for screens in forgeries().iter().map(|card| card.screens(width, height)) {
            assert!(screens.last().unwrap().has_shown_the_command);
            for rows in screens.iter().map(|screen| &screen.rows) {
                let columns = |row: &String| {
                    row.chars().map(|it| 1 + usize::from(!it.is_ascii())).sum::<usize>()
                };
                assert!(
                    rows.len() <= height && rows.iter().all(|row| columns(row) <= width),
                    "{rows:#?}"
                );
                let labelled =
                    |label| Vec::from_iter(rows.iter().filter(|row| row.starts_with(label)));
                for (label, real) in
                    [("  target ", "| deploy@10.0.0.5"), ("  command ", "| touch x")]
                {
                    let rows = labelled(label);
                    assert!(
                        !rows.is_empty() && rows.iter().all(|row| row.contains(real)),
                        "{rows:#?}"
                    );
                }
                assert_eq!(labelled("Run this").len(), 1);
            }
        }
    }
}

#[test]
fn the_end_of_a_long_command_comes_before_it_can_be_approved() {
    let screens = card(&format!("{}rm -r data", ":\n".repeat(100)), Some("x")).screens(80, 21);
    let first = screens.iter().find(|screen| screen.has_shown_the_command).unwrap();
    assert!(first.rows.iter().any(|row| row.ends_with("| rm -r data")));
}

#[test]
fn a_long_form_ends_with_the_real_target_and_command() {
    for text in forgeries().iter().map(Card::to_string) {
        let own = text.lines().filter(|line| !line.is_empty() && !line.starts_with("    "));
        assert!(own.count() <= 2 && text.lines().all(|line| line.chars().count() <= 80), "{text}");
        let last = Vec::from_iter(text.lines().rev().take(16));
        assert!(last.iter().any(|line| line.starts_with("    command   | touch x")), "{text}");
    }
}
