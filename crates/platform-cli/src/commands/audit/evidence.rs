//! `audit keygen` and `audit verify`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use platform_audit::{AuditStore, Checkpoint, PublicKey, SigningKey, Verified, VerifyError};
use platform_hosting::diagnostics::{Outline, Source};

use super::words::records;
use crate::{
    output::{Failure, Outcome, counted, print},
    progress::Progress,
};

const MAX_KEYS_MIB: u64 = 1;
const MAX_CHECKPOINT_MIB: u64 = 1024;

pub(super) fn keygen(private: &Path) -> Outcome {
    let key = SigningKey::generate().map_err(|error| error.to_string())?;
    let mut public = private.as_os_str().to_owned();
    public.push(".pub");
    let public = Path::new(&public);

    create(private, 0o600, &key.expose_pem())?;
    create(public, 0o644, &key.public_key().to_pem()).inspect_err(|_| {
        let _ = fs::remove_file(private);
    })?;
    let setting = serde_json::json!(format!("${{file:{}}}", private.display()));
    print(format_args!(
        "Wrote the private key {} to {}, and its public half to {}.\n\
         Keep the first from whoever can write to the store. Give the second to whoever verifies.\n\n\
         Add this to the configuration, with the path as seen from there:\n\n\
         [audit]\nsigning_key = {setting}",
        key.public_key().id(),
        private.display(),
        public.display(),
    ))
}

/// Writes a file that is not there yet, with this mode from its first moment.
fn create(path: &Path, #[cfg_attr(not(unix), expect(unused))] mode: u32, text: &str) -> Outcome {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    let written = options.open(path).and_then(|mut file| {
        file.write_all(text.as_bytes())?;
        file.sync_all()
    });
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            format!(
                "{} exists, and a key is never overwritten; choose another name",
                path.display()
            )
        }
        _ => format!("cannot write {}: {error}", path.display()),
    })?;
    Ok(())
}

pub(super) async fn verify(
    store: &mut AuditStore,
    key_files: &[PathBuf],
    checkpoint_files: &[PathBuf],
) -> Outcome {
    let mut keys = Vec::new();
    for file in key_files {
        keys.extend(PublicKey::all_in_pem(read(file, MAX_KEYS_MIB)?.text()).map_err(|why| {
            format!(
                "{} cannot verify: {why}; give the `.pub` file from `audit keygen`",
                file.display()
            )
        })?);
    }
    let mut checkpoints = Vec::new();
    for file in checkpoint_files {
        checkpoints.push(Checkpoint::parse(read(file, MAX_CHECKPOINT_MIB)?.text()).map_err(
            |why| {
                format!(
                    "{} is no checkpoint: {why}; give what `audit checkpoint` printed",
                    file.display()
                )
            },
        )?);
    }

    let progress = Progress::through(store, "Verifying");
    let Verified { sealed, adopted, chains, pruned_before, .. } =
        match store.verify(&keys, &checkpoints).await {
            Ok(verified) => verified,
            Err(VerifyError::Flawed(flaw)) => return Err(format!("{}: {flaw}", flaw.code()).into()),
            Err(other) => return Err(other.to_string().into()),
        };
    drop(progress);
    let chains = counted(chains as usize, "chain");
    print(format_args!("Verified {} in {chains}", records(sealed + adopted)))?;
    if adopted > 0 {
        print(format_args!(
            "{sealed} sealed when written, and {adopted} adopted, which are proved only since then"
        ))?;
    }
    if let Some(time) = pruned_before {
        print(format_args!(
            "Records from before {} may have been pruned",
            humantime::format_rfc3339_millis(time)
        ))?;
    }
    print(if checkpoints.is_empty() {
        "Without `--checkpoint`, a cut tail or a chain that was removed whole does not show"
    } else {
        "Nothing up to the checkpoint is missing, except what was pruned"
    })
}

fn read(file: &Path, max_mib: u64) -> Result<Source, Failure> {
    Source::read(file, max_mib, |_| Outline::default())
        .map_err(|error| format!("cannot read {}: {error}", file.display()).into())
}
