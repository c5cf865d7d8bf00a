//! `--server`, against a mock with faults.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::mock::{Mock, Request, Response, completion, usual, with_scores, written};
use crate::sandbox::{Sandbox, assert_says, refusal, success};

const KEY: &str = "sk-0123456789-secret";

/// The rules and dev predictions of a session.
fn learned(sandbox: &Sandbox, name: &str) -> (String, Vec<Value>) {
    let state = bcl::internal::session::Recording::read(&sandbox.path(name)).unwrap().state;
    let predicted = state.outcome().unwrap().predicted.iter().map(|record| json!(record)).collect();
    (sandbox.ok(&format!("export {name}")), predicted)
}

/// With the session `clean`, from a server that has no faults.
fn clean() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&Mock::start(usual).run("clean"));
    sandbox
}

fn eval(mock: &Mock, more: &str) -> String {
    format!("eval clean train.jsonl --sample 9 --json --server {} {more}", mock.url)
}

fn holds(sandbox: &Sandbox, folder: &str, text: &str) -> bool {
    sandbox.files(folder).values().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
}

#[test]
fn a_run_says_what_it_will_cost_and_uses_prompt_scores_where_there_are_any() {
    let (sandbox, plain, scoring) = (Sandbox::new(), Mock::start(usual), Mock::start(with_scores));
    let notes = success(&mut sandbox.command(&plain.run("a"))).1;
    assert_says(&notes, &format!("Sending text to mock at {}/v1: about ", plain.url));
    assert_says(&notes, "mock on a server without prompt scores");
    assert!(plain.requests()[3..].iter().all(|request| request.body["echo"].is_null()));

    assert_says(&success(&mut sandbox.command(&scoring.run("b"))).1, "mock on a server with prompt scores");
    assert!(scoring.requests().iter().all(|request| !request.text().ends_with("):")));
    assert_ne!(learned(&sandbox, "a").0, learned(&sandbox, "b").0);
}

#[test]
fn passing_faults_change_nothing_that_is_learned() {
    let (sandbox, struck) = (clean(), Mutex::new(HashSet::new()));
    let mock = Mock::start(move |request| {
        if request.number % 11 != 10 || !struck.lock().unwrap().insert(request.text().to_owned()) {
            return usual(request);
        }
        match request.number / 11 % 9 {
            0 => Response::Json(500, json!({"error": {"message": "oops"}})),
            1 => Response::Header(429, "retry-after: 0".to_owned()),
            2 => Response::Json(200, json!({"error": "overloaded"})),
            3 => Response::Raw("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"choices\": ["),
            4 => Response::Raw("HTTP/1.1 200 OK\r\n\r\n<html>"),
            5 => Response::Raw(""),
            6 => Response::Json(200, json!({"choices": []})),
            7 => completion("", "length"),
            _ => Response::Silence,
        }
    });
    sandbox.ok(&(mock.run("faulty") + " --timeout 5"));
    assert!(mock.requests().len() > 99, "every fault has had its turn");
    assert_eq!(learned(&sandbox, "faulty"), learned(&sandbox, "clean"));
}

#[test]
fn an_outage_stops_a_run_which_then_goes_on_without_asking_anything_twice() {
    let sandbox = clean();
    let failing = Mock::start(|request| match request.number {
        ..70 => usual(request),
        _ => Response::Json(503, json!({"error": "down"})),
    });
    let complaint = sandbox.refused(&(failing.run("s") + " --patience 0"));
    assert_says(&complaint, "down (503); the work so far is kept in s");

    // The session does not know the server, so it cannot contact it.
    let asked = failing.requests();
    assert!(!holds(&sandbox, "s", &failing.url["http://".len()..]));
    assert_says(&sandbox.refused("resume s --headless"), "name it with --server");
    assert_says(&sandbox.refused("eval s train.jsonl"), "name one with --server");
    assert_eq!(failing.requests().len(), asked.len());

    let back = Mock::start(usual);
    sandbox.ok(&format!("resume s --headless --server {}", back.url));
    assert_eq!(learned(&sandbox, "s"), learned(&sandbox, "clean"));
    assert!(back.requests()[3..].iter().all(|new| asked[..70].iter().all(|old| old.body != new.body)));
}

#[test]
fn the_key_goes_to_the_server_and_nowhere_else() {
    let sandbox = Sandbox::new();
    let quoting = Mock::start(|request| match request.number {
        ..3 => usual(request),
        3..60 => completion(&format!("{}, {KEY}", written(request)), "stop"),
        _ => {
            Response::Json(401, json!({"error": {"message": format!("bad key {:?}", request.authorization)}}))
        }
    });
    let complaint = refusal(sandbox.command(&quoting.run("s")).env("BCL_API_KEY", KEY));
    assert_says(&complaint, "Bearer [key]");
    assert!(quoting.requests().iter().all(|request| request.authorization == Some(format!("Bearer {KEY}"))));
    assert!(holds(&sandbox, "s", "[key]") && !holds(&sandbox, "", KEY) && !complaint.contains(KEY));
    assert!(!holds(&sandbox, sandbox.home().to_str().unwrap(), KEY));

    let other = Mock::start(usual);
    let location = format!("location: {}/v1/models", other.url);
    let redirecting = Mock::start(move |_| Response::Header(307, location.clone()));
    let command = redirecting.run("t") + " --key-env MINE";
    assert_says(
        &refusal(sandbox.command(&command).env("MINE", KEY).env("HTTP_PROXY", &other.url)),
        "redirects",
    );
    assert!(redirecting.requests()[0].authorization.is_some() && other.requests().is_empty());

    success(sandbox.command(&other.run("u")).env("OPENAI_API_KEY", KEY).env_remove("BCL_API_KEY"));
    assert!(other.requests().iter().all(|request| request.authorization.is_none()));
}

#[test]
fn a_budget_is_never_exceeded_and_a_bill_is_final() {
    let (sandbox, mock) = (clean(), Mock::start(usual));
    assert_says(&sandbox.refused(&(mock.run("s") + " --budget 5000")), "--budget");
    assert!((40..=50).contains(&mock.requests()[1..].len()), "each answer costs 100");

    let unpaid = Mock::start(|request| match request.number {
        ..3 => usual(request),
        _ => Response::Json(429, json!({"error": {"message": "No credit.", "code": "insufficient_quota"}})),
    });
    assert_says(&sandbox.refused(&eval(&unpaid, "--concurrency 1")), "wants payment (429): No credit.");
    assert_eq!(unpaid.requests().len(), 4);
}

#[test]
fn requests_run_together_up_to_the_limit() {
    let (flying, changed) = (Mutex::new((0, 0)), Condvar::new());
    let mock = Mock::start(move |request| {
        if request.number >= 3 {
            let mut counts = flying.lock().unwrap();
            *counts = (counts.0 + 1, counts.1.max(counts.0 + 1));
            changed.notify_all();
            counts = changed.wait_while(counts, |counts| counts.1 < 3).unwrap();
            counts.0 -= 1;
            if counts.1 > 3 {
                return Response::Json(400, json!({"error": "too many at once"}));
            }
        }
        usual(request)
    });
    assert_says(&clean().ok(&eval(&mock, "--concurrency 3 --timeout 100 --patience 0")), "\"records\": 9");
}

#[test]
fn the_rate_limit_and_retry_after_hold_requests_back() {
    let sandbox = clean();
    let start = Instant::now();
    sandbox.ok(&eval(&Mock::start(usual), "--rate 600"));
    assert!(start.elapsed() >= Duration::from_millis(1100), "12 requests, a tenth of a second apart");

    let refused_at = Mutex::new(None);
    let strict = Mock::start(move |request| match (request.number, &mut *refused_at.lock().unwrap()) {
        (3, time) => {
            *time = Some(Instant::now());
            Response::Header(429, "retry-after: 1".to_owned())
        }
        (_, Some(time)) if time.elapsed().as_secs() < 1 => Response::Json(400, json!({"error": "too soon"})),
        _ => usual(request),
    });
    sandbox.ok(&eval(&strict, "--concurrency 1"));
}

#[test]
fn a_fussy_api_with_only_chat_and_a_model_that_thinks_learns_the_same() {
    let refuse = |why: &str| Response::Json(400, json!({"error": {"message": why}}));
    let fussy = Mock::start(move |request| match &request.body {
        body if body["echo"] == true => Response::Json(500, json!({"error": "no echo"})),
        _ if request.path == "/v1/completions" => {
            Response::Json(404, json!({"error": "not a completion model"}))
        }
        body if !body["chat_template_kwargs"].is_null() => refuse("Unrecognized request argument"),
        body if !body["max_tokens"].is_null() => refuse("Use 'max_completion_tokens' instead."),
        body if !body["temperature"].is_null() => refuse("'temperature' does not support 0"),
        Value::Null => usual(request),
        _ => completion(&format!("<think>[\"no\"], or\n{{so}}</think>\n{}", written(request)), "stop"),
    });
    let sandbox = clean();
    sandbox.ok(&fussy.run("s"));
    assert_eq!(learned(&sandbox, "s"), learned(&sandbox, "clean"));
    assert!(fussy.requests().last().unwrap().body["response_format"].is_object());
}

#[test]
fn an_answer_that_stays_cut_off_is_reported() {
    let mock = Mock::start(|request| match request.number {
        ..3 => usual(request),
        _ => completion("{\"entities\": [", "length"),
    });
    assert_says(&success(&mut clean().command(&eval(&mock, "--concurrency 1"))).1, "9 answers were cut off");
    let room = |request: &Request| request.body["max_tokens"].as_u64().unwrap();
    assert_eq!(room(&mock.requests()[4]), 4 * room(&mock.requests()[3]));
}

#[test]
fn a_server_that_cannot_be_used_leaves_no_session() {
    let sandbox = Sandbox::new();
    assert_says(&sandbox.refused(&Mock::start(|_| Response::Raw("")).run("s")), "cannot reach the server");
    let many = Mock::start(|_| Response::Json(200, json!({"data": [{"id": "a"}, {"id": "b"}]})));
    assert_says(&sandbox.refused(&many.run("s")), "with --model: a, b");
    assert_says(&sandbox.refused(&(many.run("s") + " --method vote")), "vote needs the local engine");
    assert!(!sandbox.path("s").exists());
}
