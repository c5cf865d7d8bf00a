//! Sharing work in the tree never changes an answer.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Paths over three tokens, so that they branch everywhere. Together they can exceed a batch.
fn paths() -> impl Strategy<Value = Vec<Vec<Token>>> {
    vec(vec(0..3_u32, 1..40), 1..24)
}

fn slices(paths: &[Vec<Token>]) -> Vec<&[Token]> {
    paths.iter().map(Vec::as_slice).collect()
}

fn alone(model: &mut Model, path: &[Token]) -> Outlook {
    model.forget();
    model.outlooks(&[path]).unwrap().remove(0)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn on_int8_a_branch_equals_the_branch_alone_to_the_bit(paths in paths()) {
        let mut model = tiny(Precision::Fast);
        for (path, together) in paths.iter().zip(model.outlooks(&slices(&paths)).unwrap()) {
            prop_assert_eq!(together, alone(&mut model, path));
        }
    }

    #[test]
    fn on_f32_a_branch_equals_the_branch_alone(paths in paths()) {
        let mut model = tiny(Precision::F32);
        for (path, together) in paths.iter().zip(model.outlooks(&slices(&paths)).unwrap()) {
            assert_within(1e-4, together.state(), alone(&mut model, path).state());
        }
    }

    #[test]
    fn no_history_of_calls_changes_an_answer(paths in paths(), calls in vec((0..4, 0..24_usize, 1..40_usize), 30)) {
        let (mut used, mut fresh) = (tiny(Precision::Fast), tiny(Precision::Fast));
        for (call, path, length) in calls {
            let path = &paths[path % paths.len()];
            let path = &path[..length.min(path.len())];
            fresh.forget();
            match call {
                0 => used.hold(path),
                1 => used.forget(),
                2 => prop_assert_eq!(used.states(&[path], 0).unwrap(), fresh.states(&[path], 0).unwrap()),
                _ => prop_assert_eq!(used.outlooks(&[path]).unwrap(), fresh.outlooks(&[path]).unwrap()),
            }
        }
    }
}

#[test]
fn the_real_model_gives_the_same_bits_in_any_batch_and_on_any_threads() -> Result<()> {
    let mut model = load(&ModelId::new(SMALL_MODEL), Precision::Fast)?;
    let tokens = model.encode(&PROSE.repeat(2))?;
    let paths: Vec<_> = (1..tokens.len()).map(|length| &tokens[..length]).collect();
    let together = model.outlooks(&paths)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build()?;
    for at in [0, 9, 70] {
        assert_eq!(pool.install(|| alone(&mut model, paths[at])), together[at]);
    }
    Ok(())
}

#[test]
fn each_token_is_run_once_until_it_is_forgotten() -> Result<()> {
    let mut model = tiny(Precision::Fast);
    let mut cost = |work: &dyn Fn(&mut Model) -> Result<usize>| {
        let before = model.tokens_run();
        work(&mut model).map(|_| model.tokens_run() - before)
    };
    assert_eq!(cost(&|model| Ok(model.states(&[&[1, 2, 3, 4], &[1, 2, 5]], 0)?.len()))?, 5);
    assert_eq!(cost(&|model| Ok(model.outlooks(&[&[1, 2, 3, 4, 6]])?.len()))?, 1, "lower layers are reused");
    let after_forgetting = |model: &mut Model| {
        model.hold(&[1, 2, 3]);
        model.forget();
        Ok(model.outlooks(&[&[1, 2, 3, 4, 6]])?.len())
    };
    assert_eq!(cost(&after_forgetting)?, 2, "only the held path is kept");
    Ok(())
}

#[test]
fn listed_tokens_are_the_likeliest_and_probabilities_sum_to_one() -> Result<()> {
    for precision in [Precision::Fast, Precision::F32] {
        let mut model = tiny(precision);
        let outlook = alone(&mut model, &bytes());
        let probability = |token| Ok((token, outlook.log_probability(&model.direction(token)?).exp()));
        let mut all: Vec<(Token, f32)> = (0..259).map(probability).collect::<Result<_>>()?;
        assert_within(0.01, &[all.iter().map(|token| token.1).sum()], &[1.0]);
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (listed, exact) in outlook.likely()[..5].iter().zip(all) {
            assert!(listed.0 == exact.0 && (listed.1 - exact.1).abs() < 1e-5, "{listed:?} {exact:?}");
        }
    }
    Ok(())
}

#[test]
fn paths_that_the_model_cannot_read_are_errors() -> Result<()> {
    let windowed = tiny_with(serde_json::json!({"model_type": "mistral", "sliding_window": 8}));
    let mut model = Model::random(&windowed, Hardware::default())?;
    for (path, cause) in [(&[][..], "not 0"), (&[1; 9], "1 to 8 tokens"), (&[1, 259], "no token")] {
        assert!(model.outlooks(&[path]).unwrap_err().to_string().contains(cause));
    }
    assert_eq!(model.generate(&[&[1; 6]], 99, |_, _| Next::Among(vec![1, 2]))?[0].len(), 3);
    Ok(())
}

#[test]
fn the_fast_exponential_is_close() {
    for x in (-6000..6000).map(|x| x as f32 / 100.0) {
        assert!((vector::exp(x) / x.exp() - 1.0).abs() < 1e-5, "{x}");
    }
}
