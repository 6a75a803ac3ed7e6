//! The search for a test on which two models differ.

use tepui_memory_model::distinguish::{Bound, Difference, Error, Features, Kind, between_models};
use tepui_memory_model::{Model, Options};

use crate::{VULKAN, model, parse, report, text_of};

fn bound(events: usize, without: Features) -> Bound {
    let mut bound = Bound::for_models();
    (bound.events, bound.features) = (events, Features::all() - without);
    bound
}

fn vulkan_with(axiom: &str) -> Model {
    model(&format!("include \"vulkan.cat\"\n{axiom}"))
}

#[track_caller]
fn vulkan_replacing(old: &str, new: &str) -> Model {
    assert!(VULKAN.contains(old), "{old}");
    model(&VULKAN.replace(old, new))
}

/// Finds a difference, and checks that all that is printed reads back as a test with the verdicts that are stated.
#[track_caller]
fn find(models: [&Model; 2], kinds: &[Kind], bound: &Bound) -> (Difference, u64) {
    let conclusion = between_models(models, kinds, bound, |_| {}).unwrap();
    let printed = conclusion.to_string();
    let difference = conclusion.difference.unwrap_or_else(|| panic!("{printed}"));
    let has_it = models.map(|model| {
        let verdict = parse(&printed).judge(model, &Options::default()).unwrap();
        match difference.kind {
            Kind::Race => !verdict.race_free.unwrap().holds.unwrap(),
            _ => verdict.condition.unwrap().holds.unwrap(),
        }
    });
    assert_eq!(has_it, [0, 1].map(|side| side == difference.side), "{printed}");
    assert!(difference.witness.is_some() && printed.contains(&bound.to_string()), "{printed}");
    (difference, conclusion.tests)
}

#[test]
fn load_buffering_is_the_plainest_test_that_a_cycle_axiom_forbids() {
    let mut sizes = Vec::new();
    let models = [&vulkan_with("acyclic po | rf"), &Model::vulkan()];
    let bound = Bound::for_models();
    let conclusion = between_models(models, &Kind::OF_MODELS, &bound, |it| sizes.push(it.events)).unwrap();
    let found = conclusion.difference.unwrap();
    let expected = r"Vulkan difference
{ x = 0; y = 0; }
P0@sg 0, wg 0, qf 0  | P1@sg 1, wg 1, qf 0  ;
ld.atom.dv.sc0 r0, x | ld.atom.dv.sc0 r0, y ;
st.atom.dv.sc0 y, 1  | st.atom.dv.sc0 x, 2  ;
exists (P0:r0 == 2 /\ P1:r0 == 1)
";
    assert_eq!((&*found.text, found.kind, found.side, conclusion.tests), (expected, Kind::Outcome, 1, 1));
    sizes.dedup();
    assert_eq!(sizes, [1, 2, 3, 4]);
}

#[test]
fn each_part_of_vulkan_has_a_test_that_needs_it() {
    let no_thin_air = |dependency| vulkan_with(&format!("acyclic {dependency} | rf"));
    let without = |text| vulkan_replacing(text, "");
    let cases = [
        (without(" | swg & square(workgroup-wide)"), 2, Kind::Race, ".wg."),
        (vulkan_replacing("sqf & square(queue-wide)", "square(queue-wide)"), 2, Kind::Race, "qf 1"),
        (vulkan_replacing("SC0 * SEMSC0 |", "SC0 * (SEMSC0 | SEMSC1) |"), 4, Kind::Outcome, "semsc1"),
        (without("named-by; [SEMAV] | "), 4, Kind::Outcome, "semav"),
        (vulkan_replacing("makes-visible = VIS", "makes-visible = VIS & ATOM"), 4, Kind::Race, "ld.vis"),
        (vulkan_replacing("[REL & F]; po &", "[REL & CBAR]; po &"), 4, Kind::Race, "membar"),
        (without("empty rmw & (from-reads; modification-order) as atomicity"), 3, Kind::Outcome, "rmw"),
        (without("; (next-modification; [RMW])*"), 5, Kind::Race, "rmw"),
        (without(" | by-barrier"), 4, Kind::Outcome, "cbar"),
        (no_thin_air("data"), 4, Kind::Outcome, "add r1"),
        (no_thin_air("ctrl"), 4, Kind::Outcome, "beq r0"),
        (vulkan_with("acyclic [SEQ]; (po | rf | co | fr); [SEQ]"), 4, Kind::Outcome, ".SEQ"),
    ];
    let bound = Bound::for_models();
    for (index, (variant, events, kind, needs)) in cases.iter().enumerate() {
        let (found, _) = find([&Model::vulkan(), variant], &[Kind::Outcome, Kind::Race], &bound);
        assert_eq!((found.events, found.kind), (*events, *kind), "case {index}:\n{}", found.text);
        assert!(found.text.contains(needs), "case {index}:\n{}", found.text);
    }
}

/// A model that forbids only a pattern differs from one that forbids nothing on that pattern. If the circuit and the
/// explorer disagreed on what the pattern means, the first candidate would be refuted, or it would have another size.
#[test]
fn the_circuit_gives_every_base_and_operator_the_meaning_that_the_explorer_does() {
    let patterns = [
        ("RMW & W & REL & SEMAV & SEMSC1 & SG & SC1", 2),
        ("[ACQ & SEMVIS & QF]; rmw; [W \\ SEMSC0]", 2),
        ("F & CBAR & WG", 1),
        ("CBAR \\ F", 1),
        ("F & TAG \\ (ACQ | REL)", 1),
        ("[AVDEVICE]; po; [VISDEVICE]", 2),
        ("R & VIS \\ ATOM", 1),
        ("W & NONPRIV \\ AV", 1),
        ("[IW]; ext; [IW]", 2),
        ("[IW]; (loc \\ vloc)", 1),
        ("([IW]; rf); (po & loc \\ vloc)", 2),
        ("ssw; ssw", 3),
        ("ssg \\ int", 2),
        ("swg \\ ssg", 2),
        ("sqf \\ swg", 2),
        ("sdv \\ sqf", 2),
        ("syncbar; po; (syncbar & ext)", 4),
        ("(data; data^-1) \\ id", 3),
        ("[RMW]; data; rmw^-1; ctrl^-1", 4),
        ("ctrl; ctrl", 3),
        ("rfe; fr; coi", 3),
        ("range(rfe) & domain(po) \\ range([IW]; rf) \\ RMW", 3),
        ("let rec r = rfe \\ IW * _ | r; po; r in r \\ rf", 4),
        ("let rec S = domain(rmw) | range([S]; po \\ (po; po)) in (S \\ RMW) & F", 3),
        ("~(int | (_ \\ IW) * _ | _ * IW)", 1),
    ];
    let anything = model("empty 0");
    for (pattern, events) in patterns {
        let models = [&anything, &model(&format!("empty ({pattern})"))];
        let (found, tests) = find(models, &[Kind::Outcome], &bound(4, Features::empty()));
        assert_eq!((found.events, tests), (events, 1), "{pattern}\n{}", found.text);
    }
    let impossible = [
        "addr",
        "IW & (SC0 | ATOM) | IW \\ domain(loc \\ id)",
        "rf & (po^-1 & vloc)",
        "ssw+ & id",
        "syncbar \\ swg",
        "(ctrl | data) & rmw",
        "[IW]; sdv",
    ];
    for pattern in impossible {
        let models = [&anything, &model(&format!("empty ({pattern})"))];
        let conclusion =
            between_models(models, &Kind::OF_MODELS, &bound(3, Features::empty()), |_| {}).unwrap();
        assert_eq!(conclusion.tests, 0, "{pattern}\n{conclusion}");
    }
}

#[test]
fn models_that_differ_only_in_an_order_that_nothing_observes_have_no_test() {
    // Two writes of a thread may be out of order only if both are overwritten and nothing reads the location.
    let hidden = "domain(co) \\ domain(loc; [R])";
    let loose = model(&format!("let H = {hidden} empty co & po^-1 \\ H * H"));
    let strict = model("empty co & po^-1");
    let conclusion =
        between_models([&loose, &strict], &Kind::OF_MODELS, &bound(3, Features::empty()), |_| {});
    let conclusion = conclusion.unwrap();
    assert!(conclusion.difference.is_none() && conclusion.tests > 0, "{conclusion}");
    assert!(conclusion.to_string().contains("no test within the bound:\nup to 3 events"), "{conclusion}");
}

#[test]
fn one_model_written_in_two_ways_has_no_test() {
    let closure = model("acyclic po | rf | co | fr");
    let recursive = model("let rec r = fr | co | rf | po | r; r irreflexive r");
    let conclusion =
        between_models([&closure, &recursive], &Kind::OF_MODELS, &bound(4, Features::empty()), |_| {});
    assert_eq!(conclusion.unwrap().tests, 0);
}

/// The explorer, on random programs, never finds a difference that is smaller than the one that the search gives.
#[test]
fn no_random_program_is_a_smaller_difference() {
    let axioms = [
        "po-loc | rf | co | fr",
        "po | rf",
        "po | co",
        "po | rf | co",
        "po | fr",
        "[R]; po | rfe | fre | coe",
    ];
    let models = axioms.map(|relation| model(&format!("acyclic {relation}")));
    let mut smallest = [[usize::MAX; 6]; 6];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let (events, mut threads) = (random.usize(2..=4), vec![Vec::new(); 2]);
        for event in 0..events {
            let location = ["x", "y"][random.usize(..2)];
            let lines = [format!("ld.sc0 r{event}, {location}"), format!("st.sc0 {location}, {}", event + 1)];
            threads[random.usize(..2)].push(lines[random.usize(..2)].clone());
        }
        let threads: Vec<_> = threads.iter().filter(|it| !it.is_empty()).map(|it| it.join("; ")).collect();
        let reports = models.each_ref().map(|model| report(&text_of("", &threads, ""), model));
        for (a, b) in (0..36).map(|pair| (pair / 6, pair % 6)) {
            if reports[a].outcomes_beyond(&reports[b]).next().is_some() {
                smallest[a.max(b)][a.min(b)] = smallest[a.max(b)][a.min(b)].min(events);
            }
        }
    }
    for (a, b) in (0..6).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let (found, _) = find([&models[a], &models[b]], &Kind::OF_MODELS, &bound(4, Features::all()));
        assert_eq!(found.events, smallest[a][b], "{} and {}\n{}", axioms[a], axioms[b], found.text);
    }
}

#[test]
fn the_bound_and_the_kinds_decide_which_test_is_found() {
    let models = [&Model::vulkan(), &Model::built_in("sc").unwrap()];
    let (race, _) = find(models, &[Kind::Race], &bound(4, Features::ALIASES));
    assert_eq!((race.events, race.side), (2, 0), "{}", race.text);
    let (racy, _) = find(models, &[Kind::RacyOutcome], &bound(4, Features::ALIASES));
    assert!(racy.summary.contains("with a race"), "{}", racy.summary);
    let mut narrow = bound(4, Features::all());
    assert_eq!(find(models, &Kind::OF_MODELS, &narrow).0.events, 4);
    narrow.locations = 1;
    assert!(between_models(models, &Kind::OF_MODELS, &narrow, |_| {}).unwrap().difference.is_none());
    narrow.threads = 0;
    let error = between_models(models, &Kind::OF_MODELS, &narrow, |_| {}).unwrap_err();
    assert_eq!(error, Error::Bound("the number of threads must be from 1 to 6, not 0".into()));
}

#[test]
fn a_model_that_a_circuit_cannot_express_is_refused() {
    let refusals = [
        ("with S from linearisations(M, po) irreflexive S; rf", "cannot be searched"),
        ("PTX\nacyclic po | co", "cannot be searched"),
        ("acyclic po | [GLOBAL]; rf", "`GLOBAL`"),
    ];
    for (text, words) in refusals {
        let models = [&Model::vulkan(), &model(text)];
        let error =
            between_models(models, &Kind::OF_MODELS, &bound(2, Features::empty()), |_| {}).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
