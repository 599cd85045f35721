//! Kernels over sharded arrays: halos, writes outside a shard's rows, and faults.

use weft::{Device, Scene, Shards};

use super::{assert_fails, assert_same, contents, on_shards};

/// `u` and `v` are 7 by 9 and split as given. `whole` is replicated. `body` is the kernel `k`, which `entry` launches.
fn scene(split: &str, body: &str, entry: &str) -> String {
    format!(
        "steps = 3
        shard.grid = {{ {split} }}
        entities.grid = {{ u = {{ type = 'i32', shape = [7, 9] }}, v = {{ type = 'i32', like = 'u' }} }}
        entities.other.whole = {{ type = 'i32', shape = [9], fill = 5 }}
        setup = [{{ kernel = 'start' }}]
        step = [{{ kernel = 'k', args.whole = 'other.whole', {entry} }}, {{ swap = ['u', 'v'] }}]
        source = '''
        #[kernel] fn start(u: &mut Array2<i32>) {{ let (i, j) = tid2(); u[[i, j]] = i * i * 31 + j * u.len(); }}
        #[kernel] fn k(u: &Array2<i32>, v: &mut Array2<i32>, whole: &mut Array<i32>) {{
            let (n, m) = (u.dim(0), u.dim(1));
            {body}
        }}'''"
    )
}

#[test]
fn stencils_see_their_neighbours() {
    let clamped = "let (i, j) = tid2(); v[[i, j]] = u[[(i - 3).max(0), j]] - 2 * u[[(i + 2).min(n - 1), j]] + j;";
    assert_same(&scene("halo = 3", clamped, ""));
    let wrapped = "let (i, j) = tid2(); v[[i, j]] = u[[i, (j + m - 2) % m]] - 2 * u[[n - 1 - i, (j + 1) % m]];";
    assert_same(&scene("axis = 1, halo = 2, periodic = true", wrapped, ""));
    let interior = "let (i, j) = tid2(); v[[i + 1, j]] = u[[i, j]] + 3 * u[[i + 2, j]];";
    assert_same(&scene("halo = 1", interior, "over = [5, 9]"));
    let anywhere = "let (i, j) = tid2(); v[[i, j]] = u[[(i * 5 + j) % n, j]];";
    assert_same(&scene("halo = 1000, periodic = true", anywhere, ""));
}

#[test]
fn bits_that_several_shards_change_in_one_element_all_arrive() {
    for update in ["|= 1 << (i * 4 + j % 4)", "&= !(1 << (i % 3))", "^= i * 37 + j"] {
        let body =
            format!("let (i, j) = tid2(); v[[(i + 1) % n, 0]] {update}; v[[i, 0]] {update}; whole[j % 2] {update};");
        assert_same(&scene("halo = 1, periodic = true", &body, ""));
    }
}

#[test]
fn writes_in_a_halo_reach_the_owner() {
    let sums = "let (i, j) = tid2(); v[[(i + 1) % n, j]] += u[[i, j]]; v[[(i + n - 2) % n, 0]] -= j; v[[i, j]] += 1;";
    assert_same(&scene("halo = 2, periodic = true", sums, ""));
    let pushed = "let (i, j) = tid2(); v[[i, (j + 1 - 2 * (i % 2) + m) % m]] = u[[i, j]] + 1;";
    assert_same(&scene("axis = 1, halo = 1, periodic = true", pushed, ""));
    let largest =
        "let (i, j) = tid2(); let x = u[[i, j]] % 17; if j > 0 { v[[(i + 1).min(n - 1), j]] += x + v[[i, 0]]; }";
    assert_same(&scene("halo = 1", largest, ""));
}

#[test]
fn writes_to_a_replicated_array_reach_every_shard() {
    for write in
        ["whole[j] += u[[i, j]];", "whole.atomic_max(j, u[[i, j]] % 50);", "if i == j { whole[j] = u[[i, j]]; }"]
    {
        let text = scene("", &format!("let (i, j) = tid2(); v[[i, j]] = u[[i, j]] + 1; {write}"), "");
        assert_same(&text.replace("{ swap", "{ set = 'v', to = 'v + sum(whole) as i32' }, { swap"));
    }
}

#[test]
fn walls_and_probes_run_where_their_rows_are() {
    let walls = "let k = tid(); v[[0, k]] = u[[1, k]] + 1; v[[n - 1, k]] = 2 * u[[n - 2, k]]; v[[k, 8]] += u[[k, 7]];";
    assert_same(&scene("halo = 1", walls, "over = [7]"));
    let probes = "let k = tid(); let row = k * 5 % n; if k > 0 { whole[k] = u[[row, k]] - u[[(row - 1).max(0), 0]]; }";
    assert_same(&scene("halo = 1", probes, "over = [9]"));
}

#[test]
fn lines_are_printed_once_and_in_thread_order() {
    let body = "let (i, j) = tid2(); if u[[i, j]] % 4 == 0 { println!(\"{i} {j}\"); println!(\"of {m}\"); }";
    assert!(assert_same(&scene("axis = 1", body, ""))[""].starts_with("0 0\nof 9\n0 4\nof 9\n0 8\nof 9\n1 3\n"));
}

#[test]
fn a_fault_is_the_one_that_a_single_device_reports() {
    for (split, body) in [
        ("halo = 1", "v[[i, j]] = u[[i + 1, j]];"),
        ("halo = 1, periodic = true", "v[[i, j]] = u[[i - 1, j]];"),
        ("halo = 1", "v[[i, j]] = u[[i, j + i / 5]];"),
        ("axis = 1", "v[[i, j]] = u[[i, j]] + 1; assert!(i > 0 || j != 4 || u[[i, j]] < 254, \"at {}\", u[[i, j]]);"),
    ] {
        let text = scene(split, &format!("let (i, j) = tid2(); {body}"), "");
        let expected = contents(&text, &Device::portable()).unwrap_err().to_string();
        let (headline, thread) =
            (expected.lines().next().unwrap(), expected.lines().find(|line| line.contains("thread (")));
        let thread = thread.unwrap().split_once("in kernel").unwrap().1;
        for device in crate::support::devices() {
            let error = on_shards(&text, &device, 3).unwrap_err();
            let found = error.to_string();
            assert!(
                error.exit_status() == 1 && found.starts_with(headline) && found.contains(thread),
                "{found}\n{expected}"
            );
        }
    }
}

#[test]
fn reaching_beyond_the_halo_is_a_fault() {
    let far = "let (i, j) = tid2(); v[[i, j]] = u[[(i + 2).min(n - 1), j]];";
    assert_fails(
        &scene("halo = 1", far, ""),
        1,
        &["index [3, 0] of `u` is beyond the halo", "thread (1, 0)", "a.toml:"],
    );
    let wrapped = "let (i, j) = tid2(); v[[i, j]] = u[[(i + 1) % n, j]];";
    assert_fails(&scene("halo = 1", wrapped, ""), 1, &["index [0, 0] of `u` is beyond the halo", "periodic = true"]);
    let serial = "v[[0, 0]] = 1; for i in 1..n { v[[i, 0]] = v[[i - 1, 0]] + 1; }";
    assert_fails(&scene("halo = 1", serial, "over = [1]"), 1, &["index [1, 0] of `v` is beyond the halo"]);
}

#[test]
fn what_cannot_be_sharded_is_refused_before_the_run() {
    let ticket = "let (i, j) = tid2(); v[[i, j]] = whole.atomic_add(0, 1);";
    assert_fails(&scene("", ticket, ""), 2, &["`k` cannot be sharded", "atomic on `whole`"]);
    let sand = "shard.sand = {}\n[entities.sand]\nposition = { type = 'Vec3', shape = [9] }\n";
    let grid = "near = { type = 'HashGrid', points = 'position', cell = 1.0 }";
    assert_fails(&format!("{sand}{grid}"), 2, &["a `HashGrid` cannot be sharded", "`sand.position`"]);
    let tree = "[entities.dust]\nlow = { type = 'Vec3', shape = [9] }\ntree = { type = 'Bvh', lower = 'low', upper = 'sand.position' }";
    assert_fails(&format!("{sand}{tree}"), 2, &["a `Bvh` cannot be sharded", "`sand.position`"]);
    let resize = "[[step]]\nset = 'position'\nto = 'concat(position, position)'\nresize = true";
    assert_fails(&format!("{sand}{resize}"), 2, &["length changes cannot be sharded"]);
    let swap =
        "[entities.dust]\nplace = { type = 'Vec3', shape = [9] }\n[[step]]\nswap = ['sand.position', 'dust.place']";
    assert_fails(&format!("{sand}{swap}"), 2, &["not split alike"]);
    let sort = "key = { type = 'f32', shape = [5_000_000] }\n[[step]]\nset = 'key'\nto = 'sort(key)'";
    assert_fails(&format!("{sand}{sort}"), 2, &["`sort(key)` cannot be sharded", "16 MiB"]);
    assert_fails(&sand.replace("shard.sand", "shard.send"), 2, &["no entity `send`", "`sand`"]);
    assert_fails(&sand.replace("{}", "{ axis = 1 }"), 2, &["no array of `sand` has an axis 1"]);
}

#[test]
fn only_halos_that_are_stale_and_read_are_sent() {
    let sent = |body: &str, has_swap: bool| {
        let text = scene("halo = 2", &format!("let (i, j) = tid2(); {body}"), "");
        let scene = Scene::parse("a.toml", &if has_swap { text } else { text.replace(", { swap = ['u', 'v'] }", "") });
        let (scene, mut shards) = (scene.unwrap(), Shards::threads(2).unwrap());
        shards.run(|shard| scene.run(&shard.join(Device::portable())).map(|_| shard.halo_bytes())).unwrap()
    };
    let (stencil, one_halo) = ("v[[i, j]] = u[[(i - 1).max(0), j]];", 2 * 9 * 4);
    assert_eq!([sent(stencil, true), sent(stencil, false)], [3 * one_halo, one_halo]);
    assert_eq!(sent("v[[i, j]] = u[[i, m - 1 - j]];", true), 0);
}

#[test]
fn a_shard_that_leaves_or_panics_holds_up_no_other() {
    let run = |leave: fn() -> weft::Result<u64>| {
        let mut shards = Shards::threads(3).unwrap();
        shards.run(
            |shard| if shard.index() == 2 { leave() } else { shard.join(Device::portable()).largest_among_shards(1) },
        )
    };
    assert!(run(|| Ok(0)).unwrap_err().headline().contains("different ways"));
    assert!(std::panic::catch_unwind(|| run(|| panic!("as planned"))).is_err());
}
