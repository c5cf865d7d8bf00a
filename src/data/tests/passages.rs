use super::*;

fn pieces(text: &str) -> Vec<&str> {
    passages(text).into_iter().map(|span| span.of(text)).collect()
}

/// Joins sentences into a text that is too long to stay whole, and expects them back.
#[track_caller]
fn assert_splits(sentences: &[&str], separator: &str) {
    let sentences = sentences.repeat(30);
    assert_eq!(pieces(&sentences.join(separator)), sentences);
}

#[test]
fn a_short_paragraph_stays_whole() {
    assert_eq!(pieces(" Mr. Smith ( U.S. ) won . He left .\n"), ["Mr. Smith ( U.S. ) won . He left ."]);
    assert_eq!(pieces("One\r\n\r\nTwo"), ["One", "Two"]);
    assert!(pieces(" \n\t").is_empty());
}

#[test]
fn a_long_text_is_split_into_sentences() {
    assert_splits(
        &[
            "Dr. J. R. Vale left the U.S. Navy, e.g. Unit No. 5.",
            "\"Why?\" she asked.",
            "It was Vale's.",
            "He said \"Go.\"",
        ],
        " ",
    );
    assert_splits(&["The score was 4 . 05 in all .", "Nobody won ."], " ");
    assert_splits(&["山田さんは東京へ行きました。", "彼は「はい。」", "本当ですか？"], "");
}

#[test]
fn wrapped_lines_are_joined_and_listed_ones_are_not() {
    assert_splits(
        &[
            "The firm moved its offices to New\nYork when the lease in the old town\nran out at the end of the last year.",
        ],
        "\n",
    );
    assert_splits(&["Porto beat Braga", "Markets close higher"], "\n");
}

#[test]
fn a_sentence_is_cut_only_when_it_must_be() {
    assert_eq!(pieces(&"word, ".repeat(150)).len(), 1);
    assert!(pieces(&"some more words, ".repeat(200)).iter().all(|piece| piece.ends_with(',')));
}

#[test]
fn related_mentions_stay_together_unless_they_are_too_far_apart() {
    let text = format!("Ada left. Bo stayed. {}Cy came.", "Rain fell all day. ".repeat(60));
    let end = text.len() - 6;
    let parts =
        record(&text, &[(0, 3, "P"), (10, 12, "P"), (end - 2, end, "P")], &[(0, 1, "near"), (0, 2, "far")])
            .passages();
    assert_eq!(parts[0].text, "Ada left. Bo stayed.");
    assert_eq!(parts[0].labels(Kind::Relation).collect::<Vec<_>>(), ["near"]);
    assert_eq!(parts[0].unplaced, [Unplaced { kind: Kind::Relation, label: "far".into() }]);
    assert_eq!(mentions(&parts), ["Ada/P", "Bo/P", "Cy/P"]);
}
