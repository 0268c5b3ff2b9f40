use std::fs;
use std::path::PathBuf;

use ndarray::{ArrayD, arr0};

use super::*;

fn sample(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/data/npy", name]
        .iter()
        .collect()
}

fn counting<T: From<u8>>() -> ArrayD<T> {
    ArrayD::from_shape_vec(vec![2, 3, 4], (0..24).map(T::from).collect()).unwrap()
}

fn with_header(text: &str) -> Vec<u8> {
    let len = u16::try_from(text.len()).unwrap().to_le_bytes();
    [b"\x93NUMPY\x01\x00", &len[..], text.as_bytes(), &[0; 8]].concat()
}

#[test]
fn reads_what_numpy_wrote() {
    for (name, expected) in [
        ("f32.npy", Array::F32(counting())),
        ("f64.npy", Array::F64(counting())),
        ("i32.npy", Array::I32(counting())),
        ("u32.npy", Array::U32(counting())),
        ("version2.npy", Array::F32(counting())),
        ("version3.npy", Array::F32(counting())),
        ("big_endian.npy", Array::F32(counting())),
        ("fortran.npy", Array::F32(counting())),
        ("f64_big_endian_fortran.npy", Array::F64(counting())),
        ("scalar.npy", Array::F64(arr0(2.5).into_dyn())),
        ("empty.npy", Array::F32(ArrayD::zeros(vec![0, 3]))),
    ] {
        let array = read(&sample(name)).unwrap();
        assert_eq!(array, expected, "{name}");
        assert_eq!(array.bytes(), expected.bytes(), "{name}");
    }
}

#[test]
fn writes_the_bytes_that_numpy_writes() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["f32", "f64", "i32", "u32", "scalar", "empty", "vector"] {
        let (theirs, ours) = (sample(&format!("{name}.npy")), folder.path().join(name));
        write(&mut File::create(&ours).unwrap(), &read(&theirs).unwrap()).unwrap();
        assert_eq!(fs::read(ours).unwrap(), fs::read(theirs).unwrap(), "{name}");
    }
}

#[test]
fn reads_headers_of_other_writers() {
    let bytes = with_header(r#"{"shape":(2L,1L),"fortran_order":False,"descr":"=i4"}"#);
    let expected = Array::I32(ArrayD::zeros(vec![2, 1]));
    assert_eq!(decode(&bytes[..], None, Int64::Refused).unwrap(), expected);
}

#[test]
fn names_what_it_cannot_read() {
    for (name, cause) in [
        ("i64.npy", "it holds int64"),
        ("structured.npy", "structured array"),
        ("archive.npz", ".npz archive"),
        ("README.md", "not a .npy file"),
    ] {
        let message = format!("{:#}", read(&sample(name)).unwrap_err());
        assert!(
            message.contains(name) && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn refuses_impossible_shapes() {
    for (shape, cause) in [
        ("(2000000000, 2000000000, 2000000000)", "too large"),
        ("(0, 2000000000, 2000000000, 2000000000)", "too large"),
        ("(99999999999999999999999,)", "axis length"),
        ("(-1,)", "byte 61"),
        ("(100000000,)", "cut short"),
    ] {
        let text = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}");
        let bytes = with_header(&text);
        let error = decode(&bytes[..], Some(bytes.len() as u64), Int64::Refused).unwrap_err();
        assert!(error.to_string().contains(cause), "{shape}: {error}");
    }
}

#[test]
fn a_file_cut_anywhere_says_where() {
    let bytes = fs::read(sample("version2.npy")).unwrap();
    for len in 1..bytes.len() {
        for known_len in [None, Some(len as u64)] {
            let error = decode(&bytes[..len], known_len, Int64::Refused)
                .unwrap_err()
                .to_string();
            assert!(
                error.contains(&format!("cut short at byte {len}")),
                "{error}"
            );
        }
    }
}

#[test]
fn a_damaged_header_never_panics_or_claims_more_than_the_file_holds() {
    let clean = fs::read(sample("f32.npy")).unwrap();
    for at in 0..128 {
        for byte in *b"\x00\xff'\"(),9{}[ " {
            let mut bytes = clean.clone();
            bytes[at] = byte;
            if let Ok(array) = decode(&bytes[..], Some(bytes.len() as u64), Int64::Refused) {
                assert!(array.bytes().len() < bytes.len());
            }
        }
    }
}
