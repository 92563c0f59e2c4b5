//! Starts an external program under limits. This binary applies them to itself, then execs the
//! program.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use clap::Args;
use rustix::process::Resource;

use super::{CONFINE_COMMAND, child_command, sandbox};

const NO_LANDLOCK: &str = "this system has no Landlock to confine external programs";

#[derive(Args)]
pub struct Confinement {
    /// The memory limit in MiB, which also limits the size of each file that the program writes.
    #[arg(long)]
    pub memory: u32,
    #[arg(long)]
    pub reads: Vec<PathBuf>,
    #[arg(long)]
    pub writes: PathBuf,
    #[arg(long)]
    pub network: bool,
    /// Whether to run the program even if Landlock is unavailable.
    #[arg(long)]
    pub allow_unconfined: bool,
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

impl Confinement {
    pub fn warn_if_unavailable(allow_unconfined: bool) {
        match (sandbox::has_landlock(), allow_unconfined) {
            (true, _) => {}
            (false, true) => tracing::warn!(
                "{NO_LANDLOCK}; with --allow-unconfined-programs they run anyway, and can read and change every file of the drive"
            ),
            (false, false) => {
                tracing::warn!(
                    "{NO_LANDLOCK}, so they do not run (see --allow-unconfined-programs)"
                );
            }
        }
    }

    /// Checks that the program may run. `Err` says why it may not.
    pub fn check(&self) -> Result<(), String> {
        match self.allow_unconfined || sandbox::has_landlock() {
            true => Ok(()),
            false => Err(format!(
                "it did not run, as {NO_LANDLOCK} (see --allow-unconfined-programs)"
            )),
        }
    }

    /// Returns the command that calls [`Self::enter`], with an empty environment.
    pub fn launcher(&self) -> io::Result<Command> {
        let mut launcher = child_command(CONFINE_COMMAND)?;
        launcher.arg(format!("--memory={}", self.memory));
        for path in &self.reads {
            launcher.arg("--reads").arg(path);
        }
        launcher.arg("--writes").arg(&self.writes);
        launcher.args(self.network.then_some("--network"));
        launcher.args(self.allow_unconfined.then_some("--allow-unconfined"));
        launcher.arg("--").args(&self.command);
        Ok(launcher)
    }

    /// Applies the limits and execs the program. Returns only if it could not be started.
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
