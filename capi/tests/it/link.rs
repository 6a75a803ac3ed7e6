//! Both kinds of linking.

use tepui_capi::TepuiStatus::{InvalidArgument, Refused};
use tepui_testing::to_bytes;

use crate::*;

#[test]
fn modules_are_joined_as_each_kind_asks() {
    let api = Api::new();
    let main = r#"tepui 1 entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @twice(%x: u32) -> u32 [import("twice")]
        fn @main() { %y = call @twice(21) }"#;
    let library = r#"tepui 1 fn @double(%x: u32) -> u32 [export("twice")] { %y = iadd %x, %x  return %y }"#;
    let modules = [main, library].map(|text| api.read(text).unwrap());
    let inputs = [(c"app", 0), (c"library", 1)]
        .map(|(name, index)| TepuiLinkInput { name: name.as_ptr(), module: modules[index].0 });
    let link = |count, kind: TepuiLinkKind| {
        let linked = api.make(tepui_module_destroy, |context, out| unsafe {
            tepui_link_modules(context, inputs.as_ptr(), count, kind as u32, out)
        });
        linked.map(|module| api.write(&module, TepuiFormat::TextIr).unwrap().text())
    };
    let program = link(2, TepuiLinkKind::Program).unwrap();
    assert!(program.contains("call @double(21)") && !program.contains("export"), "{program}");
    assert!(link(2, TepuiLinkKind::Library).unwrap().contains("export(\"twice\")"));
    assert!(link(1, TepuiLinkKind::Partial).unwrap().contains("import(\"twice\")"));
    assert_fails(link(1, TepuiLinkKind::Library), Refused, "app");
}

#[test]
fn stages_are_linked_in_place() {
    let (api, bytes) = (Api::new(), two_stages().map(|words| to_bytes(&words)));
    let options = api.options(&[]).unwrap();
    let link = |stages: &[&Owned<TepuiModule>]| {
        let stages: Vec<_> = stages.iter().map(|stage| stage.0).collect();
        api.call(|context| unsafe { tepui_link_stages(context, options.0, stages.as_ptr(), stages.len()) })
    };
    let [vertex, fragment] = bytes.each_ref().map(|bytes| api.read(bytes).unwrap());
    assert_fails(link(&[&vertex]), InvalidArgument, "at least two");
    assert_fails(link(&[&vertex, &vertex]), InvalidArgument, "`stages[1]` is the same module");
    link(&[&fragment, &vertex]).unwrap();

    let mut expected = bytes.each_ref().map(|bytes| tepui::read(bytes).unwrap());
    tepui::link_pipeline(&mut expected, &Default::default()).unwrap();
    for (module, expected) in [&vertex, &fragment].into_iter().zip(expected) {
        assert_eq!(api.write(module, TepuiFormat::Spirv).unwrap().words(), tepui::write(expected).unwrap());
    }

    assert_fails(link(&[&vertex, &api.read(&bytes[0]).unwrap()]), Refused, "only one Vertex");
    assert_fails(link(&[&fragment, &vertex]), InvalidArgument, "only be destroyed");
    api.write(&fragment, TepuiFormat::Spirv).unwrap();
}
