//! What the kernel keeps workers and outside programs from doing.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[cfg(target_os = "linux")]
pub use self::linux::confine_program;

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

/// Leaves a worker its memory and the files that it is handed, for good.
/// `Err` says why that could not be done.
#[cfg(target_os = "linux")]
pub fn confine_thread() -> Result<(), String> {
    // Either wall alone keeps a worker from the data, and kernels before 5.13 lack this one.
    let _ = linux::deny_files_and_network();
    linux::allow_only_computing().map_err(|error| format!("seccomp failed: {error:#}"))
}

#[cfg(not(target_os = "linux"))]
pub fn confine_thread() -> Result<(), String> {
    Err("there is one only on Linux".to_owned())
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
        Scope, path_beneath_rules,
    };
    use rustix::process::{Signal, set_parent_process_death_signal};
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };

    use crate::worker::Confinement;

    /// What any program needs to start. The rest of `/etc` may hold secrets.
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

    /// The operator trusts the program, but not the files that it is given: XML can name any path.
    pub fn confine_program(confinement: &Confinement) -> anyhow::Result<()> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        let (read, all) = (AccessFs::from_read(ABI::V6), AccessFs::from_all(ABI::V6));
        denying_all(confinement.network)?
            .add_rules(path_beneath_rules(SYSTEM_PATHS, read))?
            .add_rules(path_beneath_rules(&confinement.reads, read))?
            .add_rules(path_beneath_rules([&confinement.writes], all))?
            .add_rules(path_beneath_rules(["/dev/null"], all))?
            .restrict_self()?;
        Ok(())
    }

    pub fn deny_files_and_network() -> anyhow::Result<()> {
        denying_all(false)?.restrict_self()?;
        Ok(())
    }

    fn denying_all(but_network: bool) -> anyhow::Result<RulesetCreated> {
        let mut ruleset = Ruleset::default()
            .handle_access(AccessFs::from_all(ABI::V6))?
            .scope(Scope::from_all(ABI::V6))?;
        if !but_network {
            ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V6))?;
        }
        Ok(ruleset.create()?)
    }

    pub fn allow_only_computing() -> anyhow::Result<()> {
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
            .map(|error| error.map(|it| it.kind()))
        });
        let denied = Some(ErrorKind::PermissionDenied);
        assert_eq!(confined.join().unwrap(), [denied; 5]);
    }
}
