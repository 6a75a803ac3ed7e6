//! Loads, stores, atomics and barriers, and the blocks of memory that come with the kernel.

use tepui::ir::{Access, Addressing, Atomic, AtomicOp, Barrier, Error, Inst, Mode, Op, Scope, Site};

use super::syntax::Operand;
use super::{Selector, lacking};
use crate::prepare::TABLE;
use crate::{Sizes, Triple};

/// Every block and buffer starts at a multiple of this, so no access may claim more.
const ALIGNMENT: u32 = 16;

impl Selector<'_> {
    /// The global variables for constant data and shared memory, and the instruction that allocates scratch memory.
    pub(super) fn memory_blocks(&self, sizes: Sizes) -> Result<(String, String), Error> {
        let Sizes { shared, scratch, .. } = sizes;
        let space = |pointer: &'static str| pointer.trim_start_matches("ptr");
        let (mut globals, mut allocation) = (String::new(), String::new());
        let mut define = |name, pointer, kind, size: usize, contents: &str| {
            let space = space(pointer);
            globals +=
                &format!("@{name} = internal{space} {kind} [{size} x i8] {contents}, align {ALIGNMENT}\n");
        };
        let data = tepui::lower::constant_data(self.module)?;
        if !data.is_empty() {
            let escaped: String = data.iter().map(|byte| format!("\\{byte:02x}")).collect();
            define(
                "constant_data",
                self.dialect.constant,
                "constant",
                data.len(),
                &format!("c\"{escaped}\""),
            );
        }
        if shared > 0 && self.triple != Triple::Host {
            define("shared_memory", self.dialect.shared, "global", shared, "undef");
        }
        if scratch > 0 {
            let space = space(self.dialect.scratch).replace(' ', ", ");
            allocation = format!("  %scratch = alloca [{scratch} x i8], align {ALIGNMENT}{space}\n");
        }
        Ok((globals, allocation))
    }

    /// Writes an instruction that reaches or orders memory, and refuses any other.
    pub(super) fn memory(&mut self, inst: Inst, x: &[Operand], ty: &str) -> Result<Option<Operand>, Error> {
        let module = self.module;
        Ok(match module.op(inst) {
            // The address table is the only buffer that is still reached by an index. An entry has 16 bytes.
            Op::ResourceIndex(variable) if module[variable].binding == Some(TABLE) => {
                Some(Operand::new(ty, 0))
            }
            Op::ResourceIndex(_) => return Err(lacking("an array of buffers with no size")),
            Op::BufferSize(..) => Some(Operand::new(ty, 16 * tepui::lower::address_table(module)?.len())),
            Op::LoadAt(site, access) => {
                let ((pointer, _), (volatile, align)) = (self.pointer(site, x)?, attributes(access));
                Some(self.emit(ty, format_args!("load {volatile}{ty}, {pointer}, align {align}")))
            }
            Op::StoreAt(site, access) => {
                let ((pointer, data), (volatile, align)) = (self.pointer(site, x)?, attributes(access));
                self.line(format_args!("store {volatile}{}, {pointer}, align {align}", data[0]));
                None
            }
            Op::AtomicAt(site, atomic) => {
                let (pointer, data) = self.pointer(site, x)?;
                // A store has its data, and every other atomic its result, of the memory's type.
                let last = module.operand(inst, x.len() - 1);
                let value = *module.results(inst).first().unwrap_or(&last);
                self.atomic(atomic, &pointer, data, ty, module.types().packed_size(module.type_of(value)))?
            }
            Op::Barrier(barrier) => self.barrier(barrier).map(|()| None)?,
            _ => return Err(lacking("this operation")),
        })
    }

    /// The pointer that an access's operands make, and the operands that are left.
    fn pointer<'x>(&mut self, site: Site, x: &'x [Operand]) -> Result<(Operand, &'x [Operand]), Error> {
        let (site, dialect) = (&self.module[site], self.dialect);
        let (address, data) = x.split_at(site.addressing.operand_count());
        let mut address = address[address.len() - 1].clone();
        if site.immediate != 0 {
            address = self.binary("add", &address, &address.like(site.immediate));
        }
        let (ty, base) = match (site.addressing, site.mode, &*address.ty) {
            (Addressing::Global, _, "i64") => {
                return Ok((self.cast("inttoptr", &address, dialect.global), data));
            }
            (Addressing::Indexed, _, "i32") => (dialect.constant, "%table"),
            (_, Mode::PushConstant, "i32") => (dialect.constant, "%push_constants"),
            (_, Mode::Constant, "i32") => (dialect.constant, "@constant_data"),
            (_, Mode::Shared, "i32") if self.triple == Triple::Host => (dialect.shared, "%shared_memory"),
            (_, Mode::Shared, "i32") => (dialect.shared, "@shared_memory"),
            (_, Mode::Private, "i32") => (dialect.scratch, "%scratch"),
            _ => return Err(lacking("such an address")),
        };
        Ok((self.emit(ty, format_args!("getelementptr i8, {ty} {base}, {address}")), data))
    }

    /// A relaxed atomic between the fences that its semantics ask for. LLVM 19 has no stronger atomics for PTX.
    fn atomic(
        &mut self,
        atomic: Atomic,
        pointer: &Operand,
        data: &[Operand],
        ty: &str,
        bytes: u32,
    ) -> Result<Option<Operand>, Error> {
        let order = format!("{}monotonic", self.dialect.scopes[level(atomic.scope)]);
        self.fence_if(atomic.semantics.releases(), atomic.scope);
        let result = match atomic.op {
            AtomicOp::Load => {
                Some(self.emit(ty, format_args!("load atomic {ty}, {pointer} {order}, align {bytes}")))
            }
            AtomicOp::Store => {
                self.line(format_args!("store atomic {}, {pointer} {order}, align {bytes}", data[0]));
                None
            }
            AtomicOp::CompareExchange => {
                let exchange = format!("cmpxchg {pointer}, {}, {} {order} monotonic", data[1], data[0]);
                let pair = self.emit(&format!("{{{ty}, i1}}"), exchange);
                Some(self.extract(&pair, 0, ty))
            }
            op => Some(
                self.emit(ty, format_args!("atomicrmw {} {pointer}, {} {order}", operation(op)?, data[0])),
            ),
        };
        self.fence_if((atomic.semantics | atomic.failure).acquires(), atomic.scope);
        Ok(result)
    }

    fn barrier(&mut self, Barrier { execution, scope, semantics, .. }: Barrier) -> Result<(), Error> {
        match execution {
            None | Some(Scope::Invocation | Scope::Subgroup) => {
                self.fence_if(semantics.releases() || semantics.acquires(), scope);
            }
            Some(Scope::Workgroup) => {
                self.fence_if(semantics.releases(), scope);
                self.line(self.dialect.barrier);
                self.fence_if(semantics.acquires(), scope);
            }
            _ => return Err(lacking("a barrier across workgroups")),
        }
        Ok(())
    }

    fn fence_if(&mut self, is_wanted: bool, scope: Scope) {
        if is_wanted {
            self.line(self.dialect.fences[level(scope)]);
        }
    }
}

/// Whether an access is volatile, and its alignment. A volatile one goes past the caches that other invocations do not
/// see, so that serves for coherent ones too.
fn attributes(access: Access) -> (&'static str, u32) {
    (if access.is_plain() { "" } else { "volatile " }, access.alignment.bytes().min(ALIGNMENT))
}

/// The index of the narrowest of a dialect's scopes that holds this one.
fn level(scope: Scope) -> usize {
    match scope {
        Scope::Invocation | Scope::Subgroup | Scope::Workgroup => 0,
        Scope::QueueFamily | Scope::Device => 1,
        _ => 2,
    }
}

fn operation(op: AtomicOp) -> Result<&'static str, Error> {
    Ok(match op {
        AtomicOp::Exchange => "xchg",
        AtomicOp::IAdd => "add",
        AtomicOp::ISub => "sub",
        AtomicOp::SMin => "min",
        AtomicOp::UMin => "umin",
        AtomicOp::SMax => "max",
        AtomicOp::UMax => "umax",
        AtomicOp::IAnd => "and",
        AtomicOp::IOr => "or",
        AtomicOp::IXor => "xor",
        AtomicOp::FAdd => "fadd",
        AtomicOp::FMin => "fmin",
        AtomicOp::FMax => "fmax",
        _ => return Err(lacking("this atomic")),
    })
}
