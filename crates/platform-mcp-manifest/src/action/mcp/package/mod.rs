//! A server that `npx` or `uvx` fetches from a registry.

mod installation;
mod manager;

use std::sync::LazyLock;

use regex::Regex;

use super::Launch;
pub(crate) use installation::Installation;
pub(crate) use manager::Manager;

const NPX_FLAGS: &[&str] = &[
    "-y",
    "--yes",
    "-q",
    "--quiet",
    "--silent",
    "--prefer-online",
    "--prefer-offline",
    "--no-progress",
    "--",
];
const UVX_FLAGS: &[&str] = &[
    "-q",
    "--quiet",
    "--isolated",
    "--refresh",
    "--no-cache",
    "--native-tls",
    "--no-progress",
    "--",
];
/// Each has a value, and means the same to `uv tool install` or to `npm install`.
const OPTIONS: [&str; 9] = [
    "--default-index",
    "--extra-index-url",
    "--index",
    "--index-url",
    "--prerelease",
    "--python",
    "--registry",
    "--with",
    "-p",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Runner {
    Npx,
    Uvx,
}

#[derive(Clone, Debug)]
pub(crate) struct Package {
    pub(crate) runner: Runner,
    /// With its extras, as in `a[b]`.
    name: String,
    /// What follows the name, such as `@latest` or `>=1`.
    version: String,
    /// The program in it, if the command names that apart from the package.
    executable: Option<String>,
    /// Those that installing it needs too, each followed by its value.
    options: Vec<String>,
    /// Which argument names it, and what stands before it there, as in `--from=`.
    pub(crate) place: usize,
    lead: String,
    /// Where the arguments of the server itself begin.
    pub(crate) own_arguments: usize,
}

impl Runner {
    pub(crate) fn of(launch: &Launch) -> Option<Self> {
        match launch.program.file_stem()?.to_str()? {
            "npx" => Some(Self::Npx),
            "uvx" => Some(Self::Uvx),
            _ => None,
        }
    }

    fn flags(self) -> &'static [&'static str] {
        if self == Self::Npx { NPX_FLAGS } else { UVX_FLAGS }
    }

    /// The place of an option of its own that keeps its package from being found.
    pub(crate) fn unknown_option(self, arguments: &[String]) -> Option<usize> {
        let mut words = arguments.iter().enumerate();
        loop {
            let (place, word) = words.next().filter(|(_, word)| word.starts_with('-'))?;
            let option = word.split('=').next().unwrap_or_default();
            if OPTIONS.contains(&option) || self.names_package(option) {
                if option == word {
                    words.next();
                }
            } else if !self.flags().contains(&option) {
                return Some(place);
            }
        }
    }

    fn names_package(self, option: &str) -> bool {
        match self {
            Self::Npx => ["-p", "--package"].contains(&option),
            Self::Uvx => option == "--from",
        }
    }
}

impl Package {
    /// `None` for any other program, for a package from a path or a repository, and for an option that is not known.
    pub(crate) fn run_by(launch: &Launch) -> Option<Self> {
        static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"^((?:@[\w.-]+/)?\w[\w.-]*(?:\[[\w,.-]+\])?)((?:@|[=<>~!]=?)[\w .,*+^~<>=!|-]+)?$",
            )
            .expect("it is valid")
        });
        let runner = Runner::of(launch)?;
        let mut options = Vec::new();
        let mut named = None;
        let mut words = launch.args.iter().enumerate();
        let (last, command) = loop {
            let (place, word) = words.next()?;
            if !word.starts_with('-') {
                break (place, word);
            }
            if runner.flags().contains(&&**word) {
                continue;
            }
            let (option, place, lead, value) = match word.split_once('=') {
                Some((option, value)) => (option, place, format!("{option}="), value),
                None => (&**word, place + 1, String::new(), &**words.next()?.1),
            };
            if runner.names_package(option) && named.is_none() {
                named = Some((place, lead, value));
            } else if OPTIONS.contains(&option) && !runner.names_package(option) {
                options.extend([option.to_owned(), value.to_owned()]);
            } else {
                return None;
            }
        };
        let executable = named.is_some().then(|| command.clone());
        let (place, lead, requirement) = named.unwrap_or((last, String::new(), command));
        let parts = REQUIREMENT.captures(requirement)?;
        let (name, version) =
            (parts[1].to_owned(), parts.get(2).map_or("", |part| part.as_str()).to_owned());
        // `npx` runs what the project has installed, and the project's lock file fixes that.
        let is_in = |folder: &std::path::Path| {
            ["node_modules", "node_modules/.bin"]
                .iter()
                .any(|modules| folder.join(modules).join(&name).exists())
        };
        // Or a program that is installed beside it, whichever package that came with.
        let is_global = launch.program.with_file_name(&name).is_file();
        if runner == Runner::Npx
            && version.is_empty()
            && (is_global || launch.dir.ancestors().any(is_in))
        {
            return None;
        }
        Some(Self {
            runner,
            name,
            version,
            executable,
            options,
            place,
            lead,
            own_arguments: last + 1,
        })
    }

    pub(crate) fn is_fixed(&self) -> bool {
        static OF_NPM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^@[=v]?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$").expect("it is valid")
        });
        static OF_PYTHON: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(?:@|===?)\d[\w.!+-]*$").expect("it is valid"));
        match self.runner {
            Runner::Npx => OF_NPM.is_match(&self.version),
            Runner::Uvx => OF_PYTHON.is_match(&self.version),
        }
    }

    pub(crate) fn at_version(&self, version: &str) -> Self {
        let is_after_from = self.runner == Runner::Uvx && self.executable.is_some();
        Self {
            version: format!("{}{version}", if is_after_from { "==" } else { "@" }),
            ..self.clone()
        }
    }

    /// The one that names it to its runner.
    pub(crate) fn argument(&self) -> String {
        format!("{}{}{}", self.lead, self.name, self.version)
    }

    /// What names it to its installer.
    fn requirement(&self) -> String {
        match (self.runner, self.version.strip_prefix('@')) {
            (Runner::Uvx, Some("latest")) => self.name.clone(),
            (Runner::Uvx, Some(version)) => format!("{}=={version}", self.name),
            _ => format!("{}{}", self.name, self.version),
        }
    }

    /// With neither a scope nor extras.
    fn short_name(&self) -> &str {
        let name = self.name.split('[').next().unwrap_or_default();
        name.rsplit('/').next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package(line: &str) -> Option<Package> {
        let mut words = line.split(' ').map(str::to_owned);
        let program = words.next()?.into();
        Package::run_by(&Launch {
            program,
            args: words.collect(),
            env: Vec::new(),
            dir: "/nowhere".into(),
        })
    }

    #[test]
    fn a_package_is_found_among_its_runners_arguments() {
        for (line, requirement, is_fixed, fixed, own_arguments) in [
            ("npx -y @a/b@latest /srv", "@a/b@latest", false, "@a/b@1.2.3", 2),
            ("/usr/bin/npx b@^1.0.0", "b@^1.0.0", false, "b@1.2.3", 1),
            ("npx b@1.2 -y", "b@1.2", false, "b@1.2.3", 1),
            (
                "npx --yes --package=b@2.0.0-rc.1 run x",
                "b@2.0.0-rc.1",
                true,
                "--package=b@1.2.3",
                3,
            ),
            ("uvx b@latest", "b", false, "b@1.2.3", 1),
            ("uvx -p 3.12 b@1.0", "b==1.0", true, "b@1.2.3", 3),
            ("uvx --from b[cli]==1.* run", "b[cli]==1.*", false, "b[cli]==1.2.3", 3),
        ] {
            let found = package(line).unwrap();
            assert_eq!(
                (
                    &*found.requirement(),
                    found.is_fixed(),
                    &*found.at_version("1.2.3").argument(),
                    found.own_arguments
                ),
                (requirement, is_fixed, fixed, own_arguments),
                "{line}"
            );
        }
        for line in [
            "node b",
            "npx ./b",
            "npx github:a/b",
            "npx -c b",
            "uvx --from git+https://a/b b",
            "npx -p a -p b c",
            "npx -y",
        ] {
            assert!(package(line).is_none(), "{line}");
        }
    }
}
