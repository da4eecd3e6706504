//! `bench`, where there is no device. The lab has the real thing.

use crate::support::{Node, two_ports};

#[test]
fn the_demo_is_modelled_from_its_ceiling_and_says_so() {
    let run = Node::demo("roce").json(0, "bench write-bw --device mlx5_0 --duration 100ms");
    assert_eq!(run["simulated"], true);
    assert!((run["results"][0]["gbps"].as_f64().unwrap() - 392.1).abs() < 0.2, "{run}");
}

#[test]
fn what_cannot_run_is_refused() {
    let node = Node::demo("roce");
    node.says(2, "bench write-bw --device all", "names several ports");
    node.says(2, "bench write-bw --device mlx5_0 --size 0", "Give 1 B to 1 GiB");
    node.says(
        2,
        "bench write-bw --device mlx5_0 --post-list 8 --signal-every 12",
        "a multiple of the post list",
    );
    node.says(2, "bench write-bw --device mlx5_0 --read-only", "--read-only refuses load");
    two_ports().says(2, "bench write-bw --device mlx5_0", "no device to load");
}
