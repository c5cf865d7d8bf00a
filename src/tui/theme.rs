//! Styles by role, from the YAML files in `themes/` and the user's own.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::config::{at, parse_yaml};
use crate::data;

const BUILT_IN: [(&str, &str); 4] = [
    ("dark", include_str!("../../themes/dark.yaml")),
    ("light", include_str!("../../themes/light.yaml")),
    ("colour-blind", include_str!("../../themes/colour-blind.yaml")),
    ("none", include_str!("../../themes/none.yaml")),
];

macro_rules! roles {
    ($($role:ident),*) => {
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Theme {
            $(pub $role: Style,)*
            labels: Vec<Style>,
        }

        /// Whatever a file leaves out comes from its base.
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            base: Option<Spanned<String>>,
            $($role: Option<Spanned<String>>,)*
            #[serde(default)]
            labels: Vec<Spanned<String>>,
        }

        impl Theme {
            fn overridden(mut self, name: &str, file: &File) -> Result<Self> {
                let read = |words: &Spanned<String>| style(&words.value).with_context(|| at(name, words));
                $(self.$role = file.$role.as_ref().map_or(Ok(self.$role), read)?;)*
                if !file.labels.is_empty() {
                    self.labels = file.labels.iter().map(read).collect::<Result<_>>()?;
                }
                Ok(self)
            }
        }
    };
}

roles!(text, faint, border, focus, title, selection, key, good, bad, caution, human, bar, mention);

impl Theme {
    /// A built-in theme, or else a file, which is looked for from `folder`.
    pub fn load(name: &str, folder: &Path) -> Result<Self> {
        let path = folder.join(name);
        if BUILT_IN.iter().any(|theme| theme.0 == name) || !path.exists() {
            return Self::built_in(name);
        }
        Self::parse(&path.display().to_string(), &data::read_text(&path)?)
    }

    fn built_in(name: &str) -> Result<Self> {
        let Some((_, yaml)) = BUILT_IN.iter().find(|theme| theme.0 == name) else {
            bail!(
                "there is no theme {name}: the built-in ones are {}",
                BUILT_IN.map(|theme| theme.0).join(", ")
            );
        };
        Self::default().overridden(name, &parse_yaml(name, yaml)?)
    }

    fn parse(name: &str, yaml: &str) -> Result<Self> {
        let file: File = parse_yaml(name, yaml)?;
        let base = match &file.base {
            Some(base) => Self::built_in(&base.value).with_context(|| at(name, base))?,
            None => Self::built_in("dark")?,
        };
        base.overridden(name, &file)
    }

    pub fn label(&self, index: usize) -> Style {
        self.labels.get(index % self.labels.len().max(1)).copied().unwrap_or_default()
    }

    /// For a difference in F1, which is shown to one decimal.
    pub fn gain(&self, gain: f32) -> Style {
        match gain {
            ..=-0.05 => self.bad,
            0.05.. => self.good,
            _ => self.faint,
        }
    }
}

fn style(words: &str) -> Result<Style> {
    let colour = |word: &str| word.parse::<Color>().ok().with_context(|| format!("{word} is no colour"));
    let (mut style, mut words) = (Style::new(), words.split_whitespace());
    while let Some(word) = words.next() {
        style = match Modifier::from_name(&word.to_uppercase()) {
            Some(modifier) => style.add_modifier(modifier),
            None if word == "on" => style.bg(colour(words.next().context("`on` needs a colour after it")?)?),
            None => {
                ensure!(style.fg.is_none(), "a style has one colour, and another after `on`");
                style.fg(colour(word)?)
            }
        };
    }
    Ok(style)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_overrides_part_of_its_base() {
        let theme = Theme::parse("mine.yaml", "base: light\nbad: \"#ff0000 on 7 bold\"\n").unwrap();
        let bad = Style::new().fg(Color::Rgb(255, 0, 0)).bg(Color::Indexed(7)).bold();
        assert_eq!(theme, Theme { bad, ..Theme::built_in("light").unwrap() });
    }

    #[test]
    fn a_broken_theme_names_its_line() {
        for yaml in ["good: red\nbad: rde\n", "good: red\nugly: red\n", "good: red\nbase: sepia\n"] {
            let error = format!("{:#}", Theme::parse("mine.yaml", yaml).unwrap_err());
            assert!(error.starts_with("mine.yaml, line 2"), "{error}");
        }
    }

    #[test]
    fn only_the_theme_none_is_without_colour() {
        for (name, _) in BUILT_IN {
            let styles = format!("{:?}", Theme::built_in(name).unwrap());
            assert_eq!(styles.contains("Indexed"), name != "none", "{styles}");
        }
    }
}
