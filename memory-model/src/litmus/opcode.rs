//! The dotted names of accesses and barriers, such as `st.atom.rel.dv.sc0.semsc0`, in both syntaxes.

use tepui_ir::{AtomicOp, Qualifiers, Scope, Semantics};

use crate::execution::Sets;
use crate::source::{Parsed, Scanner};
use crate::thread::SEMANTIC_CLASSES;

#[derive(Default)]
pub(super) struct Opcode<'a> {
    /// Its kind, from `R`, `W`, `ATOM`, `F`, `CBAR`, `AVDEVICE` and `VISDEVICE`, and its storage class.
    pub(super) sets: Sets,
    pub(super) scope: Option<Scope>,
    pub(super) semantics: Semantics,
    pub(super) qualifiers: Qualifiers,
    /// What a read-modify-write computes, if it does not just exchange.
    pub(super) update: Option<AtomicOp>,
    /// The test's own tags.
    pub(super) tags: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub(super) fn parse(s: &mut Scanner<'a>) -> Parsed<Self> {
        let (start, mut opcode) = (s.clone(), Self::default());
        loop {
            let at = s.clone();
            opcode.add(s.word("an instruction")?).map_err(|message| at.error(message))?;
            if !s.eat(".") {
                return opcode.fault().map_or(Ok(opcode), |message| Err(start.error(message)));
            }
        }
    }

    pub(super) fn is_access(&self) -> bool {
        self.sets.intersects(Sets::R | Sets::W)
    }

    fn add(&mut self, word: &'a str) -> Result<(), String> {
        let once = |is_repeated: bool, what: &str| {
            if is_repeated { Err(format!("this is a second {what}")) } else { Ok(()) }
        };
        let set = || Sets::from_name(&word.to_uppercase()).unwrap_or_default();
        let scope = match word {
            "sg" | "scopesg" => Some(Scope::Subgroup),
            "wg" | "scopewg" => Some(Scope::Workgroup),
            "qf" | "scopeqf" => Some(Scope::QueueFamily),
            "dv" | "scopedev" => Some(Scope::Device),
            _ => None,
        };
        match word {
            _ if scope.is_some() => once(std::mem::replace(&mut self.scope, scope).is_some(), "scope")?,
            "ld" => self.sets |= Sets::R,
            "st" => self.sets |= Sets::W,
            "rmw" => self.sets |= Sets::R | Sets::W | Sets::ATOM,
            "membar" => self.sets |= Sets::F,
            "atom" | "cbar" | "avdevice" | "visdevice" => self.sets |= set(),
            "sc0" | "sc1" | "sc2" | "sc3" => {
                once(self.sets.intersects(Sets::STORAGE_CLASSES), "storage class")?;
                self.sets |= set();
            }
            "semsc0" | "semsc1" | "semsc2" | "semsc3" => {
                self.semantics
                    .extend(SEMANTIC_CLASSES.iter().filter(|class| class.1 == set()).map(|class| class.0));
            }
            "acq" | "rel" | "acq_rel" => {
                let (acquires, releases) =
                    (self.semantics.acquires() || word != "rel", self.semantics.releases() || word != "acq");
                self.semantics.set(Semantics::ACQUIRE, !releases);
                self.semantics.set(Semantics::RELEASE, !acquires);
                self.semantics.set(Semantics::ACQUIRE_RELEASE, acquires && releases);
            }
            "semav" => self.semantics |= Semantics::MAKE_AVAILABLE,
            "semvis" => self.semantics |= Semantics::MAKE_VISIBLE,
            "nonpriv" => self.qualifiers |= Qualifiers::NON_PRIVATE,
            "av" => self.qualifiers |= Qualifiers::NON_PRIVATE | Qualifiers::MAKE_AVAILABLE,
            "vis" => self.qualifiers |= Qualifiers::NON_PRIVATE | Qualifiers::MAKE_VISIBLE,
            "add" | "sub" | "and" | "or" | "xor" => {
                once(
                    std::mem::replace(&mut self.update, AtomicOp::from_name(&format!("i{word}"))).is_some(),
                    "operation",
                )?;
            }
            "mul" | "div" => return Err(format!("Vulkan has no atomic `{word}`")),
            _ if word.starts_with(char::is_uppercase) && word != "M" && Sets::from_name(word).is_none() => {
                self.tags.push(word)
            }
            _ => return Err(format!("`{word}` is no instruction or modifier")),
        }
        Ok(())
    }

    /// What makes it meaningless, if anything does.
    fn fault(&self) -> Option<&'static str> {
        let (is, semantics) = (|sets| self.sets.intersects(sets), self.semantics);
        let barriers = Sets::F | Sets::CBAR | Sets::AVDEVICE | Sets::VISDEVICE;
        let kinds = (self.sets & barriers).iter().count() + usize::from(self.is_access());
        let is_update = self.sets.contains(Sets::R | Sets::W);
        let can_order = is(Sets::ATOM | Sets::F | Sets::CBAR);
        let orders = semantics.acquires() || semantics.releases();
        let has = |qualifier| self.qualifiers.contains(qualifier);
        let publishes = has(Qualifiers::MAKE_AVAILABLE) || has(Qualifiers::MAKE_VISIBLE);
        let names_classes = SEMANTIC_CLASSES.iter().any(|class| semantics.contains(class.0));
        let faults = [
            (
                kinds != 1,
                "an instruction is one of `ld`, `st`, `rmw`, `membar`, `cbar`, `avdevice` and `visdevice`",
            ),
            (
                self.is_access() && !is(Sets::STORAGE_CLASSES),
                "an access needs a storage class, such as `sc0`",
            ),
            (
                !self.is_access() && (is(Sets::STORAGE_CLASSES | Sets::ATOM) || !self.qualifiers.is_empty()),
                "only an access takes `atom`, `nonpriv`, `av`, `vis` or a storage class",
            ),
            (is_update && !is(Sets::ATOM), "only an atomic can both read and write"),
            (self.update.is_some() && !is_update, "only `rmw` takes an operation"),
            ((can_order || publishes) && self.scope.is_none(), "this needs a scope, such as `wg` or `dv`"),
            (has(Qualifiers::MAKE_AVAILABLE) && !is(Sets::W), "only a write takes `av`"),
            (has(Qualifiers::MAKE_VISIBLE) && !is(Sets::R), "only a read takes `vis`"),
            (orders && !can_order, "only an atomic or a barrier can acquire or release"),
            (semantics.acquires() && is(Sets::W) && !is_update, "a store cannot acquire"),
            (semantics.releases() && is(Sets::R) && !is_update, "a load cannot release"),
            (is(Sets::F) && !orders && self.tags.is_empty(), "a `membar` needs `acq` or `rel`"),
            (orders && !names_classes, "`acq` and `rel` need the classes that they order, such as `semsc0`"),
            (names_classes && !orders, "classes such as `semsc0` need `acq` or `rel`"),
            (semantics.contains(Semantics::MAKE_AVAILABLE) && !semantics.releases(), "`semav` needs `rel`"),
            (semantics.contains(Semantics::MAKE_VISIBLE) && !semantics.acquires(), "`semvis` needs `acq`"),
        ];
        faults.into_iter().find(|&(is_so, _)| is_so).map(|(_, message)| message)
    }
}
