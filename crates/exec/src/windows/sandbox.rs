//! Confining writes with a restricted token, and saying what that leaves open.
//!
//! Each root and each read-only path has a key of its own, and a command's token holds the keys of its confinement.
//! Windows reads the entries of nearer folders first, so the deepest decides, as in [`Rules`].

use std::ffi::OsStr;
use std::os::windows::io::OwnedHandle;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::acl::{self, Mark};
use super::token;
use crate::caches::Caches;
use crate::command::Invocation;
use crate::confinement::{Access, Rules};
use crate::denial::Evidence;
use crate::{Capabilities, Error, Gap, Io, Mechanism, paths, trial};

/// What a runner's confined commands have in common.
pub(crate) struct Sandbox {
    capabilities: Capabilities,
    caches: Caches,
}

/// One command's confinement.
pub(crate) struct Jail {
    pub(super) token: OwnedHandle,
    evidence: Evidence,
}

impl Jail {
    pub fn evidence(&self) -> Evidence {
        self.evidence.clone()
    }
}

impl Sandbox {
    pub fn new(without: &[Mechanism], caches: Caches) -> Self {
        let mut sandbox = Self { capabilities: Capabilities::default(), caches };
        let mut found = Capabilities::default();
        found.try_out(Mechanism::RestrictedToken, without, || trial::quickly(&sandbox));
        sandbox.capabilities = found;
        sandbox
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    pub fn gaps(&self, rules: &impl std::ops::Deref<Target = Rules>) -> Vec<Gap> {
        if self.capabilities.has(Mechanism::RestrictedToken) { left_open(rules) } else { vec![Gap::NoSandbox] }
    }

    /// Makes the token for one command, and adds to its environment.
    pub fn prepare(&self, rules: Rules, _cwd: &Path, call: &mut Invocation, io: Io) -> Result<Jail, Error> {
        let mut own = Vec::from_iter(self.caches.redirect(&mut call.env, &rules, &[]));
        let is_usable = |name| {
            let folder = call.env.get(OsStr::new(name)).and_then(|folder| paths::resolve(folder.as_ref()));
            folder.is_some_and(|folder| rules.allows_write(&folder))
        };
        // PowerShell that cannot write there takes it for a lockdown, and restricts its language.
        if !(is_usable("TEMP") && is_usable("TMP")) {
            let folder = own.push_mut(self.caches.temporary_folder()?);
            call.env.extend(["TEMP", "TMP"].map(|name| (name.into(), folder.clone().into())));
        }

        let hidden = rules.unreadable.iter().map(PathBuf::as_path).filter(|path| rules.is_in_root(path));
        let closed = rules.carve_outs().chain(hidden).map(|path| (path, Mark::ReadOnly));
        let open = rules.roots().chain(own.iter().map(PathBuf::as_path)).map(|path| (path, Mark::Writable));
        let key = |(path, mark): (&Path, Mark)| {
            let action = || format!("set the permissions of {}", path.display());
            acl::mark(path, mark).map_err(|source| Error::Sandbox { action: action(), source })
        };
        let keys = closed.chain(open).filter(|(path, _)| path.exists()).map(key).collect::<Result<Vec<_>, _>>()?;
        let token = token::restricted_to(&keys)
            .map_err(|source| Error::Sandbox { action: "make a restricted token".into(), source })?;
        // No connection is refused, so none is missed.
        Ok(Jail { token, evidence: Evidence { sees_connections: true, ..Evidence::new(Arc::new(rules), io) } })
    }
}

/// What a token cannot enforce, the gravest first.
fn left_open(rules: &Rules) -> Vec<Gap> {
    // The right to delete a folder's children does not count as writing, and users have it all over their profile.
    let mut gaps = vec![Gap::Deletion];
    gaps.extend((!rules.network).then_some(Gap::Network));
    gaps.extend([Gap::Services, Gap::Signals]);
    let has_names = !rules.protected_names.is_empty() && rules.entries.values().any(|to| *to == Access::Writable);
    gaps.extend(has_names.then_some(Gap::ProtectedNames));
    gaps.extend(rules.unreadable.iter().filter(|path| path.exists()).cloned().map(Gap::Readable));
    gaps.extend(rules.carve_outs().filter(|path| !path.exists()).map(|path| Gap::Writable(path.into())));
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Confinement;

    #[test]
    fn every_limit_that_a_token_cannot_keep_is_a_gap() {
        let scratch = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(scratch.path()).unwrap();
        let [kept, unmade, secret] = ["kept", "unmade", "secret"].map(|name| root.join(name));
        [&kept, &secret].into_iter().try_for_each(std::fs::create_dir).unwrap();
        let confinement = Confinement {
            writable: vec![root.canonicalize().unwrap()],
            read_only: vec![kept, unmade.clone()],
            protected_names: vec![".git".into()],
            unreadable: vec![root.join("SECRET"), root.join("absent")],
            ..Confinement::default()
        };
        let always = [Gap::Deletion, Gap::Network, Gap::Services, Gap::Signals];
        let by_path = [Gap::ProtectedNames, Gap::Readable(secret), Gap::Writable(unmade)];
        assert_eq!(left_open(&Rules::new(&confinement)), [&always[..], &by_path].concat());
        assert!(!left_open(&Rules::new(&Confinement { network: true, ..confinement })).contains(&Gap::Network));
    }
}
