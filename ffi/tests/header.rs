//! The committed header is the one that the source gives.

/// Not in cbindgen.toml, which also feeds cffi, and that takes no macros.
const MACROS: &str = "
// Initialises a verbatim_setting whose value is a terminated string.
#define VERBATIM_TEXT(name, value) {(name), (value), SIZE_MAX}";

#[test]
fn the_header_matches_the_source() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let (mut generated, path) = (Vec::new(), root.join("include/verbatim.h"));
    cbindgen::Builder::new()
        .with_config(config)
        .with_after_include(MACROS)
        .with_src(root.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    if std::env::var_os("VERBATIM_WRITE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(
        std::fs::read(path).unwrap() == generated,
        "the header is out of date; run `make header`"
    );
}
