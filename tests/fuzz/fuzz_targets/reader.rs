//! Whatever loads can be shown in every way, and loads the same once it has been written.
#![no_main]

use verbatim_core::AnyRecord;
use verbatim_core::view::{Budgets, Pattern};

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let load = |json: &[u8]| AnyRecord::from_json_with_spools(json, |_| Ok(b"abc".to_vec().into()));
    let Ok(record) = load(json) else { return };
    let (view, mut written) = (record.view(), Vec::new());
    view.write_json(&mut written).unwrap();
    assert_eq!(load(&written).unwrap(), record);

    let text = view.transcript() + &view.excerpt(Budgets { stdout: 7, stderr: 3 });
    assert!(!text.contains(|it: char| it.is_control() && it != '\n' && it != '\t'));
    thread_local!(static PATTERN: [Pattern; 1] = [Pattern::regex("[a-m]+").unwrap()]);
    PATTERN.with(|pattern| {
        view.search(&pattern[0]).for_each(|hit| {
            assert!(!view.matched(&hit).is_empty() && view.context(&hit, 2).len() < 10)
        });
        let copy = load(view.redact(pattern).unwrap().to_json().as_bytes()).unwrap();
        assert_eq!(copy.view().search(&pattern[0]).count(), 0);
    });
    // The page is slow to make, so only some inputs get one.
    if json.len().is_multiple_of(64) {
        assert_eq!(verbatim_audit::page(view).matches("<script").count(), 3);
    }
});
