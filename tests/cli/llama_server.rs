//! A real `llama-server`. `.ci/llama-server` installs one and runs this.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use bcl::internal::reader::prompt::WAITING;
use bcl::internal::session::{Phase, Recording};
use serde_json::Value;

use crate::sandbox::{Sandbox, assert_says, success};

const KEY: &str = "a-key-for-this-test";

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn serve(port: u16) -> Running {
    let named = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    let mut command = Command::new(named("BCL_LLAMA_SERVER"));
    command.args(["--model", &named("BCL_LLAMA_GGUF"), "--host", "127.0.0.1", "--port", &port.to_string()]);
    command.args(["--api-key", KEY, "--threads", "1", "--parallel", "2", "--ctx-size", "4096"]);
    Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
}

fn is_healthy(port: u16) -> std::io::Result<bool> {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    stream.write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")?;
    stream.read_to_string(&mut answer)?;
    Ok(answer.starts_with("HTTP/1.1 200"))
}

#[test]
#[ignore = "needs BCL_LLAMA_SERVER and BCL_LLAMA_GGUF"]
fn a_run_survives_its_server_being_killed_and_restarted() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (sandbox, mut server) = (Sandbox::new(), serve(port));
    while !is_healthy(port).unwrap_or(false) {
        assert!(server.0.try_wait().unwrap().is_none(), "llama-server has ended");
        std::thread::sleep(Duration::from_millis(100));
    }
    let served = |arguments: &str| {
        let mut command =
            sandbox.command(&format!("{arguments} --server http://127.0.0.1:{port} --concurrency 2"));
        command.env("BCL_API_KEY", KEY);
        command
    };
    let mut run = served(
        "run train.jsonl --task entities --max-train 9 --max-dev 3 --particles 2 --batch 2 --headless --session s",
    );
    let mut run = Running(run.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let (mut server, mut notes) = (Some(server), String::new());
    for line in BufReader::new(run.0.stderr.take().unwrap()).lines().map(Result::unwrap) {
        if line.starts_with("iteration 1:") {
            server = None;
        } else if line == WAITING {
            server.get_or_insert_with(|| serve(port));
        }
        notes += &(line + "\n");
    }
    println!("{notes}");
    assert!(run.0.wait().unwrap().success());
    assert_says(&notes, "on a server without prompt scores");
    assert_says(notes.split_once(WAITING).unwrap().1, "iteration 2:");

    let state = Recording::read(&sandbox.path("s")).unwrap().state;
    assert_eq!(state.phase, Phase::Finished);
    assert!(state.lineage.values().any(|rule| rule.origin.is_mutant()));
    let scores: Value =
        serde_json::from_str(&success(&mut served("eval s train.jsonl --sample 6 --json")).0).unwrap();
    println!("{} {}", scores["spans"], scores["prompts"]);
    assert!(scores["spans"]["recall"].as_f64() > Some(0.0));
    assert!(sandbox.files("s").values().all(|bytes| !String::from_utf8_lossy(bytes).contains(KEY)));
}
