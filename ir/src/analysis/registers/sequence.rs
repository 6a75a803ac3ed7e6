//! Orders a parallel copy as moves.

use rustc_hash::FxHashMap;

use super::{Home, Move, Register};

/// Moves that, one after another, do what `parallel` does at once. No two of those write one register.
///
/// A move goes as soon as no other still reads its target. What is then left is cycles, and each is opened
/// by saving one register in a new one, which `spare` makes like the register that it is given.
pub(super) fn in_order(parallel: &[Move], mut spare: impl FnMut(Register) -> Register) -> Vec<Move> {
    let mut sources: FxHashMap<Register, Home> = parallel.iter().map(|each| (each.to, each.from)).collect();
    let mut readers = FxHashMap::<Home, u32>::default();
    parallel.iter().for_each(|each| *readers.entry(each.from).or_default() += 1);

    let mut moves = Vec::with_capacity(parallel.len());
    for &Move { mut to, .. } in parallel {
        while readers.get(&Home::Register(to)).is_none_or(|&count| count == 0)
            && let Some(from) = sources.remove(&to)
        {
            moves.push(Move { to, from });
            readers.entry(from).and_modify(|count| *count -= 1);
            let Home::Register(freed) = from else { break };
            to = freed;
        }
    }
    for &Move { to: first, .. } in parallel {
        if !sources.contains_key(&first) {
            continue;
        }
        let (saved, mut to) = (spare(first), first);
        moves.push(Move { to: saved, from: Home::Register(first) });
        while let Some(Home::Register(from)) = sources.remove(&to) {
            moves.push(Move { to, from: Home::Register(if from == first { saved } else { from }) });
            to = from;
        }
    }
    moves
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_copy_among_five_registers() {
        for code in 0..5u32.pow(5) {
            let source = |to: u32| code / 5u32.pow(to) % 5;
            let copy = |to| Move { to: Register(to), from: Home::Register(Register(source(to))) };
            let parallel: Vec<Move> = (0..5).filter(|&to| source(to) != to).map(copy).collect();
            let mut spares = 5..;
            let moves = in_order(&parallel, |_| Register(spares.next().unwrap()));
            let mut contents = [0, 1, 2, 3, 4, 5, 6];
            for each in &moves {
                let Home::Register(from) = each.from else { panic!("no constant was copied") };
                contents[each.to.index()] = contents[from.index()];
            }
            assert_eq!(contents[..5], [0, 1, 2, 3, 4].map(source));
            assert_eq!(moves.len(), parallel.len() + spares.start as usize - 5);
        }
    }
}
