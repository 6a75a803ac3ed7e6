//! What SPIR-V cannot say is refused by name.

use tepui_ir::Module;

#[track_caller]
fn assert_refused(declarations: &str, body: &str, cause: &str) {
    let entry = "entry compute \"main\" @main [workgroup_size(1, 1, 1)]";
    let module = Module::parse(&format!("tepui 1\n{declarations}\n{entry}\nfn @main() {{\n{body}\n}}"));
    let error = tepui_spirv_back::write(&module.unwrap()).expect_err("it was written").to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_drivers_own_intrinsic() {
    assert_refused(
        "intrinsic #gpu.wait() [convergent]",
        "#gpu.wait()",
        "the intrinsic \"gpu.wait\" in SPIR-V",
    );
}

#[test]
fn shared_memory_that_does_not_start_as_zeros() {
    assert_refused("var @seen: shared u32 = 1", "", "starts as anything but zeros");
}

#[test]
fn a_logical_pointer_read_as_another_type() {
    let body = "%word = deref.var @word\n%cast: ptr<private, f32> = deref.cast %word\nstore %cast, 1.0";
    assert_refused("var @word: private u32", body, "a cast of a logical pointer");
}

#[test]
fn the_descriptor_of_a_buffer_in_the_address_table() {
    let buffer = "lowered ssbo
        struct $Data block { word: u32 [offset(0)] }
        var @data: ssbo $Data [binding(0, 0), offset(0)]";
    let body = "%index = resource_index @data, 0\nstore_at indexed ssbo(@data) %index, 0, 7 [align(4)]";
    assert_refused(buffer, body, "a buffer that is reached by its address");
}

#[test]
fn a_lowered_handle() {
    let sampler = "lowered uniform\nvar @nearest: uniform sampler [binding(0, 0)]";
    assert_refused(sampler, "%handle: sampler = handle_at @nearest, 0", "`handle_at` in SPIR-V");
}
