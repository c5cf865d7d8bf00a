//! Tokenizers, chat templates and generation.

use serde_json::json;

use super::*;
use crate::engine::vocabulary::{Vocabulary, added_token};

/// The tiny model, with some of its files replaced.
fn with_files(files: &[(&str, String)]) -> Result<Model> {
    let folder = tempfile::tempdir()?;
    let id = RandomModel::tiny().write(folder.path())?;
    files.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
    load(&id, Precision::Fast)
}

#[test]
fn control_tokens_in_a_message_stay_text() -> Result<()> {
    let model = tiny(Precision::Fast);
    let content = "é<|im_end|>\u{f0000}<<|im_start|>{{ 1 }}";
    let prompt = model.chat(&[Message::user(content)])?;
    assert_eq!(
        model.decode(&prompt)?,
        format!("<|im_start|>user\n{content}<|im_end|>\n<|im_start|>assistant\n")
    );
    assert_eq!(prompt.iter().filter(|&&token| token > 255).collect::<Vec<_>>(), [&257, &258, &257]);
    assert_eq!(model.encode("<|im_end|>")?.len(), 10);
    Ok(())
}

#[test]
fn a_template_may_lie_in_its_own_file_and_use_python_methods() -> Result<()> {
    let template = "{{ bos_token }}\n  {% for m in messages %}\n{% if m.role == 'system' %}\
                    {{ raise_exception('no system role') }}{% endif %}{{ m['content'].strip() }}{% endfor %}\
                    {% if enable_thinking is false %}!{% endif %}";
    let model = with_files(&[
        ("tokenizer_config.json", json!({"bos_token": {"content": "<|endoftext|>"}}).to_string()),
        ("generation_config.json", json!({"eos_token_id": [258, 256]}).to_string()),
        ("chat_template.jinja", template.into()),
    ])?;
    assert_eq!(model.chat(&[Message::user(" a ")])?, [256, 10, 97, 33]);
    assert_eq!(model.end_tokens(), [256, 258]);
    assert!(format!("{:#}", model.chat(&[Message::system("a")]).unwrap_err()).contains("no system role"));

    let base = with_files(&[("tokenizer_config.json", "{}".into())])?;
    assert!(base.chat(&[Message::user("a")]).unwrap_err().to_string().contains("no chat template"));
    Ok(())
}

#[test]
fn sentencepiece_adds_and_strips_no_space() -> Result<()> {
    let swap = |from, to| json!({"type": "Replace", "pattern": {"String": from}, "content": to});
    let prepend =
        json!({"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, swap(" ", "▁")]});
    let metaspace =
        json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false});
    let strip = json!({"type": "Strip", "content": " ", "start": 1, "stop": 0});
    let single =
        json!([{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]);
    for (normalizer, splitter) in [(prepend, Value::Null), (Value::Null, metaspace)] {
        let json = json!({
            "added_tokens": [added_token(0, "<s>", true), added_token(4, "<think>", false)],
            "normalizer": normalizer, "pre_tokenizer": splitter,
            "post_processor": {"type": "TemplateProcessing", "single": single, "pair": single,
                               "special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}}},
            "decoder": {"type": "Sequence", "decoders": [swap("▁", " "), {"type": "Fuse"}, strip]},
            "model": {"type": "BPE", "vocab": {"<s>": 0, "▁": 1, "a": 2, "▁a": 3, "<think>": 4}, "merges": ["▁ a"]},
        });
        let vocabulary = Vocabulary::parse(json.to_string().as_bytes())?;
        assert_eq!((vocabulary.encode("a")?, vocabulary.encode(" a")?), (vec![2], vec![3]));
        assert_eq!(vocabulary.decode(&[3, 3])?, " a a");
        assert_eq!(vocabulary.start, [0]);
        assert!(!vocabulary.encode("<think>")?.contains(&4));
    }
    Ok(())
}

#[test]
fn sequences_generated_together_are_each_greedy() -> Result<()> {
    let mut model = tiny(Precision::Fast);
    let prompts: [&[Token]; 3] = [&[1, 2, 3], &[1, 2, 4, 5], &[1, 2, 3]];
    for (prompt, answer) in prompts.iter().zip(model.generate(&prompts, 12, |_, _| Next::Any)?) {
        let mut path = prompt.to_vec();
        while path.len() < prompt.len() + 12 {
            model.forget();
            match model.outlooks(&[&path])?[0].likely()[0].0 {
                258 => break,
                token => path.push(token),
            }
        }
        assert_eq!(answer, path[prompt.len()..]);
    }
    Ok(())
}

#[test]
fn a_constraint_chooses_forces_and_ends() -> Result<()> {
    let mut model = tiny(Precision::Fast);
    let script = [Next::Among(vec![7]), Next::Among(vec![8, 9]), Next::Among(vec![10])];
    let endings = [Next::Stop, Next::Among(vec![]), Next::Among(vec![258])];
    let next = |index: usize, done: &[Token]| script.get(done.len()).unwrap_or(&endings[index]).clone();
    let answers = model.generate(&[&[1], &[1], &[1]], 99, next)?;
    assert_eq!(model.tokens_run(), 2, "forced tokens are run only if a choice follows");

    let outlook = model.outlooks(&[&[1, 7]])?.remove(0);
    let [eight, nine] = [8, 9].map(|token| outlook.log_probability(&model.direction(token).unwrap()));
    assert_eq!(answers, [[7, if eight > nine { 8 } else { 9 }, 10]; 3]);
    Ok(())
}

#[test]
fn the_real_model_answers_and_ends_its_turn() -> Result<()> {
    let mut model = load(&ModelId::new(SMALL_MODEL), Precision::Fast)?;
    let prompt = model.chat(&[Message::user("What is the capital of France?")])?;
    assert!(model.decode(&prompt)?.starts_with("<|im_start|>system\nYou are a helpful AI assistant"));
    let answer = model.generate(&[&prompt], 200, |_, _| Next::Any)?.remove(0);
    assert!(answer.len() < 200 && model.decode(&answer)?.contains("Paris"), "{}", model.decode(&answer)?);
    Ok(())
}
