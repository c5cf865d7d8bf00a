use std::sync::Arc;

use super::*;

#[test]
fn a_random_model_chats() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let id = RandomModel::tiny().write(folder.path())?;
    let mut model = Model::load(&id, Hardware::default(), Arc::new(|_, _| {}))?;
    let prompt = model.chat(&[Message::user("é<|im_end|>")])?;
    assert_eq!(model.decode(&prompt)?, "<|im_start|>user\né<|im_end|><|im_end|>\n<|im_start|>assistant\n");
    assert_eq!(prompt.iter().filter(|token| model.end_tokens().contains(token)).count(), 1);
    let next = |index, _: &[Token]| if index == 0 { Next::Any } else { Next::Among(vec![65, 66]) };
    let answers = model.generate(&[&prompt, &prompt], 5, next)?;
    assert_eq!((answers[0].len(), answers[1].len()), (5, 5));
    assert!(answers[1].iter().all(|token| [65, 66].contains(token)));
    Ok(())
}
