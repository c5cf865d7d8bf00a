use super::*;

const TEXT: &str = "Ada Byron met Bo in Oslo and Bo left";

#[test]
fn each_kind_of_mistake_is_told_apart() {
    let gold = [record(TEXT, &[(0, 9, "PER"), (14, 16, "PER"), (20, 24, "LOC"), (29, 31, "PER")], &[])];
    let predicted = [record(
        TEXT,
        &[(0, 3, "PER"), (14, 16, "PER"), (14, 16, "PER"), (20, 24, "ORG"), (32, 36, "LOC")],
        &[],
    )];
    let score = Score::of(&gold, &predicted, Kind::Entity);
    assert_eq!((score.total, score.total.f1()), (Counts { hits: 1, predicted: 4, gold: 4 }, 25.0));
    assert_eq!(score.labels["PER"], Counts { hits: 1, predicted: 2, gold: 3 });
    assert_eq!(Score::of_spans(&gold, &predicted).total.hits, 2);

    use MistakeClass::*;
    let found: Vec<_> =
        mistakes(&gold, &predicted, Kind::Entity).iter().map(|m| (m.class, m.gold, m.predicted)).collect();
    assert_eq!(
        found,
        [
            (Boundary, Some(0), Some(0)),
            (Label, Some(2), Some(3)),
            (Missed, Some(3), None),
            (Spurious, None, Some(4))
        ]
    );
}

#[test]
fn relations_match_by_offsets_unless_gold_gave_only_strings() {
    let hits = |label| {
        let gold = record(TEXT, &[(0, 9, label), (14, 16, label)], &[(0, 1, "met")]);
        let predicted = record(TEXT, &[(0, 9, label), (29, 31, label)], &[(0, 1, "met")]);
        Score::of(&[gold], &[predicted], Kind::Relation).total.hits
    };
    assert_eq!((hits("PER"), hits(ARGUMENT)), (0, 1));
}

#[test]
fn only_symmetric_relations_are_turned() {
    let entities = [(14, 16, "PER"), (0, 9, "PER")];
    let mut both = record(TEXT, &entities, &[(0, 1, "met"), (1, 0, "met"), (0, 1, "saw")]);
    both.orient(&["met".into()]);
    assert_eq!(both, record(TEXT, &entities, &[(1, 0, "met"), (0, 1, "saw")]));
}

#[test]
fn the_interval_is_the_binomial_one_where_each_sentence_has_one_mention() {
    let labelled = |label| record(TEXT, &[(0, 9, label)], &[]);
    let predicted: Vec<_> = (0..400).map(|n| labelled(if n % 5 == 0 { "ORG" } else { "PER" })).collect();
    let score = Score::of(&vec![labelled("PER"); 400], &predicted, Kind::Entity);
    assert!((score.interval(None) - 196.0 * (0.8f32 * 0.2 / 400.0).sqrt()).abs() < 0.01);
    assert!(score.interval(Some("PER")) > 0.0 && score.interval(Some("absent")) == 0.0);
}

#[test]
fn a_sample_is_seeded_loses_nothing_and_opens_with_every_label() {
    let label = |n| if n % 100 == 7 { "RARE" } else { "COMMON" };
    let records: Vec<_> = (0..500).map(|n| record(&format!("text {n}"), &[(0, 4, label(n))], &[])).collect();
    let (chosen, rest) = sample(records.clone(), 20, 1);
    assert_eq!(
        (chosen.len(), rest.len(), shared(&chosen, &rest), shared(&records, &rest)),
        (20, 480, 0, 480)
    );
    assert_eq!(chosen[..6].iter().filter(|record| record.entities[0].label == "RARE").count(), 3);
    let drawn = |seed| fingerprint(&sample(records.clone(), 20, seed).0);
    assert!(drawn(1) == fingerprint(&chosen) && drawn(2) != drawn(1));
    assert_eq!(sample(records, 9999, 1).0.len(), 500);
}
