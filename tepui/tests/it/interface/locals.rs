use tepui::Module;
use tepui::ir::{Mode, Op};
use tepui::lower::{LayoutRules, Summary, locals_to_scratch, locals_to_selects};
use tepui_testing::{Features, assert_keeps_results};

use super::{assert_keeps, glsl, ops, run_passes};

/// `small` has 24 bytes, `grid` 72 and `large` 400.
const INDEXED: &str = "
    layout(local_size_x = 3) in;
    layout(binding = 0) buffer Data { int picks[3]; float results[3]; };
    struct Cell { bool is_set; vec2 values; };
    float large[100];
    void main() {
        int i = picks[gl_LocalInvocationIndex], j = int(gl_LocalInvocationIndex);
        Cell small[2] = Cell[](Cell(false, vec2(1, 2)), Cell(true, vec2(3, 4)));
        small[i - 1].values[j % 2] = 9;
        small[2 - i].is_set = !small[i - 1].is_set;
        vec3 lanes = vec3(5, 6, 7);
        lanes[j] += 10;
        mat3 grid[2] = mat3[](mat3(2), mat3(3));
        grid[i - 1][j] = lanes;
        for (int k = 0; k < 100; k++) large[k] = k * j;
        Cell picked = small[j % 2];
        results[j] = (picked.is_set ? picked.values.x : picked.values.y) + grid[j % 2][i][j] + large[40 * i];
    }";

fn names(module: &Module, mode: Mode) -> Vec<&str> {
    let locals = module.functions().into_iter().flat_map(|function| module[function].locals()).copied();
    let all = locals.chain(module.variables().map(|(variable, _)| variable));
    let mut names: Vec<_> = all.filter(|&it| module[it].mode == mode).map(|it| &*module[it].name).collect();
    names.sort_unstable();
    names
}

#[test]
fn size_decides_between_selects_and_scratch() {
    let original = glsl("comp", INDEXED);
    let cases: [(u32, &[&str], u64); 4] = [
        (23, &["grid", "large", "small"], 528),
        (24, &["grid", "large"], 496),
        (72, &["large"], 400),
        (400, &[], 0),
    ];
    for (max_bytes, in_scratch, least_bytes) in cases {
        let mut module = original.clone();
        assert_keeps(&mut module, |module| {
            let progress =
                run_passes(module, &["privates-to-locals"])? | locals_to_selects(module, max_bytes)?;
            run_passes(module, &["variables-to-ssa", "remove-dead-code", "remove-dead-variables"])?;
            Ok(progress | locals_to_scratch(module, &LayoutRules::std430())?)
        });
        assert_eq!(names(&module, Mode::Private), in_scratch, "{max_bytes}");
        assert!(!ops(&module).any(|op| matches!(op, Op::DerefVar(it) if module[it].mode == Mode::Function)));
        let bytes = Summary::of(&module, &module.entry_points()[0]).unwrap().scratch_bytes.unwrap();
        assert!(bytes.abs_diff(least_bytes) < 16, "{max_bytes}: {bytes}");
    }
}

#[test]
fn a_local_that_is_passed_on_waits_for_inlining() {
    let source = "
        layout(binding = 0) buffer Data { int i; int result; };
        void bump(inout int counts[3]) { counts[i] += 5; }
        void main() { int counts[3] = int[](1, 2, 3); bump(counts); result = counts[i]; }";
    let mut module = glsl("comp", source);
    let refusal = run_passes(&mut module.clone(), &["locals-to-scratch"]).unwrap_err().to_string();
    assert!(refusal.contains("inline-all-functions"), "{refusal}");
    assert_keeps(&mut module, |module| run_passes(module, &["locals-to-selects"]));
    assert_keeps(&mut module, |module| run_passes(module, &["inline-all-functions", "locals-to-scratch"]));
}

#[test]
fn a_ray_query_stays_out_of_scratch() {
    let source = "#extension GL_EXT_ray_query : require
        layout(binding = 0) uniform accelerationStructureEXT scene;
        layout(binding = 1) buffer Data { uint steps[4]; };
        rayQueryEXT query;
        void main() {
            uint counts[4] = steps;
            rayQueryInitializeEXT(query, scene, 0, 255, vec3(0), 0, vec3(1), 9);
            while (rayQueryProceedEXT(query)) counts[rayQueryGetIntersectionTypeEXT(query, false)]++;
            steps = counts;
        }";
    let mut module = glsl("comp", source);
    run_passes(&mut module, &["optimize"]).unwrap();
    tepui_testing::assert_valid(&tepui::write(module.clone()).unwrap(), tepui_testing::LayoutRules::Base);
    run_passes(&mut module, &["locals-to-scratch"]).unwrap();
    assert_eq!([names(&module, Mode::Function), names(&module, Mode::Private)], [["query"], ["counts"]]);
    assert_eq!(ops(&module).filter(|op| matches!(op, Op::Intrinsic(_))).count(), 3);
}

#[test]
fn generated_programs_keep_their_results() {
    assert_keeps_results(0..12, Features::all(), |module| {
        let progress = run_passes(module, &["inline-all-functions"])? | locals_to_selects(module, 96)?;
        Ok(progress | run_passes(module, &["variables-to-ssa", "locals-to-scratch", "optimize"])?)
    });
}
