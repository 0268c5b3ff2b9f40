//! Files that NumPy wrote, files that a plain encoder wrote, and damaged ones.

use std::fs;
use std::io::Cursor;
use std::path::PathBuf;

use laneway_npy::{Array, Dtype, Error, Reader, RowWriter, file_len};
use ndarray::{ArrayD, arr0, array};

fn sample(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/data", name]
        .iter()
        .collect()
}

fn read(name: &str) -> Result<Array, Error> {
    Reader::open(sample(name))?.read()
}

fn decode(bytes: &[u8]) -> Result<Array, Error> {
    Reader::new(bytes)?.read()
}

fn counting<T: From<u8>>() -> ArrayD<T> {
    ArrayD::from_shape_vec(vec![2, 3, 4], (0..24).map(T::from).collect()).unwrap()
}

fn file(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}}}");
    let len = u16::try_from(text.len()).unwrap().to_le_bytes();
    [b"\x93NUMPY\x01\x00", &len[..], text.as_bytes(), data].concat()
}

#[test]
fn reads_what_numpy_wrote() {
    for name in ["f32", "version2", "version3", "big_endian", "fortran"] {
        let array = read(&format!("{name}.npy")).unwrap();
        assert_eq!(array.view::<f32>().unwrap(), counting::<f32>(), "{name}");
    }
    let both = read("f64_big_endian_fortran.npy").unwrap();
    assert_eq!(both.view::<f64>().unwrap(), counting::<f64>());
    assert_eq!(read("scalar.npy").unwrap(), arr0(2.5).view().into());
    assert_eq!(read("empty.npy").unwrap().shape(), [0, 3]);
    for &dtype in Dtype::ALL {
        let array = read(&format!("{dtype}.npy")).unwrap();
        let expected = match dtype {
            Dtype::Bool => Some(counting::<f64>().mapv(|x| x.min(1.0))),
            _ => (!dtype.is_complex()).then(counting),
        };
        assert_eq!((array.dtype(), array.to_f64()), (dtype, expected));
    }
}

#[test]
fn writes_the_bytes_that_numpy_writes() {
    let types = Dtype::ALL.iter().map(|dtype| dtype.name());
    for name in types.chain(["scalar", "empty", "vector"]) {
        let (theirs, mut ours) = (
            fs::read(sample(&format!("{name}.npy"))).unwrap(),
            Vec::new(),
        );
        let array = decode(&theirs).unwrap();
        array.write_to(&mut ours).unwrap();
        assert_eq!(ours, theirs, "{name}");
        assert_eq!(
            file_len(array.dtype(), array.shape()).unwrap(),
            ours.len() as u64
        );
    }
}

#[test]
fn every_order_of_elements_and_bytes_gives_the_same_array() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let (code, size, part) = [
            ("u1", 1, 1),
            ("f2", 2, 2),
            ("i4", 4, 4),
            ("c8", 8, 4),
            ("u8", 8, 8),
            ("c16", 16, 8),
        ][rng.usize(..6)];
        let shape: Vec<_> = (0..rng.usize(..4)).map(|_| rng.usize(..4)).collect();
        let count = shape.iter().product::<usize>();
        let native: Vec<_> = (0..count * size).map(|_| rng.u8(..)).collect();
        let (is_big, is_fortran) = (rng.bool(), rng.bool());

        let mut data = Vec::new();
        for stored in 0..count {
            // In Fortran order the first index turns fastest.
            let digits = shape.iter().fold((0, stored), |(at, rest), len| {
                (at * len + rest % len, rest / len)
            });
            let at = if is_fortran { digits.0 } else { stored };
            for number in native[at * size..][..size].chunks(part) {
                data.extend(number);
                if is_big != cfg!(target_endian = "big") {
                    data.rchunks_mut(part).next().unwrap().reverse();
                }
            }
        }
        let descr = format!("{}{code}", if is_big { '>' } else { '<' });
        let lens: String = shape.iter().map(|len| format!("{len},")).collect();
        let order = if is_fortran { "True" } else { "False" };
        let array = decode(&file(&descr, order, &format!("({lens})"), &data)).unwrap();
        assert_eq!(
            (array.shape(), array.bytes()),
            (&*shape, &*native),
            "{descr} {order}"
        );
    }
}

#[test]
fn reads_the_spellings_of_other_writers() {
    for (descr, dtype) in [
        ("float32", Dtype::F32),
        ("<f", Dtype::F32),
        ("=i4", Dtype::I32),
        ("B", Dtype::U8),
        ("i8", Dtype::I64),
    ] {
        let array = decode(&file(descr, "False", "(1L,1L)", &[0; 8])).unwrap();
        assert_eq!((array.dtype(), array.shape()), (dtype, &[1, 1][..]));
    }
}

#[test]
fn a_name_counts_bits_and_a_code_counts_bytes() {
    for (text, dtype) in [
        ("u8", Dtype::U8),
        ("<u8", Dtype::U64),
        ("i8", Dtype::I8),
        ("np.int64", Dtype::I64),
        ("f8", Dtype::F64),
        (" Float16", Dtype::F16),
        ("|u1", Dtype::U8),
    ] {
        assert_eq!(text.parse::<Dtype>().unwrap(), dtype, "{text}");
    }
    for text in ["<f16", "int", "B", ""] {
        text.parse::<Dtype>().unwrap_err();
    }
}

#[test]
fn says_whether_anything_follows_the_array() {
    for (len, has_more) in [(4, false), (5, true)] {
        let bytes = file("<f4", "False", "()", &vec![0; len]);
        let mut reader = Reader::new(&bytes[..]).unwrap();
        reader.read().unwrap();
        assert_eq!(reader.has_more(), has_more);
    }
}

#[test]
fn rows_make_the_file_of_the_whole_matrix() {
    let (matrix, mut whole) = (array![[1i16, 2, 3], [4, 5, 6]], Vec::new());
    Array::from(matrix.t()).write_to(&mut whole).unwrap();
    let mut writer = RowWriter::new(Cursor::new(Vec::new()), 2).unwrap();
    for rows in matrix.t().axis_chunks_iter(ndarray::Axis(0), 2) {
        writer.append(rows).unwrap();
    }
    assert_eq!(writer.finish().unwrap().into_inner(), whole);
}

#[test]
fn names_what_it_cannot_read() {
    for (name, cause) in [
        ("structured.npy", "structured array"),
        ("archive.npz", ".npz archive"),
        ("README.md", "not a .npy file"),
    ] {
        assert!(
            read(name).unwrap_err().to_string().contains(cause),
            "{name}"
        );
    }
    let many_axes = format!("({})", "1,".repeat(65));
    for (descr, shape, cause) in [
        ("<f4", "(2000000000, 2000000000, 2000000000)", "too large"),
        (
            "<f4",
            "(0, 2000000000, 2000000000, 2000000000)",
            "too large",
        ),
        ("<f4", "(99999999999999999999999,)", "axis length"),
        ("<f4", "(-1,)", "byte 61"),
        ("<f4", "(100000000,)", "cut short"),
        ("<f4", &many_axes, "over 64 axes"),
        ("<f16", "()", "long doubles"),
        ("<U3", "()", "text"),
    ] {
        let error = decode(&file(descr, "False", shape, &[0; 8])).unwrap_err();
        assert!(error.to_string().contains(cause), "{shape}: {error}");
    }
}

#[test]
fn a_file_cut_anywhere_says_where() {
    let bytes = fs::read(sample("version2.npy")).unwrap();
    for len in 1..bytes.len() {
        let error = decode(&bytes[..len]).unwrap_err().to_string();
        assert!(
            error.contains(&format!("cut short at byte {len}")),
            "{error}"
        );
    }
}

#[test]
fn a_damaged_header_never_panics_or_claims_more_than_the_file_holds() {
    let clean = fs::read(sample("f32.npy")).unwrap();
    for at in 0..128 {
        for byte in *b"\x00\xff'\"(),9{}[ " {
            let mut bytes = clean.clone();
            bytes[at] = byte;
            if let Ok(array) = decode(&bytes) {
                assert!(array.bytes().len() < bytes.len());
            }
        }
    }
}
