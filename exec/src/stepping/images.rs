//! Steps an invocation through an image operation. A texel is read or written in pieces of up to 8 bytes, and each
//! piece is an event.

use tepui_ir::{Access, Image, ImageOp, ImageOperands, Qualifiers, Scope};

use super::{Datum, Event, Invocation, MemoryAccess};
use crate::dispatch::image;
use crate::error::Fault;
use crate::memory::{ByteRange, Memory};
use crate::program::images::image_variable;

const QUALIFIERS: [(ImageOperands, Qualifiers); 4] = [
    (ImageOperands::MAKE_AVAILABLE, Qualifiers::MAKE_AVAILABLE),
    (ImageOperands::MAKE_VISIBLE, Qualifiers::MAKE_VISIBLE),
    (ImageOperands::NON_PRIVATE, Qualifiers::NON_PRIVATE),
    (ImageOperands::VOLATILE, Qualifiers::VOLATILE),
];

impl Invocation<'_> {
    /// The next event of the image operation that it is at, or `None` once that is done.
    pub(super) fn image_event(&mut self, op: Image) -> Result<Option<Event>, Fault> {
        let program = self.host.program;
        let (view, request) = (image::view_for(program, &self.state, op)?, self.state.request(program));
        let offset = match op.op {
            ImageOp::Read | ImageOp::Write | ImageOp::Fetch => {
                image::locate(program, &self.state, &view, op)?.2
            }
            ImageOp::Levels | ImageOp::Samples | ImageOp::Size | ImageOp::SizeAtLevel => {
                let answer = image::query(program, &self.state, &view, op);
                image::set_results(program, &mut self.state, answer);
                return Ok(None);
            }
            _ => return Err(Fault::unsupported("sampling an image when exploring executions")),
        };
        // Outside the image a write is dropped, and a read is undefined.
        let Some(offset) = offset else {
            image::set_results(program, &mut self.state, [None; 4]);
            return Ok(None);
        };
        if op.op == ImageOp::Write {
            let mut pieces = Vec::new();
            view.write_with(&self.state, offset, request.operands[2], |range, cell| {
                pieces.push((range, cell))
            });
            let Some(&(range, cell)) = pieces.get(self.texel.len()) else {
                self.texel.clear();
                return Ok(None);
            };
            self.texel.push(cell);
            return Ok(Some(Event::Write(self.texel_access(op, range)?, Datum::of(cell))));
        }
        self.texel.extend(self.host.reply.take());
        if let Some((range, _)) = view.pieces(offset).nth(self.texel.len()) {
            return Ok(Some(Event::Read(self.texel_access(op, range)?)));
        }
        let reads = self.host.reads..self.host.reads + self.texel.len();
        self.host.reads = reads.end;
        self.host.tracker.iter_mut().for_each(|tracker| tracker.receive(request, reads.clone()));
        let mut pieces = self.texel.drain(..);
        let texel = view.read_with(offset, |_| pieces.next().expect("each piece has been read"));
        image::set_results(program, &mut self.state, texel);
        Ok(None)
    }

    fn texel_access(
        &self,
        op: Image,
        ByteRange { memory, offset, size }: ByteRange,
    ) -> Result<MemoryAccess, Fault> {
        let (program, state) = (self.host.program, &self.state);
        let (inst, request) = (program.origins[state.next].0, state.request(program));
        let stated = QUALIFIERS.iter().filter(|it| op.options.contains(it.0)).map(|it| it.1);
        let mut access = Access::default().with(stated.collect::<Qualifiers>() | self.declared(memory));
        let scoped = [ImageOperands::MAKE_AVAILABLE, ImageOperands::MAKE_VISIBLE];
        if let Some(index) = scoped.into_iter().find_map(|option| op.operand_of(option)) {
            let number = state.cells(request.operands[index])[0].defined();
            let scope = number.and_then(Scope::from_operand);
            access.scope = scope.ok_or_else(|| Fault::unsupported("this scope for a texel"))?;
        }
        // The image and the coordinate come first, and then the texel of a write.
        let data = &request.operands[2..2 + usize::from(op.op == ImageOp::Write)];
        let dependencies = self.host.tracker.as_ref().map(|it| it.of_operands(&request.operands[..2], data));
        let dependencies = dependencies.unwrap_or_default();
        Ok(MemoryAccess { inst, memory, offset, size, access, atomic: None, dependencies })
    }

    /// Whether the image is declared coherent or volatile.
    fn declared(&self, memory: Memory) -> Qualifiers {
        let program = self.host.program;
        let (module, inst) = (program.module, program.origins[self.state.next].0);
        let Memory::Buffer(buffer) = memory else { return Qualifiers::empty() };
        let named =
            image_variable(module, module.operand(inst, 0)).map(|it| module[it].attributes.qualifiers);
        let qualifiers = named.unwrap_or_else(|| program.qualifiers_at_binding(buffer));
        qualifiers & (Qualifiers::COHERENT | Qualifiers::VOLATILE)
    }
}
