//! The hints at the foot of the screen and the help, both read off the key table.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::input::{Cursor, Target};
use super::keys::{Action, NOTE, Place, RULES};
use super::paint::{Column, Page, Table, Text, cells, figures, span, take_left};

/// The marks of the Rules screen.
const LEGEND: [(&str, &str); 8] = [
    ("◆", "Pinned; with = before its weight, that is set too"),
    ("+ −", "Would enter, or would leave, if resampling goes ahead"),
    ("*", "A label in which resampling would change something"),
    ("⊘", "Vetoed"),
    ("⚑", "Contains a vetoed phrase"),
    ("fixes", "Dev mentions that are right with the rule and wrong without it"),
    ("breaks", "Those that are wrong with it and right without it"),
    ("names", "F1 with each label's name as its only rule"),
];

/// `reword` may give an action another hint, or an empty one to leave it out.
pub fn hints(page: &mut Page, mut area: Rect, place: Place, reword: impl Fn(Action) -> Option<&'static str>) {
    let mut hints = Vec::new();
    for binding in page.keys.available(place) {
        let hint = reword(binding.action).filter(|_| place != NOTE).unwrap_or(binding.hint);
        let key = figures::key(page.keys.of(binding.action, place).next().unwrap_or_default());
        let line = Line::from(vec![span(format!(" {key}"), page.theme.key), page.faint(format!(" {hint} "))]);
        if !hint.is_empty() && (place != NOTE || binding.action == Action::Back) {
            hints.push((binding.action, line));
        }
    }
    let is_spare = |hint: &(Action, Text)| !matches!(hint.0, Action::Back | Action::Help | Action::Quit);
    while hints.iter().map(|hint| hint.1.width()).sum::<usize>() > area.width.into()
        && let Some(last) = hints.iter().rposition(is_spare)
    {
        hints.remove(last);
    }
    for (action, line) in hints {
        let place = take_left(&mut area, cells(line.width()));
        page.line(place, line);
        page.targets.push((place, Target::Action(action)));
    }
}

pub fn draw(page: &mut Page, area: Rect, place: Place, cursor: &mut Cursor) {
    let (theme, mut rows) = (page.theme, Vec::new());
    for binding in page.keys.available(place) {
        let keys: Vec<_> = page.keys.of(binding.action, place).map(figures::key).collect();
        rows.push((binding.section, keys.join(" "), binding.help));
    }
    if place & RULES != 0 {
        rows.extend(LEGEND.map(|(mark, meaning)| ("Marks", mark.to_owned(), meaning)));
    }
    let inner = page.popup(area, (96, cells(rows.len()) + 2), "Keys");
    if rows.len() > inner.height.into() {
        let more = Line::from(page.invite(&[Action::Down, Action::PageDown], "more").to_vec());
        page.right(Rect { y: inner.bottom(), height: 1, ..inner }, more);
    }
    let columns = [Column::left("", 11), Column::right("", 9), Column::wide("", 20)];
    page.rows(inner, Table::choices(&columns, rows.len(), cursor), |row, _| {
        let (section, keys, help) = &rows[row];
        let is_first = row == 0 || rows[row - 1].0 != *section;
        let section = span(if is_first { section } else { "" }, theme.title);
        vec![section.into(), span(keys, theme.key).into(), Line::from(format!(" {help}"))]
    });
}
