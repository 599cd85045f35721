//! Ordering by dependencies.

#[derive(Clone, Copy, PartialEq)]
enum State {
    New,
    Open,
    Done,
}

/// Every item after those that it needs, and otherwise in the order given; or the items of a cycle.
pub(super) fn dependency_order(needs: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut states = vec![State::New; needs.len()];
    let mut order = Vec::new();
    for root in 0..needs.len() {
        // A stack of our own, since a chain may be as long as the file.
        let mut path = vec![(root, needs[root].iter())];
        while let Some((item, remaining)) = path.last_mut().filter(|(item, _)| states[*item] != State::Done) {
            states[*item] = State::Open;
            match remaining.find(|&&need| states[need] != State::Done) {
                Some(&need) if states[need] == State::Open => {
                    return Err(path.iter().map(|(item, _)| *item).skip_while(|&item| item != need).collect());
                }
                Some(&need) => path.push((need, needs[need].iter())),
                None => {
                    states[*item] = State::Done;
                    order.push(*item);
                    path.pop();
                }
            }
        }
    }
    Ok(order)
}
