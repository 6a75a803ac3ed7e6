//! Builds a kernel with `u24`, `i128` and a vector of seven lanes, none of which SPIR-V has, and emits it.
//!
//!     cargo run -p tepui --example generous_kernel -- kernel.spv

use tepui::Module;
use tepui::ir::{Builder, EntryPoint, Member, Mode, Stage, StructType, Type, VariableData};

/// Brightens seven pixels, and folds the brightest into a 128-bit checksum.
pub(crate) fn kernel() -> Module {
    let mut module = Module::new();
    let types = module.types_mut();
    let (u24, i128) = (types.int(24, false), types.int(128, true));
    let members =
        vec![Member::new("checksum", i128).at(0), Member::new("pixels", types.vector(u24, 7)).at(16)];
    let block = types.add_struct(StructType::block("Row", members));
    let row = module.add_variable(VariableData::new("row", Mode::Ssbo, block).bound_at(0, 0));

    let main = module.add_function("main", &[], Type::VOID);
    let mut entry = EntryPoint::new("main", Stage::GLCompute, main);
    entry.workgroup_size = Some([module.const_u32(1); 3]);
    module.entry_points_mut().push(entry);

    let mut b = Builder::in_function(&mut module, main);
    let row = b.deref_var(row);
    let (checksum, pixels) = (b.deref_struct(row, 0), b.deref_struct(row, 1));

    // The scalar stands for a vector of itself.
    let (dim, boost) = (b.load(pixels), b.const_bits(u24, 0x10_0000));
    let bright = b.uadd_sat(dim, boost);
    b.store(pixels, bright);

    let brightest = b.reduce_umax(bright);
    let (old, brightest) = (b.load(checksum), b.zero_extend(brightest, i128));
    let spread = b.imul(old, -1_000_003);
    let new = b.iadd(spread, brightest);
    b.store(checksum, new);
    b.return_(());
    module
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: generous_kernel OUTPUT.spv")?;
    let module = kernel();
    module.validate()?;
    print!("{module}");
    // The writer asks the legalizer for what it needs.
    let words = tepui::write(module)?;
    Ok(std::fs::write(path, words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())?)
}
