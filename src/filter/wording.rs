//! When two phrases are the same rule, and which phrases are fit to be one.

use std::collections::HashSet;
use std::sync::LazyLock;

/// The most code points in a rule.
pub const LONGEST: usize = 120;

/// A typed phrase on one line, with single spaces.
pub fn tidy(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| c.is_whitespace() || c == '-' || c == '_');
    words.filter(|word| !word.is_empty()).map(|word| stem(&word.to_lowercase()))
}

/// Cuts a word back to what its English singular and plural share: `city` and `cities` to `citi`.
fn stem(word: &str) -> String {
    let word = match word {
        "people" => "person",
        "children" => "child",
        word => word,
    };
    if let Some(start) = word.strip_suffix("men") {
        return format!("{start}man");
    }
    let mut stem = word;
    while let Some(shorter) = stem.strip_suffix(['s', 'e']).filter(|shorter| shorter.len() > 1) {
        stem = shorter;
    }
    stem.strip_suffix('y').map_or(stem.to_owned(), |start| format!("{start}i"))
}

/// Equal for phrases that differ only in case, spacing or number.
pub fn key(text: &str) -> String {
    words(text).collect()
}

/// Whether `phrase` holds all of `part` as whole words, and more.
pub fn extends(phrase: &str, part: &str) -> bool {
    let (phrase, part): (Vec<_>, Vec<_>) = (words(phrase).collect(), words(part).collect());
    !part.is_empty() && phrase.len() > part.len() && phrase.windows(part.len()).any(|run| run == part)
}

/// Words that say nothing of a mention: English grammar, and names for any word or thing at all.
const EMPTY: &str = "a an the of to in on at by for with from as and or not is are was were be been has have had \
    it its this that type kind sort category class name thing object subject entity item word phrase term \
    description relation noun verb adjective adverb preposition proper other none unknown";

/// What is left of a phrase without empty words, tense and spelling, in order of the alphabet.
fn gist(text: &str) -> Vec<String> {
    static STEMS: LazyLock<HashSet<String>> = LazyLock::new(|| words(EMPTY).collect());
    let plain = |word: String| {
        let bare = ["ed", "ing"].iter().find_map(|end| word.strip_suffix(end).filter(|bare| bare.len() > 2));
        stem(&bare.unwrap_or(&word).replace("iz", "is").replace("our", "or"))
    };
    let mut gist: Vec<_> = words(text).filter(|word| !STEMS.contains(word)).map(plain).collect();
    gist.sort();
    gist
}

/// Whether a reader would take two phrases for one: "cuisine" and "type of cuisine", or "lived in" and "lives".
pub fn are_alike(a: &str, b: &str) -> bool {
    gist(a) == gist(b)
}

fn is_name(word: &str) -> bool {
    word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase)
}

/// Whether a phrase from the model reads as a kind of thing. "Manchester United" and "(1)" do not.
pub fn is_general(text: &str) -> bool {
    text.chars().all(|c| c.is_alphabetic() || " -'".contains(c))
        && !text.rsplit(' ').next().is_some_and(is_name)
        && text.len() > 2
        && text.starts_with(char::is_alphabetic)
        && text.ends_with(char::is_alphabetic)
}

/// Whether an answer to a cue is worth a vote: general, and neither "Cuban leader" nor "noun".
pub fn is_telling(text: &str) -> bool {
    is_general(text) && !text.split(' ').any(is_name) && !gist(text).is_empty()
}

/// A label's name as words: `OrgBased_In` is `org based in`, `/people/person/place_lived` is `place lived`.
pub fn of_label(name: &str) -> String {
    let mut spaced = String::new();
    for c in name.rsplit('/').find(|part| !part.is_empty()).unwrap_or(name).chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c == '_' || c == '-' { ' ' } else { c });
    }
    Some(tidy(&spaced.to_lowercase())).filter(|words| !words.is_empty()).unwrap_or(name.to_owned())
}
