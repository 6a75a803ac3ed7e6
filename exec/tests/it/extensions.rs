use crate::{job, kernel, words};

/// What each of four invocations gets from an intrinsic that gives a word.
fn results(name: &str, fixed: &str, operands: &str) -> Vec<u32> {
    let row = format!("intrinsic #{name}({fixed}) [convergent]");
    let body = format!("%result: u32 = #{name}({operands})\nstore %mine, %result");
    let mut job = job(&[0; 4]);
    job.subgroup_size = 4;
    words(&kernel(&row, 4, &body), &job)
}

#[test]
fn dot_products_extend_by_their_signs_and_saturate_last() {
    let dot = |name, fixed, operands| results(name, fixed, operands)[0] as i32;
    let packed = "0xff020180, 0x01fe0302";
    assert_eq!(dot("spv.UDot", "_, _, 0", packed), 255 + 2 * 254 + 3 + 128 * 2);
    assert_eq!(dot("spv.SDot", "_, _, 0", packed), -1 - 4 + 3 - 256);
    assert_eq!(dot("spv.SUDot", "_, _, 0", packed), -1 + 2 * 254 + 3 - 256);
    assert_eq!(dot("spv.SDot", "_, _", "vec2<i16>(-300, 2), vec2<i16>(300, 5)"), -89990);
    assert_eq!(dot("spv.SDotAccSat", "_, _, _, 0", "0xff, 5, 0x80000001"), i32::MIN);
    assert_eq!(dot("spv.UDotAccSat", "_, _, _, 0", "0xff, 5, 0xffffff00"), -1);
    assert_eq!(dot("spv.UDotAccSat", "_, _, _, 0", "0xff, 5, 1"), 1276);
}

#[test]
fn one_of_three_is_picked() {
    let pick = |number| {
        results("ext.SPV_AMD_shader_trinary_minmax", &format!("{number}, _, _, _"), "2, 0xffffffff, %id")
    };
    assert_eq!([2, 5, 8].map(pick), [[0, 1, 2, 2], [u32::MAX; 4], [2, 2, 2, 3]]);
    assert_eq!([3, 6, 9].map(pick), [[u32::MAX; 4], [2, 2, 2, 3], [0, 1, 2, 2]]);
}

#[test]
fn values_rotate_and_are_read_across_the_subgroup() {
    assert_eq!(results("spv.GroupNonUniformRotateKHR", "_, _, _", "3, %id, 5"), [1, 2, 3, 0]);
    assert_eq!(results("spv.GroupNonUniformRotateKHR", "_, _, _, _", "3, %id, 1, 2"), [1, 0, 3, 2]);
    assert_eq!(results("spv.SubgroupReadInvocationKHR", "_, _", "%id, 2"), [2; 4]);
    assert_eq!(results("spv.SubgroupFirstInvocationKHR", "_", "%id"), [0; 4]);
    assert_eq!(results("spv.ExpectKHR", "_, _", "%id, 0"), [0, 1, 2, 3]);
}

#[test]
fn the_older_ballot_and_votes_work() {
    let rows = ["Ballot", "All", "Any", "AllEqual"]
        .map(|name| format!("intrinsic #spv.Subgroup{name}KHR(_) [convergent]"));
    let body = "%high = ugt %id, 0
        %ballot: vec4<u32> = #spv.SubgroupBallotKHR(%high)
        %all: bool = #spv.SubgroupAllKHR(%high)
        %any: bool = #spv.SubgroupAnyKHR(%high)
        %equal: bool = #spv.SubgroupAllEqualKHR(%high)
        %either = or %all, %equal
        %only_any = xor %any, %either
        %low = extract %ballot, 0
        %result = select %only_any, %low, 0
        store %mine, %result";
    assert_eq!(words(&kernel(&rows.join("\n"), 3, body), &job(&[0; 3])), [6; 3]);
}

#[test]
fn other_types_under_a_known_name_have_no_meaning() {
    let module = kernel("intrinsic #spv.SDot(_, _) [pure]", 1, "%result: u32 = #spv.SDot(1.0, true)");
    let refusal = tepui_exec::run(&module, &job(&[0])).unwrap_err().to_string();
    assert!(refusal.contains("running the intrinsic `spv.SDot`"), "{refusal}");
}
