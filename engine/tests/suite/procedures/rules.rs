//! A user's own derivative rules for procedures, against closed forms.

use weft::{Device, ErrorKind, Result, Scene};

use super::built;
use crate::support::devices;

/// Bisection has no derivative of its own, since the inputs reach the result only through comparisons.
const SCENE: &str = r#"
source = '''
#[procedure]
fn bisect<F>(f: F, like: &Array<f64>) -> Array<f64> {
    let mut low = zeros_like(like);
    let mut width = 8.0;
    while width > 1e-13 {
        width /= 2.0;
        low = select(f(low + width) < 0.0, low + width, low);
    }
    low
}
'''
params = { scale = 2.0, known = 1.0 }
entities.data.a = { type = "f64", values = [0.5, 4, 13.5] }
step = [{ set = "a", to = "RULE" }]
"#;

/// Each is the cube root of `scale * a`, so 1, 2 and 3.
#[test]
fn a_rule_gives_the_derivative_that_the_code_lacks() -> Result<()> {
    const MISS: &str = "|x| known * x * x * x - scale * a";
    let by_hand = "|_| (a, scale), |x, seed| (seed * x / (3.0 * a), inner(seed, x) / (3.0 * scale))";
    let implicit = format!("{MISS}, |x, seed| -seed / pull_back({MISS}, x, full([3], 1.0))");
    for (rule, devices) in [(by_hand, devices()), (&implicit, vec![Device::portable()])] {
        let text = SCENE.replace("RULE", &format!("with_derivative(|| bisect({MISS}, a), {rule})"));
        for device in devices {
            let gradient =
                Scene::parse("root.toml", &text)?.objective(&device, "sum(a)", ["a", "scale"])?.gradient()?;
            let derivatives = gradient.derivatives.iter().flat_map(|(_, part)| part.as_slice::<f64>().unwrap());
            let found: Vec<f64> = derivatives.copied().chain([gradient.value]).collect();
            let expected = [2.0 / 3.0, 2.0 / 12.0, 2.0 / 27.0, 1.0, 6.0];
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-11), "{rule}: {found:?}");
        }
    }
    Ok(())
}

#[test]
fn a_mistake_in_a_rule_is_refused_in_a_plain_run_too() {
    let mut simulation = built(&SCENE.replace("RULE", "a"), &Device::portable());
    for (call, words) in [
        ("with_derivative(|| a, |_| a)", "takes 3 closures, not 2"),
        ("with_derivative(a, |_| a, |_, s| s)", "the value must be a closure"),
        ("with_derivative(|| a > 0.0, |_| a, |_, s| s)", "only floats have derivatives"),
        ("with_derivative(|| (a, a), |_| a, |_, s| s)", "the value is a tuple of 2"),
        ("with_derivative(|| a, || a, |_, s| s)", "takes 0 arguments, not 1"),
        ("with_derivative(|| a, |_| a, |_, s| sum(s))", "the adjoint is one `f64`"),
        ("with_derivative(|| a, |_| (a, scale), |_, s| s)", "the model a tuple of 2"),
        ("with_derivative(|| a, |_| sparse([0], [0], scale, 1), |_, s| s)", ".values()"),
        ("with_derivative(|| a, |_| a, |y, s| pull_back(|x| sum(x), y, s))", "the seed is an array"),
        (
            "{ let mut n = 0; with_derivative(|| { n += 1; a }, |_| a, |_, s| s) }",
            "changes a variable that it captures",
        ),
        ("pull_back(|x| x, a, a)", "only in a rule's backward pass"),
        ("with_derivative(|| pull_back(|x| x, a, a), |_| a, |_, s| s)", "only in a rule's backward pass"),
        ("with_derivative(|| a, |_| a, |y, s| pull_back(|x| pull_back(|z| z, x, s), y, s))", "only in a rule's"),
    ] {
        let error = simulation.eval(call).expect_err(call);
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{call}: {error}");
    }
}

#[test]
fn a_length_that_turns_out_wrong_is_a_fault() -> Result<()> {
    for back in ["filter(s, a > 1.0)", "pull_back(|x| filter(x, a > 1.0), y, filter(s, a > 0.0))"] {
        let text = SCENE.replace("RULE", &format!("with_derivative(|| a, |_| filter(a, a > 0.0), |y, s| {back})"));
        let error = Scene::parse("short.toml", &text)?.objective(&Device::portable(), "sum(a)", ["a"])?.gradient();
        let error = error.expect_err(back);
        assert!(error.kind() == ErrorKind::Fault && error.to_string().contains("[2]"), "{back}: {error}");
    }
    Ok(())
}
