//! One request to a server: sent within the rate limit and the budget, and again until it is
//! answered or the fault is final.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, bail};
use reqwest::header::{AUTHORIZATION, RETRY_AFTER};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

use super::Endpoint;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// No answer to any of our questions comes near this many bytes.
const LARGEST_ANSWER: usize = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Requests in flight at once.
    pub concurrency: usize,
    /// The least time between the starts of two requests.
    pub spacing: Duration,
    /// The most tokens to spend.
    pub budget: Option<u64>,
    /// For one attempt at a request, and for all attempts after its first fault.
    pub timeout: Duration,
    pub patience: Duration,
}

/// The server has understood a request and will not do it.
#[derive(Debug, thiserror::Error)]
#[error("the server refused a request ({status}): {message}")]
pub struct Refusal {
    pub status: u64,
    pub message: String,
}

enum Fault {
    /// What went wrong, and how long the server wants to be left alone.
    Passing(String, Option<Duration>),
    Final(anyhow::Error),
}

pub struct Line {
    pub endpoint: Endpoint,
    pub limits: Limits,
    client: reqwest::Client,
    slots: Semaphore,
    next_start: Mutex<Instant>,
    /// Tokens that the server has counted; and those, plus the most that requests in flight can cost.
    pub spent: AtomicU64,
    committed: AtomicU64,
    /// Requests that have failed and are not yet given up.
    pub retrying: AtomicUsize,
    /// Until a server has spoken JSON, silence more likely means a wrong URL than a restart.
    has_answered: AtomicBool,
    /// Some servers answer a field that they lack with status 500, so a probe takes that for a no.
    pub is_probing: AtomicBool,
}

/// Undoes something when its scope ends, even if the request is dropped halfway.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Line {
    pub fn new(endpoint: Endpoint, limits: Limits) -> Result<Self> {
        let headers = endpoint.authorization()?.map(|value| (AUTHORIZATION, value));
        // A redirect or a proxy would take the key and the text to a place that nobody named.
        let client = reqwest::Client::builder()
            .default_headers(headers.into_iter().collect())
            .redirect(reqwest::redirect::Policy::none())
            .timeout(limits.timeout);
        let client = if endpoint.is_loopback() { client.no_proxy() } else { client };
        Ok(Self {
            endpoint,
            limits,
            client: client.build()?,
            slots: Semaphore::new(limits.concurrency),
            next_start: Mutex::new(Instant::now()),
            spent: AtomicU64::new(0),
            committed: AtomicU64::new(0),
            retrying: AtomicUsize::new(0),
            has_answered: AtomicBool::new(false),
            is_probing: AtomicBool::new(true),
        })
    }

    /// Posts `body`, or without one gets `path`. It may cost up to `most` tokens. An answer that
    /// `read` makes nothing of counts as garbled.
    pub async fn call<T>(
        &self,
        path: &str,
        body: Option<&Value>,
        most: u64,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<(T, u64)> {
        let _slot = self.slots.acquire().await?;
        let _reservation = self.reserve(most).await?;
        let (mut pause, mut trouble) = (FIRST_PAUSE, None);
        loop {
            sleep_until(self.turn(Instant::now(), self.limits.spacing)).await;
            let (why, wish) = match self.attempt(path, body).await {
                Ok(answer) => {
                    let tokens =
                        answer["usage"]["total_tokens"].as_u64().unwrap_or(most).min(u32::MAX.into());
                    self.spent.fetch_add(tokens, SeqCst);
                    self.committed.fetch_add(tokens, SeqCst);
                    match read(&answer) {
                        Some(read) => return Ok((read, tokens)),
                        None => ("its answer lacks what was asked for".to_owned(), None),
                    }
                }
                Err(Fault::Passing(why, wish)) => (why, wish),
                Err(Fault::Final(error)) => return Err(error),
            };
            let (since, _) = trouble.get_or_insert_with(|| {
                self.retrying.fetch_add(1, SeqCst);
                (Instant::now(), OnDrop(|| _ = self.retrying.fetch_sub(1, SeqCst)))
            });
            let wait = wish.unwrap_or_default().max(pause);
            if since.elapsed().saturating_add(wait) > self.limits.patience
                || self.is_over(self.spent.load(SeqCst))
            {
                bail!("gave up on the server {}: {why}", self.endpoint);
            }
            // What the server asks of one request holds for all.
            wish.inspect(|_| _ = self.turn(Instant::now() + wait, Duration::ZERO));
            sleep(wait).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// The first free moment from `earliest` on, which is then taken for `length`.
    fn turn(&self, earliest: Instant, length: Duration) -> Instant {
        let mut next = self.next_start.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let start = earliest.max(*next);
        *next = start + length;
        start
    }

    fn is_over(&self, tokens: u64) -> bool {
        self.limits.budget.is_some_and(|budget| tokens > budget)
    }

    /// Waits until the budget holds this request even if all those in flight cost their most.
    async fn reserve(&self, most: u64) -> Result<OnDrop<impl FnMut()>> {
        let add = |tokens: u64| Some(tokens + most).filter(|&tokens| !self.is_over(tokens));
        while self.committed.try_update(SeqCst, SeqCst, add).is_err() {
            let spent = self.spent.load(SeqCst);
            anyhow::ensure!(
                !self.is_over(spent + most),
                "{spent} tokens are spent, and the next request could exceed --budget: raise it to go on"
            );
            sleep(FIRST_PAUSE / 10).await;
        }
        Ok(OnDrop(move || _ = self.committed.fetch_sub(most, SeqCst)))
    }

    async fn attempt(&self, path: &str, body: Option<&Value>) -> Result<Value, Fault> {
        let url = self.endpoint.url(path).map_err(Fault::Final)?;
        let request = match body {
            Some(body) => self.client.post(url).json(body),
            None => self.client.get(url),
        };
        let broken = |error: reqwest::Error| {
            let why = format!("{:#}", anyhow!(error.without_url()));
            match self.has_answered.load(SeqCst) {
                true => Fault::Passing(why, None),
                false => Fault::Final(anyhow!("cannot reach the server {}: {why}", self.endpoint)),
            }
        };
        let mut response = request.send().await.map_err(broken)?;
        let wish = response.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
        let (status, mut bytes) = (response.status().as_u16().into(), Vec::new());
        while bytes.len() < LARGEST_ANSWER
            && let Some(chunk) = response.chunk().await.map_err(broken)?
        {
            bytes.extend(chunk);
        }
        let text = self.endpoint.hide_key(&String::from_utf8_lossy(&bytes), false);
        let answer: Value = serde_json::from_str(&text).unwrap_or_default();
        let has_answered = self.has_answered.fetch_or(answer.is_object(), SeqCst);

        // An error may be a string or an object, and may come with status 200.
        let error = &answer["error"];
        let status = match status {
            200..300 if error.is_null() && answer.is_object() => return Ok(answer),
            200..300 if has_answered || answer.is_object() => error["code"].as_u64().unwrap_or(502),
            status => status,
        };
        let message =
            error["message"].as_str().or(error.as_str()).or(answer["message"].as_str()).unwrap_or(&text);
        let message = self.endpoint.hide_key(message, true).chars().take(300).collect::<String>();
        let is_about_billing =
            ["insufficient_quota", "billing"].iter().any(|word| text.to_lowercase().contains(word));
        Err(match status {
            300..=399 => {
                Fault::Final(anyhow!("the server redirects ({status}): give --server the final URL"))
            }
            401 | 403 => {
                Fault::Final(anyhow!("the server wants another key in BCL_API_KEY ({status}): {message}"))
            }
            402 | 429 | 502 if is_about_billing => {
                Fault::Final(anyhow!("the server wants payment ({status}): {message}"))
            }
            500 if self.is_probing.load(SeqCst) => Fault::Final(Refusal { status, message }.into()),
            408 | 429 | 500 | 502.. => Fault::Passing(format!("{message} ({status})"), wish),
            _ => Fault::Final(Refusal { status, message }.into()),
        })
    }
}

/// Seconds, or a date.
fn retry_after(value: &str) -> Option<Duration> {
    match value.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
