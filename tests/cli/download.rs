//! A download that breaks off, from a hub on this machine.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::sandbox::{RUN, Sandbox, assert_says, refusal, success};

/// Answers one request for a file of `model`. While the line is faulty, the weights stop half way.
fn serve(mut stream: TcpStream, model: &Path, is_faulty: bool) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let mut words = request.first().into_iter().flat_map(|line| line.split(' '));
    let (method, name) = (words.next(), words.next().and_then(|url| url.rsplit('/').next()).unwrap_or(""));
    let common = format!("X-Repo-Commit: {}\r\nConnection: close", "c".repeat(40));
    let Ok(body) = std::fs::read(model.join(name)) else {
        let missing = "X-Error-Code: EntryNotFound\r\nContent-Length: 0";
        return write!(stream, "HTTP/1.1 404 Not Found\r\n{common}\r\n{missing}\r\n\r\n");
    };
    let (tag, length) = (xxhash_rust::xxh3::xxh3_64(&body), body.len());
    write!(
        stream,
        "HTTP/1.1 200 OK\r\n{common}\r\nETag: \"{tag:040x}\"\r\nContent-Length: {length}\r\n\r\n"
    )?;
    let sent = if is_faulty && name.ends_with(".safetensors") { length / 2 } else { length };
    if method == Some("GET") { stream.write_all(&body[..sent]) } else { Ok(()) }
}

#[test]
fn an_interrupted_download_is_reported_and_the_same_command_then_works() {
    let (sandbox, listener) = (Sandbox::finished(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, is_faulty) = (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(true)));
    let (model, line) = (sandbox.path("model"), is_faulty.clone());
    std::thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|stream| drop(serve(stream, &model, line.load(Ordering::SeqCst))));
    });
    let mut command = sandbox.command(&format!("{} fetched", RUN.replace("./model", "tests/tiny")));
    command.env("HF_ENDPOINT", format!("http://{address}")).env("HF_HOME", sandbox.home());
    command.env("NO_PROXY", "127.0.0.1").env_remove("HF_HUB_OFFLINE").env_remove("HF_TOKEN");

    assert_says(&refusal(&mut command), "cannot download the model tests/tiny");
    assert!(!sandbox.path("fetched").exists());
    is_faulty.store(false, Ordering::SeqCst);
    success(&mut command);
    assert_eq!(sandbox.ok("export fetched"), sandbox.ok("export s"));
}
