//! Where a server is, and the key that goes there and nowhere else.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use reqwest::header::HeaderValue;

/// A shorter key is a placeholder such as `EMPTY`, which an answer may well contain.
const SHORTEST_SECRET: usize = 12;

/// It has no `Debug` and no `Serialize`, so the key cannot reach a log or a file by accident.
pub struct Endpoint {
    base: Url,
    key: Option<String>,
}

impl Endpoint {
    /// `url` is the root of the API, or a bare host, where `/v1` is meant.
    pub fn new(url: &str, key: Option<String>, key_over_http: bool) -> Result<Self> {
        // The URL is not quoted in these errors, as it may hold a secret.
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut base = base.context("--server takes a URL such as http://localhost:8080/v1")?;
        ensure!(
            base.username().is_empty() && base.password().is_none() && base.query().is_none(),
            "--server takes no password and no query: put the key in the environment variable BCL_API_KEY"
        );
        let path = base.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        base.set_path(&format!("{}/", if path.is_empty() { "/v1" } else { path }));
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let endpoint = Self { base, key };
        ensure!(
            endpoint.key.is_none()
                || endpoint.base.scheme() == "https"
                || endpoint.is_loopback()
                || key_over_http,
            "the key would cross the network unencrypted: use https, or pass --key-over-http"
        );
        Ok(endpoint)
    }

    pub(super) fn is_loopback(&self) -> bool {
        let host = self.base.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    pub(super) fn url(&self, path: &str) -> Result<Url> {
        Ok(self.base.join(path)?)
    }

    pub(super) fn authorization(&self) -> Result<Option<HeaderValue>> {
        let Some(key) = &self.key else { return Ok(None) };
        let value = HeaderValue::from_str(&format!("Bearer {key}"));
        let mut value = value.ok().context("the key holds a character that HTTP cannot carry")?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    /// Some servers quote the key back. `is_error` says that nothing is lost by hiding too much.
    pub(super) fn hide_key(&self, text: &str, is_error: bool) -> String {
        match self.key.as_ref().filter(|key| is_error || key.len() >= SHORTEST_SECRET) {
            Some(key) => text.replace(key, "[key]"),
            None => text.to_owned(),
        }
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.base.as_str().trim_end_matches('/'))
    }
}
