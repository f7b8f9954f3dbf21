use clap_complete::Shell;

use crate::{
    Cli,
    output::{Outcome, print},
};

pub(crate) fn run(cli: &Cli, shell: Shell) -> Outcome {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli.parser(), &cli.name, &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}
