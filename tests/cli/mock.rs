//! An OpenAI-compatible server on loopback, whose answers follow from the questions' letters.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

/// The label with this rule gets every capitalised word. Without it, `SET` does.
pub const MAGNET: &str = "capitalised word";

#[derive(Clone, Debug)]
pub struct Request {
    /// Counts from 0. The first three are the probes.
    pub number: usize,
    pub path: String,
    pub authorization: Option<String>,
    pub body: Value,
}

pub enum Response {
    Json(u16, Value),
    /// A status and one header, with no body.
    Header(u16, String),
    /// Bytes as they are, and then the connection closes.
    Raw(&'static str),
    /// Nothing, until the client gives up.
    Silence,
}

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Request {
    /// The last message, or the whole of a plain prompt.
    pub fn text(&self) -> &str {
        let last = self.body["messages"].as_array().and_then(|messages| messages.last()?["content"].as_str());
        last.or(self.body["prompt"].as_str()).unwrap_or_default()
    }
}

pub fn completion(text: &str, reason: &str) -> Response {
    let choice = json!({"text": text, "message": {"content": text}, "finish_reason": reason});
    Response::Json(200, json!({"choices": [choice], "usage": {"total_tokens": 100}}))
}

/// What a server without prompt scores writes.
pub fn written(request: &Request) -> String {
    let (text, hash) = (request.text(), xxh3_64(request.text().as_bytes()));
    let capitalised = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_alphabetic()).skip(1);
        words.filter(|word| word.starts_with(char::is_uppercase)).map(str::to_owned).collect()
    };
    let word =
        |seed: u64| (0..5).map(|at| char::from(b'a' + (seed >> (8 * at)) as u8 % 26)).collect::<String>();
    let sentence = text.rsplit("Sentence:").next().and_then(|rest| rest.lines().next()).unwrap_or_default();
    if text.ends_with("):") {
        return json!(capitalised(sentence).iter().take(hash as usize % 3).collect::<Vec<_>>()).to_string();
    } else if text.ends_with(':') {
        return format!(" {}, {}", word(hash), word(!hash));
    } else if text.starts_with("def ") {
        return String::new();
    }
    let instruction = request.body["messages"][0]["content"].as_str().unwrap_or_default();
    let magnet = instruction.lines().find(|line| line.contains(MAGNET));
    let label = magnet.and_then(|line| line[2..].split(':').next()).unwrap_or("SET");
    let entities: Vec<_> = capitalised(text.trim_start_matches("Text: "))
        .iter()
        .map(|word| json!({"text": word, "type": label}))
        .collect();
    json!({"entities": entities, "types": ["SET"], "mentions": []}).to_string()
}

pub fn usual(request: &Request) -> Response {
    match &*request.path {
        "/v1/models" => Response::Json(200, json!({"data": [{"id": "mock"}]})),
        _ => completion(&written(request), "stop"),
    }
}

/// As vLLM does it, with one token for each character.
pub fn with_scores(request: &Request) -> Response {
    if request.body["echo"] != true {
        return usual(request);
    }
    let text = request.text().to_owned() + "!";
    let tokens: Vec<_> = text.chars().map(String::from).collect();
    let each = -1.0 - (xxh3_64(text.as_bytes()) % 100) as f64 / 100.0;
    let scores: Vec<_> = (0..tokens.len()).map(|at| (at > 0).then_some(each)).collect();
    let choice = json!({"text": text, "logprobs": {"tokens": tokens, "token_logprobs": scores}});
    Response::Json(200, json!({"choices": [choice], "usage": {"total_tokens": 100, "completion_tokens": 1}}))
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Request {
        number: 0,
        path: head.first()?.split(' ').nth(1)?.to_owned(),
        authorization: header("authorization: "),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

fn write(mut stream: &TcpStream, response: Response) -> std::io::Result<()> {
    let (status, header, body) = match response {
        Response::Json(status, body) => {
            (status, "content-type: application/json".to_owned(), body.to_string())
        }
        Response::Header(status, header) => (status, header, String::new()),
        Response::Raw(bytes) => return stream.write_all(bytes.as_bytes()),
        Response::Silence => return stream.read_to_end(&mut Vec::new()).map(drop),
    };
    let head =
        format!("HTTP/1.1 {status} X\r\n{header}\r\nconnection: close\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())
}

impl Mock {
    pub fn start(respond: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let (listener, respond) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(respond));
        let mock =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, respond) = (requests.clone(), respond.clone());
                std::thread::spawn(move || {
                    let mut request = read(&stream)?;
                    let mut requests = requests.lock().unwrap();
                    request.number = requests.len();
                    requests.push(request.clone());
                    drop(requests);
                    write(&stream, respond(&request)).ok()
                });
            }
        });
        mock
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// A short run on it, in the session `name`.
    pub fn run(&self, name: &str) -> String {
        let sizes = "--max-train 12 --max-dev 6 --particles 4";
        format!("run train.jsonl --task entities {sizes} --headless --server {} --session {name}", self.url)
    }
}
