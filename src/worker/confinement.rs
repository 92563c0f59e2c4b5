//! Starts an outside program under limits. This binary sets them on itself, then becomes it.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use clap::Args;
use rustix::process::Resource;

use super::pool::this_binary;
use super::{CONFINE_COMMAND, sandbox};

#[derive(Args)]
pub struct Confinement {
    /// In MiB; it bounds each file that the program writes too.
    #[arg(long)]
    pub memory: u32,
    #[arg(long)]
    pub reads: Vec<PathBuf>,
    #[arg(long)]
    pub writes: PathBuf,
    #[arg(long)]
    pub network: bool,
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

impl Confinement {
    /// The command that calls [`Self::enter`], with no variables set.
    pub fn launcher(&self) -> io::Result<Command> {
        let mut launcher = Command::new(this_binary()?);
        launcher.arg0("valise").arg(CONFINE_COMMAND).env_clear();
        launcher.arg(format!("--memory={}", self.memory));
        for path in &self.reads {
            launcher.arg("--reads").arg(path);
        }
        launcher.arg("--writes").arg(&self.writes);
        launcher.args(self.network.then_some("--network"));
        launcher.arg("--").args(&self.command);
        Ok(launcher)
    }

    /// Returns only if the program could not be started.
    pub fn enter(self) -> anyhow::Result<()> {
        let bytes = u64::from(self.memory) << 20;
        sandbox::lower_limit(Resource::Core, 0)?;
        sandbox::lower_limit(Resource::Data, bytes)?;
        sandbox::lower_limit(Resource::Fsize, bytes)?;
        sandbox::confine_program(&self)?;
        let (program, arguments) = self.command.split_first().context("no program")?;
        let error = Command::new(program).args(arguments).exec();
        Err(error).with_context(|| format!("cannot run {}", program.display()))
    }
}
