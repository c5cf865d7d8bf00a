//! The rules as CSV.

use anyhow::Result;

use crate::data::{Kind, printable};
use crate::session::State;

/// Text that a spreadsheet will show, and not run as a formula.
fn cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{}", if is_formula { "'" } else { "" }, printable(text))
}

pub fn write(state: &State) -> Result<String> {
    let (rules, evidence) = (&state.rules, state.evidence());
    let mut table =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    table.write_record([
        "kind", "label", "rule", "weight", "pinned", "origin", "parent", "right", "wrong", "fixes", "breaks",
    ])?;
    for (label, own) in rules.labels.iter().enumerate() {
        for rule in rules.heaviest(label) {
            let parent = rule.parent.and_then(|id| state.lineage.get(&id));
            let seen = evidence.as_ref().and_then(|all| all.get(&rule.id));
            let counts = seen.map(|seen| [seen.right(), seen.wrong(), seen.fixes, seen.breaks]);
            let row = [
                if own.kind == Kind::Entity { "entity" } else { "relation" }.to_owned(),
                cell(&own.name),
                cell(&rule.text),
                format!("{:.4}", rules.weight(rule)),
                rule.pinned.to_string(),
                format!("{:?}", rule.origin).to_lowercase(),
                parent.map(|parent| cell(&parent.text)).unwrap_or_default(),
            ];
            let counts = counts.map(|counts| counts.map(|count| count.to_string())).unwrap_or_default();
            table.write_record(row.iter().chain(&counts))?;
        }
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}
