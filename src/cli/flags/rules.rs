//! The flags that change which threads run together, and in what order.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::directives::{self, Directive};
use crate::base::warp_size::WarpSize;
use crate::cli::io::unused;
use crate::engine::{First, Reconvergence};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Changing the rules")]
pub struct RuleFlags {
    /// How lanes come together after a branch [default: independent from sm_70 on, else stack]
    #[arg(long, value_name = "MODEL", value_parser = models())]
    pub reconvergence: Option<Reconvergence>,
    /// The lanes of a warp in .sasm: 4, 8, 16 or 32
    #[arg(long, value_name = "N", value_parser = warp_size)]
    pub warp_size: Option<WarpSize>,
    /// Which side of a divergent branch runs first [default: earliest]
    #[arg(long, value_name = "SIDE", value_parser = sides())]
    pub first: Option<First>,
    /// Where the branch on a line reconverges under the stack, in place of its post-dominator
    #[arg(long, value_name = "LINE=LABEL")]
    pub join: Vec<String>,
    /// Run blocks, warps, and the lanes of a printf, atomic or store in an order from this seed
    #[arg(long, value_name = "SEED")]
    pub shuffle: Option<u64>,
}

fn models() -> impl TypedValueParser<Value = Reconvergence> {
    PossibleValuesParser::new(Reconvergence::ALL.map(Reconvergence::name))
        .try_map(|name| Reconvergence::parse(&name).ok_or("it is not a model"))
}

fn sides() -> impl TypedValueParser<Value = First> {
    PossibleValuesParser::new(First::ALL.map(First::name))
        .try_map(|name| First::parse(&name).ok_or("it is not a side"))
}

pub fn warp_size(text: &str) -> Result<WarpSize, &'static str> {
    text.parse().ok().and_then(WarpSize::new).ok_or(WarpSize::RULE)
}

impl RuleFlags {
    /// The names of those that were given, of the ones that matter only to a launch that runs.
    pub fn given_for_running(&self) -> Vec<&'static str> {
        unused::given([
            ("--reconvergence", self.reconvergence.is_some()),
            ("--first", self.first.is_some()),
            ("--join", !self.join.is_empty()),
            ("--shuffle", self.shuffle.is_some()),
        ])
    }

    pub fn given(&self) -> Vec<&'static str> {
        self.warp_size.map(|_| "--warp-size").into_iter().chain(self.given_for_running()).collect()
    }

    /// For those that the assembler must know.
    pub fn directives(&self) -> impl Iterator<Item = Directive> {
        let size = self
            .warp_size
            .map(|size| ("--warp-size".into(), format!(".warp_size {};", size.lanes())));
        size.into_iter().chain(self.join.iter().map(|flag| directives::join(flag)))
    }

    /// A whole program's code comes from nvcc as it runs, and is never assembled with flags.
    pub fn check_for_whole_program(&self) -> Result<(), String> {
        if self.warp_size.is_some_and(|size| size != WarpSize::FULL) {
            Err("CUDA assumes warps of 32 lanes; only .sasm can have another `--warp-size`".into())
        } else if !self.join.is_empty() {
            Err("`--join` names a line and a label of .sasm or PTX, and a whole CUDA program has none".into())
        } else {
            Ok(())
        }
    }
}
