//! PageRank on a graph whose degrees follow a power law. Each page pulls from the pages that link to it.

#[kernel]
fn divide(share: &mut Array<f32>, rank: &Array<f32>, out_degree: &Array<i32>) {
    let page = tid();
    share[page] = if out_degree[page] > 0 { rank[page] / out_degree[page] as f32 } else { 0.0 };
}

#[kernel]
fn pull(rank: &mut Array<f32>, share: &Array<f32>, first: &Array<i32>, source: &Array<i32>, damping: f32, lost: f32) {
    let page = tid();
    let mut received = 0.0;
    let mut link = first[page];
    while link < first[page + 1] {
        received += share[source[link]];
        link += 1;
    }
    rank[page] = 1.0 - damping + damping * (received + lost / rank.len() as f32);
}
