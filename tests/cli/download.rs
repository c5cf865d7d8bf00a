//! Downloads, from a hub on this machine.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::sandbox::{RUN, Sandbox, assert_says, refusal, success};

const BENCH: &str = "bench --json --repeats 1 --model";

#[derive(Clone, Copy, Default, PartialEq)]
enum Line {
    #[default]
    Sound,
    /// The weights stop half way.
    Faulty,
    /// Every connection is closed unanswered.
    Dead,
    /// Requests by this method stay open and unfinished.
    Stalled(&'static str),
}

#[derive(Default)]
struct Traffic {
    line: Line,
    requests: Vec<String>,
    stalled: Vec<TcpStream>,
}

/// Serves the sandbox's model as `tests/tiny`, and to the holder of a token as `tests/gated`.
struct Hub {
    address: SocketAddr,
    traffic: Arc<Mutex<Traffic>>,
}

impl Hub {
    fn start(sandbox: &Sandbox) -> Self {
        let (listener, model) = (TcpListener::bind("127.0.0.1:0").unwrap(), sandbox.path("model"));
        let hub = Self { address: listener.local_addr().unwrap(), traffic: Arc::default() };
        let traffic = hub.traffic.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| drop(serve(stream, &model, &traffic)))
        });
        hub
    }

    fn command(&self, sandbox: &Sandbox, arguments: &str) -> Command {
        let mut command = sandbox.command(arguments);
        command.env("HF_ENDPOINT", format!("http://{}", self.address)).env("HF_HOME", sandbox.home());
        command.env("NO_PROXY", "127.0.0.1").env_remove("HF_HUB_OFFLINE");
        command
            .env_remove("HF_TOKEN")
            .env_remove("HF_TOKEN_PATH")
            .env_remove("HF_HUB_DISABLE_IMPLICIT_TOKEN");
        command
    }

    fn set(&self, line: Line) {
        self.traffic.lock().unwrap().line = line;
    }

    /// The first lines of the requests since the last call.
    fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.traffic.lock().unwrap().requests)
    }
}

fn serve(mut stream: TcpStream, model: &Path, traffic: &Mutex<Traffic>) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let mut traffic = traffic.lock().unwrap();
    traffic.requests.extend(request.first().cloned());
    let Some(url) = request.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    if matches!(traffic.line, Line::Stalled(method) if request[0].starts_with(method)) {
        if request[0].starts_with("GET") {
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")?;
        }
        traffic.stalled.push(stream);
        return Ok(());
    }
    let (name, has_token) =
        (url.rsplit('/').next().unwrap(), request.iter().any(|line| line.ends_with("Bearer key")));
    let common = format!("X-Repo-Commit: {}\r\nConnection: close", "c".repeat(40));
    let mut refuse =
        |status: &str| write!(stream, "HTTP/1.1 {status}\r\n{common}\r\nContent-Length: 0\r\n\r\n");
    let body = match std::fs::read(model.join(name)) {
        _ if traffic.line == Line::Dead => return Ok(()),
        _ if url.starts_with("/tests/gated/") && !has_token => return refuse("401 Unauthorized"),
        Ok(body) if url.starts_with("/tests/") => body,
        _ => return refuse("404 Not Found"),
    };
    let (tag, length) = (xxhash_rust::xxh3::xxh3_64(&body), body.len());
    write!(
        stream,
        "HTTP/1.1 200 OK\r\n{common}\r\nETag: \"{tag:040x}\"\r\nContent-Length: {length}\r\n\r\n"
    )?;
    let sent =
        if traffic.line == Line::Faulty && name.ends_with(".safetensors") { length / 2 } else { length };
    if request[0].starts_with("GET") { stream.write_all(&body[..sent]) } else { Ok(()) }
}

#[test]
fn an_interrupted_download_is_reported_and_the_same_command_then_works() {
    let sandbox = Sandbox::finished();
    let hub = Hub::start(&sandbox);
    let mut command = hub.command(&sandbox, &format!("{} fetched", RUN.replace("./model", "tests/tiny")));
    hub.set(Line::Faulty);
    assert_says(&refusal(&mut command), "cannot download the model tests/tiny");
    assert!(!sandbox.path("fetched").exists());
    hub.set(Line::Sound);
    success(&mut command);
    assert_eq!(sandbox.ok("export fetched"), sandbox.ok("export s"));
}

#[test]
fn a_download_that_stands_still_is_given_up() {
    let sandbox = Sandbox::new();
    let hub = Hub::start(&sandbox);
    for method in ["HEAD", "GET"] {
        hub.set(Line::Stalled(method));
        let mut command = hub.command(&sandbox, &format!("{BENCH} tests/tiny"));
        assert_says(&refusal(command.env("HF_HUB_DOWNLOAD_TIMEOUT", "1")), "nothing has arrived for 1 s");
    }
}

#[test]
fn a_model_needs_the_network_once_and_only_for_its_files() {
    let sandbox = Sandbox::new();
    let hub = Hub::start(&sandbox);
    let bench = || hub.command(&sandbox, &format!("{BENCH} tests/tiny"));
    assert_says(&refusal(bench().env("HF_HUB_OFFLINE", "1")), "HF_HUB_OFFLINE forbids a download");
    assert!(hub.requests().is_empty());
    hub.set(Line::Dead);
    assert_says(&refusal(&mut bench()), "check the network");

    hub.set(Line::Sound);
    let report: serde_json::Value = serde_json::from_str(&success(&mut bench()).0).unwrap();
    for rate in ["prompt_tokens_per_s", "batched_generation_tokens_per_s"] {
        assert!(report[rate].as_f64().unwrap() > 0.0);
    }
    hub.requests().iter().for_each(|request| assert_says(request, " /tests/tiny/resolve/"));
    success(&mut bench());
    assert!(hub.requests().is_empty());
}

#[test]
fn unknown_gated_and_unsupported_models_are_refused_before_any_weights() {
    let sandbox = Sandbox::new();
    let hub = Hub::start(&sandbox);
    let bench = |model: &str| hub.command(&sandbox, &format!("{BENCH} {model}"));
    assert_says(&refusal(&mut bench("nobody/nothing")), "unknown model nobody/nothing");
    assert_says(&refusal(&mut bench("tests/tiny/absent.gguf")), "the hub has no absent.gguf");
    assert_says(&refusal(&mut bench("tests/gated")), "set HF_TOKEN");
    success(bench("tests/gated").env("HF_TOKEN", "key"));

    hub.requests();
    sandbox.write("model/config.json", r#"{"model_type": "gpt2"}"#);
    assert_says(&refusal(&mut bench("tests/tiny")), "`gpt2` is not supported");
    hub.requests().iter().for_each(|request| assert_says(request, "/config.json"));
}

#[cfg(not(any(feature = "cuda", feature = "metal")))]
#[test]
fn a_device_that_the_build_lacks_is_named() {
    let message = Sandbox::empty().refused("bench --shape tiny --device cuda");
    assert_says(&message, "build with `--features cuda`, or pass `--device cpu`");
}
