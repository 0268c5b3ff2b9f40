//! Kernels in C, compiled here with the system's compiler.

use super::*;

/// Compiles `source` to `library` against the header that the command prints.
fn compile(folder: &Folder, source: &str, library: &str) {
    fs::write(folder.path("laneway_kernel.h"), folder.succeed("header")).unwrap();
    let flags = "-std=c99 -Wall -Wextra -Werror -pedantic -shared -fPIC -I . -o";
    let mut cc = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    cc.args(flags.split(' '))
        .args([library, source])
        .current_dir(&folder.0);
    let output = cc.output().expect("these tests need a C compiler");
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn the_c_example_matches_numpy() {
    let folder = Folder::new();
    for name in ["blur.c", "blur.toml", "data/a.npy"] {
        folder.copy_in(&format!("examples/{name}"), name);
    }
    compile(&folder, "blur.c", "libblur.so");
    for mode in MODES {
        folder.succeed(&format!("run blur.toml --mode {mode}"));
        assert_matches_numpy(&folder, "blurred");
        fs::remove_file(folder.output("blurred")).unwrap();
    }

    let job = fs::read_to_string(folder.path("blur.toml")).unwrap();
    for (old, new, cause) in [
        ("i:i+10", "i:i+9", "): the input must be two rows"),
        (
            "symbol = \"blur\"",
            "symbol = \"blurr\"",
            "has no symbol `blurr`",
        ),
    ] {
        fs::write(folder.path("job.toml"), job.replace(old, new)).unwrap();
        assert_mentions(&folder.fail(1, "run job.toml"), &[cause]);
        assert!(!folder.output("blurred").exists());
    }
}

#[test]
fn the_header_names_every_type() {
    let types = "f16 f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 complex64 complex128 bool".split(' ');
    let (mut job, mut source) = (String::new(), "#include \"laneway_kernel.h\"\n".to_owned());
    let mut tasks = String::new();
    for dtype in types {
        let scalar = if dtype == "f16" || dtype.len() > 3 {
            "i8"
        } else {
            dtype
        };
        job += &format!(
            "tensors.{dtype} = {{ shape = [2], dtype = '{dtype}' }}
             kernels.is_{dtype} = {{ library = 'k.so', params = ['inout', '{scalar}'] }}\n"
        );
        tasks += &format!("{{ kernel = 'is_{dtype}', args = ['{dtype}', 100] }},");
        source += &format!(
            "LANEWAY_KERNEL(is_{dtype}) {{
                return call->args[0].tensor.dtype != LANEWAY_{} || call->args[1].{scalar} != 100;
             }}\n",
            dtype.to_uppercase()
        );
    }
    let folder = Folder::with_job(format!("{job}tasks = [{tasks}]"));
    fs::write(folder.path("k.c"), source).unwrap();
    compile(&folder, "k.c", "k.so");
    folder.succeed("run job.toml");
    assert_eq!(folder.exported("json", "tasks").len(), 14);
}

#[test]
fn arguments_of_every_type_arrive_in_order() {
    let folder = Folder::with_job(
        "tensors.n = { file = 'n.npy' }
         tensors.u = { shape = [], dtype = 'u32', output = true }
         tensors.out = { shape = [8], dtype = 'f64', output = true }
         kernels.probe = { library = 'k.so', params = ['f32', 'out', 'i32', 'in', 'u32', 'inout', 'f64'] }
         kernels.mute = { library = 'k.so', params = [] }
         tasks = [{ kernel = 'probe', args = [0.5, 'out', -3, 'n[1, :, 2]', 4e9, 'u', 0.1] }, { kernel = 'mute' }]",
    );
    let source = "#include \"laneway_kernel.h\"
        LANEWAY_KERNEL(mute) { return 40 + (int)call->arg_count; }
        LANEWAY_KERNEL(probe) {
            const laneway_arg *a = call->args;
            const laneway_tensor *n = &a[3].tensor;
            const double seen[] = {a[0].f32, a[2].i32, a[4].u32, a[6].f64, n->dtype == LANEWAY_I32,
                                   n->rank, n->shape[0], LANEWAY_AT1(int32_t, n, 2)};
            for (int i = 0; i < 8; i++) LANEWAY_AT1(double, &a[1].tensor, i) = seen[i];
            *(uint32_t *)a[5].tensor.data += 9;
            return 0;
        }\n";
    fs::write(folder.path("k.c"), source).unwrap();
    folder.copy_in("npy/i32.npy", "n.npy");
    compile(&folder, "k.c", "k.so");
    assert_mentions(&folder.fail(1, "run job.toml"), &["mute", "returned 40"]);
    assert_eq!(
        load(&folder.output("out")).1,
        [0.5, -3.0, 4e9, 0.1, 1.0, 1.0, 3.0, 22.0]
    );
    assert_eq!(load(&folder.output("u")).1, [9.0]);
}
