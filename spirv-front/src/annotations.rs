//! Names and decorations. They come before their targets, so they are stored by id, undecoded, until those are read.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{
    Argument, Attributes, BuiltIn, Decoration, DecorationKind, Definition, Error, Name, Qualifiers, Value,
};
use tepui_spirv::enumerants::DECLARED_QUALIFIERS;

use crate::binary::{Instruction, Result};
use crate::ids::IdKind;
use crate::reader::Reader;

/// The decorations that say how a value is computed, and so mean nothing on an id that only renames one.
const ARITHMETIC_DECORATIONS: &[DecorationKind] = &[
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
pub(crate) struct Annotation<'w> {
    /// The decoration, or `None` for a name.
    pub(crate) kind: Option<DecorationKind>,
    pub(crate) member: Option<u32>,
    /// Its opcode, and its operands after the kind.
    pub(crate) operands: Instruction<'w>,
}

/// An [`Annotation`] as it is stored.
#[derive(Clone, Copy)]
struct Entry {
    kind: Option<DecorationKind>,
    member: Option<u32>,
    opcode: Opcode,
    /// Where its operands start and end among the module's words.
    operands: (u32, u32),
    /// The same id's next annotation, as an index plus one. The list is circular, so an id need hold only its last.
    next: u32,
}

impl Annotation<'_> {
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

#[derive(Default)]
pub(crate) struct Annotations {
    list: Vec<Entry>,
    /// Groups multiply decorations, so a small module could otherwise ask for a vast list.
    limit: usize,
}

tepui_ir::reusable!(Annotations { list, limit });

impl Annotations {
    /// Readies an empty list for a module.
    pub(crate) fn prepare(&mut self, word_count: usize) {
        self.list.reserve(word_count.min(1024) / 8);
        self.limit = 65_536 + 4 * word_count;
    }
}

/// An iterator over an id's annotations. It does not borrow the reader, which can thus change between steps.
pub(crate) struct AnnotationCursor {
    /// The annotation before the next one, or 0 at the end.
    previous: u32,
    last: u32,
}

impl AnnotationCursor {
    #[inline(always)]
    pub(crate) fn next<'w>(&mut self, reader: &Reader<'w>) -> Option<Annotation<'w>> {
        let &Entry { kind, member, opcode, operands: (start, end), .. } =
            self.next_entry(&reader.annotations)?;
        let rest = &reader.words[start as usize..end as usize];
        Some(Annotation { kind, member, operands: Instruction { opcode, number: opcode as u32, rest } })
    }

    #[inline(always)]
    fn next_entry<'a>(&mut self, Annotations { list, .. }: &'a Annotations) -> Option<&'a Entry> {
        let next = list[self.previous.checked_sub(1)? as usize].next;
        self.previous = if next == self.last { 0 } else { next };
        Some(&list[next as usize - 1])
    }
}

impl<'w> Reader<'w> {
    /// Stores an `OpName`, an `OpDecorate` or one of their relatives.
    #[inline(always)]
    pub(crate) fn annotation(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        let end = self.offset + 1 + instruction.rest.len();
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
        let operands = ((end - instruction.rest.len()) as u32, end as u32);
        self.add_annotation(target, Entry { kind, member, opcode, operands, next: 0 })
    }

    /// Copies a group's decorations to each target of an `OpGroupDecorate` or `OpGroupMemberDecorate`.
    pub(crate) fn group_annotation(&mut self, mut instruction: Instruction<'w>) -> Result<()> {
        let group = instruction.word()?;
        ensure!(matches!(self.ids.get(group).kind, IdKind::DecorationGroup), "%{group} is not a group");
        let mut annotations = self.annotations_of(group);
        let annotations: Vec<_> =
            std::iter::from_fn(|| annotations.next_entry(&self.annotations).copied()).collect();
        while let Some(target) = instruction.optional() {
            let member = (instruction.opcode == Opcode::GroupMemberDecorate)
                .then(|| instruction.word())
                .transpose()?;
            for &annotation in annotations.iter().filter(|annotation| annotation.kind.is_some()) {
                ensure!(
                    self.annotations.list.len() < self.annotations.limit,
                    "its groups expand to too many decorations"
                );
                self.add_annotation(target, Entry { member, ..annotation })?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_annotation(&mut self, target: u32, annotation: Entry) -> Result<()> {
        let entry = self.ids.get_mut(target)?;
        let is_late = !matches!(entry.kind, IdKind::Undefined | IdKind::String(_) | IdKind::ExtendedSet(_));
        ensure!(
            !is_late || annotation.kind.is_none(),
            "a decoration must come before %{target}, which it decorates"
        );
        let list = &mut self.annotations.list;
        let own = list.len() as u32 + 1;
        let last = std::mem::replace(&mut entry.annotations, own).checked_sub(1);
        let next = last.map_or(own, |last| std::mem::replace(&mut list[last as usize].next, own));
        list.push(Entry { next, ..annotation });
        Ok(())
    }

    /// Drops what an id's decorations say about its computation, for an id that is to share another's value.
    pub(crate) fn drop_arithmetic_decorations(&mut self, id: u32) -> Result<()> {
        self.drop_decorations(id, ARITHMETIC_DECORATIONS)
    }

    /// Drops an id's decorations of these kinds.
    pub(crate) fn drop_decorations(&mut self, id: u32, kinds: &[DecorationKind]) -> Result<()> {
        let mut annotations = self.annotations_of(id);
        self.ids.get_mut(id)?.annotations = 0;
        while let Some(&annotation) = annotations.next_entry(&self.annotations) {
            if !annotation.kind.is_some_and(|kind| kinds.contains(&kind)) {
                self.add_annotation(id, annotation)?;
            }
        }
        Ok(())
    }

    /// An id's annotations, in the module's order.
    #[inline]
    pub(crate) fn annotations_of(&self, id: u32) -> AnnotationCursor {
        let last = self.ids.get(id).annotations;
        AnnotationCursor { previous: last, last }
    }

    /// An id's first decoration of one of these kinds.
    #[inline]
    pub(crate) fn find_decoration(&self, id: u32, kinds: &[DecorationKind]) -> Option<Annotation<'w>> {
        let mut annotations = self.annotations_of(id);
        std::iter::from_fn(|| annotations.next(self))
            .find(|annotation| kinds.iter().any(|&kind| annotation.is(kind)))
    }

    /// A decoration that the IR has no field for, with its arguments decoded.
    pub(crate) fn decoration(&self, kind: DecorationKind, mut operands: Instruction) -> Result<Decoration> {
        if kind == DecorationKind::LinkageAttributes {
            return self.linkage(operands);
        }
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
        Ok(match self.ids.get(id).kind {
            IdKind::Type(ty) => Argument::Type(ty),
            IdKind::Function(function) => Argument::Function(function),
            IdKind::String(_) => Argument::Text(self.string(id)?),
            IdKind::Variable(variable, _) if self.module[variable].mode != tepui_ir::Mode::Function => {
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
        annotation: Annotation,
    ) -> Result<()> {
        match (kind, declared_qualifier(kind)) {
            (DecorationKind::Location, _) => attributes.location = Some(annotation.literal()?),
            (DecorationKind::BuiltIn, _) => attributes.built_in = Some(BuiltIn(annotation.literal()?)),
            (_, Some(qualifier)) => {
                attributes.qualifiers |= qualifier;
                self.untraced_qualifiers |= qualifier & (Qualifiers::VOLATILE | Qualifiers::COHERENT);
            }
            (_, None) => attributes.decorations.push(self.decoration(kind, annotation.operands)?),
        }
        Ok(())
    }

    /// Gives a value the name and decorations of an id, and returns the qualifiers among them.
    pub(crate) fn annotate_value(&mut self, id: u32, value: Value) -> Result<Qualifiers> {
        let definition = self.module.definition(value);

        let mut qualifiers = Qualifiers::empty();
        let mut annotations = self.annotations_of(id);
        while let Some(annotation) = annotations.next(self) {
            let Some(kind) = annotation.kind else {
                if self.module.name(value).is_empty() {
                    self.module.set_name(value, annotation.name()?);
                }
                continue;
            };
            match kind {
                DecorationKind::SpecId => {}
                // These are only promises, and an instruction that kept one could not be simplified.
                DecorationKind::Alignment
                | DecorationKind::AlignmentId
                | DecorationKind::MaxByteOffset
                | DecorationKind::MaxByteOffsetId
                    if !matches!(definition, Definition::Parameter(..)) => {}
                DecorationKind::BuiltIn => self.built_in_constant(annotation, value)?,
                // Constants are interned, so they cannot keep decorations. Those about precision and uniformity
                // can be dropped, since a constant is always exact and uniform.
                _ if definition == Definition::Constant => {
                    use DecorationKind as Kind;
                    let is_droppable = ARITHMETIC_DECORATIONS.contains(&kind)
                        || matches!(kind, Kind::NonUniform | Kind::Uniform | Kind::UniformId);
                    if !is_droppable {
                        return Err(Error::unsupported(format!("the decoration {kind} on a constant")));
                    }
                }

                _ => {
                    qualifiers |= declared_qualifier(kind).unwrap_or_default();
                    let decoration = self.decoration(kind, annotation.operands)?;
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

    fn built_in_constant(&mut self, annotation: Annotation, value: Value) -> Result<()> {
        let is_size =
            BuiltIn(annotation.literal()?) == BuiltIn::WorkgroupSize && self.module.is_module_level(value);
        ensure!(is_size, "the only built-in that a value can be is the constant WorkgroupSize");
        let (types, ty) = (self.module.types(), self.module.type_of(value));
        let fits = types.is_vector(ty) && types.lanes(ty) == 3 && types.is_int(ty) && types.bits(ty) == 32;
        ensure!(fits, "WorkgroupSize must be a vector of three 32-bit integers");
        self.deferred.workgroup_size = Some(value);
        Ok(())
    }
}

fn declared_qualifier(kind: DecorationKind) -> Option<Qualifiers> {
    DECLARED_QUALIFIERS.iter().find(|&&(_, listed)| listed == kind).map(|&(qualifier, _)| qualifier)
}
