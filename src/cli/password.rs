//! Reads a new password from the terminal or from standard input.

use std::io::{self, Read};

use anyhow::{Context, ensure};
use clap::Args;

#[derive(Args)]
pub struct PasswordInput {
    /// Read the password from standard input instead of asking for it
    #[arg(long)]
    pub password_stdin: bool,
}

impl PasswordInput {
    pub fn read(&self) -> anyhow::Result<String> {
        if self.password_stdin {
            let mut text = String::new();
            io::stdin()
                .read_to_string(&mut text)
                .context("cannot read the password")?;
            let line = text
                .strip_suffix('\n')
                .map(|line| line.strip_suffix('\r').unwrap_or(line));
            return Ok(line.unwrap_or(&text).to_owned());
        }
        let ask = |prompt| {
            rpassword::prompt_password(prompt)
                .context("cannot ask for a password with no terminal; use --password-stdin")
        };
        let password = ask("Password: ")?;
        ensure!(
            password == ask("Repeat the password: ")?,
            "the two passwords differ"
        );
        Ok(password)
    }
}
