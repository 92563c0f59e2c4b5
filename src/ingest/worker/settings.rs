//! The limits on reading one file, as flags.

use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use valise_system::seconds::seconds;

#[derive(Args, Clone, Debug)]
pub struct WorkerSettings {
    /// How long reading one file's metadata may take
    #[arg(long, env = "VALISE_EXTRACTION_TIMEOUT", value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub extraction_timeout: Duration,
    /// How much memory reading one file may take
    #[arg(
        long,
        env = "VALISE_EXTRACTION_MEMORY",
        value_name = "MIB",
        default_value = "1024"
    )]
    pub extraction_memory: u32,
    /// How many triples of metadata one file may give; a sink has no such limit
    #[arg(
        long,
        env = "VALISE_EXTRACTION_TRIPLES",
        value_name = "N",
        default_value = "5000000"
    )]
    pub extraction_triples: u64,
    /// Run outside programs even where there is no Landlock, and they can reach every file
    #[arg(long, env = "VALISE_ALLOW_UNCONFINED_PROGRAMS", value_parser = BoolishValueParser::new())]
    pub allow_unconfined_programs: bool,
}
