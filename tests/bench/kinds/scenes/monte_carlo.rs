//! An Asian option under a volatility that is itself random. Each step draws one more path for every thread.

#[kernel]
fn sample(payoff: &mut Array<f32>, seed: i32, step: i32, dates: i32, strike: f32, rate: f32, vol_of_vol: f32) {
    let mut rng = Rng::new(seed, tid(), step);
    let dt = 1.0 / dates as f32;
    let mut log_price = 0.0;
    let mut log_vol = 0.2.ln();
    let mut total = 0.0;
    for _ in 0..dates {
        let vol = log_vol.exp();
        log_price += (rate - 0.5 * vol * vol) * dt + vol * dt.sqrt() * rng.normal();
        log_vol += vol_of_vol * dt.sqrt() * rng.normal();
        total += log_price.exp();
    }
    payoff[tid()] += (-rate).exp() * (total / dates as f32 - strike).max(0.0);
}
