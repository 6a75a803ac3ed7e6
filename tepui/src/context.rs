//! Memory that is kept from one module to the next.

use crate::{Error, Module, Pipeline};

/// A module with more values than this is dropped, since clearing its tables would slow every small one after it.
const MOST_VALUES: usize = 1 << 15;

/// Keeps the memory of one compilation for the next: the module's arenas, and the tables of the reader, the passes and
/// the writer. Use one for each thread that compiles many shaders.
///
/// The output is the same as that of [`read`](crate::read) and [`write`](crate::write()), whatever was compiled before.
/// A very large module's memory is freed rather than kept, and so is that of one that fails to read.
///
/// ```
/// use tepui::{Context, Options, Pipeline};
///
/// # let text = b"tepui 1 entry compute \"main\" @main [workgroup_size(1, 1, 1)] fn @main() {}";
/// # let shaders = vec![tepui::write(tepui::read(text)?)?; 2];
/// let mut options = Options::default();
/// options.optimize = true;
/// let (pipeline, mut context) = (Pipeline::standard(options), Context::new());
/// for words in &shaders {
///     let mut module = context.read_words(words)?;
///     pipeline.run(&mut module)?;
///     let optimized: Vec<u32> = context.write(module)?;
/// }
/// # Ok::<(), tepui::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Context {
    /// The last module that was handed back. The next is read into its memory.
    spent: Option<Module>,
}

impl Context {
    /// A context that holds no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`tepui::read`](crate::read).
    pub fn read(&mut self, bytes: &[u8]) -> Result<Module, Error> {
        if Module::is_binary(bytes) {
            return crate::validated(self.read_trusted(bytes)?);
        }
        crate::read_with(bytes, |bytes| tepui_spirv_front::read_reusing(bytes, self.take()))
    }

    /// Reads [binary IR](Module::to_binary) that nobody could have forged, as from a shader cache of your own.
    ///
    /// Like [`Module::from_binary`], it detects damage but does not validate, which would take longer than loading.
    pub fn read_trusted(&mut self, binary: &[u8]) -> Result<Module, Error> {
        Ok(Module::from_binary_reusing(binary, self.take())?)
    }

    /// Reads a module that `pipeline` is going to run on.
    ///
    /// This differs from [`read`](Self::read) if the pipeline [legalizes HLSL](crate::Options::legalize_hlsl): SPIR-V may
    /// then hold what that pass mends.
    pub fn read_for(&mut self, pipeline: &Pipeline, bytes: &[u8]) -> Result<Module, Error> {
        if tepui_spirv_front::is_spirv(bytes) && legalizes_hlsl(pipeline) {
            return Ok(tepui_spirv_front::read_hlsl(bytes, self.take())?);
        }
        self.read(bytes)
    }

    /// Reads SPIR-V from its words.
    pub fn read_words(&mut self, words: &[u32]) -> Result<Module, Error> {
        Ok(tepui_spirv_front::read_words_reusing(words, self.take())?)
    }

    /// As [`read_for`](Self::read_for), from the words of SPIR-V.
    pub fn read_words_for(&mut self, pipeline: &Pipeline, words: &[u32]) -> Result<Module, Error> {
        if legalizes_hlsl(pipeline) {
            return Ok(tepui_spirv_front::read_hlsl_words(words, self.take())?);
        }
        self.read_words(words)
    }

    /// As [`tepui::write`](crate::write()), and [recycles](Self::recycle) the module.
    pub fn write(&mut self, mut module: Module) -> Result<Vec<u32>, Error> {
        let words = tepui_spirv_back::write_in_place(&mut module);
        self.recycle(module);
        words.map_err(Error::Write)
    }

    /// Takes back a module that is no longer needed, as when your own back end has finished with it.
    pub fn recycle(&mut self, module: Module) {
        if module.value_count().max(module.inst_count()) <= MOST_VALUES {
            self.spent = Some(module);
        }
    }

    fn take(&mut self) -> Module {
        self.spent.take().unwrap_or_default()
    }
}

fn legalizes_hlsl(pipeline: &Pipeline) -> bool {
    pipeline.passes().any(|pass| pass == "legalize-hlsl")
}
