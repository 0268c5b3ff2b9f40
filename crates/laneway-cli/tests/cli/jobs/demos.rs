use super::*;

#[test]
fn every_listed_demo_passes_its_check_at_awkward_sizes() {
    let folder = Folder::new();
    let list = folder.succeed("demo");
    let names: Vec<_> = list
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(
        names,
        [
            "vector",
            "matmul",
            "cholesky",
            "stencil",
            "attention",
            "fft",
            "cg"
        ]
    );
    for name in names {
        let tile = if ["vector", "cg"].contains(&name) {
            ""
        } else {
            "--tile 8"
        };
        for (size, mode) in [(1, "graph"), (2, "stream"), (29, "stream"), (29, "graph")] {
            let report = folder.succeed(&format!("demo {name} --size {size} {tile} --mode {mode}"));
            assert_mentions(&report, &["check passed", "trace.lane"]);
        }
    }
}

#[test]
fn the_vector_demo_is_a_diamond_of_five_records() {
    let folder = Folder::new();
    for mode in MODES {
        folder.succeed(&format!("demo vector --mode {mode}"));
        let records = folder.exported("json", "tasks");
        assert_eq!(records.len(), 5);
        assert!(
            records
                .iter()
                .all(|r| r["core_type"] == "cpu" && r["ring_id"] == 0)
        );

        let tasks = folder.exported("deps", "tasks");
        assert!(
            tasks
                .iter()
                .all(|task| records.iter().any(|r| r["task_id"] == task["task_id"]))
        );
        let position = |id: &Value| {
            tasks
                .iter()
                .position(|task| task["task_id"] == *id)
                .unwrap()
        };
        let edges = folder.exported("deps", "edges");
        let mut edges: Vec<_> = edges
            .iter()
            .map(|e| (position(&e["from"]), position(&e["to"])))
            .collect();
        edges.sort_unstable();
        edges.dedup();
        assert_eq!(edges, [(0, 1), (0, 2), (1, 3), (2, 3), (3, 4)]);
    }
}

#[test]
fn cholesky_factors_the_users_matrix() {
    let folder = Folder::new();
    folder.copy_in("examples/data/spd.npy", "spd.npy");
    folder.succeed("demo cholesky --input spd.npy --tile 5");
    assert_matches_numpy(&folder, "l");
}

#[test]
fn cholesky_says_why_it_cannot_factor_a_matrix() {
    let folder = Folder::new();
    let demo = "demo cholesky --input a.npy --tile 5";
    folder.copy_in("npy/f32.npy", "a.npy");
    assert_mentions(&folder.fail(1, demo), &["a.npy", "[2, 3, 4]", "square"]);

    for (value, cause) in [
        (f64::NAN, "element [17, 17] is NaN"),
        (-1.0, "the pivot in row 17"),
    ] {
        let mut bytes = fs::read(data("examples/data/spd.npy")).unwrap();
        bytes[128 + 8 * (17 * 32 + 17)..][..8].copy_from_slice(&value.to_le_bytes());
        fs::write(folder.path("a.npy"), bytes).unwrap();
        assert_mentions(&folder.fail(1, demo), &[cause]);
        assert!(!folder.output("l").exists());
    }
}
