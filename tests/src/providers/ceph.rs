//! A real Ceph: one monitor, one OSD that keeps its data in memory, and the RGW gateway.
//!
//! Its programs are Debian's. They are unpacked with all their libraries, and nothing is installed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::s3::Keys;
use crate::process::Signal;
use crate::{Process, Program, Site, items, text, tools};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
const CLUSTER_ID: &str = "7e9a6f0c-0000-4000-8000-000000000001";
/// What Rook gives a CephObjectStoreUser with `capabilities: {user: "*", bucket: "*"}`.
const CAPABILITIES: &str = "users=*;buckets=*";

pub struct Ceph {
    root: PathBuf,
    config: PathBuf,
}

impl Ceph {
    /// Fails, with the reason, on a machine that cannot run Debian's packages.
    pub fn check_machine() -> Result<()> {
        let is_debian = fs::read_to_string("/etc/os-release")?.lines().any(|it| it == "ID=debian");
        ensure!(is_debian && cfg!(target_arch = "x86_64"), "Ceph runs only on Debian for amd64");
        Ok(())
    }

    /// The major version to run, which `TENURE_CEPH` can choose.
    pub fn version() -> Result<u8> {
        let chosen = std::env::var("TENURE_CEPH");
        chosen.map_or(Ok(20), |it| it.parse()).context("TENURE_CEPH must be 18 or 20")
    }

    /// Also gives its processes, the gateway last.
    pub fn start(site: &Arc<Site>, port: u16) -> Result<(Self, Vec<Process>)> {
        Self::check_machine()?;
        let version = Self::version()?;
        let root = tools::cached(&format!("ceph-{version}"), |root| unpack(version, root))?;
        let (data, monitor) = (site.data_dir("ceph")?, format!("v2:127.0.0.1:{}", site.port()?));
        let config = site.write("ceph.conf", config(&root, &data, &monitor, port))?;
        let ceph = Self { root, config };

        let [monitors, osds] = ["monmap", "osdmap"].map(|name| data.join(name));
        let map =
            ceph.program("monmaptool").args(["--create", "--fsid", CLUSTER_ID, "--addv", "a"]);
        map.arg(format!("[{monitor}]")).arg(&monitors).run()?;
        // With the OSD in the first map, nothing has to register it.
        ceph.program("osdmaptool").args(["--createsimple", "1"]).arg(&osds).run()?;
        let mon = ceph.program("ceph-mon").args(["--id", "a"]);
        mon.clone().arg("--mkfs").flag("--monmap", monitors).flag("--osdmap", osds).run()?;
        // The gateway hangs on SIGTERM once its OSD has gone.
        let spawn = |name, program: Program| {
            site.spawn(name, program.arg("-d").stop_signal(Signal::SIGKILL))
        };
        let mon = spawn("ceph-mon", mon.flag("--public-addr", monitor))?;
        let osd = ceph.program("ceph-osd").args(["--id", "0"]);
        fs::create_dir(data.join("osd"))?;
        osd.clone().arg("--mkfs").run()?;
        let osd = spawn("ceph-osd", osd)?;
        let gateway = spawn("radosgw", ceph.program("radosgw").args(["--name", "client.rgw"]))?;
        Ok((ceph, vec![mon, osd, gateway]))
    }

    fn program(&self, name: &str) -> Program {
        Program::new(self.root.join("bin").join(name)).flag("--conf", &self.config)
    }

    /// Runs `radosgw-admin`.
    pub fn admin(&self, args: &[&str]) -> Result<Value> {
        let printed = self.program("radosgw-admin").args(args).run()?;
        Ok(serde_json::from_str(&printed).unwrap_or_default())
    }

    /// Makes an ordinary user, as Rook does for a CephObjectStoreUser.
    pub fn add_user(&self, keys: &Keys, options: &[&str]) -> Result<()> {
        let user = ["user", "create", "--uid", &keys.id, "--display-name", &keys.id];
        let keys = ["--access-key", &keys.id, "--secret-key", &keys.secret];
        self.admin(&[&user[..], &keys, options].concat()).map(drop)
    }

    /// Makes the user that Tenure is given, and one for the tests that passes every policy.
    pub fn add_users(&self, tenure: &Keys, admin: &Keys) -> Result<()> {
        self.add_user(tenure, &["--caps", CAPABILITIES])?;
        self.add_user(admin, &["--admin"])
    }

    /// The names of every `"user"` or `"bucket"`.
    pub fn names(&self, kind: &str) -> Result<Vec<String>> {
        Ok(items(&self.admin(&[kind, "list"])?).iter().map(|it| text(it).into()).collect())
    }

    /// For `.sandbox/env`.
    pub fn env(&self) -> (String, String) {
        ("CEPH_CONF".into(), self.config.display().to_string())
    }

    pub fn path(&self) -> PathBuf {
        self.root.join("bin")
    }
}

fn config(root: &Path, data: &Path, monitor: &str, port: u16) -> String {
    let (libraries, data) = (root.join(LIBRARIES), data.display());
    let libraries = libraries.display();
    format!(
        "[global]
fsid = {CLUSTER_ID}
mon_host = {monitor}
public_addr = 127.0.0.1
cluster_addr = 127.0.0.1
ms_bind_msgr1 = false
ms_mon_client_mode = crc
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
run_dir = {data}
crash_dir = {data}
admin_socket =
log_file =
mon_cluster_log_to_file = false
plugin_dir = {libraries}/ceph
erasure_code_dir = {libraries}/ceph/erasure-code
osd_class_dir = {libraries}/rados-classes
mon_data = {data}/mon
mon_data_avail_crit = 1
paxos_propose_interval = 0.05
paxos_min_wait = 0.01
osd_data = {data}/osd
osd_objectstore = memstore
osd_op_queue = wpq
osd_crush_chooseleaf_type = 0
osd_pool_default_size = 1
osd_pool_default_pg_num = 1
osd_pool_default_pgp_num = 1
osd_pool_default_pg_autoscale_mode = off
rgw_data = {data}/rgw
rgw_frontends = beast endpoint=127.0.0.1:{port}
rgw_thread_pool_size = 32
"
    )
}

/// Downloads from this machine's own Debian mirror, with a package database that starts empty.
fn unpack(version: u8, root: &Path) -> Result<()> {
    let suite = match version {
        18 => "trixie",
        20 => "sid",
        _ => bail!("Debian has no Ceph {version}: set TENURE_CEPH to 18 or 20"),
    };
    let apt = tempfile::tempdir_in(tools::cache()?)?;
    let at = |name: &str| apt.path().join(name);
    ["lists/partial", "archives/partial"]
        .into_iter()
        .try_for_each(|it| fs::create_dir_all(at(it)))?;
    let list = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"];
    let mirrors = run(Command::new("apt-get").args(list))?;
    let mirror = mirrors.lines().find(|it| it.trim_end_matches('/').ends_with("/debian"));
    let mirror = mirror.context("apt has no Debian mirror among its sources")?;
    fs::write(at("sources.list"), format!("deb [signed-by={KEYRING}] {mirror} {suite} main\n"))?;
    fs::write(at("status"), "")?;
    let apt_get = |args: &[&str]| {
        let mut command = Command::new("apt-get");
        for (option, name) in [
            ("Etc::sourcelist", "sources.list"),
            ("Etc::sourceparts", "none"),
            ("State::lists", "lists"),
            ("State::status", "status"),
            ("Cache", ""),
        ] {
            command.arg(format!("-oDir::{option}={}", at(name).display()));
        }
        run(command.args(["-qq", "-oAPT::Sandbox::User=root"]).args(args))
    };
    apt_get(&["update"])?;
    let download = ["install", "--yes", "--download-only", "--no-install-recommends"];
    apt_get(&[&download[..], &["radosgw", "ceph-mon", "ceph-osd"]].concat())?;
    for package in fs::read_dir(at("archives"))? {
        let package = package?.path();
        if package.extension().is_some_and(|it| it == "deb") {
            run(Command::new("dpkg-deb").arg("--extract").arg(package).arg(root))?;
        }
    }

    // Each program is run by the suite's own loader, since this machine's C library may be older.
    let (bin, libraries) = (root.join("bin"), root.join(LIBRARIES));
    let (root, libraries) = (root.display(), libraries.display());
    fs::create_dir_all(&bin)?;
    for name in ["monmaptool", "osdmaptool", "ceph-mon", "ceph-osd", "radosgw", "radosgw-admin"] {
        let script = format!(
            "#!/bin/sh\nexec '{libraries}/ld-linux-x86-64.so.2' --library-path \
             '{libraries}:{libraries}/ceph:{root}/usr/lib:{root}/usr/lib/ceph' \
             '{root}/usr/bin/{name}' \"$@\"\n"
        );
        fs::write(bin.join(name), script)?;
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755))?;
    }
    let found = run(Command::new("sh").arg(bin.join("radosgw")).arg("--version"))?;
    let is_wanted = found.starts_with(&format!("ceph version {version}."));
    ensure!(is_wanted, "Debian {suite} now has {found}: update the versions in {}", file!());
    Ok(())
}

/// With our whole environment, since apt may need its proxy settings.
fn run(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
