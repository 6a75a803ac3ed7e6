//! `tepui explore` on shaders of a real shape: tiles, locks, subgroups, images, and jobs that ask questions.

use serde_json::{Value, json};
use tepui_testing::{compile_glsl_with_lines, to_bytes};

use crate::Sandbox;

const TILED_PRODUCT: &str = include_str!("../../../memory-model/samples/tiled-product.comp");
const TILED_PRODUCT_JOB: &str = include_str!("../../../memory-model/samples/tiled-product.json");
const SPIN_LOCK: &str = include_str!("../../../memory-model/samples/spin-lock.comp");

const PREAMBLE: &str = "#version 450
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#define ME gl_LocalInvocationIndex
#define RELAXED gl_ScopeWorkgroup, 0, 0
";

/// Holds `in.spv` and `job.json`.
fn sandbox_of(source: &str, job: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", to_bytes(&compile_glsl_with_lines("comp", source)));
    sandbox.write("job.json", job);
    sandbox
}

/// A shader with the four words `data`, and a job with these keys added.
fn sandbox(size: u32, declarations: &str, main: &str, mut job: Value) -> Sandbox {
    let data = json!({"name": "data", "binding": 0, "zeros": 16});
    job["buffers"] =
        [data].into_iter().chain(job["buffers"].as_array().cloned().unwrap_or_default()).collect();
    let source = format!(
        "{PREAMBLE}{declarations}\nlayout(local_size_x = {size}) in;
         layout(binding = 0) buffer Data {{ uint data[4]; }};\nvoid main() {{ {main} }}"
    );
    sandbox_of(&source, &job.to_string())
}

#[track_caller]
fn explore(sandbox: &Sandbox, status: i32, options: &str) -> String {
    sandbox.run(status, format!("explore in.spv --job job.json {options}").trim_end()).text().into()
}

fn results(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with([' ', 'v'])).collect()
}

#[test]
fn a_tiled_product_and_a_lock_for_four_take_few_steps() {
    let text = explore(&sandbox_of(TILED_PRODUCT, TILED_PRODUCT_JOB), 0, "--check --budget 20000");
    assert!(text.starts_with("outcome-1: c[0] = 3.5, c[1] = 5.0, "), "{text}");
    let job = include_str!("../../../memory-model/samples/spin-lock.json");
    let text = explore(&sandbox_of(&SPIN_LOCK.replace("x = 2", "x = 4"), job), 0, "--check --budget 20000");
    assert!(text.ends_with("24 executions, 1 outcome, race-free (complete)\n"), "{text}");
}

#[test]
fn a_witness_has_source_names_typed_values_and_few_events() {
    let sandbox =
        sandbox_of(&TILED_PRODUCT.replace("barrier(); // The tiles are free.", ""), TILED_PRODUCT_JOB);
    let text = explore(&sandbox, 1, "--check --witness all --dot dots");
    assert!(text.contains("read tileA[0][1] = 2.0") && text.lines().count() < 25, "{text}");
    assert!(explore(&sandbox, 0, "--first-race --witness all --all-events").lines().count() > 500);
    let picture = String::from_utf8(sandbox.read("dots/race-1.dot")).unwrap();
    let headings = picture.lines().filter(|line| line.contains("heading"));
    let columns: Vec<u32> = headings
        .map(|line| line.split_once("pos=\"").unwrap().1.split(',').next().unwrap().parse().unwrap())
        .collect();
    assert!(columns.len() == 2 && columns.is_sorted(), "{picture}");

    let declarations = "struct Body { vec3 at; int charge; };
        layout(binding = 1, row_major) buffer World { mat2 turn; Body bodies[]; } world;";
    let main = "world.turn[1][0] = 0.5; world.bodies[1].at.y = 1.5; world.bodies[0].charge = -1;";
    let job = json!({"buffers": [{"name": "all", "binding": 1, "zeros": 48}]});
    let sandbox = self::sandbox(2, declarations, main, job);
    let text = explore(&sandbox, 0, "");
    for write in ["world.turn[1].x = 0.5", "world.bodies[1].at.y = 1.5", "world.bodies[0].charge = -1"] {
        assert!(text.contains(write), "{text}");
    }
}

#[test]
fn races_come_first_and_a_check_stops_at_one() {
    let sandbox = sandbox(2, "", "data[0] = 1; data[1] = 2;", json!({}));
    let all = ["race-1: racy", "race-2: racy", "outcome-1: data[0] = 1, data[1] = 2"];
    assert_eq!(results(&explore(&sandbox, 0, "")), all);
    assert_eq!(results(&explore(&sandbox, 1, "--check --all-races")), all);
    assert_eq!(results(&explore(&sandbox, 1, "--check")), all[..1]);
    assert_eq!(results(&explore(&sandbox, 0, "--first-race")), all[..1]);
}

#[test]
fn subgroup_operations_exchange_values_and_order_nothing() {
    let check = |status, main: &str| {
        explore(&sandbox(4, "shared uint tile[4];", main, json!({"subgroup_size": 4})), status, "--check")
    };
    let text =
        check(0, "uint sum = ME == 1 ? 9 : 0; if (ME != 1) sum = subgroupInclusiveAdd(ME); data[ME] = sum;");
    assert_eq!(results(&text), ["outcome-1: data[0] = 0, data[1] = 9, data[2] = 2, data[3] = 5"]);
    let text = check(0, "uint n = 0; for (uint i = 0; i <= ME; i++) n += subgroupAdd(1u); data[ME] = n;");
    assert_eq!(results(&text), ["outcome-1: data[0] = 4, data[1] = 7, data[2] = 9, data[3] = 10"]);

    let exchange = |between| format!("if (ME < 2) {{ tile[ME] = 1; {between}; data[ME] = tile[ME ^ 1]; }}");
    check(0, &exchange("subgroupBarrier()"));
    assert!(check(1, &exchange("data[2 + ME] = subgroupAdd(1u)")).contains("tile["));
    let text = check(
        1,
        "if (ME == 0) while (atomicLoad(data[0], RELAXED) == 0) {} atomicStore(data[0], subgroupAdd(1u), RELAXED);",
    );
    assert!(text.contains("invocation 3 waits for its subgroup"), "{text}");
}

#[test]
fn a_read_before_a_subgroup_operation_may_see_a_write_after_it() {
    let main = |value| {
        format!(
            "uint seen = 0; if (ME == 0) data[1] = seen = atomicLoad(data[0], RELAXED);
                 uint lent = subgroupShuffle(seen, 0), other = subgroupAdd(1u);
                 if (ME == 1) atomicStore(data[0], {value}, RELAXED);"
        )
    };
    let outcomes = |value| explore(&sandbox(2, "", &main(value), json!({})), 0, "");
    assert!(outcomes("other").contains("data[0] = 2, data[1] = 2\n"));
    assert!(outcomes("lent").contains("data[0] = 42, data[1] = 42 (out of thin air)"));
}

#[test]
fn storage_images_are_a_storage_class_of_their_own() {
    let check = |status, format: &str, declaration: &str, main: &str| {
        let bytes = if format == "Rgba32f" { 32 } else { 8 };
        let image = json!({"name": "pixels", "binding": 1, "zeros": bytes, "image": {"format": format, "size": [1, 2]}});
        explore(&sandbox(2, declaration, main, json!({"buffers": [image]})), status, "--check")
    };
    let declaration = "#pragma use_vulkan_memory_model
        layout(binding = 1, rgba32f) workgroupcoherent uniform image2D picture;";
    let exchange = |class| {
        format!("imageStore(picture, ivec2(0, ME), vec4(0.5, 1, 2, 3 + ME));
                 controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemantics{class}, gl_SemanticsAcquireRelease);
                 data[ME] = uint(imageLoad(picture, ivec2(0, imageSize(picture).y - 1 - ME)).w);")
    };
    assert!(check(0, "Rgba32f", declaration, &exchange("Image")).contains("data[0] = 4, data[1] = 3"));
    assert!(check(1, "Rgba32f", declaration, &exchange("Buffer")).contains("write picture[0, "));

    let declaration = "layout(binding = 1, r32ui) coherent uniform uimage2D counts;";
    assert!(
        check(0, "R32ui", declaration, "imageAtomicAdd(counts, ivec2(0, 1), 3u);").contains("pixels[1] = 6")
    );
    let main = "if (ME == 0) imageStore(counts, ivec2(0), uvec4(7)); memoryBarrierImage(); barrier();
                memoryBarrierImage(); data[ME] = imageLoad(counts, ivec2(0)).x;";
    check(0, "R32ui", declaration, main);
    check(1, "R32ui", &declaration.replace("coherent", ""), main);
}

#[test]
fn a_job_tries_inputs_and_makes_claims() {
    let word = |at: u32, value: u32| json!({"name": "data", "at": 4 * at, "u32": [value]});
    let main = "atomicStore(data[1], data[0] * ME, RELAXED);";
    let ask = |status, claims: Value, options| {
        let job = json!({"try": [{"name": "data", "u32": [0, 5]}], "outcomes": claims});
        explore(&sandbox(2, "", main, job), status, options)
    };
    let claims =
        json!([{"sometimes": [word(1, 5)]}, {"never": [word(0, 0), word(1, 5)]}, {"always": [word(2, 0)]}]);
    assert_eq!(
        results(&ask(0, claims.clone(), "")),
        [
            "outcome-1: data[1] = 0 (with data[0] = 0)",
            "outcome-2: data[1] = 0 (with data[0] = 5)",
            "outcome-3: data[1] = 5 (with data[0] = 5)",
            "claim-1: sometimes data[1] = 5 is true, by outcome-3",
            "claim-2: never data[0] = 0 and data[1] = 5 is true",
            "claim-3: always data[2] = 0 is true",
        ]
    );
    assert!(ask(1, claims, "--budget 1").contains("never data[0] = 0 and data[1] = 5 is unknown"));
    assert!(ask(1, json!([{"always": [word(1, 0)]}]), "").contains("is false, by outcome-3\n  "));
    assert!(ask(1, json!([{"never": [word(1, 5)]}]), "").contains("is false, by outcome-3"));
    assert!(ask(1, json!([{"sometimes": [word(1, 6)]}]), "--json -").contains("\"holds\": false"));
    ask(0, json!([]), "--against -O");

    let declarations =
        "layout(constant_id = 3) const uint K = 0; layout(push_constant) uniform P { float f; };";
    let job = json!({"push_constants": {"zeros": 4}, "try": [{"spec": 3, "u32": [1, 2]}, {"push_constant": 0, "f32": [2.5]}]});
    let text = explore(&sandbox(2, declarations, "if (ME < K) data[0] = uint(f);", job), 0, "");
    assert!(text.starts_with("race-1: racy (with spec 3 = 2, push_constants[0] = 2.5)\n"), "{text}");
}

#[test]
fn a_job_that_asks_about_nothing_is_refused() {
    let sandbox = sandbox(1, "", "", json!({}));
    for (keys, cause) in [
        (
            r#""try": [{"name": "data", "at": 2, "u32": [1]}]"#,
            "try[0]: 4 bytes at byte 2 do not fit in `data`",
        ),
        (r#""try": [{"name": "data", "u32": []}]"#, "try[0]: it needs some values"),
        (r#""try": [{"push_constant": 0, "u32": [1]}]"#, "no word at byte 0"),
        (r#""try": [{"u32": [1]}]"#, "exactly one of `name`"),
        (
            r#""outcomes": [{"never": [{"name": "date", "u32": [1]}]}]"#,
            "outcomes[0]: the job has no buffer `date`",
        ),
        (r#""outcomes": [{}]"#, "exactly one of `sometimes`"),
    ] {
        sandbox.write(
            "job.json",
            format!(r#"{{"buffers": [{{"name": "data", "binding": 0, "zeros": 4}}], {keys}}}"#),
        );
        sandbox.run(1, "explore in.spv --job job.json").says(cause);
    }
}

#[test]
fn the_verdict_on_hangs_follows_the_scheduler() {
    let main =
        "if (gl_WorkGroupID.x == 0) while (atomicOr(data[0], 0u) == 0u) {} else atomicOr(data[0], 1u);";
    let sandbox = sandbox(1, "", main, json!({"workgroups": [2]}));
    explore(&sandbox, 0, "--check --scheduler fair");
    let text = explore(&sandbox, 1, "--check --scheduler workgroups=obe");
    assert!(text.contains("invocation 0 of workgroup 1 is never started"), "{text}");
    sandbox.run(2, "explore in.spv --job job.json --scheduler lazy").says("hsa-obe");
    sandbox.write("in.litmus", "Vulkan t\n{}\nP0@sg 0, wg 0, qf 0;\nL:;\ngoto L;\n");
    sandbox.run(0, "litmus in.litmus --scheduler hsa --json out.json");
    assert_eq!(sandbox.json("out.json"), json!({"complete": true, "terminates": false}));
}

#[test]
fn a_constant_that_cannot_be_tried_is_refused() {
    let trying = |id: u32| {
        let job = json!({"try": [{"spec": id, "u32": [1, 2]}]});
        sandbox(1, "layout(constant_id = 3) const uint K = 0;", "data[0] = K;", job)
    };
    let sandbox = trying(3);
    assert!(explore(&sandbox, 0, "-O").contains("data[0] = 2 (with spec 3 = 2)"));
    for options in ["--target scalar", "--against --target scalar", "--spec 3=7"] {
        sandbox.run(1, &format!("explore in.spv --job job.json {options}")).says("has it fixed");
    }
    trying(7).run(1, "explore in.spv --job job.json").says("constant 7, which the module lacks");
}

#[test]
fn claims_count_when_passes_or_models_are_compared() {
    for (value, status) in [(1, 0), (99, 1)] {
        let job = json!({"outcomes": [{"always": [{"name": "data", "u32": [value]}]}]});
        let sandbox = sandbox(1, "", "data[0] = 1;", job);
        for (options, side) in [("--against -O", "after"), ("--compare sc", "under sc")] {
            let text = explore(&sandbox, status, options);
            assert!(
                text.contains(&format!("claim-2: always data[0] = {value} is {} {side}", status == 0)),
                "{text}"
            );
        }
    }
}

#[test]
fn a_witness_has_the_atomic_behind_a_shared_flag_and_marks_an_implied_fence() {
    let main = "if (ME == 0) { data[gl_WorkGroupID.x] = 1; memoryBarrierBuffer(); last = atomicAdd(data[2], 1u) == 1; }
                barrier();
                if (last && ME == 1) data[3] = data[0] + data[1];";
    let sandbox = sandbox(2, "shared bool last;", main, json!({"workgroups": [2]}));
    let text = explore(&sandbox, 0, "--witness all");
    let across =
        text.split("race-").find(|race| race.contains("of workgroup 0,") && race.contains("of workgroup 1,"));
    for words in ["read data[2] = 1", "write data[2] = 2", "fence implied by GLSL450"] {
        assert!(across.unwrap().contains(words), "{words}: {text}");
    }
}

#[test]
fn the_picture_of_a_hang_shows_what_becomes_of_each_thread() {
    let main =
        "if (gl_WorkGroupID.x == 0) while (atomicOr(data[0], 0u) == 0u) {} else atomicOr(data[0], 1u);";
    let sandbox = sandbox(1, "", main, json!({"workgroups": [2]}));
    explore(&sandbox, 0, "--scheduler workgroups=obe --dot pictures");
    let picture = String::from_utf8(sandbox.read("pictures/fault-1.dot")).unwrap();
    for words in ["title [label=\"hang", "fate0 [label=\"spins on", "fate1 [label=\"is never started"] {
        assert!(picture.contains(words), "{words}: {picture}");
    }
}

#[test]
fn too_many_invocations_are_sent_to_the_race_detector() {
    sandbox(128, "", "", json!({})).run(1, "explore in.spv --job job.json").says("`tepui run --races`");
}

#[test]
fn what_a_model_leaves_out_is_not_passed_off_as_a_verdict() {
    let sandbox = sandbox(2, "", "barrier(); data[0] = atomicAdd(data[1], 1u);", json!({}));
    sandbox.write("bare.cat", "acyclic po | rf | co | fr");
    let run = sandbox.run(0, "explore in.spv --job job.json --model bare.cat");
    run.says("control barriers make no thread wait").says("updates are not atomic");
    assert!(run.text().ends_with("races not defined by the model (complete)\n"), "{}", run.text());

    sandbox.write("in.litmus", include_str!("../../../memory-model/samples/message-passing.litmus"));
    assert!(
        sandbox
            .run(0, "litmus in.litmus --model bare.cat")
            .text()
            .ends_with("race: not defined by the model\n")
    );
}

#[test]
fn a_claim_on_a_register_that_is_never_set_has_a_warning() {
    let (sandbox, test) =
        (Sandbox::new(), include_str!("../../../memory-model/samples/message-passing.litmus"));
    sandbox.write("in.litmus", test.replace("P1:r1 ==", "P1:r7 =="));
    for command in ["litmus", "explore"] {
        sandbox.run(0, &format!("{command} in.litmus")).says("`P1:r7` is always 0");
    }
}
