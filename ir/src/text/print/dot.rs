//! Prints control-flow graphs for Graphviz.

use std::fmt::Write;

use super::Printer;
use crate::analysis::{Block, Cfg, Divergence};
use crate::{Module, Op};

impl Module {
    /// Each function's [`Cfg`] in Graphviz's DOT language, with values named as in the text form.
    ///
    /// A block that ends in a [divergent](Divergence) branch is red, and so are its edges. A `~` marks each line
    /// that defines a divergent value. The module must be valid.
    pub fn to_dot(&self) -> String {
        let (mut printer, divergence) = (Printer::new(self), Divergence::new(self));
        let mut out = String::from("digraph module {\n  node [shape=box, fontname=monospace];\n");
        printer.print();
        for (number, function) in self.functions().into_iter().enumerate() {
            let (cfg, name) = (Cfg::new(self, function), escaped(&printer.function_name(function)));
            let _ = writeln!(out, "  subgraph cluster_{number} {{\n    label=\"{name}\";");
            for block in cfg.blocks() {
                let node = |block: Block| format!("f{number}b{}", block.index());
                let is_divergent =
                    cfg.terminator(block).is_some_and(|last| divergence.is_divergent_branch(last));
                let colour = if is_divergent { ", color=red" } else { "" };
                let label = printer.block_label(&cfg, &divergence, block);
                let _ = writeln!(out, "    {} [label=\"{label}\"{colour}];", node(block));
                for (index, &to) in cfg.successors(block).iter().enumerate() {
                    let label = edge_label(&cfg, block, index);
                    // Were it to rank its ends, a loop would be drawn upside down.
                    let style = if to <= block { ", style=dashed, constraint=false" } else { "" };
                    let _ = writeln!(
                        out,
                        "    {} -> {} [label=\"{label}\"{colour}{style}];",
                        node(block),
                        node(to)
                    );
                }
            }
            out += "  }\n";
        }
        out + "}\n"
    }
}

impl Printer<'_> {
    fn block_label(&mut self, cfg: &Cfg<'_>, divergence: &Divergence<'_>, block: Block) -> String {
        let module = self.module;
        let mut label = format!("b{}:\\l", block.index());
        let mut push = |is_uniform: bool, line: String| {
            label.extend([if is_uniform { "  " } else { "~ " }, &escaped(&line), "\\l"]);
        };
        for (index, &phi) in cfg.phis(block).iter().enumerate() {
            let source = |(from, value): (Block, _)| format!("b{}: {}", from.index(), self.value(value));
            let sources = cfg.incoming(block, index).map(source).collect::<Vec<_>>().join(", ");
            let line = format!("{}: {} = phi {sources}", self.symbol(phi), self.ty(module.type_of(phi)));
            push(divergence.is_uniform(phi), line);
        }
        for inst in cfg.insts(block) {
            push(
                module.results(inst).iter().all(|&result| divergence.is_uniform(result)),
                self.inst_line(inst),
            );
        }
        match cfg.terminator(block).map(|last| (last, module.op(last))) {
            Some((last, op @ (Op::If | Op::Switch | Op::BreakIf(_)))) => {
                push(true, format!("{op} {}", self.value(module.operand(last, 0))));
            }
            Some((last, _)) if cfg.successors(block).is_empty() => push(true, self.inst_line(last)),
            _ => {}
        }
        label
    }
}

fn edge_label(cfg: &Cfg<'_>, block: Block, index: usize) -> String {
    let module = cfg.module();
    match cfg.terminator(block).map(|last| (last, module.op(last))) {
        Some((_, Op::If)) => (index == 0).to_string(),
        Some((_, Op::BreakIf(when))) => ((index == 0) == when).to_string(),
        Some((switch, Op::Switch)) => {
            let case = module.case(module.regions(switch)[index]);
            let labels = case.values.iter().map(u64::to_string).chain(case.default.then(|| "default".into()));
            labels.collect::<Vec<_>>().join(", ")
        }
        _ => String::new(),
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
