//! Parses a module, by recursive descent.
//!
//! Variables and functions may be named before they are declared. So a first look at the tokens creates
//! them, a second reads every declaration, and a third reads the bodies of functions.

mod code;
mod constants;
mod debug;
mod declarations;
mod op;
mod tokens;
mod types;

use rustc_hash::FxHashMap;

use super::ParseError;
use super::lex::{self, Symbol, Token};
use crate::{Function, Inst, Intrinsic, Module, SideTable, Type, Value, Variable};

type Result<T> = std::result::Result<T, ParseError>;

impl Module {
    /// Reads the text form, and validates the module.
    pub fn parse(text: &str) -> Result<Module> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut parser = Parser {
            text,
            tokens: lex::tokens(text)?,
            at: 0,
            module: Module::new(),
            symbols: FxHashMap::default(),
            scoped: Vec::new(),
            undefined_structs: Vec::new(),
            untyped_results: SideTable::new(),
            offsets: SideTable::new(),
            function: None,
            type_depth: 0,
        };
        parser.module()?;
        match parser.module.validate() {
            Ok(()) => {
                parser.module.infer_flags();
                Ok(parser.module)
            }
            Err(error) => Err(match error.inst() {
                Some(inst) => ParseError::new(text, parser.offsets[inst], error.kind().to_string()),
                None => ParseError::new(text, 0, error.to_string()),
            }),
        }
    }
}

impl std::str::FromStr for Module {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

/// What a symbol stands for.
#[derive(Clone, Copy)]
enum SymbolValue {
    Value(Value),
    Variable(Variable),
    Function(Function),
    Type(Type),
    Label(Inst),
    Intrinsic(Intrinsic),
    Debug(crate::DebugNode),
}

/// How many symbols had been defined when a scope was opened.
#[derive(Clone, Copy)]
struct ScopeStart(usize);

pub(crate) struct Parser<'t> {
    text: &'t str,
    tokens: Vec<Token<'t>>,
    at: usize,
    module: Module,
    symbols: FxHashMap<Symbol<'t>, SymbolValue>,
    /// The symbols in order of definition, so that the end of a region can forget its own.
    scoped: Vec<Symbol<'t>>,
    /// Structs that were named before their definition, and the token that did so.
    undefined_structs: Vec<(Type, usize)>,
    /// Constructs whose result types were left out, to be taken from their first exit.
    untyped_results: SideTable<Inst, bool>,
    offsets: SideTable<Inst, usize>,
    function: Option<Function>,
    type_depth: usize,
}

impl<'t> Parser<'t> {
    /// Defines the symbol at this token.
    fn define(&mut self, token: usize, meaning: SymbolValue) -> Result<()> {
        let symbol = self.symbol_at(token).clone();
        if self.symbols.insert(symbol.clone(), meaning).is_some() {
            return Err(self.error_at(token, format!("`{}` is defined already", self.tokens[token].text)));
        }
        self.scoped.push(symbol);
        Ok(())
    }

    fn open_scope(&self) -> ScopeStart {
        ScopeStart(self.scoped.len())
    }

    /// Forgets the symbols that have been defined since the scope was opened.
    fn close_scope(&mut self, scope: ScopeStart) {
        for symbol in self.scoped.drain(scope.0..) {
            self.symbols.remove(&symbol);
        }
    }

    /// Takes a symbol with one of these sigils, which must stand for something that `pick` accepts.
    fn lookup<T>(
        &mut self,
        sigils: &str,
        what: &str,
        pick: impl FnOnce(SymbolValue) -> Option<T>,
    ) -> Result<T> {
        let token = self.symbol(sigils, what)?;
        let text = self.tokens[token].text;
        match self.symbols.get(self.symbol_at(token)).map(|&meaning| pick(meaning)) {
            Some(Some(found)) => Ok(found),
            Some(None) => Err(self.error_at(token, format!("`{text}` is not {what}"))),
            None => Err(self.error_at(token, format!("`{text}` is not defined here"))),
        }
    }

    pub(crate) fn variable(&mut self) -> Result<Variable> {
        self.lookup(
            "@%",
            "a variable",
            |meaning| if let SymbolValue::Variable(it) = meaning { Some(it) } else { None },
        )
    }

    pub(crate) fn function_symbol(&mut self) -> Result<Function> {
        self.lookup(
            "@",
            "a function",
            |meaning| if let SymbolValue::Function(it) = meaning { Some(it) } else { None },
        )
    }

    pub(crate) fn label(&mut self) -> Result<Inst> {
        self.lookup(
            "^",
            "a label",
            |meaning| if let SymbolValue::Label(it) = meaning { Some(it) } else { None },
        )
    }

    /// Gives a validator's error the place of a token.
    fn validated(&self, token: usize, result: std::result::Result<(), crate::Error>) -> Result<()> {
        result.map_err(|error| self.error_at(token, error.kind().to_string()))
    }
}
