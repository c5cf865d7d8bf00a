//! The user's configuration file: theme, keys, mouse and default model.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_saphyr::Spanned;

use super::keys::{Action, Keys};
use super::theme::Theme;
use crate::data;
use crate::engine::DEFAULT_MODEL;

#[derive(Clone, Debug)]
pub struct Config {
    pub theme: Theme,
    pub keys: Keys,
    pub mouse: bool,
    /// The model of a run that names none.
    pub model: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    theme: Option<Spanned<String>>,
    model: Option<String>,
    mouse: Option<bool>,
    keys: IndexMap<Action, Spanned<String>>,
}

pub(super) fn parse_yaml<T: DeserializeOwned>(name: &str, yaml: &str) -> Result<T> {
    serde_saphyr::from_str(yaml).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        anyhow!(
            "{name}, line {line}: {}",
            error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter)
        )
    })
}

pub(super) fn at<T>(name: &str, value: &Spanned<T>) -> String {
    format!("{name}, line {}", value.referenced.line())
}

impl Config {
    /// Reads the user's file, if they have one. `theme` comes from the command line, and wins.
    pub fn load(theme: Option<&str>) -> Result<Self> {
        let usual = || dirs::config_dir().map(|folder| folder.join("bcl").join("config.yaml"));
        let path = std::env::var_os("BCL_CONFIG").map(PathBuf::from);
        let path = path.or_else(|| usual().filter(|path| path.exists()));
        let yaml = path.as_deref().map(data::read_text).transpose()?;
        let is_colourless = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let mut config = Self::parse(&path.unwrap_or_default(), &yaml.unwrap_or_default())?;
        if let Some(name) = theme.or(is_colourless.then_some("none")) {
            config.theme = Theme::load(name, Path::new(""))?;
        }
        Ok(config)
    }

    pub fn parse(path: &Path, yaml: &str) -> Result<Self> {
        let (name, folder) = (path.display().to_string(), path.parent().unwrap_or(path));
        let file = parse_yaml::<Option<File>>(&name, yaml)?.unwrap_or_default();
        let theme = match &file.theme {
            Some(theme) => Theme::load(&theme.value, folder).with_context(|| at(&name, theme))?,
            None => Theme::load("dark", folder)?,
        };
        let mut keys = Keys::default();
        for (&action, names) in &file.keys {
            keys.bind(action, &names.value).with_context(|| at(&name, names))?;
        }
        // Only now, so that two actions can trade keys.
        for (&action, names) in &file.keys {
            keys.check(action).with_context(|| at(&name, names))?;
        }
        let model = file.model.unwrap_or(DEFAULT_MODEL.to_owned());
        Ok(Self { theme, keys, mouse: file.mouse.unwrap_or(true), model })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::keys::{LIVE, RULES};

    #[test]
    fn two_actions_can_trade_keys() {
        let config =
            Config::parse(Path::new("c"), "model: small\nkeys:\n  pin: v\n  veto: p delete\n").unwrap();
        let action = |key| config.keys.action(key, RULES | LIVE);
        assert_eq!(["v", "p", "delete"].map(action), [Action::Pin, Action::Veto, Action::Veto].map(Some));
        assert_eq!(config.model, "small");
    }

    #[test]
    fn a_faulty_file_names_its_line() {
        let faults =
            ["keys:\n  pin: v", "keys:\n  pin: hyper-p", "keys:\n  fly: p", "#\ntheme: sepia", "#\nfont: 1"];
        for yaml in faults {
            let error = format!("{:#}", Config::parse(Path::new("config.yaml"), yaml).unwrap_err());
            assert!(error.starts_with("config.yaml, line 2"), "{error}");
        }
    }
}
