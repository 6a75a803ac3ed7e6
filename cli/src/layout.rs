//! `tepui layout`: prints the offsets, sizes, strides and padding of each block.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

use tepui::ir::{self, Extent, Mode, Modes, Type};
use tepui::reflect::{Layout, Shape};
use tepui::{Module, lower, opt};

use crate::failure::note;
use crate::in_use::FilesInUse;
use crate::pass_options::PassOptions;
use crate::{Failure, files};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// SPIR-V, IR text or binary IR, told apart by content; `-` is standard input
    input: PathBuf,

    #[command(flatten)]
    passes: PassOptions,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (input, (passes, rules)) = (&arguments.input, arguments.passes.passes_and_layout()?);
    let mut in_use = FilesInUse::new();
    in_use.add_inputs([input])?;
    in_use.add_stdout()?;
    let mut module = passes.read(&mut tepui::Context::new(), input)?;
    passes.run(input, &mut module)?;
    if let Err(error) = opt::specialize_to_defaults(&mut module) {
        let input = files::display(input);
        note(format_args!(
            "warning: {input}: its constants' defaults cannot run; give others with --spec: {error}"
        ));
    }
    let tables = lower::assign_layout(&mut module, Modes::SHARED, &rules).and_then(|_| tables(&module));
    let tables = tables.map_err(|error| Failure::in_file(input, error))?;
    files::print(if tables.is_empty() { "There are no blocks.\n".into() } else { tables.join("\n") })
}

/// Buffers by set and binding, then push constants, what device addresses point to, and shared memory.
fn tables(module: &Module) -> Result<Vec<String>, ir::Error> {
    let types = module.types();
    let in_modes =
        |modes: Modes| module.variables().map(|(_, data)| data).filter(move |it| modes.has(it.mode));
    let mut blocks: Vec<_> = in_modes(Modes::EXTERNAL).filter(|data| data.ty != Type::VOID).collect();
    blocks.sort_by_key(|data| (data.binding.is_none(), data.binding));

    let mut tables = Vec::new();
    for data in blocks {
        let name = if data.name.is_empty() { String::new() } else { format!(" {}", data.name) };
        let mut title = format!("{}{name}: {}", data.mode, types.display(data.ty));
        if let Some(ir::Binding { set, binding }) = data.binding {
            let _ = write!(title, ", set {set}, binding {binding}");
        }
        tables.push(table(&title, &fields(&Layout::of(types, types.without_arrays(data.ty))?, 0)));
    }
    let pointers = types.iter().filter_map(|ty| types.as_pointer(ty)).filter(|to| to.modes.has(Mode::Global));
    for block in pointers.map(|to| to.pointee).filter(|&ty| types.is_block(ty)).collect::<BTreeSet<_>>() {
        let title = format!("global: {}", types.display(block));
        tables.push(table(&title, &fields(&Layout::of(types, block)?, 0)));
    }
    let shared = in_modes(Modes::SHARED).filter(|data| data.ty != Type::VOID).map(|data| {
        let offset = data.offset.and_then(Extent::fixed).unwrap_or(0);
        Ok((&*data.name, u64::from(offset), Layout::of(types, data.ty)?))
    });
    let shared = shared.collect::<Result<Vec<_>, ir::Error>>()?;
    if !shared.is_empty() {
        let fields: Vec<_> = shared.iter().map(|(name, offset, layout)| (*name, *offset, layout)).collect();
        tables.push(table("shared", &fields));
    }
    Ok(tables)
}

/// A name, an offset from the start of the block, and what lies there.
type BlockField<'a> = (&'a str, u64, &'a Layout);

/// The members of a struct at `start`.
fn fields(layout: &Layout, start: u64) -> Vec<BlockField<'_>> {
    let Shape::Struct { members, .. } = &layout.shape else { return Vec::new() };
    members.iter().map(|it| (&*it.name, start + u64::from(it.offset.unwrap_or(0)), &it.layout)).collect()
}

fn table(title: &str, fields: &[BlockField<'_>]) -> String {
    let mut rows = vec![["offset", "size", "stride", "padding", "member"].map(String::from)];
    add_rows(&mut rows, fields.to_vec(), None, 0);
    let widths = [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let size = fields.iter().map(|&(_, offset, layout)| offset + layout.size.unwrap_or(0)).max().unwrap_or(0);
    let more = if fields.iter().any(|field| is_runtime_array(field.2)) { " and a runtime array" } else { "" };
    let mut text = format!("{title}, {size} bytes{more}\n");
    for row in rows {
        row.iter().zip(widths).for_each(|(cell, width)| _ = write!(text, "  {cell:>width$}"));
        let _ = writeln!(text, "  {}", row[4]);
    }
    text
}

fn is_runtime_array(layout: &Layout) -> bool {
    matches!(layout.shape, Shape::Array { length: None, .. })
}

/// Lists fields in the order of their offsets, each with what it holds. `end` is where the next element starts.
fn add_rows(rows: &mut Vec<[String; 5]>, mut listed: Vec<BlockField<'_>>, end: Option<u64>, depth: usize) {
    listed.sort_by_key(|field| field.1);
    for (index, &(name, offset, layout)) in listed.iter().enumerate() {
        let (stride, order) = match layout.shape {
            Shape::Array { stride, .. } => (stride, ""),
            Shape::Matrix { stride, row_major, .. } => (stride, if row_major { ", row-major" } else { "" }),
            _ => (None, ""),
        };
        let size = layout.size.filter(|_| !is_runtime_array(layout));
        let next = listed.get(index + 1).map(|next| next.1).or(end);
        let padding = next.zip(size).and_then(|(next, size)| next.checked_sub(offset + size));
        let cell = |number: Option<u64>| number.map_or(String::new(), |number| number.to_string());
        let name = if name.is_empty() { "_" } else { name };
        let member = format!("{:indent$}{name}: {}{order}", "", layout.ty, indent = 2 * depth);
        let padding = cell(padding.filter(|&bytes| bytes != 0));
        rows.push([offset.to_string(), cell(size), cell(stride.map(u64::from)), padding, member]);
        match &layout.shape {
            Shape::Array { element, .. } => {
                let end = stride.map(|stride| offset + u64::from(stride));
                add_rows(rows, vec![("[0]", offset, element)], end, depth + 1);
            }
            _ => add_rows(rows, fields(layout, offset), None, depth + 1),
        }
    }
}
