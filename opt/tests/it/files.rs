#[test]
fn each_file_gives_its_snapshot() {
    tepui_testing::file_tests("tests/files", crate::passes::apply);
}
