//! Every pointer of every function is refused when it is null or misaligned, and so is a number out of range.

use tepui_capi::TepuiStatus::InvalidArgument;
use tepui_testing::to_bytes;

use crate::*;

/// Null, and an address that is misaligned unless it points to bytes.
fn spoiled<T>(pointer: *const T) -> Vec<(*mut T, &'static str)> {
    let misaligned =
        (align_of::<T>() > 1).then(|| (pointer.cast_mut().wrapping_byte_add(1), "is not aligned"));
    [(ptr::null_mut(), "is null")].into_iter().chain(misaligned).collect()
}

/// Makes the call with each of the listed variables spoiled in turn, and then with a spoiled context.
macro_rules! assert_checks {
    ($api:ident, $context:ident, [$($name:ident),*], $call:expr) => {
        $(for ($name, fault) in spoiled($name) {
            let words = format!("`{}` {fault}", stringify!($name));
            assert_fails($api.call(|$context| unsafe { $call }), InvalidArgument, &words);
        })*
        for ($context, _) in spoiled($api.0.0) {
            assert_eq!(unsafe { $call }, InvalidArgument);
        }
    };
}

#[test]
fn null_and_misaligned_pointers_are_errors() {
    let (api, spirv) = (Api::new(), shader("skinning"));
    let (own_options, own_module) = (api.options(&[]).unwrap(), api.read(to_bytes(&spirv)).unwrap());
    let own_reflection = api.reflect(&own_module).unwrap();
    let (options, module, words, count) = (own_options.0, own_module.0, spirv.as_ptr(), spirv.len());
    let (mut slots, name) = ([ptr::null_mut::<u8>(); 3], c"spv1.6".as_ptr());
    let (slot, flag_list) = (slots.as_mut_ptr(), [c"-O".as_ptr()]);
    let (output, flags, bytes) = (slot.cast::<*mut TepuiOutput>(), flag_list.as_ptr(), words.cast::<u8>());

    assert_checks!(api, c, [options, words, output], tepui_compile(c, options, words, count, output));
    assert_checks!(api, c, [options], tepui_options_set(c, options, 0, 1));
    assert_checks!(api, c, [options, name], tepui_options_set_entry(c, options, name));
    assert_checks!(api, c, [options, name], tepui_options_set_target_env(c, options, name));
    assert_checks!(api, c, [options], tepui_options_specialize(c, options, 0, 1));
    assert_checks!(api, c, [module], tepui_module_validate(c, module));
    assert_checks!(api, c, [module], tepui_module_recycle(c, module));
    assert_checks!(api, c, [options, module], tepui_module_run(c, options, module));
    assert_checks!(api, c, [module, output], tepui_module_write(c, module, 0, output));
    let reflection = own_reflection.0;
    assert_checks!(api, c, [reflection, output], tepui_reflection_json(c, reflection, output));
    let reflection = slot.wrapping_add(1).cast::<*mut TepuiReflection>();
    assert_checks!(api, c, [module, reflection], tepui_module_reflect(c, module, reflection));
    assert_checks!(
        api,
        c,
        [options, words, output, reflection],
        tepui_compile_and_reflect(c, options, words, count, output, reflection)
    );

    let (input, linked) = (TepuiLinkInput { name, module }, slot.cast::<*mut TepuiModule>());
    let (inputs, stages) = (&raw const input, &raw const module);
    assert_checks!(api, c, [inputs, linked], tepui_link_modules(c, inputs, 1, 0, linked));
    assert_checks!(api, c, [options, stages], tepui_link_stages(c, options, stages, 1));
    for (module, fault) in spoiled(module) {
        let outcome =
            api.call(|c| unsafe { tepui_link_modules(c, &TepuiLinkInput { name, module }, 1, 0, linked) });
        assert_fails(outcome, InvalidArgument, &format!("`inputs[0].module` {fault}"));
        let outcome = api.call(|c| unsafe { tepui_link_stages(c, options, &module, 1) });
        assert_fails(outcome, InvalidArgument, &format!("`stages[0]` {fault}"));
    }

    let module = linked;
    assert_checks!(
        api,
        c,
        [options, bytes, module],
        tepui_module_read(c, options, bytes.cast(), count * 4, module)
    );
    assert_checks!(api, c, [bytes, module], tepui_module_read_trusted(c, bytes.cast(), count * 4, module));
    let options = slot.cast::<*mut TepuiOptions>();
    assert_checks!(api, c, [options], tepui_options_create(c, options));
    assert_checks!(api, c, [flags, options], tepui_options_parse(c, flags, 1, options));
    for (context, _) in spoiled(slot.cast::<*mut TepuiContext>()) {
        assert_eq!(unsafe { tepui_context_create(context) }, InvalidArgument);
        assert!(text(unsafe { tepui_context_message(context.cast()) }).contains("null or misaligned"));
    }
}

#[test]
fn destroying_null_does_nothing_and_a_misaligned_object_is_an_error() {
    fn check<T>(object: &Owned<T>) {
        let statuses: Vec<_> = spoiled(object.0).iter().map(|&(it, _)| unsafe { object.1(it) }).collect();
        assert_eq!(statuses, [TepuiStatus::Ok, InvalidArgument]);
    }
    let api = Api::new();
    let module = api.read("tepui 1").unwrap();
    check(&api.0);
    check(&module);
    check(&api.options(&[]).unwrap());
    check(&api.reflect(&module).unwrap());
    check(&api.write(&module, TepuiFormat::TextIr).unwrap());
}

#[test]
fn bad_numbers_and_strings_are_errors() {
    let api = Api::new();
    let (options, module, words) = (api.options(&[]).unwrap(), api.read("tepui 1").unwrap(), [0u32]);
    let fails = |words, call: &dyn Fn(_) -> _| assert_fails(api.call(call), InvalidArgument, words);
    fails("`option` cannot be 99", &|c| unsafe { tepui_options_set(c, options.0, 99, 0) });
    fails("`value` cannot be 2", &|c| unsafe { tepui_options_set(c, options.0, 0, 2) });
    fails("`format` cannot be 4", &|c| unsafe { tepui_module_write(c, module.0, 4, &mut ptr::null_mut()) });
    fails("`kind` cannot be 3", &|c| unsafe {
        tepui_link_modules(c, ptr::null(), 0, 3, &mut ptr::null_mut())
    });
    fails("`inputs` is empty", &|c| unsafe {
        tepui_link_modules(c, ptr::null(), 0, 0, &mut ptr::null_mut())
    });
    fails("`words` cannot have", &|c| unsafe {
        tepui_compile(c, options.0, words.as_ptr(), usize::MAX, &mut ptr::null_mut())
    });
    fails("`name` is not UTF-8", &|c| unsafe { tepui_options_set_entry(c, options.0, c"\xff".as_ptr()) });
    fails("`flags[1]` is null", &|c| unsafe {
        tepui_options_parse(c, [c"-O".as_ptr(), ptr::null()].as_ptr(), 2, &mut ptr::null_mut())
    });
}
