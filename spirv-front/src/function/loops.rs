//! Reads a loop: its body, its continuing region and its back edge.

use tepui_ir::{Error, Flags, Inst, Op, Value, Values};

use super::blocks::{BlockId, Role};
use super::branches::Branch;
use super::control::{Construct, Edge, Next, OpenConstruct};
use crate::binary::Result;
use crate::reader::Reader;

pub(super) struct OpenLoop {
    construct: Construct,
    header: BlockId,
    /// The role that the header has outside the loop.
    header_role: Option<Role>,
    part: LoopRegion,
}

/// The region that is being read, with what is restored at its end.
enum LoopRegion {
    Body { into_continuing: Edge, continuing_role: Option<Role> },
    Continuing { outer: Option<Inst> },
}

impl Reader<'_> {
    pub(super) fn loop_(&mut self, entry: Edge, merge: BlockId, continuing: BlockId, flags: Flags) -> Next {
        let header = entry.to;
        ensure!(merge != header && merge != continuing, "a loop's merge block must be a block of its own");
        self.location = None;
        let construct = self.construct(Op::Loop, &entry.values, merge, flags)?;
        let (body, into_body) = self.region_entered_at(construct.inst, header)?;
        let (_, into_continuing) = self.region_entered_at(construct.inst, continuing)?;

        let header_role = self.at(header).role.replace(Role::Header(construct.inst));
        let continuing_role = self.at(continuing).role.replace(Role::Continue(construct.inst));
        let part = LoopRegion::Body { into_continuing, continuing_role };
        self.flow.open.push(OpenConstruct::Loop(OpenLoop { construct, header, header_role, part }));
        self.scopes.open_region(body)?;
        self.block_body(&into_body)?;
        self.terminator(header)
    }

    pub(super) fn resume_loop(&mut self, open: OpenLoop) -> Next {
        let inst = open.construct.inst;
        match open.part {
            LoopRegion::Body { into_continuing, continuing_role } => {
                self.scopes.close_region();
                self.at(into_continuing.to).role = continuing_role;
                let part = LoopRegion::Continuing { outer: self.flow.continuing.replace(inst) };
                self.flow.open.push(OpenConstruct::Loop(OpenLoop { part, ..open }));
                self.scopes.open_region(self.module.regions(inst)[1])?;
                let continues = |&exit: &Inst| self.module.op(exit) == Op::Continue(inst);
                Ok(self.scopes.exits(inst).iter().any(continues).then_some(into_continuing))
            }
            LoopRegion::Continuing { outer } => {
                self.ensure_repeat(&Values::from(self.module.parameters(self.module.regions(inst)[0])));
                self.scopes.close_region();
                (self.flow.continuing, self.at(open.header).role) = (outer, open.header_role);
                self.close(open.construct)
            }
        }
    }

    pub(super) fn break_if(&mut self, branch: &Branch) -> Result<()> {
        let around = self
            .module
            .construct_of(self.scopes.region())
            .filter(|&around| self.flow.continuing == Some(around));
        let roles = branch.to.map(|to| self.at(to).role);
        let (target, breaks_if, [header, merge]) = match (around, branch.to) {
            (Some(it), [merge, header]) if roles == [Some(Role::Merge(it)), Some(Role::Header(it))] => {
                (it, true, [header, merge])
            }
            (Some(it), to) if roles == [Some(Role::Header(it)), Some(Role::Merge(it))] => (it, false, to),
            _ => {
                return Err(Error::invalid(
                    "a back edge must end its loop's continue construct, or leave the loop",
                ));
            }
        };
        let mut operands = Values::from(branch.condition);
        for to in [header, merge] {
            operands.extend(self.edge(branch.from, to)?.values.iter().copied());
        }
        let exit = self.emit(Op::BreakIf(breaks_if), &operands, &[])?;
        self.scopes.note_exit(target, exit);
        Ok(())
    }

    /// A continuing region must end by repeating, even where control never gets that far.
    fn ensure_repeat(&mut self, body_parameters: &[Value]) {
        let last = self.module.last(self.scopes.region());
        if last.is_none_or(|last| self.module.op(last) == Op::Unreachable) {
            let undefined = |&parameter: &Value| self.module.undef(self.module.type_of(parameter));
            let values: Values = body_parameters.iter().map(undefined).collect();
            let exit = last.unwrap_or_else(|| self.emit_unchecked(Op::Repeat, &[], &[]));
            self.module.set_op(exit, Op::Repeat);
            self.module.set_operands(exit, &values);
        }
    }
}
