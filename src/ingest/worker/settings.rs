//! The command-line flags that limit reading one file.

use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use valise_system::seconds::seconds;

#[derive(Args, Clone, Debug)]
pub struct WorkerSettings {
    /// Time limit for extracting one file's metadata
    #[arg(long, env = "VALISE_EXTRACTION_TIMEOUT", value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub extraction_timeout: Duration,
    /// Memory limit for reading one file
    #[arg(
        long,
        env = "VALISE_EXTRACTION_MEMORY",
        value_name = "MIB",
        default_value = "1024"
    )]
    pub extraction_memory: u32,
    /// Maximum number of metadata triples per file; data loaded in a sink has no such limit
    #[arg(
        long,
        env = "VALISE_EXTRACTION_TRIPLES",
        value_name = "N",
        default_value = "5000000"
    )]
    pub extraction_triples: u64,
    /// The languages in which tesseract reads scans, such as eng+deu; `off` disables OCR
    #[arg(
        long,
        env = "VALISE_OCR_LANGUAGES",
        value_name = "CODES",
        default_value = "eng"
    )]
    pub ocr_languages: String,
    /// Run external programs even without Landlock, which lets them access every file
    #[arg(long, env = "VALISE_ALLOW_UNCONFINED_PROGRAMS", value_parser = BoolishValueParser::new())]
    pub allow_unconfined_programs: bool,
}
