//! When two phrases are the same rule, and which phrases are fit to be one.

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

/// Whether a phrase from the model reads as a kind of thing. "Manchester United" and "(1)" do not.
pub fn is_general(text: &str) -> bool {
    let mut last = text.rsplit(' ').next().unwrap_or(text).chars();
    let is_name = last.next().is_some_and(char::is_uppercase) && last.any(char::is_lowercase);
    let plain = text.chars().all(|c| c.is_alphabetic() || " -'".contains(c));
    plain
        && !is_name
        && text.len() > 2
        && text.starts_with(char::is_alphabetic)
        && text.ends_with(char::is_alphabetic)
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
