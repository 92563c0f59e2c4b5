//! Sandboxes workers and external programs with resource limits, Landlock and seccomp.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[cfg(target_os = "linux")]
pub use self::linux::{confine_program, has_landlock};

pub fn lower_limit(resource: Resource, value: u64) -> io::Result<()> {
    let value = Some(
        getrlimit(resource)
            .current
            .map_or(value, |current| current.min(value)),
    );
    Ok(setrlimit(
        resource,
        Rlimit {
            current: value,
            maximum: value,
        },
    )?)
}

/// Permanently restricts the calling thread to its memory and the descriptors that it is given.
/// `Err` says why that failed.
#[cfg(target_os = "linux")]
pub fn confine_thread() -> Result<(), String> {
    // Landlock or seccomp alone keeps a worker from the data, and kernels before 5.13 lack
    // Landlock.
    let _ = linux::deny_files_and_network();
    linux::apply_syscall_allowlist().map_err(|error| format!("seccomp failed: {error:#}"))
}

#[cfg(not(target_os = "linux"))]
pub fn confine_thread() -> Result<(), String> {
    Err("sandboxing is available only on Linux".to_owned())
}

#[cfg(not(target_os = "linux"))]
pub fn has_landlock() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub fn confine_program(_: &super::Confinement) -> anyhow::Result<()> {
    Ok(())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::BTreeMap;

    use landlock::{
        ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
        RulesetStatus, Scope, path_beneath_rules,
    };
    use rustix::process::{Signal, set_parent_process_death_signal};
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };

    use crate::worker::Confinement;

    /// The paths that any program needs in order to start. The rest of `/etc` may hold secrets.
    const SYSTEM_PATHS: &[&str] = &[
        "/usr",
        "/bin",
        "/sbin",
        "/lib",
        "/lib64",
        "/dev/zero",
        "/dev/urandom",
        "/etc/alternatives",
        "/etc/fonts",
        "/etc/hosts",
        "/etc/ld.so.cache",
        "/etc/localtime",
        "/etc/nsswitch.conf",
        "/etc/resolv.conf",
        "/etc/ssl/certs",
        "/etc/ssl/openssl.cnf",
    ];

    const ALLOWED_CALLS: &[libc::c_long] = &[
        libc::SYS_read,
        libc::SYS_write,
        libc::SYS_lseek,
        libc::SYS_close,
        libc::SYS_recvfrom,
        libc::SYS_recvmsg,
        libc::SYS_sendto,
        libc::SYS_brk,
        libc::SYS_mmap,
        libc::SYS_mremap,
        libc::SYS_mprotect,
        libc::SYS_madvise,
        libc::SYS_munmap,
        libc::SYS_futex,
        libc::SYS_sched_yield,
        libc::SYS_clock_gettime,
        libc::SYS_gettimeofday,
        libc::SYS_getrandom,
        libc::SYS_getpid,
        libc::SYS_gettid,
        libc::SYS_rt_sigaction,
        libc::SYS_rt_sigprocmask,
        libc::SYS_rt_sigreturn,
        libc::SYS_sigaltstack,
        libc::SYS_restart_syscall,
        libc::SYS_exit,
        libc::SYS_exit_group,
    ];

    /// The first version of Landlock that confines Unix sockets by their paths.
    const CONFINES_UNIX_SOCKETS: ABI = ABI::V9;
    /// Before this version, Landlock lets a program truncate any file by its path.
    const CONFINES_TRUNCATION: ABI = ABI::V3;

    pub fn has_landlock() -> bool {
        landlock_version() > 0
    }

    /// Returns the Landlock ABI version. It is negative if Landlock is not built in, is disabled,
    /// or is blocked by a container.
    fn landlock_version() -> libc::c_long {
        const ASK_FOR_VERSION: u32 = 1;
        let (call, no_rules) = (libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>());
        // SAFETY: with this flag it reads no memory and creates nothing.
        unsafe { libc::syscall(call, no_rules, 0_usize, ASK_FOR_VERSION) }
    }

    /// Confines an external program. The operator trusts the program, but not its input: an XML
    /// file can name any path.
    pub fn confine_program(confinement: &Confinement) -> anyhow::Result<()> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        let (read, all) = (
            AccessFs::from_read(ABI::V6),
            file_access(confinement.network),
        );
        let status = deny_all_ruleset(confinement.network)?
            .add_rules(path_beneath_rules(SYSTEM_PATHS, read))?
            .add_rules(path_beneath_rules(&confinement.reads, read))?
            .add_rules(path_beneath_rules([&confinement.writes], all))?
            .add_rules(path_beneath_rules(["/dev/null"], all))?
            .restrict_self()?;
        anyhow::ensure!(
            confinement.allow_unconfined || status.ruleset != RulesetStatus::NotEnforced,
            "Landlock did not confine it (see --allow-unconfined-programs)"
        );
        // If seccomp is missing, the worker that reads the output causes a warning to be logged.
        let _ = deny_with_seccomp(confinement.network);
        Ok(())
    }

    pub fn deny_files_and_network() -> anyhow::Result<()> {
        deny_all_ruleset(false)?.restrict_self()?;
        Ok(())
    }

    fn file_access(allow_network: bool) -> landlock::BitFlags<AccessFs> {
        AccessFs::from_all(if allow_network {
            ABI::V6
        } else {
            CONFINES_UNIX_SOCKETS
        })
    }

    fn deny_all_ruleset(allow_network: bool) -> anyhow::Result<RulesetCreated> {
        let mut ruleset = Ruleset::default()
            .handle_access(file_access(allow_network))?
            .scope(Scope::from_all(ABI::V6))?;
        if !allow_network {
            ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V6))?;
        }
        Ok(ruleset.create()?)
    }

    /// Uses seccomp to deny the server's keyrings, and the sockets and calls that Landlock does not
    /// cover.
    fn deny_with_seccomp(allow_network: bool) -> anyhow::Result<()> {
        let keyrings = [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
        let mut rules = BTreeMap::from(keyrings.map(|call| (call, Vec::new())));
        if landlock_version() < CONFINES_TRUNCATION as libc::c_long {
            rules.insert(libc::SYS_truncate, Vec::new());
        }
        if !allow_network {
            let mut sockets = Vec::new();
            if landlock_version() >= CONFINES_UNIX_SOCKETS as libc::c_long {
                let (width, unix) = (SeccompCmpArgLen::Dword, libc::AF_UNIX as u64);
                let is_not_unix = SeccompCondition::new(0, width, SeccompCmpOp::Ne, unix)?;
                sockets.push(SeccompRule::new(vec![is_not_unix])?);
            }
            // An empty rule list denies every such call. An io_uring can create sockets too.
            rules.extend([
                (libc::SYS_socket, sockets),
                (libc::SYS_io_uring_setup, Vec::new()),
            ]);
        }
        let filter = SeccompFilter::new(
            rules,
            SeccompAction::Allow,
            SeccompAction::Errno(libc::EACCES.cast_unsigned()),
            std::env::consts::ARCH.try_into()?,
        )?;
        Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
    }

    pub fn apply_syscall_allowlist() -> anyhow::Result<()> {
        let always = ALLOWED_CALLS.iter().map(|call| (*call, Vec::new()));
        let mut rules: BTreeMap<_, _> = always.collect();
        // `abort` signals its own process.
        let own = u64::from(std::process::id());
        let to_self = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, own)?;
        rules.insert(libc::SYS_tgkill, vec![SeccompRule::new(vec![to_self])?]);
        let filter = SeccompFilter::new(
            rules,
            SeccompAction::Errno(libc::EPERM.cast_unsigned()),
            SeccompAction::Allow,
            std::env::consts::ARCH.try_into()?,
        )?;
        Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs::File;
    use std::io::{ErrorKind, Read};
    use std::net::{TcpListener, TcpStream, UdpSocket};
    use std::process::Command;
    use std::thread;

    #[test]
    fn a_confined_thread_reads_what_it_was_handed_and_reaches_nothing_else() {
        let path = std::env::current_exe().unwrap();
        let mut handed = File::open(&path).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let confined = thread::spawn(move || {
            super::confine_thread().unwrap();
            handed.read_exact(&mut [0; 4]).unwrap();
            [
                File::open(&path).err(),
                path.metadata().err(),
                TcpStream::connect(address).err(),
                UdpSocket::bind("127.0.0.1:0").err(),
                Command::new("true").status().err(),
            ]
            .map(|error| error.map(|error| error.kind()))
        });
        let denied = Some(ErrorKind::PermissionDenied);
        assert_eq!(confined.join().unwrap(), [denied; 5]);
    }
}
