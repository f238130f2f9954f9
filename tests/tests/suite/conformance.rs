use verbatim_tests::conformance::{check, check_under_each_shell, through};
use verbatim_tests::frontend::Frontend;
use verbatim_tests::lab::Lab;

#[test]
fn both_frontends_conform_and_give_the_same_records() {
    let lab = Lab::standard();
    let [blocking, asynchronous] =
        [Frontend::Blocking, Frontend::Async].map(|frontend| check(&lab, through(frontend)));
    for (case, facts) in blocking {
        assert_eq!(facts, asynchronous[&case], "{case}");
    }
}

#[test]
fn the_cases_hold_under_every_login_shell() {
    check_under_each_shell(&Lab::standard(), through(Frontend::Blocking));
}
