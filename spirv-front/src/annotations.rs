//! Names and decorations. They come before what they annotate, so they wait here, undecoded, by id.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{
    Argument, Attributes, BuiltIn, Decoration, DecorationKind, Definition, Error, Name, Qualifiers, Value,
};
use tepui_spirv::enumerants::DECLARED_QUALIFIERS;

use crate::binary::{Instruction, Result};
use crate::ids::Meaning;
use crate::reader::Reader;

/// The decorations that say how a value is computed, and so mean nothing on an id that only renames one.
const ABOUT_COMPUTATION: &[DecorationKind] = &[
    DecorationKind::RelaxedPrecision,
    DecorationKind::NoContraction,
    DecorationKind::FPFastMathMode,
    DecorationKind::NoSignedWrap,
    DecorationKind::NoUnsignedWrap,
];

/// The decorations that are dropped. One only tells a disassembler that an array is text. The others promise that
/// accesses do not alias, which would stop being true once a pass had copied the code that they are about.
const DROPPED: &[DecorationKind] =
    &[DecorationKind::UTFEncodedKHR, DecorationKind::AliasScopeINTEL, DecorationKind::NoAliasINTEL];

/// A name or a decoration.
#[derive(Clone, Copy)]
pub(crate) struct Note<'w> {
    /// The decoration, or `None` for a name.
    pub(crate) kind: Option<DecorationKind>,
    pub(crate) member: Option<u32>,
    /// Its opcode, and its operands after the kind.
    pub(crate) operands: Instruction<'w>,
    /// The same id's next note, as an index plus one. The last one's is the first, so an id holds just the last.
    next: u32,
}

impl Note<'_> {
    pub(crate) fn literal(self) -> Result<u32> {
        self.operands.last_words().map(|[literal]| literal)
    }

    pub(crate) fn name(mut self) -> Result<Name> {
        self.operands.string()
    }

    pub(crate) fn is(self, kind: DecorationKind) -> bool {
        self.kind == Some(kind)
    }
}

pub(crate) struct Notes<'w> {
    list: Vec<Note<'w>>,
    /// Groups multiply decorations, so a small module could otherwise ask for a vast list.
    limit: usize,
}

impl Notes<'_> {
    pub(crate) fn new(word_count: usize) -> Self {
        Self { list: Vec::with_capacity(word_count.min(1024) / 8), limit: 65_536 + 4 * word_count }
    }
}

/// A place among an id's notes. It borrows nothing, so the reader can act on each.
pub(crate) struct NoteCursor {
    /// The note before the next one, or 0 at the end.
    previous: u32,
    last: u32,
}

impl NoteCursor {
    #[inline]
    pub(crate) fn next<'w>(&mut self, reader: &Reader<'w>) -> Option<Note<'w>> {
        let list = &reader.notes.list;
        let next = list[self.previous.checked_sub(1)? as usize].next;
        self.previous = if next == self.last { 0 } else { next };
        Some(list[next as usize - 1])
    }
}

impl<'w> Reader<'w> {
    /// Files an `OpName`, an `OpDecorate` or one of their relatives.
    #[inline]
    pub(crate) fn annotation(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        use Opcode::{MemberDecorate, MemberDecorateIdEXT, MemberDecorateString, MemberName};
        let (opcode, target) = (instruction.opcode, instruction.word()?);
        let has_member =
            matches!(opcode, MemberName | MemberDecorate | MemberDecorateString | MemberDecorateIdEXT);
        let member = if has_member { Some(instruction.word()?) } else { None };
        let is_name = matches!(opcode, Opcode::Name | MemberName);
        let kind = if is_name { None } else { Some(DecorationKind(instruction.word()?)) };
        if kind.is_some_and(|kind| DROPPED.contains(&kind)) {
            return Ok(());
        }
        self.file(target, Note { kind, member, operands: instruction, next: 0 })
    }

    /// Copies a group's decorations to each target of an `OpGroupDecorate` or `OpGroupMemberDecorate`.
    pub(crate) fn group_annotation(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        let group = instruction.word()?;
        ensure!(matches!(self.ids.get(group).meaning, Meaning::DecorationGroup), "%{group} is not a group");
        let mut notes = self.notes_of(group);
        let notes: Vec<_> = std::iter::from_fn(|| notes.next(self)).collect();
        while let Some(target) = instruction.optional() {
            let member = (instruction.opcode == Opcode::GroupMemberDecorate)
                .then(|| instruction.word())
                .transpose()?;
            for &note in notes.iter().filter(|note| note.kind.is_some()) {
                ensure!(
                    self.notes.list.len() < self.notes.limit,
                    "its groups expand to too many decorations"
                );
                self.file(target, Note { member, ..note })?;
            }
        }
        Ok(())
    }

    #[inline]
    fn file(&mut self, target: u32, note: Note<'w>) -> Result<()> {
        let entry = self.ids.get_mut(target)?;
        let is_late =
            !matches!(entry.meaning, Meaning::Undefined | Meaning::String(_) | Meaning::ExtendedSet(_));
        ensure!(
            !is_late || note.kind.is_none(),
            "a decoration must come before %{target}, which it decorates"
        );
        let list = &mut self.notes.list;
        let own = list.len() as u32 + 1;
        let last = std::mem::replace(&mut entry.notes, own).checked_sub(1);
        let next = last.map_or(own, |last| std::mem::replace(&mut list[last as usize].next, own));
        list.push(Note { next, ..note });
        Ok(())
    }

    /// Drops what an id's decorations say about its computation, for an id that is to share another's value.
    pub(crate) fn forget_computation(&mut self, id: u32) -> Result<()> {
        let mut notes = self.notes_of(id);
        self.ids.get_mut(id)?.notes = 0;
        while let Some(note) = notes.next(self) {
            if !note.kind.is_some_and(|kind| ABOUT_COMPUTATION.contains(&kind)) {
                self.file(id, note)?;
            }
        }
        Ok(())
    }

    /// An id's notes, in the module's order.
    #[inline]
    pub(crate) fn notes_of(&self, id: u32) -> NoteCursor {
        let last = self.ids.get(id).notes;
        NoteCursor { previous: last, last }
    }

    /// An id's first decoration of one of these kinds.
    #[inline]
    pub(crate) fn find_note(&self, id: u32, kinds: &[DecorationKind]) -> Option<Note<'w>> {
        let mut notes = self.notes_of(id);
        std::iter::from_fn(|| notes.next(self)).find(|note| kinds.iter().any(|&kind| note.is(kind)))
    }

    /// A decoration that the IR has no field for, with its arguments decoded.
    pub(crate) fn decoration(&self, kind: DecorationKind, mut operands: Instruction) -> Result<Decoration> {
        let takes_strings = matches!(operands.opcode, Opcode::DecorateString | Opcode::MemberDecorateString)
            || matches!(kind, DecorationKind::UserSemantic | DecorationKind::UserTypeGOOGLE);
        let takes_ids = matches!(operands.opcode, Opcode::DecorateId | Opcode::MemberDecorateIdEXT);
        let mut arguments = Vec::new();
        while !operands.rest.is_empty() {
            arguments.push(match () {
                () if takes_strings => Argument::Text(operands.string()?),
                () if takes_ids => self.argument(operands.word()?)?,
                () => Argument::Literal(operands.word()?),
            });
        }
        Ok(Decoration { kind, arguments })
    }

    /// An id that is fixed before any code runs, as an argument.
    pub(crate) fn argument(&self, id: u32) -> Result<Argument> {
        Ok(match self.ids.get(id).meaning {
            Meaning::Type(ty) => Argument::Type(ty),
            Meaning::Function(function) => Argument::Function(function),
            Meaning::String(_) => Argument::Text(self.string(id)?),
            Meaning::Variable(variable, _) if self.module[variable].mode != tepui_ir::Mode::Function => {
                Argument::Variable(variable)
            }
            _ => Argument::Value(self.module_level_value(id)?),
        })
    }

    /// Applies a decoration of a variable or of a member.
    pub(crate) fn attribute(
        &mut self,
        attributes: &mut Attributes,
        kind: DecorationKind,
        note: Note,
    ) -> Result<()> {
        match (kind, declared_qualifier(kind)) {
            (DecorationKind::Location, _) => attributes.location = Some(note.literal()?),
            (DecorationKind::BuiltIn, _) => attributes.built_in = Some(BuiltIn(note.literal()?)),
            (_, Some(qualifier)) => {
                attributes.qualifiers |= qualifier;
                self.untraced_qualifiers |= qualifier & (Qualifiers::VOLATILE | Qualifiers::COHERENT);
            }
            (_, None) => attributes.decorations.push(self.decoration(kind, note.operands)?),
        }
        Ok(())
    }

    /// Gives a value the name and decorations of an id, and returns the qualifiers among them.
    pub(crate) fn annotate_value(&mut self, id: u32, value: Value) -> Result<Qualifiers> {
        let definition = self.module.definition(value);

        let mut qualifiers = Qualifiers::empty();
        let mut notes = self.notes_of(id);
        while let Some(note) = notes.next(self) {
            let Some(kind) = note.kind else {
                if self.module.name(value).is_empty() {
                    self.module.set_name(value, note.name()?);
                }
                continue;
            };
            match kind {
                DecorationKind::SpecId => {}
                DecorationKind::BuiltIn => self.built_in_constant(note, value)?,
                // A constant is exact and uniform whatever it is allowed to be, and it is shared.
                _ if definition == Definition::Constant => {
                    use DecorationKind as Kind;
                    let is_idle = ABOUT_COMPUTATION.contains(&kind)
                        || matches!(kind, Kind::NonUniform | Kind::Uniform | Kind::UniformId);
                    if !is_idle {
                        return Err(Error::unsupported(format!("the decoration {kind} on a constant")));
                    }
                }

                _ => {
                    qualifiers |= declared_qualifier(kind).unwrap_or_default();
                    let decoration = self.decoration(kind, note.operands)?;
                    self.module.decorate(value, decoration);
                    let most = tepui_ir::limits::VALUE_DECORATIONS;
                    ensure!(
                        self.module.decorations(value).len() <= most,
                        "a value has more than {most} decorations"
                    );
                }
            }
        }
        Ok(qualifiers)
    }

    fn built_in_constant(&mut self, note: Note, value: Value) -> Result<()> {
        let is_size =
            BuiltIn(note.literal()?) == BuiltIn::WorkgroupSize && self.module.is_module_level(value);
        ensure!(is_size, "the only built-in that a value can be is the constant WorkgroupSize");
        let (types, ty) = (self.module.types(), self.module.type_of(value));
        let fits = types.is_vector(ty) && types.lanes(ty) == 3 && types.is_int(ty) && types.bits(ty) == 32;
        ensure!(fits, "WorkgroupSize must be a vector of three 32-bit integers");
        self.pending.workgroup_size = Some(value);
        Ok(())
    }
}

fn declared_qualifier(kind: DecorationKind) -> Option<Qualifiers> {
    DECLARED_QUALIFIERS.iter().find(|&&(_, known)| known == kind).map(|&(qualifier, _)| qualifier)
}
