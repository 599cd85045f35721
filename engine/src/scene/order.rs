//! Topological sorting of declarations.

#[derive(Clone, Copy, PartialEq)]
enum State {
    New,
    Open,
    Done,
}

/// Orders the items so that each follows those that it needs, and otherwise keeps the given order. The error holds the
/// items of a cycle.
pub(super) fn dependency_order(needs: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut states = vec![State::New; needs.len()];
    let mut order = Vec::new();
    for root in 0..needs.len() {
        // An explicit stack, since a chain may be as long as the file.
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
